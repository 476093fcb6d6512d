package diagnose

import (
	"context"
	"errors"
	"fmt"
	"math"

	"gonum.org/v1/gonum/floats"

	"github.com/goppca/goppca/ppca/internal/anomaly"
	"github.com/goppca/goppca/ppca/internal/crossval"
	"github.com/goppca/goppca/ppca/internal/data"
	"github.com/goppca/goppca/ppca/internal/fitted"
	"github.com/goppca/goppca/ppca/internal/lingauss"
)

// checkOverfit asks whether a fit like the model's predicts cells that it has not
// seen as well as it claims to. Its own rows cannot show that, so it holds rows out.
func (e *diagnosis) checkOverfit(ctx context.Context) error {
	const (
		name          = "overfit"
		leastCovered  = 0.9 // by 95% intervals
		harmless      = 1.1 // an optimism that would leave them covering 0.94
		mostInflation = 4   // hiding the upper half of every column explains 2.75
	)
	m, optimism := e.m, 0.0
	if m.Rows == 0 || 5*e.Rows < 4*m.Rows {
		return nil // there was no fit, or these rows are too few to repeat it
	}
	remedy := SmallerK
	if m.Missing > 0 && !m.Bayesian {
		remedy = UsePrior
	}
	if inflated, err := e.varianceInflation(ctx); err != nil {
		return err
	} else if inflated > mostInflation {
		e.record(name, 0, true, "", fmt.Sprintf("The model is overfitted: it has %.3g times the variance of the observed cells, so it extrapolates wildly into the holes.", inflated), remedy)
		return nil
	}
	share := min(1, float64(m.Rows)/float64(e.Rows)) * floats.Min(m.Params.Weights) * m.Efficiency()
	for _, cells := range e.total.cells {
		optimism += m.Optimism(share*cells) / float64(m.D)
	}
	if optimism < harmless {
		e.record(name, 1, false, "Each feature has many cells for its parameters.", "", "")
		return nil
	}

	rows := thinned(e.data, m.Rows, e.seed)
	own, err := e.holdOut(ctx, rows, m.K)
	if errors.Is(err, fitted.ErrDegenerate) {
		e.record(name, 0, m.K > 0, "The rows are too few to hold any out.", fmt.Sprintf("The model is overfitted: with a few rows held out, k = %d fits the rest exactly.", m.K), remedy)
		return nil
	} else if err != nil {
		return err
	}
	matters := own.covered < leastCovered
	if matters && remedy == SmallerK {
		// Few rows make any model too sure. That is a fault only if it can be mended.
		half, err := e.holdOut(ctx, rows, m.K/2)
		if err != nil {
			return err
		}
		matters = half.logProb > own.logProb
	}
	covers := fmt.Sprintf("95%% intervals cover %.0f%% of the cells of held-out rows.", 100*own.covered)
	t := max(0, 0.95-own.covered) / max(own.se, 1e-9)
	e.record(name, anomaly.F(t*t, 1, float64(own.rows-1)), matters, "Its "+covers, "The model is overfitted: its "+covers, remedy)
	return nil
}

// varianceInflation returns the model's variance over that of the cells, if they are those that
// it was fitted to and have holes, and otherwise 1. Features with few cells can take
// loadings that fit those and nothing else, which the observed cells of held-out rows
// hardly show.
func (e *diagnosis) varianceInflation(ctx context.Context) (float64, error) {
	m := e.m
	if m.Missing == 0 || int(floats.Sum(e.total.cells)) != m.Rows*m.D-m.Missing {
		return 1, nil
	}
	columns, err := data.Describe(ctx, e.data, m.Workers)
	if err != nil {
		return 0, err
	}
	var claimed, seen float64
	for g, c := range m.Params.Components {
		for j, variance := range c.Variances() {
			weight := m.Params.Weights[g]
			if m.UnitFree() && columns.Variance[j] > 0 {
				weight /= columns.Variance[j]
			}
			claimed, seen = claimed+weight*variance, seen+weight*columns.Variance[j]
		}
	}
	return claimed / seen, nil
}

// A trial is how a fit did on held-out rows.
type trial struct {
	rows        int
	covered, se float64 // the share of cells within their 95% intervals
	logProb     float64
}

// holdOut cross-validates the model's form with k axes. Each fold starts afresh,
// since a start from the model has seen its rows.
func (e *diagnosis) holdOut(ctx context.Context, rows data.Chunk, k int) (t trial, err error) {
	const (
		folds = 10 // so that each fit has nearly the model's rows
		z95   = 1.96

		// To measure a share to a few hundredths takes so many rows, or fewer long ones.
		usualRows, leastRows, enoughCells = 60, 12, 20000
	)
	enoughRows := min(usualRows, max(leastRows, int(enoughCells*float64(e.Rows)/floats.Sum(e.total.cells))))
	// Noise that the model misjudges even in these rows is for other checks to name.
	bound := z95 * math.Sqrt(max(1, floats.Sum(e.total.squares)/floats.Sum(e.total.cells)))
	if e.m.Bayesian { // its intervals include the error of each feature's coefficients
		bound *= math.Sqrt(1 + float64(k+1)/e.m.RowsPerFeature(floats.Min(e.m.Params.Weights)))
	}
	of := crossval.Deal(rows.N, min(folds, rows.N), false, e.seed)
	covered, cells, logProbs := make([]float64, rows.N), make([]float64, rows.N), make([]float64, rows.N)
	err = crossval.EachFold(rows, of, e.m.Workers, func(s crossval.Split, workers int) error {
		if of[s.Held[0]]*len(s.Held) >= enoughRows {
			return nil
		}
		s, err := s.Fittable(ctx, e.m.UnitFree(), workers)
		if err != nil {
			return err
		}
		r := fitted.Request{Form: e.m.Form, Starts: 1, Tol: 1e-4, MaxIter: 300, Workers: workers}
		if r.K, r.Prior = k, fitted.NoPrior; e.m.Bayesian || e.m.Missing == 0 {
			r.Prior = fitted.AutoPrior
		}
		m, err := s.Fit(ctx, e.fit, r)
		if err != nil {
			return err
		}
		return m.Inspect(ctx, s.Test, func(p *lingauss.Inspection, i int) {
			g, at := p.Likeliest(i), s.Held[p.Start+i]
			z, _ := p.Groups[g].Conditionals(&p.Blocks[g], i)
			cells[at], logProbs[at] = float64(p.Blocks[g].Observed(i)), p.LogProb[i]
			covered[at] = float64(floats.Count(func(z float64) bool { return math.Abs(z) <= bound }, z)) / max(cells[at], 1)
		})
	})
	t = trial{rows: floats.Count(func(n float64) bool { return n > 0 }, cells), covered: 1, logProb: floats.Sum(logProbs)}
	if t.rows > 0 {
		t.covered, t.se = crossval.MeanAndError(covered, cells)
	}
	return t, err
}
