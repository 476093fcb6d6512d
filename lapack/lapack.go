// Package lapack provides the factorisations that gonum lacks or runs slowly.
package lapack

import (
	"context"
	"errors"

	"gonum.org/v1/gonum/blas"
	"gonum.org/v1/gonum/blas/blas64"
	"gonum.org/v1/gonum/mat"
)

// Gemm computes C = alpha·op(A)·op(B) + beta·C.
type Gemm func(workers int, tA, tB blas.Transpose, alpha float64, a, b blas64.General, beta float64, c blas64.General)

// A Solver factorises matrices.
type Solver struct {
	Gemm    Gemm
	Workers int
}

func (Solver) SVD(_ context.Context, a blas64.General, values []float64, vectors blas64.General) error {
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

func (Solver) Eigen(_ context.Context, a blas64.Symmetric, values []float64, vectors blas64.General) error {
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
