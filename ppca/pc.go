package ppca

import (
	"context"
	"math"
	"slices"

	"gonum.org/v1/gonum/blas/blas64"
	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/lapack"
	"gonum.org/v1/gonum/lapack/gonum"
	"gonum.org/v1/gonum/mat"

	"github.com/goppca/goppca/internal/dense"
	"github.com/goppca/goppca/internal/parallel"
	"github.com/goppca/goppca/internal/vec"
	"github.com/goppca/goppca/ppca/internal/data"
)

// PC stands in for gonum's stat.PC, with the same methods and results: all
// min(n, d) principal components, and variances with the divisor n − 1. Like that
// type, and unlike the rest of this package, it panics on misuse. Where stat.PC
// leaves a vector's sign to chance, here its largest entry is positive.
//
// The zero value is ready to use. [FitPCA] is faster for the first few components.
type PC struct {
	vectors blas64.General // min(n, d)×d; no rows unless the last analysis succeeded
	squares []float64      // the squared singular values
	weight  float64
}

// directCells is the size up to which an SVD of a copy is done sooner than
// FitPCA has made its plan.
const directCells = 800

// PrincipalComponents analyses the n×d matrix a, which has an observation in each
// row. It centres the columns, and does not scale them. The weights are nil for
// ones; it panics if there are otherwise not n of them. It reports false, and
// forgets any earlier analysis, if a cell or a weight is not finite or a weight is
// negative.
func (c *PC) PrincipalComponents(a mat.Matrix, weights []float64) (ok bool) {
	n, d := a.Dims()
	if weights != nil && len(weights) != n {
		panic("ppca: len(weights) != observations")
	}
	if *c = (PC{weight: float64(n)}); weights != nil {
		c.weight = floats.Sum(weights)
	}
	if n*d > directCells {
		if p, err := FitPCA(context.Background(), a, min(n, d), &PCAOptions{Weights: weights}); err == nil {
			c.vectors, c.squares = p.s.Vectors, p.s.Values
			floats.Scale(c.weight, c.squares)
			return true
		}
	}
	return n > 0 && d > 0 && c.direct(a, weights)
}

// direct takes the SVD of a centred copy. It also serves cells whose squares are
// out of range, which FitPCA refuses.
func (c *PC) direct(a mat.Matrix, weights []float64) (ok bool) {
	n, d := a.Dims()
	k := min(n, d)
	room := max(3*k+max(n, d), 5*k) // that Dgesvd asks for
	cells, results := make([]float64, n*d+d+room), make([]float64, k*d+k)
	centred, mean, work := dense.Of(n, d, cells[:n*d]), cells[n*d:][:d], cells[n*d+d:]
	for i := range n {
		for j := range d {
			cells[i*d+j] = a.At(i, j)
		}
	}
	weight := func(i int) float64 {
		if weights == nil {
			return 1
		}
		return weights[i]
	}
	for i := range n {
		floats.AddScaled(mean, weight(i)/c.weight, dense.Row(centred, i))
	}
	for i := range n {
		floats.Sub(dense.Row(centred, i), mean)
		floats.Scale(math.Sqrt(weight(i)), dense.Row(centred, i))
	}
	// Dgesvd does not end on values that are not finite.
	vectors, values := dense.Of(k, d, results[:k*d]), results[k*d:]
	if slices.ContainsFunc(centred.Data, func(x float64) bool { return !(math.Abs(x) <= math.MaxFloat64) }) ||
		!(gonum.Implementation{}).Dgesvd(lapack.SVDNone, lapack.SVDStore, n, d, centred.Data, d, values, nil, 1, vectors.Data, d, work, room) {
		return false
	}
	orient(vectors, 1)
	c.vectors, c.squares = vectors, floats.MulTo(values, values, values)
	return true
}

func (c *PC) mustHaveSucceeded() {
	if c.vectors.Rows == 0 {
		panic("ppca: use of unsuccessful principal components analysis")
	}
}

// VectorsTo sets the columns of the d×min(n, d) dst to the component directions.
// It sizes an empty dst. It panics if dst has another shape, or if the last
// analysis did not succeed.
func (c *PC) VectorsTo(dst *mat.Dense) {
	c.mustHaveSucceeded()
	if size(dst, c.vectors.Cols, c.vectors.Rows) != nil {
		panic(mat.ErrShape)
	}
	const strip = 256 // features, whose part of both matrices stays in the cache
	k, d := c.vectors.Rows, c.vectors.Cols
	data.Blocks(d, parallel.Useful(0, float64(k*d*parallel.MemoryCost)), strip, func(_, lo, hi int) {
		vec.Transpose(dense.Rows(dst.RawMatrix(), lo, hi), dense.Cols(c.vectors, lo, hi))
	})
}

// VarsTo returns the variances of the component scores, largest first, in dst
// unless that is nil. Their divisor is n − 1, or the total weight less 1. It panics
// if dst has a length other than min(n, d), or if the last analysis did not succeed.
func (c *PC) VarsTo(dst []float64) []float64 {
	c.mustHaveSucceeded()
	if dst == nil {
		dst = make([]float64, len(c.squares))
	} else if len(dst) != len(c.squares) {
		panic("ppca: length of slice does not match analysis")
	}
	return floats.ScaleTo(dst, 1/(c.weight-1), c.squares)
}
