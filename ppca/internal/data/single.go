package data

import (
	"slices"

	"github.com/goppca/goppca/internal/dense"
	"github.com/goppca/goppca/internal/narrow"
	"github.com/goppca/goppca/internal/storage"
	"github.com/goppca/goppca/internal/vec"
)

// This file loads rows of any storage for products in float32.

// An Origin is a point on which a SingleTile centres rows.
type Origin struct {
	double []float64
	single []float32 // in place of double, for a chunk that Stores float32
	zero   bool      // so that such a chunk need not be copied
}

// NewOrigin returns an origin near mean, for a chunk that Stores float32 or for any
// other, and what that leaves of mean. spread is the sum of the variances, in the
// units in which meanSquare is the squared length of the mean.
func NewOrigin(mean []float64, single bool, meanSquare, spread float64) (o Origin, rest []float64) {
	switch {
	case !single:
		return Origin{double: mean}, make([]float64, len(mean))
	case meanSquare <= SingleReach*spread:
		return Origin{single: make([]float32, len(mean)), zero: true}, slices.Clone(mean)
	}
	o.single, rest = vec.Split(mean)
	return o, rest
}

// SingleReach is how many times the total variance the mean's square may be before
// products in float32, centred afterwards, lose two bits.
const SingleReach = 16

// A SingleTile holds cells of any storage for products in float32.
type SingleTile struct {
	narrow.Tile
	row []float64
}

// Load sets t to rows [i0, i1) and columns [j0, j1) of c, less o.
func (t *SingleTile) Load(c Chunk, i0, i1, j0, j1 int, o Origin) {
	a, _ := c.other.(*storage.Dense[float32])
	if o.zero && a.Rows == nil && c.index == nil && t.Borrow(a.Flat[c.stored(i0)*a.D+j0:], i1-i0, j1-j0, a.D) {
		return
	}
	t.Reset(i1-i0, j1-j0)
	if o.single != nil {
		for i := i0; i < i1; i++ {
			narrow.SetRow(&t.Tile, i-i0, a.Row(c.stored(i))[j0:], o.single[j0:])
		}
		return
	}
	const stripCells = 2048 // that stay in L1 when they are copied
	step := max(stripCells/(j1-j0), 1)
	if c.transposed {
		step = i1 - i0
	}
	for lo := i0; lo < i1; lo += step {
		strip := c.Tile(lo, min(lo+step, i1), j0, j1, &t.row)
		for i := range strip.Rows {
			narrow.SetRow(&t.Tile, lo-i0+i, dense.Row(strip, i), o.double[j0:])
		}
	}
}

// Expect has t's next product prefetch rows [lo, hi) of c.
func (t *SingleTile) Expect(c Chunk, lo, hi int) { t.Tile.Expect(c.Memory(lo, hi)) }
