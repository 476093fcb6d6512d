package lingauss

import (
	"math"
	"sync"

	"gonum.org/v1/gonum/blas/blas64"

	"github.com/goppca/goppca/backend"
	"github.com/goppca/goppca/internal/dense"
	"github.com/goppca/goppca/internal/vec"
)

// An Encoder is a linear map of a component's centred rows.
type Encoder struct {
	Whitened blas64.General // acts on whitened rows

	raw    blas64.General // acts on rows as they are; empty if that would cancel
	offset []float64      // −raw·μ

	// fromLatent returns the k×k matrix M with Whitened = M·Q, or no rows if there
	// is none. A row's image is then M·E[u], whatever its holes. Pooled noise has
	// one, unless an axis is much weaker than the noise.
	fromLatent func() blas64.General
}

// NewEncoder returns the map that multiplies c's whitened rows by the transpose
// of the k×d whitened.
func NewEncoder(be backend.Backend, c *Conditioner, whitened blas64.General) *Encoder {
	// Centring afterwards then errs by about 1e-12 of the noise.
	const farthest = 1e8
	e, distance := &Encoder{Whitened: whitened}, 0.0
	for j, mean := range c.Mean {
		distance += mean / c.Noise[j] * mean
	}
	if distance <= farthest {
		e.raw, e.offset = Scaled(whitened, c.whiten), make([]float64, whitened.Rows)
		vec.MulVec(e.offset, e.raw, c.Mean)
		vec.Scale(e.offset, -1)
	}
	e.fromLatent = sync.OnceValue(func() blas64.General { return c.express(be, whitened) })
	return e
}

// InPlace reports whether rows may be multiplied as they are, and centred afterwards.
func (e *Encoder) InPlace() bool { return e.raw.Rows > 0 }

// express returns the M with a = M·Q, or no rows unless it holds to rounding and
// little cancels in the product.
func (p *Conditioner) express(be backend.Backend, a blas64.General) blas64.General {
	l := product(be, plain, transposed, p.Q, p.Q)
	cholesky(l)
	inverse := lowerInverse(l)
	m := product(be, plain, transposed, a, p.Q)
	m = product(be, plain, plain, product(be, plain, transposed, m, inverse), inverse)
	residual := dense.Clone(a)
	be.Gemm(plain, plain, -1, m, p.Q, 1, residual)
	for i := range a.Rows {
		square := func(a blas64.General) float64 { return vec.Dot(dense.Row(a, i), dense.Row(a, i)) }
		if !(square(residual) < 1e-28*square(a) && square(m) < 1e4*square(a)) {
			return blas64.General{}
		}
	}
	return m
}

// projectConditioned is Project for a block after Condition, if e allows that.
func (b *Block) projectConditioned(dst blas64.General, e *Encoder) bool {
	m := e.fromLatent()
	if m.Rows > 0 && b.N == 1 {
		vec.MulVec(dense.Row(dst, 0), m, b.Mean(0))
	} else if m.Rows > 0 {
		b.be.Gemm(plain, transposed, 1, dense.Cols(b.U, 0, b.C.K), m, 0, dst)
	}
	return m.Rows > 0
}

// projectInPlace is Project without a centred copy. It reports failure if the
// block has a hole or a wild value, either of which shows in the result.
func (b *Block) projectInPlace(dst blas64.General, e *Encoder) bool {
	if !e.InPlace() || b.N == 1 {
		return false
	}
	if row := b.run.View(b.lo, b.lo+1, 0, b.width).Data; math.IsNaN(vec.Dot(row, row)) {
		return false
	}
	out := dense.Reuse(&b.weighted, b.N, dst.Cols) // dst may share the data's storage
	for n := copy(out.Data, e.offset); n < len(out.Data); {
		n += copy(out.Data[n:], out.Data[:n])
	}
	for j0 := 0; j0 < b.C.D; j0 += b.width {
		j1 := min(j0+b.width, b.C.D)
		tile := b.run.Tile(b.lo, b.lo+b.N, j0, j1, &b.raw)
		backend.GemmAhead(b.be, plain, transposed, 1, tile, dense.Cols(e.raw, j0, j1), 1, out, b.ahead(j1))
		if !(vec.Dot(out.Data, out.Data) < 1e200) {
			return false
		}
	}
	dense.Copy(dst, out)
	return true
}

// Project sets dst to the image of the rows under e, with each hole at its
// posterior mean. It needs only Load, and leaves the block unfit for more.
func (b *Block) Project(dst blas64.General, e *Encoder) error {
	if !b.swept {
		if b.projectInPlace(dst, e) {
			return nil
		}
		if err := b.Condition(vec.WantNothing); err != nil {
			return err
		}
	}
	if b.projectConditioned(dst, e) {
		return nil
	}
	basis := e.Whitened
	if b.missing == 0 {
		return b.times(dst, basis)
	}
	b.sweep(vec.Float64, func(tile blas64.General, j0 int, _ blas64.General) {
		b.held = false
		expected := dense.Reuse(&b.scratch, b.N, tile.Cols)
		b.be.Gemm(plain, plain, 1, dense.Cols(b.U, 0, b.C.K), dense.Cols(b.C.Q, j0, j0+tile.Cols), 0, expected)
		for i := range b.N {
			from, to := dense.Row(expected, i), dense.Row(tile, i)
			b.list = b.tileHoles(b.list[:0], i, j0, tile.Cols)
			for _, j := range b.list {
				to[j] = from[j]
			}
		}
		b.be.Gemm(plain, transposed, 1, tile, dense.Cols(basis, j0, j0+tile.Cols), float64(min(j0, 1)), dst)
	})
	return nil
}
