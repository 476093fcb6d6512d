// Package fitted is the seam between fitting and what is built on it: the choice
// of k, diagnostics and anomalies. They see a fit as a [Model], and get more of
// them from a [Fitter].
package fitted

import (
	"context"
	"errors"
	"fmt"
	"math"
	"strconv"
	"strings"

	"gonum.org/v1/gonum/floats"

	"github.com/goppca/goppca/backend"
	"github.com/goppca/goppca/ppca/internal/data"
	"github.com/goppca/goppca/ppca/internal/lingauss"
)

// A Form is the shape of a model.
type Form struct {
	K, Groups int
	Diagonal  bool // a noise variance for each feature
	Scaled    bool // fitted to the standardised features
}

// UnitFree reports whether a fit does not depend on each feature's units.
func (f Form) UnitFree() bool { return f.Diagonal || f.Scaled }

// Parameters counts the free parameters of a model of d features. A rotation of
// the loadings changes nothing, and no Gaussian has more parameters than one
// with a full covariance.
func (f Form) Parameters(d int) int {
	covariance := d*f.K - f.K*(f.K-1)/2 + 1
	if f.Diagonal {
		covariance += d - 1
	}
	return f.Groups*(d+min(covariance, d*(d+1)/2)+1) - 1
}

// A Model is a density, and what is known of its fit.
type Model struct {
	Form
	D       int
	Params  lingauss.Mixture
	Density *lingauss.Density

	Rows, Missing int // of the fit; Rows is 0 for parameters that were given
	LogLikelihood float64
	Converged     bool
	Bayesian      bool           // it was fitted under the prior
	Bound         float64        // then the lower bound on the log evidence
	Explained     func() float64 // the share of the variance that lies along the axes

	Backend backend.Backend
	Workers int
	Origin  any // the Fitter's own form of the model, or nil
}

// Axes returns the most axes that a group has, without those that a prior has pruned.
func (m *Model) Axes() (k int) {
	for _, c := range m.Params.Components {
		k = max(k, c.Axes())
	}
	return k
}

// Truncated returns m with its first k axes.
func (m Model) Truncated(k int) *Model {
	if k < m.K {
		m.K, m.Origin = k, nil
		m.Params = m.Params.Mapped(func(_ int, c lingauss.Component) lingauss.Component { return c.Known(k) })
		m.Density = lingauss.NewDensity(m.Backend, m.Workers, m.Params)
	}
	return &m
}

// A Prior says how to fit rows that have holes.
type Prior int

// The priors.
const (
	UsualPrior Prior = iota // as the Fitter's options say
	AutoPrior               // the default
	NoPrior                 // maximum likelihood
	WholePrior              // at full strength however few the holes, so that it prunes, and with no spare axes
)

// A Request asks for a fit. Starts, MaxIter and Tol may be 0 for the usual effort.
type Request struct {
	Form
	Prior           Prior
	Start           *Model
	Starts, MaxIter int
	Tol             float64
	Workers         int
}

// A Fitter fits rows in silence. It is safe for concurrent use.
type Fitter func(ctx context.Context, rows data.Chunk, r Request) (*Model, error)

// ErrDegenerate is wrapped by the error of a fit whose likelihood has no maximum.
var ErrDegenerate = errors.New("ppca: no residual variance")

// A DegenerateError reports a fit with K axes to complete data of no greater Rank.
type DegenerateError struct{ K, Rank int }

// Error says which k would work.
func (e *DegenerateError) Error() string {
	if e.Rank == 0 {
		return fmt.Sprintf("%v: the centred data has rank 0 (all rows are the same), so no k works", ErrDegenerate)
	}
	return fmt.Sprintf("%v at k = %d: the centred data has rank %d, so the largest k that works is %d", ErrDegenerate, e.K, e.Rank, e.Rank-1)
}

// Unwrap returns ErrDegenerate.
func (e *DegenerateError) Unwrap() error { return ErrDegenerate }

// RowsPerFeature returns how many rows the fit had for each feature of a group
// with the given weight. It is +Inf for a model that was not fitted.
func (m *Model) RowsPerFeature(weight float64) float64 {
	if m.Rows == 0 {
		return math.Inf(1)
	}
	return weight * m.Efficiency() * (float64(m.Rows) - float64(m.Missing)/float64(m.D))
}

// Efficiency returns the worth of a cell in the fit, against one in a complete
// row: k of a row's cells go to placing it in the latent space.
func (m *Model) Efficiency() float64 {
	d, k := float64(m.D), float64(m.K)
	cells := max(d-float64(m.Missing)/float64(m.Rows), 1)
	return min(1, max(cells-k, 1)/cells*d/(d-k))
}

// Optimism returns about how much further from the model new rows lie than its
// own, when each feature is in effect regressed on k+1 values in n rows.
func (m *Model) Optimism(n float64) float64 {
	spent, lost := float64(m.K+1), float64(m.K+1)
	if m.UnitFree() {
		lost += 2 // the bias of a reciprocal variance
	}
	n = max(n, lost+1)
	return (1 + spent/n) / (1 - lost/n)
}

// Inspect calls f, in parallel, for each row of src, as row i of a block.
func (m *Model) Inspect(ctx context.Context, src data.Chunk, f func(p *lingauss.Inspection, i int)) error {
	return m.Density.Inspect(ctx, m.Backend.WithWorkers(1), m.Workers, src, f)
}

// LogLikelihoodOf returns the weighted sum of the rows' log-densities.
func (m *Model) LogLikelihoodOf(ctx context.Context, rows data.Chunk) (float64, error) {
	terms := make([]float64, rows.N)
	err := m.Inspect(ctx, rows, func(p *lingauss.Inspection, i int) { terms[p.Start+i] = rows.Weight(p.Start+i) * p.LogProb[i] })
	return floats.Sum(terms), err
}

// A Cause compares a cell with what the rest of its row predicts.
type Cause struct {
	Feature  int     `json:"feature"` // counted from 0
	Seen     float64 `json:"seen"`
	Expected float64 `json:"expected"`
	Z        float64 `json:"z"` // Seen − Expected, in conditional standard deviations
}

// Digits returns the significant digits, from 4 to 15, that show how Seen and
// Expected differ, and that quote Seen exactly if it was recorded to 12 or fewer.
func (c Cause) Digits() int {
	digits := 4.0
	written := strings.Replace(strconv.FormatFloat(math.Abs(c.Seen), 'f', -1, 64), ".", "", 1)
	if recorded := len(strings.TrimLeft(written, "0")); recorded <= 12 {
		digits = max(digits, float64(recorded))
	}
	if gap := math.Abs(c.Seen - c.Expected); gap > 0 {
		digits = max(digits, 3+math.Log10(math.Abs(c.Seen)/gap))
	}
	return int(min(15, digits))
}
