package lapack

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"gonum.org/v1/gonum/floats"

	"github.com/goppca/goppca/internal/dense"
)

// All n vectors have a last element of exactly 0, so no rounding error ever
// gives the last of them a direction of its own.
func TestOrthonormaliseEscapesASubspace(t *testing.T) {
	const n = 20
	it := iteration{vectors: dense.New(n, n), overlap: make([]float64, n)}
	for i := range n {
		it.randomise(dense.Row(it.vectors, i)[:n-1])
	}
	it.orthonormalise(0, 0, n)
	for i := range n {
		x := dense.Row(it.vectors, i)
		assert.InDelta(t, 1, floats.Norm(x, 2), 1e-14)
		for j := range i {
			assert.InDelta(t, 0, floats.Dot(x, dense.Row(it.vectors, j)), 1e-14)
		}
	}
}
