package ppca

import (
	"context"
	"errors"
	"math"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/stat"

	"github.com/goppca/goppca/internal/dense"
	"github.com/goppca/goppca/ppca/internal/data"
	"github.com/goppca/goppca/ppca/internal/lingauss"
	"github.com/goppca/goppca/ppca/internal/misfit"
)

// A refit is the model fitted again to the rows that are tested.
type refit struct {
	*Model
	split             // train has the rows, in the features that they can fit
	sample data.Chunk // the same rows as they are in the data
	gain   float64    // in log-likelihood over the model as it is
}

// feature returns the model's number for the refit's feature j.
func (r *refit) feature(j int) int {
	if r.kept == nil {
		return j
	}
	return r.kept[j]
}

// thinned returns at most n rows of c, chosen at random.
func thinned(c data.Chunk, n int, seed uint64) data.Chunk {
	if c.N <= n {
		return c
	}
	of := deal(c.N, c.N, false, seed)
	return c.Filter(func(i int) bool { return of[i] < n })
}

// likeFit returns options that fit a model of m's kind, from m.
func (m *Model) likeFit(seed uint64) Options {
	return Options{Noise: m.noise, Groups: m.Groups(), Scale: m.scale != nil, Start: m, Starts: 1, Backend: m.backend, Workers: m.workers, Seed: seed}
}

// testShape runs the checks that need a refit, if the rows allow one.
func (e *exam) testShape(ctx context.Context) error {
	if err := e.fitAgain(ctx); err != nil || e.refit == nil {
		return err
	}
	e.Tested = e.refit.train.N
	r, err := e.refit.residuals(ctx, e.seed)
	if err != nil {
		return err
	}
	if e.Comparison, err = e.refit.compareNoise(ctx, e.seed); err != nil {
		return err
	}
	e.checkTails(r.Tails())
	e.checkNoise(r.Variances(e.Kurtosis))
	if e.m.k > 0 {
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
func (e *exam) fitAgain(ctx context.Context) error {
	const mostRows, mostCells, spareRows = 20000, 1 << 22, 5
	m := e.m
	spent := m.Groups() * (m.k + 1)
	sample := thinned(e.data, max(min(mostRows, mostCells/m.d), 200, 10*spent), e.seed)
	if sample.N < spent+spareRows {
		return nil
	}
	s, err := split{train: sample}.fittable(ctx, m.noise == Diagonal, m.workers)
	if err != nil {
		return err
	}
	opt := m.likeFit(e.seed)
	opt.Tol, opt.MaxIter = 1e-5, 300
	again, err := s.fit(ctx, m.k, opt)
	if errors.Is(err, ErrDegenerate) {
		return nil
	} else if err != nil {
		return err
	}
	before := make([]float64, sample.N)
	err = m.marginal(s.kept).inspect(ctx, s.train, func(p *lingauss.Inspection, i int) { before[p.Start+i] = p.LogProb[i] })
	e.refit = &refit{again, s, sample, again.summary.LogLikelihood - floats.Sum(before)}
	return err
}

func (r *refit) residuals(ctx context.Context, seed uint64) (*misfit.Residuals, error) {
	n := r.train.N
	out := &misfit.Residuals{
		Z: dense.New(n, r.d), Noise: dense.New(n, r.d), Latent: dense.New(n, r.k), Group: make([]int, n), Groups: r.Groups(),
		Spent: float64(r.Groups()*(r.k+1)) / r.informative(), Seed: seed, Backend: r.backend, Workers: r.workers,
	}
	// The data itself may be a sample drawn with the same seed.
	draws := sampler{seed: mix(mix(seed))}
	return out, r.inspect(ctx, r.train, func(p *lingauss.Inspection, i int) {
		row := p.Start + i
		random := draws.stream(row)
		g := pickGroup(&random, r.Groups(), func(g int) float64 { return p.Share(g, i) })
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
func (r *refit) compareNoise(ctx context.Context, seed uint64) (*Comparison, error) {
	const folds, mostRows = 5, 5000
	data := thinned(r.train, mostRows, seed)
	held := [2][]float64{make([]float64, data.N), make([]float64, data.N)}
	err := eachFold(data, deal(data.N, folds, false, seed+1), r.workers, func(s split, workers int) error {
		s, err := s.fittable(ctx, true, workers)
		for noise := Isotropic; noise <= Diagonal && err == nil; noise++ {
			opt := r.likeFit(seed)
			if opt.Noise, opt.Tol, opt.MaxIter, opt.Workers = noise, 1e-4, 100, workers; noise != r.noise && r.Groups() == 1 {
				opt.Start = nil
			}
			var m *Model
			if m, err = s.fit(ctx, r.k, opt); err == nil {
				err = m.inspect(ctx, s.test, func(p *lingauss.Inspection, i int) { held[noise][s.held[p.Start+i]] = p.LogProb[i] })
			}
		}
		return err
	})
	if errors.Is(err, ErrDegenerate) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	c := &Comparison{Isotropic: stat.Mean(held[Isotropic], nil), Diagonal: stat.Mean(held[Diagonal], nil)}
	if _, c.SE = meanDifference(held[Diagonal], held[Isotropic], nil); math.IsNaN(c.SE) || math.IsInf(c.SE, 0) {
		return nil, nil
	}
	return c, nil
}
