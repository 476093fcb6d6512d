package lingauss

import (
	"math"
	"slices"

	"gonum.org/v1/gonum/blas/blas64"
	"gonum.org/v1/gonum/floats"

	"github.com/goppca/goppca/backend"
	"github.com/goppca/goppca/internal/dense"
	"github.com/goppca/goppca/internal/vec"
)

// A Prior is that of variational Bayesian PCA (Bishop 1999; Ilin and Raiko 2010).
// With sⱼ² = Units[j],
//
//	wⱼ ~ N(0, sⱼ²·Λ),   μⱼ ~ N(Mean[j], sⱼ²·meanVariance)
//
// Each component has the k×k Λ that suits it best. Its eigenvalues are the
// variances of automatic relevance determination, and since it may turn with the
// axes, no rotation is preferred. Diagonal noise also has an inverse gamma prior,
// centred on the share of sⱼ² that suits the features best.
type Prior struct {
	Mean, Units []float64

	// Strength multiplies each feature's divergence from the prior. At 0 its
	// coefficients would be those of maximum likelihood. It is positive.
	Strength []float64

	Unit     float64 // how many rows a weight of 1 counts as; Strength is divided by it
	Diagonal bool
}

const (
	// meanVariance, in Units, makes the prior on a mean worth at most a quarter of
	// a cell. It settles a feature that a group of a mixture never sees.
	meanVariance = 4

	// noiseCells is what the prior on diagonal noise is worth, in cells: the
	// fewest that give a variance.
	noiseCells = 2
)

// Whole returns p at its full strength for every feature.
func (p Prior) Whole() *Prior {
	p.Strength = slices.Repeat([]float64{1 / p.Unit}, len(p.Strength))
	return &p
}

// A fittedPrior is a Prior at its best for one component, in the coordinates of
// its Conditioner, where a feature's coefficients are θⱼ = [qⱼ; offsets[j]].
type fittedPrior struct {
	*Prior
	offsets   []float64      // (μ − Mean)/√ψ
	weights   []float64      // Strength·ψ/Units
	moments   blas64.General // the sum of weights[j]·E[θⱼθⱼᵀ]
	precision blas64.General // feature j's, times its strength, is weights[j]·precision
	packed    []float64      // precision, packed and padded
	noise     float64        // the share of Units on which the noise's prior is centred
	strength  float64        // the sum of Strength

	// divergence is the Kullback–Leibler divergence of the posterior from the prior.
	divergence float64
}

// fit returns the prior for the component of c, whose Covariances are v. It lasts as long as *storage.
func (p *Prior) fit(be backend.Backend, workers int, c *Conditioner, v *Covariances, storage *[]float64) *fittedPrior {
	// Sums over the features, each times its Strength: of 1, log Units, Units/ψ and the log of that.
	const ofOnes, ofLogUnits, ofRatios, ofLogRatios, scalars = 0, 1, 2, 3, 4
	d, k, n := c.D, c.K, c.K+1
	vectors := dense.Reuse(storage, 3, d)
	f, perUnit := &fittedPrior{Prior: p, offsets: dense.Row(vectors, 0), weights: dense.Row(vectors, 1)}, dense.Row(vectors, 2)
	sums := sumStrips(shareFeatures(workers, d, k), d, k, 1, scalars+n*n, func(sum blas64.General, j0, j1 int) {
		buf := newScratch()
		defer buf.free()
		strength, units, noise, offsets := p.Strength[j0:j1], p.Units[j0:j1], c.Noise[j0:j1], f.offsets[j0:j1]
		vec.Mul(f.weights[j0:j1], floats.DivTo(perUnit[j0:j1], strength, units), noise)
		vec.Mul(offsets, floats.SubTo(offsets, c.Mean[j0:j1], p.Mean[j0:j1]), c.whiten[j0:j1])
		theta, scaled := f.coefficients(&buf[0], c, j0, j1), dense.Reuse(&buf[1], n, j1-j0)
		vec.MulRows(scaled, theta, f.weights[j0:j1])
		be.Gemm(plain, transposed, 1, scaled, theta, 1, dense.Of(n, n, sum.Data[scalars:]))

		work := dense.Row(scaled, 0)
		copy(work, units)
		vec.Log(work)
		sum.Data[ofOnes] += floats.Sum(strength)
		sum.Data[ofLogUnits] += vec.Dot(strength, work)
		if p.Diagonal {
			sum.Data[ofRatios] += vec.Dot(strength, floats.DivTo(work, units, noise))
			vec.Log(work)
			sum.Data[ofLogRatios] += vec.Dot(strength, work)
		}
	}).Data
	toU := bordered(c.F)
	f.strength, f.moments = sums[ofOnes], dense.Of(n, n, sums[scalars:])
	be.Gemm(plain, transposed, 1, product(be, plain, plain, toU, v.total(be, workers, perUnit)), toU, 1, f.moments)

	l := dense.Clone(dense.Slice(f.moments, 0, k, 0, k))
	vec.Scale(l.Data, 1/f.strength)
	inverse, logDet := invert(be, l)
	f.precision, f.packed = bordered(inverse), make([]float64, momentWidth(k))
	dense.Row(f.precision, k)[k] = 1.0 / meanVariance
	pack(f.packed, f.precision)

	// The traces of the loadings' part cancel against its dimensions, since Λ is their mean.
	f.divergence = f.strength*(logDet+c.logDet+math.Log(meanVariance)-1) + float64(k+1)*sums[ofLogUnits] +
		dense.Row(f.moments, k)[k]/meanVariance - v.LogDet
	if p.Diagonal {
		f.noise = f.strength / sums[ofRatios]
		f.divergence -= noiseCells * (sums[ofLogRatios] + f.strength*math.Log(f.noise))
	}
	f.divergence /= 2
	return f
}

// coefficients returns θⱼ for features [j0, j1), as the columns of a matrix in *buf.
func (f *fittedPrior) coefficients(buf *[]float64, c *Conditioner, j0, j1 int) blas64.General {
	theta := dense.Reuse(buf, c.K+1, j1-j0)
	dense.Copy(dense.Rows(theta, 0, c.K), dense.Cols(c.Q, j0, j1))
	copy(dense.Row(theta, c.K), f.offsets[j0:j1])
	return theta
}

// timesPrecision sets dst to alpha times the prior precision of each of features j0 on, times its column of x.
func (f *fittedPrior) timesPrecision(be backend.Backend, alpha float64, dst, x blas64.General, j0 int) {
	be.Gemm(plain, plain, alpha, f.precision, x, 0, dst)
	vec.MulRows(dst, dst, f.weights[j0:j0+x.Cols])
}

// Guess returns covariances to start from, for a component that has the given
// share of the rows: those of a regression on independent latents.
func (p *Prior) Guess(c Component, seen []float64, share float64) *Covariances {
	n := c.W.Rows + 1
	v := newCovariances(new([]float64), len(seen), n, nil)
	v.Basis, v.LogDet = dense.Identity(n), math.Inf(-1)
	pack(v.Table.Data, v.Basis)
	for j, strength := range p.Strength {
		v.Scale[j] = strength * c.Noise[j] / (share*seen[j] + strength)
	}
	return v
}
