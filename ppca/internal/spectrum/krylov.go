package spectrum

import (
	"context"
	"errors"
	"math"
	"slices"

	"gonum.org/v1/gonum/blas"
	"gonum.org/v1/gonum/blas/blas64"
	"gonum.org/v1/gonum/floats"

	"github.com/goppca/goppca/backend"
	"github.com/goppca/goppca/internal/dense"
	"github.com/goppca/goppca/internal/vec"
)

// krylovMargin is the margin of a residual whose trace and eigenvalues come
// from different sums, so that their rounding errors do not cancel.
const krylovMargin = 1e-3

func (t *table) byKrylov(ctx context.Context, k int, s Settings, p plan) (*estimate, error) {
	if t.standard || t.n < 0 || t.sparse != nil || p.precision == inFloat32 {
		if err := t.describe(ctx); err != nil {
			return nil, err
		}
		if t.stream {
			p = t.planKrylov(k, s) // its length is now known
		} else if p.precision == inFloat32 && !t.multipliesSingle(k) { // and so is the range of the cells
			return nil, errCoarse
		}
	}
	checked := p.precision == inFloat32 && !s.Rough
	if checked && !t.multipliesSparse() {
		if p.spare = guards; t.sampleResidual(k, s) < singleMargin {
			return nil, errCoarse
		}
	}
	e, err := t.lanczos(ctx, k, s, p, func(dst, v blas64.General) (_ float64, err error) {
		switch sparse := t.multipliesSparse(); {
		case sparse && p.precision == inFloat32:
			err = multiplySparse[float32](ctx, t, dst, v)
		case sparse:
			err = multiplySparse[float64](ctx, t, dst, v)
		case p.precision == inFloat32:
			err = t.multiplySingle(ctx, dst, v)
		default:
			err = t.multiply(ctx, dst, v)
		}
		return t.trace, err
	})
	switch {
	case err != nil || !checked:
		return e, err
	case t.bearsSingle(e, k):
		return e.leading(k, krylovMargin), nil
	case p.spare > 0:
		return t.verified(ctx, e, k, s, true)
	}
	t.nearly = e.vectors
	return nil, errCoarse
}

var errFaint = errors.New("spectrum: the residual is too small for this plan")

// byKrylovOnRows is byKrylov on the longer side of a wide table, which leaves the
// vectors lifted.
func (t *table) byKrylovOnRows(ctx context.Context, k int, s Settings, p plan) (*estimate, error) {
	defer t.asTall()()
	e, err := t.byKrylov(ctx, k, s, p)
	if t.nearly, t.signal = (blas64.General{}), nil; err == nil && (len(e.values) == 0 || !e.trusted(s)) {
		return nil, errFaint
	}
	return e, err
}

// multiply sets each row of dst to the covariance times that row of v. Both
// products are made on each block while it is in the cache.
func (t *table) multiply(ctx context.Context, dst, v blas64.General) error {
	first, inPlace := t.Rows == 0, t.readsInPlace(denseReach)
	c := t.schedule(v.Rows*t.size, 4*float64(v.Rows), productSpan)
	c.twoProducts = true
	err := t.project(ctx, c, v, inPlace, func(w *worker, b block, y blas64.General) {
		_, asRows := b.sides()
		if inPlace {
			t.scaleLines(w, b, y)
		}
		backend.GemmAhead(w.be, blas.NoTrans, asRows, 1, y, b.General, 1, w.sum(v.Rows, t.size), b.later)
	})
	if err != nil {
		return err
	}
	dense.Copy(dst, t.total())
	if inPlace {
		t.fromStored(dst)
	} else {
		t.recentreProducts(dst, v, first)
	}
	return nil
}

// recentreProducts takes what is left of the mean out of products with v, which may have
// been made in the first sweep.
func (t *table) recentreProducts(dst, v blas64.General, first bool) {
	switch {
	case t.wide:
		reject(dst, t.meanDirection())
	case first:
		for i := range v.Rows {
			vec.Axpy(dense.Row(dst, i), -vec.Dot(dense.Row(v, i), t.offset), t.offset)
		}
	}
}

// denseReach is how many times the trace the mean's square may be before products
// of dense data, centred afterwards, lose three digits.
const denseReach = 400

// readsInPlace reports whether products may be taken of the data as it is stored
// and centred afterwards, which saves a copy of each block.
func (t *table) readsInPlace(reach float64) bool {
	return t.Rows > 0 && t.locked.Rows == 0 && t.meanSquare() <= reach*t.trace
}

// meanSquare returns the squared length of the scaled mean.
func (t *table) meanSquare() (sum float64) {
	for j, x := range t.Mean {
		sum += x * x * t.unitSquare(j)
	}
	return sum
}

