package diagnose

import (
	"context"
	"math"
	"math/rand/v2"
	"slices"

	"gonum.org/v1/gonum/blas/blas64"
	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/stat"

	"github.com/goppca/goppca/internal/dense"
	"github.com/goppca/goppca/internal/parallel"
	"github.com/goppca/goppca/internal/vec"
	"github.com/goppca/goppca/ppca/internal/anomaly"
)

// An Effect is the share of some variance that lies between batches, beyond the
// share that chance puts there, and its p-value.
type Effect struct{ Share, P float64 }

// BatchEffects are the ways in which batches can differ.
type BatchEffects struct {
	Feature int // the one whose residuals differ most

	Single   Effect // in that feature's residuals
	Residual Effect // in those of all features together
	Latent   Effect // in the latent scores, and the groups of a mixture
	Spread   Effect // in the size of a row's residuals
}

// Batches tests whether the rows differ by label, which is in [0, batches).
func (r *Residuals) Batches(ctx context.Context, labels []int, batches int) (e BatchEffects, err error) {
	l := labelling{labels, make([]float64, batches)}
	for _, label := range labels {
		l.sizes[label]++
	}
	used := float64(floats.Count(func(size float64) bool { return size > 0 }, l.sizes))
	between, within := used-1, float64(len(labels))-used
	if none := (Effect{P: 1}); between < 1 || within < leastFreedom {
		return BatchEffects{0, none, none, none, none}, nil
	}

	z := winsorised(r.Z)
	e.Feature, e.Single = l.mostAffected(z, r.Z)
	e.Residual = r.permute(ctx, z, l)
	e.Latent = r.permute(ctx, winsorised(r.latentByGroup()), l)
	e.Spread = r.permute(ctx, winsorised(r.spreads()), l)
	return e, ctx.Err()
}

// A labelling is a batch for each row, and the number of rows in each batch.
type labelling struct {
	labels []int
	sizes  []float64
}

// winsorised returns a with its outliers drawn in, and each column centred and of
// unit length, with zeros in its holes.
func winsorised(a blas64.General) blas64.General {
	const reach = 3
	byColumn := dense.Transposed(a)
	var seen []float64
	for j := range a.Cols {
		column := dense.Row(byColumn, j)
		seen = slices.DeleteFunc(append(seen[:0], column...), math.IsNaN)
		mean, sd := stat.MeanStdDev(seen, nil)
		if !(sd > 0) {
			clear(column)
			continue
		}
		for i, x := range seen {
			seen[i] = max(-reach, min((x-mean)/sd, reach))
		}
		floats.AddConst(-stat.Mean(seen, nil), seen)
		scale, next := 1/floats.Norm(seen, 2), 0
		for i, x := range column {
			if column[i] = 0; !math.IsNaN(x) {
				column[i], next = scale*seen[next], next+1
			}
		}
	}
	return dense.Transposed(byColumn)
}

// latentByGroup gives each group columns of its own: the latent scores of its
// rows, and whether a row is one of them.
func (r *Residuals) latentByGroup() blas64.General {
	k := r.Latent.Cols
	a := dense.New(len(r.Group), r.Groups*(k+1))
	for i, g := range r.Group {
		own := dense.Row(a, i)[g*(k+1):]
		own[copy(own, dense.Row(r.Latent, i))] = 1
	}
	return a
}

// spreads returns the mean square of each row's residuals, as a column. Unlike
// its root, its expectation does not depend on the number of cells.
func (r *Residuals) spreads() blas64.General {
	a, cells := dense.New(r.Z.Rows, 1), make([]float64, r.Z.Rows)
	observed(r.Z, func(i, _ int, z float64) {
		cells[i]++
		a.Data[i] += (z*z - a.Data[i]) / cells[i]
	})
	return a
}

// sums sets row b of sums to the sum of a's rows in batch b.
func (l labelling) sums(sums, a blas64.General) {
	clear(sums.Data)
	for i, label := range l.labels {
		vec.Axpy(dense.Row(sums, label), 1, dense.Row(a, i))
	}
}

// mostAffected returns the column of a with the most significant analysis of
// variance. a is winsorised(raw).
func (l labelling) mostAffected(a, raw blas64.General) (column int, e Effect) {
	sums, counts := dense.New(len(l.sizes), a.Cols), dense.New(len(l.sizes), a.Cols)
	l.sums(sums, a)
	observed(raw, func(i, j int, _ float64) { dense.Row(counts, l.labels[i])[j]++ })
	least := 0.0
	for j := range a.Cols {
		var share, n, used float64
		for b := range l.sizes {
			if sum, count := dense.Row(sums, b)[j], dense.Row(counts, b)[j]; count > 0 {
				share, n, used = share+sum*sum/count, n+count, used+1
			}
		}
		if used < 2 || n-used < leastFreedom {
			continue
		}
		if logP := anomaly.LogF(share/(used-1)/(max(1-share, 0)/(n-used)), used-1, n-used); logP < least {
			least, column, e.Share = logP, j, share-(used-1)/(n-1)
		}
	}
	e.P = min(1, float64(a.Cols)*math.Exp(least))
	return column, e
}

// permute compares the share of a's variance that lies between the batches with
// what shuffled labels give. Its p-value is from a χ² law fitted to those.
func (r *Residuals) permute(ctx context.Context, a blas64.General, l labelling) Effect {
	const shuffles, varianceMargin = 100, 1.5
	total := vec.Dot(a.Data, a.Data)
	shares := make([]float64, 1+shuffles)
	workers := min(r.Workers, 4, 1+len(a.Data)>>14)
	parallel.Do(workers, func(w int) {
		sums := dense.New(len(l.sizes), a.Cols)
		for s := w; s < len(shares) && ctx.Err() == nil; s += workers {
			own := labelling{slices.Clone(l.labels), l.sizes}
			if s > 0 {
				rand.New(rand.NewPCG(r.Seed, uint64(s))).Shuffle(a.Rows, func(i, j int) { own.labels[i], own.labels[j] = own.labels[j], own.labels[i] })
			}
			own.sums(sums, a)
			for b, size := range l.sizes {
				shares[s] += vec.Dot(dense.Row(sums, b), dense.Row(sums, b)) / max(size, 1) / total
			}
		}
	})
	mean, variance := stat.MeanVariance(shares[1:], nil)
	if !(variance > 1e-20) {
		return Effect{P: 1}
	}
	// So few shuffles may understate the variance.
	dof := 2 * mean * mean / (varianceMargin * variance)
	return Effect{shares[0] - mean, anomaly.ChiSquare(dof*shares[0]/mean, dof)}
}
