// Package spectrum finds the leading eigenpairs of the covariance of complete
// data, and the variance that they leave.
package spectrum

import (
	"context"
	"errors"

	"gonum.org/v1/gonum/blas/blas64"

	"github.com/goppca/goppca/backend"
	"github.com/goppca/goppca/ppca/internal/data"
)

// A Route is a way to the spectrum.
type Route int

// The routes.
const (
	Auto Route = iota
	SVD
	Gram
	Krylov
)

// ErrMissing reports a NaN in the data.
var ErrMissing = errors.New("spectrum: the data has missing values")

// ErrEmpty reports data with no row of positive weight.
var ErrEmpty = errors.New("ppca: the data has no rows of positive weight")

// Settings say what to find, and how.
type Settings struct {
	K       int // 0 ≤ K < d; it may exceed the number of rows
	Route   Route
	Scale   bool // use the correlation matrix; a constant feature is left out
	Rough   bool // a start for EM: two or three digits will do, as cheaply as possible
	Backend backend.Backend
	Workers int // positive
	Seed    uint64

	// Truncated asks Leading for exactly K ≤ min(n, d) eigenpairs and no density.
	// Past the rank the values are 0 and the vectors complete an orthonormal set.
	// Residual is then right only to about 1e-15 of the trace.
	Truncated bool

	// Uncentred has Leading and All take the mean as zero, and so decompose the
	// second moments.
	Uncentred bool
}

// A Result describes the weighted covariance, with the total weight as divisor.
type Result struct {
	Rows      int
	Weight    float64
	Mean      []float64
	Variances []float64 // in the input's units; exactly 0 for a constant feature
	Scale     []float64 // what each feature was divided by; nil without Settings.Scale

	// Values and the rows of Vectors are the leading min(K, Rank) eigenpairs of
	// the scaled covariance, largest first. Signs are arbitrary.
	Values  []float64
	Vectors blas64.General

	// Residual is the sum of all the other eigenvalues, to 1e-8 of itself.
	Residual float64

	// Rank is K+1 when Residual is more than the rounding of the data explains.
	// Otherwise it is the numerical rank, at most K, and Residual is 0.
	Rank int

	Route  Route // the route that gave the result, never Auto
	Passes int   // Krylov steps, or 0
}

// Leading returns the spectrum of src. It fails with ErrMissing soon after it
// meets a NaN, and with a *data.CellError on a value above data.Largest.
func Leading(ctx context.Context, src data.Source, s Settings) (*Result, error) {
	return withTable(src, s, func(t *table) (*Result, error) {
		e, err := t.resolve(ctx, s)
		if err == nil && t.wide {
			err = t.lift(ctx, e)
		}
		if err != nil {
			return nil, err
		}
		return t.result(ctx, e, s, t.arithmeticFloor())
	})
}

// withTable calls f on src as a table, and again on the rows of a stream that
// turns out to be short enough to hold.
func withTable(src data.Source, s Settings, f func(*table) (*Result, error)) (*Result, error) {
	t := newTable(src, s)
	defer t.release()
	if t.n == 0 {
		return nil, ErrEmpty
	}
	r, err := f(t)
	if short := (*data.Short)(nil); errors.As(err, &short) {
		return withTable(short.All, s, f)
	}
	return r, err
}

// An estimate is the leading part of a spectrum.
type estimate struct {
	values   []float64
	vectors  blas64.General
	next     float64 // the eigenvalue after values
	settled  int     // how many of the pairs are right to a few digits or better
	direct   bool    // they are exact for the matrix that they come from
	apart    int     // how many of the first were found apart from the rest, if they were
	trace    float64
	residual float64

	// margin is the least share of the trace at which residual is still right
	// to 1e-8 of itself.
	margin float64

	route  Route
	passes int
}

// solve estimates k eigenpairs of the table as it stands, by the route asked
// for or the cheapest. When the data proves unsuited to a plan, it plans again.
func (t *table) solve(ctx context.Context, k int, s Settings) (*estimate, error) {
	for {
		p, knewNoise := t.plan(k, s), t.noiseShare > 0
		if p.precision.packedBits() > 0 && t.foreseesNoise(ctx, k, s, p.cost) {
			continue
		}
		e, err := t.follow(ctx, p, k, s)
		switch {
		case errors.Is(err, errSlow):
			t.slow = t.slow || knewNoise || t.noiseShare == 0 || t.stream // or else the plan was made in ignorance
		case errors.Is(err, errFaint):
			t.faint = true
		case errors.Is(err, errCoarse):
			t.coarse[p.precision] = true
		default:
			return e, err
		}
	}
}

func (t *table) follow(ctx context.Context, p plan, k int, s Settings) (*estimate, error) {
	switch {
	case k == 0:
		err := t.describe(ctx)
		if t.locked.Rows > 0 { // a sweep measures the trace that is left
			err = t.sweep(ctx, t.schedule(0, 1, readSpan), func(*worker, block) {})
		}
		return &estimate{trace: t.trace, residual: t.trace, route: p.route}, err
	case p.route == SVD:
		return t.bySVD(ctx, k)
	case p.beside:
		return t.besideSignal(ctx, k, s)
	case p.precision.packedBits() > 0:
		return t.byPackedKrylov(ctx, k, s, p)
	case p.byRows:
		return t.byKrylovOnRows(ctx, k, s, p)
	case p.route == Krylov:
		return t.byKrylov(ctx, k, s, p)
	case p.precision == inInt16:
		return t.byQuantisedGram(ctx, k, s)
	case p.precision == inFloat32:
		return t.bySingleGram(ctx, k, s)
	}
	return t.byGram(ctx, k, s)
}
