// Package lapack provides the factorisations that gonum lacks or runs slowly:
// the leading eigenpairs of a symmetric matrix, the singular values and leading
// right singular vectors of any matrix, QR and Cholesky. Their matrix products go
// to a function that the caller supplies.
//
// Matrices are row-major and may be empty. Vectors are the rows of a matrix,
// with arbitrary signs. Mismatched shapes panic. NaN or ±Inf in the input is an
// error that names its place, and a cancelled context stops the work with the
// context's error. The same call with the same number of workers gives the same
// bits.
package lapack

import (
	"context"
	"errors"
	"sync"

	"gonum.org/v1/gonum/blas"
	"gonum.org/v1/gonum/blas/blas64"

	"github.com/goppca/goppca/internal/parallel"
)

// Gemm computes
//
//	C = alpha·op(A)·op(B) + beta·C
//
// on at most the given number of goroutines. It must accept empty matrices and
// concurrent calls, and must not read C when beta is 0.
type Gemm func(workers int, tA, tB blas.Transpose, alpha float64, a, b blas64.General, beta float64, c blas64.General)

// A Solver factorises matrices. It is safe for concurrent use.
type Solver struct {
	Gemm    Gemm
	Workers int  // bounds the goroutines of one call; zero means GOMAXPROCS
	Core    Core // nil means the package's own
}

// A Core lets another library solve the square problem that is left once the
// Solver has checked, scaled, ordered and reduced its input. The matrix is
// finite, not empty and far from overflow. If its scales differ widely, the
// largest come first. The methods are otherwise the Solver's.
type Core interface {
	// Eigen is given the upper triangle of a.
	Eigen(ctx context.Context, a blas64.General, values []float64, vectors blas64.General) error
	SVD(ctx context.Context, a blas64.General, values []float64, vectors blas64.General) error
}

// A TriangularCore is a Core that also does the triangular factorisations, of
// matrices that are not empty. They may be called from several goroutines.
type TriangularCore interface {
	Core

	// LQ is LAPACK's Dgelqf. It is given panels of at most Panel rows, and the
	// Solver applies their reflections to the rest, on all its workers.
	LQ(a blas64.General, tau []float64)
	Panel() int

	// Cholesky is LAPACK's Dpotrf on the upper triangle.
	Cholesky(a blas64.General) (ok bool)
}

// engine is a Solver's arithmetic, and the package's own Core.
type engine struct {
	gemm       Gemm
	workers    int            // positive
	triangular TriangularCore // nil for the package's own
	awake      *parallel.Pool // its workers, if they are already running
}

// each runs the parts of a job at once.
func (e engine) each(parts int, f func(part int)) {
	if e.awake != nil && parts > 1 {
		e.awake.Run(parts, f)
	} else {
		parallel.Do(parts, f)
	}
}

// share returns how many workers should share a job that takes one of them so many microseconds.
func (e engine) share(microseconds float64) int {
	least := 100.0 // for each, to repay waking it
	if e.awake != nil {
		least = 10
	}
	return max(min(e.workers, int(microseconds/least)), 1)
}

func (s Solver) engine() engine {
	triangular, _ := s.Core.(TriangularCore)
	return engine{gemm: s.Gemm, workers: parallel.Workers(s.Workers), triangular: triangular}
}

func (s Solver) core() Core {
	if s.Core != nil {
		return s.Core
	}
	return s.engine()
}

const (
	eps = 0x1p-52

	// negligible is the size, relative to its matrix, below which a value is
	// zero. Its square and the square's reciprocal are well within range.
	negligible = 1e-100

	badShape = "lapack: mismatched shapes"
)

var errNoConvergence = errors.New("lapack: inverse iteration did not converge")

// spares holds buffers between calls, since clearing new ones is much of a small problem's time.
var spares = sync.Pool{New: func() any { return new([]float64) }}

func spare() *[]float64 { return spares.Get().(*[]float64) }
