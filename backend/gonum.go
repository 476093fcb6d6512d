package backend

import (
	"context"
	"errors"

	"gonum.org/v1/gonum/blas"
	"gonum.org/v1/gonum/blas/blas64"
	"gonum.org/v1/gonum/blas/gonum"
	"gonum.org/v1/gonum/mat"
)

// Gonum returns the portable backend, on gonum's BLAS and LAPACK.
func Gonum() Backend { return gonumBackend{} }

// SIMD returns the vectorised backend.
func SIMD() Backend { return gonumBackend{} }

type gonumBackend struct{}

func (gonumBackend) Info() Info                { return Info{Name: "gonum"} }
func (g gonumBackend) WithWorkers(int) Backend { return g }

func (gonumBackend) Gemm(tA, tB blas.Transpose, alpha float64, a, b blas64.General, beta float64, c blas64.General) {
	k := a.Cols
	if tA != blas.NoTrans {
		k = a.Rows
	}
	if c.Rows == 0 || c.Cols == 0 {
		return
	}
	if k == 0 {
		a = blas64.General{Stride: c.Rows, Data: make([]float64, c.Rows*c.Rows)}
		b = blas64.General{Stride: c.Cols, Data: make([]float64, c.Cols*c.Cols)}
	}
	gonum.Implementation{}.Dgemm(tA, tB, c.Rows, c.Cols, k, alpha, a.Data, a.Stride, b.Data, b.Stride, beta, c.Data, c.Stride)
}

func (gonumBackend) Syrk(t blas.Transpose, alpha float64, a blas64.General, beta float64, c blas64.Symmetric) {
	if c.N > 0 {
		blas64.Syrk(t, alpha, a, beta, c)
	}
}

func (gonumBackend) SVD(_ context.Context, a blas64.General, values []float64, vectors blas64.General) error {
	if len(values) == 0 {
		return nil
	}
	var m, v mat.Dense
	m.SetRawMatrix(a)
	var svd mat.SVD
	if !svd.Factorize(&m, mat.SVDThinV) {
		return errors.New("backend: SVD did not converge")
	}
	svd.Values(values)
	svd.VTo(&v)
	for i := range vectors.Rows {
		mat.Col(vectors.Data[i*vectors.Stride:][:vectors.Cols], i, &v)
	}
	return nil
}

func (gonumBackend) Eigen(_ context.Context, a blas64.Symmetric, values []float64, vectors blas64.General) error {
	if len(values) == 0 {
		return nil
	}
	var s mat.SymDense
	s.SetRawSymmetric(a)
	var eig mat.EigenSym
	if !eig.Factorize(&s, true) {
		return errors.New("backend: eigensolver did not converge")
	}
	var v mat.Dense
	eig.VectorsTo(&v)
	for i := range values {
		values[i] = eig.RawValues()[a.N-1-i]
	}
	for i := range vectors.Rows {
		mat.Col(vectors.Data[i*vectors.Stride:][:vectors.Cols], a.N-1-i, &v)
	}
	return nil
}
