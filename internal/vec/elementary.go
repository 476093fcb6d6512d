package vec

import (
	"math"

	"gonum.org/v1/gonum/blas/blas64"

	"github.com/goppca/goppca/internal/isa"
)

// Log replaces each value of x by its logarithm. One that is not positive,
// finite and normal gets an unspecified result.
func Log(x []float64) {
	set := isa.Current()
	if set == isa.None {
		for i, v := range x {
			x[i] = math.Log(v)
		}
		return
	}
	for i := 0; i < len(x); i += callLimit {
		logKernel(set, min(callLimit, len(x)-i), &x[i])
	}
}

// negligible is the log of the largest share that Softmax takes as 0. Such
// shares would only put slow subnormal numbers in later sums.
const negligible = -200

// Softmax turns each column of a from the logs of some terms into their shares
// of the total, and puts the log of that total in totals. a has a row at least,
// and is no larger than a block of the data.
func Softmax(totals []float64, a blas64.General) {
	set := isa.Current()
	if set == isa.None || a.Cols == 0 {
		for j := range a.Cols {
			totals[j] = softmaxColumn(&a, j)
		}
		return
	}
	softmaxKernel(set, a.Rows, a.Cols, firstRows(&a, 0, a.Rows, a.Cols), a.Stride, first(totals, a.Cols), negligible)
}

func softmaxColumn(a *blas64.General, j int) float64 {
	column, top, sum := a.Data[j:], math.Inf(-1), 0.0
	for i := range a.Rows {
		top = max(top, column[i*a.Stride])
	}
	for i := range a.Rows {
		share := 0.0
		if x := column[i*a.Stride] - top; x > negligible {
			share = math.Exp(x)
		}
		column[i*a.Stride] = share
		sum += share
	}
	for i := range a.Rows {
		column[i*a.Stride] /= sum
	}
	return top + math.Log(sum)
}
