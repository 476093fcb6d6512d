package ppca

import (
	"context"
	"errors"
	"math"
	"math/rand/v2"
	"slices"

	"github.com/goppca/goppca/internal/dense"
	"github.com/goppca/goppca/ppca/internal/data"
	"github.com/goppca/goppca/ppca/internal/lingauss"
	"github.com/goppca/goppca/ppca/internal/spectrum"
)

// fitFactors fits factor analysis by EM.
func (f *fitter) fitFactors(ctx context.Context) (*Model, error) {
	if err := f.checkVarying(); err != nil {
		return nil, err
	}
	if f.worthCondensing() {
		return f.fitCondensed(ctx)
	}
	start, err := f.factorStart(ctx)
	if errors.Is(err, ErrDegenerate) {
		f.Scale = true // so that the rank does not depend on the units
		return nil, f.explainUnbounded(ctx)
	} else if err != nil {
		return nil, err
	}
	floor := f.floor()
	outcome, err := f.climb(ctx, allRaised(start, floor), floor)
	if err != nil {
		return nil, err
	}
	return f.fromFloored(ctx, outcome, floor)
}

// checkVarying refuses a constant feature under diagonal noise.
func (f *fitter) checkVarying() error {
	if j := slices.Index(f.columns.Variance, 0); j >= 0 && f.Noise == Diagonal {
		return &ColumnError{Column: j, Cause: "is constant, and factor analysis needs every feature to vary"}
	}
	return nil
}

// worthCondensing reports whether the data is complete, in memory, and so tall
// that its covariance costs less than the passes that it saves.
func (f *fitter) worthCondensing() bool {
	_, held := f.data.(data.Chunk)
	saved := 1 - 2*float64(f.d+1)/float64(f.columns.Rows)
	return held && !f.holes() && f.d <= spectrum.WidestStreamGram && float64(f.d) < 80*float64(f.k+8)*saved
}

// fitCondensed fits complete data by way of its covariance.
func (f *fitter) fitCondensed(ctx context.Context) (*Model, error) {
	src, all, onRows, unit := f.data, f.columns, f.eStep(), f.unit
	if all.Empty > 0 {
		src = data.WithoutEmpty(src)
	}
	var moments spectrum.Moments
	if err := moments.Add(ctx, src.(data.Chunk), f.Backend, f.Workers); err != nil {
		return nil, err
	}
	m, err := f.fitMoments(ctx, &moments)
	if err != nil {
		return nil, err
	}
	m.summary.Rows, m.summary.Missing = all.Rows, all.Missing
	if len(m.AtFloor()) > 0 {
		// Noise this faint magnifies the rounding of the covariance, so ask the rows.
		e, err := onRows(ctx, m.density())
		if err != nil {
			return nil, err
		}
		m.summary.LogLikelihood = e.LogLikelihood * unit
	}
	return m, nil
}

// factorStart returns Options.Start, or PPCA of the standardised data, or, where
// a race is cheap, the best of that and other starts.
func (f *fitter) factorStart(ctx context.Context) (lingauss.Mixture, error) {
	if f.Start != nil {
		return f.warmStart(), nil
	}
	budget := 6e6
	if f.holes() {
		budget *= 5 // local maxima are more common
	}
	principal, err := f.principalStart(ctx)
	if err != nil || f.k == 0 || f.entrants(1, 2, budget) == 1 {
		return lingauss.Single(principal), err
	}
	small, _, err := f.subsample(ctx)
	if err != nil {
		return lingauss.Mixture{}, err
	}
	c := &contest{fitter: small, floor: f.floor(), firstLeg: 10}
	best, err := c.raceFactors(ctx, raised(principal, c.floor), budget)
	f.raced = best.course
	return best.Mixture, err
}

// principalStart returns a rough PPCA of the standardised data.
func (f *fitter) principalStart(ctx context.Context) (lingauss.Component, error) {
	standard := *f
	standard.Noise, standard.Scale = Isotropic, true
	c, _, err := standard.roughStart(ctx)
	return c, err
}

// raceFactors returns the best maximum from principal and other starts. It tries
// fewer if principal converges soon and with no uniqueness at its floor.
func (c *contest) raceFactors(ctx context.Context, principal lingauss.Component, budget float64) (runner, error) {
	const soon, most = 40, 48
	first := runner{Outcome: lingauss.Outcome{Mixture: lingauss.Single(principal)}}
	if err := c.run(ctx, c.fitter, &first, soon); err != nil {
		return first, err
	}
	if first.Converged && len(atFloor(first.Mixture, c.floor)) == 0 {
		budget /= 10
	}
	best, err := c.race(ctx, c.entrants(1, most, budget), func(f *fitter, i int) (lingauss.Mixture, error) {
		switch {
		case i == 0:
			return first.Mixture, nil
		case i%3 == 2:
			return lingauss.Single(f.scattered(f.randomFor(i))), nil
		}
		return lingauss.Single(f.anchored(f.randomFor(i), principal, i-1-i/3)), nil
	})
	best.course = joined(first.course, best.course)
	return best, err
}

// scattered returns a start with random loadings and random uniquenesses.
func (f *fitter) scattered(random *rand.Rand) lingauss.Component {
	c := lingauss.Component{Mean: f.columns.Mean, W: dense.New(f.k, f.d), Noise: make([]float64, f.d)}
	for j, variance := range f.columns.Variance {
		c.Noise[j] = variance * (0.01 + random.Float64()/2)
		for l := range f.k {
			dense.Row(c.W, l)[j] = math.Sqrt(variance) * random.NormFloat64()
		}
	}
	return c
}

// anchored returns c with some of its weaker factors each replaced by a single
// feature with little noise, since local maxima differ mostly in which features
// the factors follow closely. Every feature has its turn as the first.
func (f *fitter) anchored(random *rand.Rand, c lingauss.Component, turn int) lingauss.Component {
	const uniqueness = 0.05
	c = c.Clone()
	copy(c.Noise, f.columns.Variance)
	j := f.randomFor(0).Perm(f.d)[turn%f.d]
	for l := range 1 + random.IntN(f.k) {
		axis := dense.Row(c.W, f.k-1-l)
		clear(axis)
		axis[j], c.Noise[j] = math.Sqrt(f.columns.Variance[j]), uniqueness*f.columns.Variance[j]
		j = random.IntN(f.d)
	}
	return c
}
