package lingauss

import (
	"math"
	"math/bits"

	"gonum.org/v1/gonum/blas/blas64"

	"github.com/goppca/goppca/internal/dense"
	"github.com/goppca/goppca/internal/vec"
	"github.com/goppca/goppca/ppca/internal/data"
)

// A block of rows is centred one tile at a time, and a tile stays in the L2
// cache beside the next one and its share of the model.
const tileCells = 24 << 10

// tileWidth returns the width of a tile for d features. A row that must be cut is
// cut short, so that more rows share each sweep over the model and the sums, and
// at a multiple of 64, so that tiles own whole mask words.
func tileWidth(d int) int {
	if d <= 1024 {
		return d
	}
	return 512
}

// BlockRows returns how many rows of d features to condition at once.
func BlockRows(d, k int) int {
	const posteriorCells = 256 << 10
	n := min(256, tileCells/tileWidth(d), posteriorCells/vec.Packed(k+1))
	return max(8, n&^7)
}

// maskedRows is how many rows a block needs for sums through a mask to run near
// their best speed, in whole words of the transposed mask.
const maskedRows = 128

// A reader centres a block of rows and finds its holes.
type reader struct {
	N int // rows in the block

	run          data.Chunk
	lo           int
	width        int // of a tile
	shift, scale []float64
	swept        bool // norms and holes are known
	held         bool // centred holds the whole block
	heldAs       vec.Format
	twice        bool // a second sweep follows, and shares the prefetching

	norms   []float64 // of the centred rows
	holes   []int     // per row
	missing int       // in the block
	mask    []uint64
	words   int  // of mask per row
	marked  bool // the storage of mask may have a bit set

	raw, centred, spare []float64
}

// load points r at rows [lo, hi) of run. It reads nothing yet.
func (r *reader) load(run data.Chunk, lo, hi int, shift, scale []float64) {
	r.N, r.run, r.lo, r.shift, r.scale = hi-lo, run, lo, shift, scale
	r.swept, r.held, r.twice, r.words = false, false, false, (run.D+63)/64
	if r.width = tileWidth(run.D); r.N*r.width > 2*tileCells { // a block of maskedRows
		r.width = min(r.width, 2*tileCells/r.N&^63)
	}
	r.norms, r.spare = dense.Zeroed(r.norms, r.N), grown(r.spare, r.N)
	r.holes, r.mask = grown(r.holes, r.N), grown(r.mask, r.N*r.words)
}

// sweep calls f on each tile of the centred block, with zeros in its holes, and
// on the data that will be read after it. f must clear r.held if it writes to
// the tile. Its columns are words of the format.
func (r *reader) sweep(format vec.Format, f func(tile blas64.General, j0 int, ahead blas64.General)) {
	d, hi := r.run.D, r.lo+r.N
	norms := r.norms
	if r.swept {
		norms = r.spare
	}
	for j0 := 0; j0 < d; j0 += r.width {
		j1 := min(j0+r.width, d)
		tile := vec.AlignedRows(&r.centred, r.N, (j1-j0+int(format))>>format)
		if !r.held || r.heldAs != format {
			format.CentreMasked(tile, r.run.Tile(r.lo, hi, j0, j1, &r.raw), r.shift[j0:j1], r.scale[j0:j1], norms, r.mask[j0/64:], r.words)
			r.held, r.heldAs = d <= r.width, format
		}
		f(tile, j0, r.ahead(j1))
	}
	if !r.swept {
		r.swept = true
		r.countHoles()
	}
}

// ahead returns the data to prefetch while multiplying the tile that ends at
// column j1.
func (r *reader) ahead(j1 int) blas64.General {
	hi := r.lo + r.N
	switch {
	case j1 < r.run.D:
		return r.run.View(r.lo, hi, j1, j1+r.width)
	case !r.twice || !r.held:
		return r.run.View(hi, hi+r.N, 0, r.width)
	case r.swept:
		return r.run.View(hi+r.N/2, hi+r.N, 0, r.width)
	default:
		return r.run.View(hi, hi+r.N/2, 0, r.width)
	}
}

func (r *reader) countHoles() {
	var seen uint64
	for _, word := range r.mask {
		seen |= word
	}
	r.missing = 0
	clear(r.holes)
	if seen == 0 {
		return
	}
	r.marked = true
	for i := range r.N {
		holes := 0
		for _, word := range r.rowMask(i) {
			holes += bits.OnesCount64(word)
		}
		r.holes[i], r.missing = holes, r.missing+holes
	}
}

func (r *reader) rowMask(i int) []uint64 { return r.mask[i*r.words:][:r.words] }

// tileHoles appends the columns, counted from j0, of row i's holes in a tile.
func (r *reader) tileHoles(list []int32, i, j0, cols int) []int32 {
	return vec.AppendBits(list, r.rowMask(i)[j0/64:], cols, true)
}

// minority appends row i's holes or its observed features, whichever are fewer,
// and returns −1 for holes and +1 otherwise.
func (r *reader) minority(list []int32, i int) ([]int32, float64) {
	if 2*r.holes[i] <= r.run.D {
		return vec.AppendBits(list, r.rowMask(i), r.run.D, true), -1
	}
	return vec.AppendBits(list, r.rowMask(i), r.run.D, false), 1
}

// check explains, after a sweep, a row whose norm overflowed.
func (r *reader) check() error {
	for i, norm := range r.norms {
		if norm <= math.MaxFloat64 {
			continue
		}
		if _, err := r.run.Check(r.lo+i, r.lo+i+1); err != nil {
			return err
		}
		// Every cell is in range, but one is too far from this model.
		far := &data.CellError{Row: r.run.Number(r.lo + i)}
		furthest := 0.0
		for j, x := range r.Row(i) {
			if z := math.Abs(x-r.shift[j]) * r.scale[j]; z > furthest {
				furthest, far.Column, far.Value = z, j, x
			}
		}
		return far
	}
	return nil
}

// Row returns row i as it is in the data, valid until the next read.
func (r *reader) Row(i int) []float64 {
	return dense.Row(r.run.Tile(r.lo+i, r.lo+i+1, 0, r.run.D, &r.raw), 0)
}

// CopyTo copies the block, as it is in the data, to the N×d dst.
func (r *reader) CopyTo(dst blas64.General) { r.run.CopyTo(dst, r.lo, 0) }

// Observed returns the number of observed cells in row i.
func (r *reader) Observed(i int) int { return r.run.D - r.holes[i] }

// Missing returns the number of holes in the block.
func (r *reader) Missing() int { return r.missing }

// AppendHoles appends the features that row i lacks.
func (r *reader) AppendHoles(list []int32, i int) []int32 { return r.tileHoles(list, i, 0, r.run.D) }
