package diagnose

import (
	"context"
	"errors"
	"math"
	"math/rand/v2"

	"gonum.org/v1/gonum/stat"

	"github.com/goppca/goppca/internal/dense"
	"github.com/goppca/goppca/ppca/internal/crossval"
	"github.com/goppca/goppca/ppca/internal/data"
	"github.com/goppca/goppca/ppca/internal/fitted"
	"github.com/goppca/goppca/ppca/internal/lingauss"
	"github.com/goppca/goppca/ppca/internal/normal"
)

// A refit is the model fitted again to the rows that are tested.
type refit struct {
	*fitted.Model
	crossval.Split            // Train has the rows, in the features that they can fit
	sample         data.Chunk // the same rows as they are in the data
	gain           float64    // in log-likelihood over the model as it is
}

// feature returns the model's number for the refit's feature j.
func (r *refit) feature(j int) int {
	if r.Kept == nil {
		return j
	}
	return r.Kept[j]
}

// thinned returns at most n rows of c, chosen at random.
func thinned(c data.Chunk, n int, seed uint64) data.Chunk {
	if c.N <= n {
		return c
	}
	return c.Pick(data.AtRandom(c.N, n, rand.New(rand.NewPCG(normal.Mix(seed), 0))))
}

// testShape runs the checks that need a refit, if the rows allow one.
func (e *diagnosis) testShape(ctx context.Context) error {
	if err := e.fitAgain(ctx); err != nil || e.refit == nil {
		return err
	}
	e.Tested = e.refit.Train.N
	r, err := e.refit.residuals(ctx, e.seed)
	if err != nil {
		return err
	}
	if e.Comparison, err = e.refit.compareNoise(ctx, e.fit, e.seed); err != nil {
		return err
	}
	e.checkTails(r.Tails())
	e.checkNoise(r.Variances(e.Kurtosis))
	if e.m.K > 0 {
		e.checkClusters(r.Clusters())
	}
	structure, err := r.Structure(ctx)
	if err != nil {
		return err
	}
	e.checkDimensions(structure)
	pairs, searched, err := r.Pairs(ctx)
	if err != nil {
		return err
	}
	e.Searched = searched
	e.checkCorrelation(pairs)
	if e.batch == nil {
		return nil
	}
	labels := make([]int, e.Tested)
	for i := range labels {
		labels[i] = e.batch[e.refit.sample.Number(i)]
	}
	effects, err := r.Batches(ctx, labels, len(e.Batches))
	e.checkBatch(effects)
	return err
}

// fitAgain sets e.refit, unless the rows cannot fit such a model.
func (e *diagnosis) fitAgain(ctx context.Context) error {
	const mostRows, mostCells, spareRows = 20000, 1 << 22, 5
	m := e.m
	spent := m.Groups * (m.K + 1)
	sample := thinned(e.data, max(min(mostRows, mostCells/m.D), 200, 10*spent), e.seed)
	if sample.N < spent+spareRows {
		return nil
	}
	s, err := crossval.Split{Train: sample}.Fittable(ctx, m.Diagonal, m.Workers)
	if err != nil {
		return err
	}
	again, err := s.Fit(ctx, e.fit, fitted.Request{Form: m.Form, Start: m, Starts: 1, Tol: 1e-5, MaxIter: 300, Workers: m.Workers})
	if errors.Is(err, fitted.ErrDegenerate) {
		return nil
	} else if err != nil {
		return err
	}
	before, err := s.Marginal(m).LogLikelihoodOf(ctx, s.Train)
	e.refit = &refit{again, s, sample, again.LogLikelihood - before}
	return err
}

func (r *refit) residuals(ctx context.Context, seed uint64) (*Residuals, error) {
	n := r.Train.N
	out := &Residuals{
		Z: dense.New(n, r.D), Noise: dense.New(n, r.D), Latent: dense.New(n, r.K), Group: make([]int, n), Groups: r.Groups,
		Spent: float64(r.Groups*(r.K+1)) / r.Efficiency(), Seed: seed, Backend: r.Backend, Workers: r.Workers,
	}
	// The data itself may be a sample drawn with the same seed.
	seed = normal.Mix(normal.Mix(seed))
	return out, r.Inspect(ctx, r.Train, func(p *lingauss.Inspection, i int) {
		row := p.Start + i
		random := normal.ForRow(seed, row)
		g := random.Pick(r.Groups, func(g int) float64 { return p.Share(g, i) })
		b := &p.Blocks[g]
		z, _ := p.Groups[g].Conditionals(b, i)
		out.Group[row] = g
		copy(dense.Row(out.Z, row), z)
		copy(dense.Row(out.Latent, row), b.Mean(i))
		b.Perturb(i, &random)
		copy(dense.Row(out.Noise, row), p.Groups[g].Residuals(b, i))
	})
}

// compareNoise cross-validates both noise models. It returns nil if some fold
// cannot fit one of them.
func (r *refit) compareNoise(ctx context.Context, fit fitted.Fitter, seed uint64) (*Comparison, error) {
	const folds, mostRows = 5, 5000
	const isotropic, diagonal = 0, 1
	data := thinned(r.Train, mostRows, seed)
	held := [2][]float64{make([]float64, data.N), make([]float64, data.N)}
	err := crossval.EachFold(data, crossval.Deal(data.N, folds, false, seed+1), r.Workers, func(s crossval.Split, workers int) error {
		s, err := s.Fittable(ctx, true, workers)
		for noise := isotropic; noise <= diagonal && err == nil; noise++ {
			opt := fitted.Request{Form: r.Form, Start: r.Model, Starts: 1, Tol: 1e-4, MaxIter: 100, Workers: workers}
			if opt.Diagonal = noise == diagonal; opt.Diagonal != r.Diagonal && r.Groups == 1 {
				opt.Start = nil
			}
			var m *fitted.Model
			if m, err = s.Fit(ctx, fit, opt); err == nil {
				err = m.Inspect(ctx, s.Test, func(p *lingauss.Inspection, i int) { held[noise][s.Held[p.Start+i]] = p.LogProb[i] })
			}
		}
		return err
	})
	if errors.Is(err, fitted.ErrDegenerate) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	c := &Comparison{Isotropic: stat.Mean(held[isotropic], nil), Diagonal: stat.Mean(held[diagonal], nil)}
	if _, c.SE = crossval.MeanDifference(held[diagonal], held[isotropic], nil); math.IsNaN(c.SE) || math.IsInf(c.SE, 0) {
		return nil, nil
	}
	return c, nil
}
