package table

import (
	"fmt"
	"math"
	"slices"
	"sort"
	"strings"
	"unsafe"

	"gonum.org/v1/gonum/mat"

	"github.com/goppca/goppca/internal/dense"
	"github.com/goppca/goppca/internal/storage"
	"github.com/goppca/goppca/matrix"
)

// blockCells is the size that formats aim for when they are free to choose.
const blockCells = 1 << 19

// A Block is a run of rows. The zero value is ready for use, and reading into
// a Block again reuses its storage.
type Block struct {
	Rows, Width int
	Values      []float64  // Rows × Width features, row by row
	Labels      [][]string // Labels[l][i] is label l of row i
	Faults      []Fault    // in order of row; see Options.KeepGoing

	// Source is the block that was read, in a block of results that stands cell
	// for cell in its place.
	Source *Block

	stored mat.Matrix // the features, in a compact block
	sparse *csr       // takes the rows in place of Values, while one is being read
	whole  bool       // it is to take them all

	origins  []origin
	verbatim bool       // Options.Verbatim
	records  []verbatim // then one per row
}

// A verbatim is a row of text as it was written. It is zero in other formats.
type verbatim struct {
	text []byte
	from *textDecoder
}

// cells returns the row's cells, in the storage of dst.
func (v verbatim) cells(dst []cell) []cell {
	dst, _, _ = v.from.sep.split(dst[:0], v.text, 0) // any error was the row's Fault
	return dst
}

// A Fault is a row that could not be read. Its features are all NaN, and its
// labels are the cells that stand in their places.
type Fault struct {
	Row int   // in the block
	Err error // names the input, the line and the cause
}

// An origin says where a run of consecutive rows came from.
type origin struct {
	row    int    // the first, in the block
	input  string // the file's name
	unit   string // "line" or "row"
	number int    // of that first row, in the file
}

// Matrix returns the features, sharing Values, which it first fills in a compact
// block. b must not be empty.
func (b *Block) Matrix() *mat.Dense {
	if b.stored != nil && len(b.Values) == 0 {
		b.Values = mat.DenseCopyOf(b.stored).RawMatrix().Data
	}
	return mat.NewDense(b.Rows, b.Width, b.Values)
}

// Place says where row i was read, as in "wine.csv: line 12".
func (b *Block) Place(i int) string {
	if len(b.origins) == 0 { // the caller made the block
		return "a row of the table"
	}
	o := b.origins[sort.Search(len(b.origins), func(j int) bool { return b.origins[j].row > i })-1]
	return fmt.Sprintf("%s: %s %d", o.input, o.unit, o.number+i-o.row)
}

func (b *Block) reset(width, labels int) {
	b.Width, b.Faults, b.stored, b.sparse, b.origins = width, nil, nil, nil, b.origins[:0]
	b.Labels = slices.Grow(b.Labels[:0], labels)[:labels]
	b.truncate(0)
}

func (b *Block) truncate(rows int) {
	b.Rows, b.Values = rows, b.Values[:rows*b.Width]
	if b.verbatim {
		b.records = append(b.records, make([]verbatim, max(0, rows-len(b.records)))...)[:rows]
	}
	for l := range b.Labels {
		b.Labels[l] = b.Labels[l][:rows]
	}
}

// reserve makes room for the given number of rows in all.
func (b *Block) reserve(rows int) {
	if cells := rows * b.Width; cells > cap(b.Values) {
		values := uncleared[float64](max(cells, 2*cap(b.Values)))
		b.Values = values[:copy(values, b.Values)]
	}
}

// uncleared returns n numbers of any value. make would clear a large array on one
// core, in small pages, whenever a part of it had been in use before.
func uncleared[T matrix.Element](n int) []T {
	if n < blockCells {
		return make([]T, n)
	}
	var room strings.Builder // the one allocation that Go does not clear
	size := n * int(unsafe.Sizeof(T(0)))
	room.Grow(size)
	room.WriteByte(0)
	memory := unsafe.Slice(unsafe.StringData(room.String()), size)
	preferHugePages(memory)
	return sliceOf[T](memory)
}

// Sample returns a copy of some rows from all through the block: about 65,000 cells,
// which cost nothing beside a fit, but 32 rows at least if it has them.
func (b *Block) Sample() *mat.Dense {
	const cells, leastRows, run = 1 << 16, 32, 8 // a run of rows shares its cache lines, if it is stored by columns
	rows := min(b.Rows, max(leastRows, cells/b.Width/run*run))
	out, turned := dense.New(rows, b.Width), dense.New(b.Width, run)
	from, transposed := storage.Of(b.View())
	for i := 0; i < rows; i += run {
		if part := dense.Rows(out, i, min(rows, i+run)); transposed {
			from.Read(dense.Cols(turned, 0, part.Rows), 0, i*b.Rows/rows)
			dense.Transpose(part, dense.Cols(turned, 0, part.Rows))
		} else {
			from.Read(part, i*b.Rows/rows, 0)
		}
	}
	return mat.NewDense(rows, b.Width, out.Data)
}

// extend adds rows of unspecified contents and returns the index of the first.
func (b *Block) extend(rows int) int {
	first := b.Rows
	b.reserve(first + rows)
	for l := range b.Labels {
		b.Labels[l] = slices.Grow(b.Labels[l], rows)
	}
	b.truncate(first + rows)
	return first
}

// room returns the number of rows that fit without growing.
func (b *Block) room() int { return cap(b.Values)/b.Width - b.Rows }

func (b *Block) row(i int) []float64 { return b.Values[i*b.Width : (i+1)*b.Width] }

// markHoles notes in has which features have NaN, or one of marks.
func (b *Block) markHoles(has []bool, marks []float64) {
	for i, x := range b.Values {
		if math.IsNaN(x) || slices.Contains(marks, x) {
			has[i%b.Width] = true
		}
	}
}

// move copies n rows from one position to an earlier one.
func (b *Block) move(to, from, n int) {
	if to == from {
		return
	}
	copy(b.Values[to*b.Width:], b.Values[from*b.Width:(from+n)*b.Width])
	if b.verbatim {
		copy(b.records[to:], b.records[from:from+n])
	}
	for _, labels := range b.Labels {
		copy(labels[to:], labels[from:from+n])
	}
}

// keepColumns removes from rows of the given width all columns but the listed
// ones, which are in order.
func keepColumns[T any](values []T, width int, keep []int) []T {
	if len(keep) == width {
		return values
	}
	out := values[:0]
	for row := range slices.Chunk(values, width) {
		for _, j := range keep {
			out = append(out, row[j])
		}
	}
	return out
}

// scatter puts in row i the numbers of some columns, each where its target says.
// label returns the text of one.
func (b *Block) scatter(i int, numbers []float64, to []target, label func(column int) string) {
	row := b.row(i)
	for c, x := range numbers {
		if t := to[c]; t.feature >= 0 {
			row[t.feature] = x
		} else if t.label >= 0 {
			b.Labels[t.label][i] = label(c)
		}
	}
}