// forStored returns vectors whose inner products with the lines as they are stored,
// less centre, are those of v with the lines of A, but for each line's own factor.
// mean is that of the stored rows. The vectors are valid until the next call.
func (t *table) forStored(v blas64.General, mean []float64) (_ blas64.General, centre []float64) {
	centre = make([]float64, v.Rows)
	if t.wide || t.standard {
		own := dense.Reuse(&t.tables[2], v.Rows, v.Cols)
		dense.Copy(own, v)
		v = own
	}
	if t.wide {
		reject(v, t.meanDirection())
	}
	if t.scaleAlong(v); !t.wide {
		vec.MulVec(centre, v, mean)
	}
	return v, centre
}

// fromStored turns sums of the lines as they are stored into sums of those of A.
func (t *table) fromStored(sums blas64.General) {
	if t.scaleAlong(sums); t.wide {
		reject(sums, t.meanDirection())
	}
}

// project calls f on every block with the coordinates of its lines along the
// rows of v. With inPlace the coordinates are still those of A, but the block
// holds the data as it is stored.
func (t *table) project(ctx context.Context, c schedule, v blas64.General, inPlace bool, f func(w *worker, b block, y blas64.General)) error {
	if !inPlace {
		if t.wide {
			v = dense.Clone(v)
			reject(v, t.meanDirection())
		}
		return t.sweep(ctx, c, func(w *worker, b block) { f(w, b, t.coordinates(w, b, v)) })
	}
	v, centre := t.forStored(v, t.Mean)
	return t.visit(ctx, c, func(w *worker, b block) error {
		if b.run.Transposed() {
			b.General, b.upright = b.run.Stored(b.i0, b.i1, b.j0, b.j1), !b.upright
		} else {
			b.General = b.run.Tile(b.i0, b.i1, b.j0, b.j1, &w.block)
		}
		y := t.coordinates(w, b, v)
		if !t.wide {
			for i, x := range centre {
				floats.AddConst(-x, dense.Row(y, i))
			}
		}
		t.scaleLines(w, b, y)
		f(w, b, y)
		return nil
	})
}

// scaleLines multiplies each column of y by the factor that A gives to that
// line of b.
func (t *table) scaleLines(w *worker, b block, y blas64.General) {
	switch {
	case t.wide && t.inverse != nil:
		vec.MulRows(y, y, t.inverse[b.j0:b.j1])
	case !t.wide && !t.unweighted(b):
		factors := dense.Reuse(&w.members[0].weights, 1, b.lines).Data
		for i := range factors {
			factors[i] = math.Sqrt(b.run.Weight(b.i0+i) / t.unit)
		}
		vec.MulRows(y, y, factors)
	}
}

// scaleAlong multiplies each column of v by the factor that A gives to that
// place in every line.
func (t *table) scaleAlong(v blas64.General) {
	switch {
	case !t.wide && t.inverse != nil:
		vec.MulRows(v, v, t.inverse)
	case t.wide && t.chunk.Weights != nil:
		vec.MulRows(v, v, t.rootWeights(t.unit))
	}
}

// lift replaces the eigenvectors U of AAᵀ in e by those of AᵀA, which are the
// rows of UA brought to unit length. e may hold UA already.
func (t *table) lift(ctx context.Context, e *estimate) error {
	u := e.vectors
	if u.Rows == 0 {
		return nil
	}
	wellConditioned := e.residual >= max(e.margin, gramMargin)*e.trace
	if u.Cols == t.size {
		// With room for the one axis that result adds to a full set, which centring leaves short.
		e.vectors, t.locked, t.trace = dense.Rows(dense.New(u.Rows+1, t.d), 0, u.Rows), blas64.General{}, e.trace
		var err error
		if wellConditioned && t.multipliesSparse() {
			err = t.liftSparse(ctx, e.vectors, u)
		} else {
			c := t.schedule(0, 2*float64(u.Rows), productSpan)
			err = t.project(ctx, c, u, wellConditioned && t.readsInPlace(denseReach), func(_ *worker, b block, y blas64.General) {
				dense.Copy(dense.Cols(e.vectors, b.j0, b.j1), y)
			})
		}
		if err != nil {
			return err
		}
	}
	t.eachRow(e.vectors, func(_ int, row []float64) {
		vec.Scale(row, 1/math.Sqrt(max(vec.Dot(row, row), tiny)))
	})
	if e.apart > 0 {
		t.orthogonaliser(0).finish(e.vectors, e.apart)
		return nil
	}
	// Two vectors overlap by rounding in the first value over their own geometric mean.
	const orthogonal = 1e-4 // the share of the first value that keeps this to 1e-12
	if first := slices.IndexFunc(e.values, func(value float64) bool { return value < orthogonal*e.values[0] }); first >= 0 && !wellConditioned {
		t.orthogonaliser(0).finish(e.vectors, first)
	}
	return nil
}
