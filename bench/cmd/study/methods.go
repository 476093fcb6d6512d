package main

import (
	"context"
	"fmt"
	"math"
	"time"

	"gonum.org/v1/gonum/blas"
	"gonum.org/v1/gonum/blas/blas64"
	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"

	"github.com/goppca/goppca/backend"
	"github.com/goppca/goppca/internal/dense"
	"github.com/goppca/goppca/ppca"
)

// A method is the name of a ppca.Method, or covariance.
type method string

const (
	svd        method = "svd"
	gram       method = "gram"
	krylov     method = "krylov"
	em         method = "em"
	textbookEM method = "textbook-em"
	auto       method = "auto"
	covariance method = "covariance" // the textbook's closed form, which the library does not offer
)

var (
	allMethods  = []method{svd, gram, krylov, em, textbookEM, auto, covariance} // in the order of the chart's colours
	closedForms = []method{svd, gram, krylov, covariance}
	mapped      = []method{svd, gram, krylov, em} // the methods of the map over n and d
)

func (s *study) methods() []method {
	if s.base.Missing > 0 {
		return []method{em, textbookEM, auto}
	}
	return allMethods
}

// fit maximises the plain likelihood, to within tol per cell.
func (m method) fit(ctx context.Context, be backend.Backend, x *mat.Dense, k int, tol float64) (*ppca.Model, error) {
	if m == covariance {
		return fitCovariance(ctx, be, x, k)
	}
	opt := &ppca.Options{Backend: be, Prior: ppca.PriorNone, Tol: tol, MaxIter: math.MaxInt32}
	if err := opt.Method.UnmarshalText([]byte(m)); err != nil {
		return nil, err
	}
	return ppca.Fit(ctx, x, k, opt)
}

// fitCovariance forms the d×d covariance in nd² operations and reduces it in
// 4d³/3, whatever n is. It asks for only k eigenpairs, which is the route at its best.
func fitCovariance(ctx context.Context, be backend.Backend, x *mat.Dense, k int) (*ppca.Model, error) {
	n, d := x.Dims()
	mean, centred := make([]float64, d), dense.New(n, d)
	for i := range n {
		floats.AddScaled(mean, 1/float64(n), x.RawRowView(i))
	}
	for i := range n {
		floats.SubTo(dense.Row(centred, i), x.RawRowView(i), mean)
	}
	s := blas64.Symmetric{Uplo: blas.Upper, N: d, Stride: d, Data: make([]float64, d*d)}
	be.Syrk(blas.Trans, 1/float64(n), centred, 0, s)
	trace := mat.NewSymDense(d, s.Data).Trace()
	values, axes := make([]float64, k), mat.NewDense(k, d, nil)
	if err := be.Eigen(ctx, s, values, axes.RawMatrix()); err != nil {
		return nil, err
	}
	noise := (trace - floats.Sum(values)) / float64(d-k)
	if !(noise > 0) {
		return nil, fmt.Errorf("the trace less the eigenvalues cancels: %w", ppca.ErrDegenerate)
	}
	for j, value := range values {
		floats.Scale(math.Sqrt(max(value-noise, 0)), axes.RawRowView(j))
	}
	return ppca.New(mean, axes.T(), noise)
}

// beyondCovariance reports whether the d×d matrix is too large to try. That must
// be known beforehand, since a call into a library cannot be cut short.
func beyondCovariance(be backend.Backend, d int, limit time.Duration) bool {
	const (
		mostFeatures = 16384 // 2 GiB
		margin       = 2     // the backend's rate is nominal
	)
	return d > mostFeatures || 4*math.Pow(float64(d), 3)/3/(be.Info().EigenRate*1e9) > margin*limit.Seconds()
}
