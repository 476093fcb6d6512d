package blas_test

import (
	"fmt"

	"gonum.org/v1/gonum/blas/blas64"
	"gonum.org/v1/gonum/mat"

	"github.com/goppca/goppca/blas"
)

// An application makes one call at start-up, and its gonum code needs no change.
func Example() {
	defer blas64.Use(blas64.Implementation())
	blas64.Use(blas.Implementation{})

	a := mat.NewDense(2, 3, []float64{1, 2, 3, 4, 5, 6})
	var product mat.Dense
	product.Mul(a.T(), a)
	var gram mat.SymDense
	gram.SymOuterK(1, a)
	fmt.Printf("%v\n%v\n", mat.Formatted(&product), mat.Formatted(&gram))
	// Output:
	// ⎡17  22  27⎤
	// ⎢22  29  36⎥
	// ⎣27  36  45⎦
	// ⎡14  32⎤
	// ⎣32  77⎦
}
