package table

import (
	"fmt"
	"slices"
	"sort"
	"unsafe"

	"gonum.org/v1/gonum/mat"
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

// Matrix returns the features, sharing their storage. b must not be empty.
func (b *Block) Matrix() *mat.Dense { return mat.NewDense(b.Rows, b.Width, b.Values) }

// Place says where row i was read, as in "wine.csv: line 12".
func (b *Block) Place(i int) string {
	if len(b.origins) == 0 { // the caller made the block
		return "a row of the table"
	}
	o := b.origins[sort.Search(len(b.origins), func(j int) bool { return b.origins[j].row > i })-1]
	return fmt.Sprintf("%s: %s %d", o.input, o.unit, o.number+i-o.row)
}

func (b *Block) reset(width, labels int) {
	b.Width, b.Faults, b.origins = width, nil, b.origins[:0]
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
		values := make([]float64, max(cells, 2*cap(b.Values)))
		preferHugePages(values)
		b.Values = values[:copy(values, b.Values)]
	}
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

// keepFeatures removes all features but the listed ones, which are in order.
func (b *Block) keepFeatures(keep []int) {
	if len(keep) == b.Width {
		return
	}
	out := b.Values[:0]
	for i := range b.Rows {
		row := b.row(i)
		for _, j := range keep {
			out = append(out, row[j])
		}
	}
	b.Values, b.Width = out, len(keep)
}

// bytesOf returns the memory of x.
func bytesOf(x []float64) []byte {
	return unsafe.Slice((*byte)(unsafe.Pointer(unsafe.SliceData(x))), 8*len(x))
}
