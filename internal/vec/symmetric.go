package vec

import "gonum.org/v1/gonum/blas/blas64"

// SymMulVec computes y = A·x, reading only the upper triangle of A, once.
func SymMulVec(y []float64, a blas64.Symmetric, x []float64) {
	clear(y[:a.N])
	for i := range a.N {
		row := a.Data[i*a.Stride:][:a.N]
		y[i] += Dot(row[i:], x[i:])
		Axpy(y[i+1:], x[i], row[i+1:])
	}
}
