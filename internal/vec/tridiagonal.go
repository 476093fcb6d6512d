package vec

import (
	"math"

	"gonum.org/v1/gonum/blas/blas64"

	"github.com/goppca/goppca/internal/dense"
	"github.com/goppca/goppca/internal/isa"
)

// Shifts is the most shifts of a tridiagonal matrix that one call takes.
const Shifts = 32

// Probes hold what the pivots of T − x·I tell of T's eigenvalues, for several x.
// The kernel takes the fields as the rows of a matrix.
type Probes struct {
	X      [Shifts]float64
	Below  [Shifts]uint64  // how many are less than X
	S1, S2 [Shifts]float64 // Σ 1/(x−λ) and Σ 1/(x−λ)², or NaN after a zero pivot

	r, a, b [Shifts]float64 // 1/q, q′/q and q″/q for the last pivot q(x)
}

// Sturm completes the first count > 0 probes from their X. The symmetric tridiagonal
// T has the diagonal d, and squares[i] is the square of the element left of d[i].
func (p *Probes) Sturm(d, squares []float64, count int) {
	*p = Probes{X: p.X}
	if set := isa.Current(); set != isa.None {
		// Whole vectors are quicker than masked ones, and spare lanes do no harm.
		sturmKernel(set, len(d), &d[0], first(squares, len(d)), Padded(len(p.X[:count])), &p.X[0], Shifts)
		return
	}
	for i, diagonal := range d {
		square := squares[i]
		for l, x := range p.X[:count] {
			t := square * p.r[l]
			q := diagonal - x - t
			r := 1 / q
			a := (t*p.a[l] - 1) * r
			b := t * r * (p.b[l] - 2*p.a[l]*p.a[l])
			p.Below[l] += math.Float64bits(q) >> 63
			p.S1[l] += a
			p.S2[l] += a*a - b
			p.r[l], p.a[l], p.b[l] = r, a, b
		}
	}
}

// SolveShiftedTwice overwrites each row i of x with (T − shifts[i]·I)⁻² times it, for at
// most Shifts rows. The symmetric tridiagonal T has the diagonal d, and e[j] joins
// its rows j and j+1; the last is 0. It exchanges no rows, and raises a pivot to
// least[i] in magnitude, so the caller must check the result. *work is scratch space
// that grows as needed. It reports false, and does nothing, where there is no kernel.
func SolveShiftedTwice(x blas64.General, d, e, shifts, least []float64, work *[]float64) bool {
	set, n, count := isa.Current(), x.Cols, x.Rows
	if set == isa.None {
		return false
	}
	// The transpose of x and the reciprocals of the pivots each lie between rows of zeros.
	all := Aligned(work, (2*n+5)*Shifts+n)
	rows, left := dense.Of(2*n+5, Shifts, all), all[(2*n+5)*Shifts:]
	clear(all)
	y, r, at, limits := dense.Slice(rows, 1, n+1, 0, count), dense.Rows(rows, n+1, 2*n+2), dense.Row(rows, 2*n+3), dense.Row(rows, 2*n+4)
	for i := range count {
		at[i], limits[i] = shifts[i], 1/least[i]
	}
	copy(left[1:], e)
	Transpose(y, x)
	for range 2 {
		eliminateKernel(set, n, first(d, n), &left[0], Padded(count), &all[0], &r.Data[0], &at[0], &limits[0], Shifts)
		substituteKernel(set, n, &e[n-1], Padded(count), &dense.Row(y, n-1)[0], &dense.Row(r, n)[0], Shifts)
	}
	Transpose(x, y)
	return true
}
