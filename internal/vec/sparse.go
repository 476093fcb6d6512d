package vec

import (
	"math"
	"math/bits"
	"slices"

	"gonum.org/v1/gonum/blas/blas64"

	"github.com/goppca/goppca/internal/dense"
	"github.com/goppca/goppca/internal/isa"
)

// CentreMasked is Centre for rows with holes: a NaN in src becomes 0 in dst.
// The mask of row i is the ⌈Cols/64⌉ words from mask[i·stride], which it
// overwrites: bit j%64 of word j/64 says that src[i][j] is NaN, and spare bits
// are clear. scale is not nil. In Float32 the rows of dst are whole cache lines, and the
// number after an odd last one is 0.
func (f Format) CentreMasked(dst, src blas64.General, shift, scale, norms []float64, mask []uint64, stride int) {
	set, n := isa.Current(), src.Cols
	words := (n + 63) / 64
	if set == isa.None || n == 0 {
		for i := range src.Rows {
			norms[i] += centreMaskedRow(dense.Row(dst, i), dense.Row(src, i), shift, scale, mask[i*stride:][:words])
		}
		return
	}
	for i := range src.Rows {
		mask[i*stride+words-1] = 0
	}
	for i, rows := 0, 0; i < src.Rows; i += rows {
		rows = batch(&src, i)
		kernel, width := centreMaskedKernel, n
		if f == Float32 {
			kernel, width = centreMaskedKernel32, f.Words(n)
		}
		kernel(set, rows, n, firstRows(&dst, i, rows, width), dst.Stride, firstRows(&src, i, rows, n), src.Stride,
			first(shift, n), first(scale, n), first(norms[i:], rows), &mask[i*stride], stride)
	}
}

func centreMaskedRow(dst, src, shift, scale []float64, words []uint64) (norm float64) {
	clear(words)
	for j, x := range src {
		if math.IsNaN(x) {
			words[j/64] |= 1 << (j % 64)
			dst[j] = 0
			continue
		}
		x = (x - shift[j]) * scale[j]
		dst[j] = x
		norm += x * x
	}
	return norm
}

// Fill copies src to dst, with fill[j] in place of a NaN at j. fill is finite,
// and dst may be src.
func Fill(dst, src, fill []float64) {
	set := isa.Current()
	if set == isa.None {
		for j, x := range src {
			if math.IsNaN(x) {
				x = fill[j]
			}
			dst[j] = x
		}
		return
	}
	for j := 0; j < len(src); j += callLimit {
		n := min(callLimit, len(src)-j)
		fillKernel(set, n, first(dst[j:], n), &src[j], first(fill[j:], n))
	}
}

// bitPositions lists the set bits of each byte, and bitCounts counts them.
var bitPositions, bitCounts = func() (positions [256][8]int32, counts [256]uint8) {
	for b := range positions {
		for rest := uint8(b); rest != 0; rest &= rest - 1 {
			positions[b][counts[b]] = int32(bits.TrailingZeros8(rest))
			counts[b]++
		}
	}
	return positions, counts
}()

// AppendBits appends to list the positions, in order, of the bits among the
// first n of mask that equal set. It may overwrite list's spare capacity.
func AppendBits(list []int32, mask []uint64, n int, set bool) []int32 {
	mask = mask[:(n+63)/64]
	flip, count := uint64(0), 0
	if !set {
		flip = math.MaxUint64
	}
	word := func(w int) uint64 { return (mask[w] ^ flip) & lowBits(n-64*w) }
	for w := range mask {
		count += bits.OnesCount64(word(w))
	}
	// The kernel takes the same time for any number of bits, and may list up to
	// 7 past the first n.
	if kernel := isa.Current(); kernel != isa.None && count > len(mask)/2 {
		list = slices.Grow(list, count+7+8)
		listBitsKernel(kernel, (n+7)/8, &mask[0], int(uint8(flip)), &bitPositions, &bitCounts, &list[:cap(list)][len(list)])
		return list[:len(list)+count]
	}
	for w := range mask {
		for rest := word(w); rest != 0; rest &= rest - 1 {
			list = append(list, int32(64*w+bits.TrailingZeros64(rest)))
		}
	}
	return list
}

// Lists holds lists of row numbers: list i is Index[Start[i]:Start[i+1]].
type Lists struct {
	Index []int32
	Start []int

	next []int // how far Gather or Scatter has come in each list
}

// Reset leaves no lists, and keeps the storage.
func (l *Lists) Reset() { l.Index, l.Start = l.Index[:0], append(l.Start[:0], 0) }

// Close ends a list with the last entry of Index.
func (l *Lists) Close() { l.Start = append(l.Start, len(l.Index)) }

// List returns list i.
func (l *Lists) List(i int) []int32 { return l.Index[l.Start[i]:l.Start[i+1]] }

// Padded rounds n up to the multiple that Gather and Scatter need.
func Padded(n int) int { return (n + 7) &^ 7 }

// Gather computes, for each row i of a,
//
//	a[i] += coef[i] · Σ table[j]   over j in list i
//
// The matrices have the same Padded number of columns.
func (f Format) Gather(a, table blas64.General, lists *Lists, coef []float64) {
	f.visitLists(&a, &table, lists, coef, false)
}

// Scatter is the transpose of Gather. For each row i of a,
//
//	table[j] += coef[i] · a[i]   for j in list i
func (f Format) Scatter(table, a blas64.General, lists *Lists, coef []float64) {
	f.visitLists(&a, &table, lists, coef, true)
}

// ListDots sets y[i] to the dot product of x and row list[i] of table.
func ListDots(y []float64, table blas64.General, list []int32, x []float64) {
	set, n := isa.Current(), len(x)
	if set == isa.None || n == 0 {
		for i, j := range list {
			y[i] = Dot(x, dense.Row(table, int(j)))
		}
		return
	}
	for _, j := range list {
		if uint(j) >= uint(table.Rows) {
			panic("vec: a list leaves the table")
		}
	}
	for i, count := 0, 0; i < len(list); i += count {
		if count = len(list) - i; count*n > callLimit {
			count = max(1, callLimit/n)
		}
		listDotsKernel(set, count, n, first(y[i:], count), firstRows(&table, 0, table.Rows, n), table.Stride, &list[i], &x[0])
	}
}

// visitLists takes the table in tiles that stay in L1 while the rows of a go by.
// Sorted lists gain most from that, but any order gives the right result.
func (f Format) visitLists(a, table *blas64.General, lists *Lists, coef []float64, scatter bool) {
	if a.Cols != Padded(a.Cols) || a.Cols != table.Cols {
		panic("vec: the matrices need the same padded number of columns")
	}
	entries := lists.Start[a.Rows] - lists.Start[0]
	if entries == 0 || a.Cols == 0 {
		return
	}
	density := float64(entries) / float64(a.Rows) / float64(table.Rows)
	const widest = 96
	width := Padded(evenPart(a.Cols, widest))
	band := bandRows(width, density)
	for j := 0; j < a.Cols; j += width {
		left := entries
		lists.next = append(lists.next[:0], lists.Start[:a.Rows]...)
		for limit := band; limit-band < table.Rows; limit += band {
			end := min(j+width, a.Cols)
			own, tile := dense.Cols(*a, j, end), dense.Slice(*table, 0, min(limit, table.Rows), j, end)
			left -= f.visitTile(&own, &tile, lists, coef, scatter)
		}
		if left != 0 {
			panic("vec: a list leaves the table")
		}
	}
}

// visitTile goes on in each list until it leaves the table, and returns the
// number of entries that it has used.
func (f Format) visitTile(a, table *blas64.General, lists *Lists, coef []float64, scatter bool) (total int) {
	set, n, top := isa.Current(), a.Cols, firstRows(table, 0, table.Rows, a.Cols)
	for i, next := range lists.next {
		list, row, used := lists.Index[next:lists.Start[i+1]], a.Data[i*a.Stride:][:n], 0
		switch {
		case len(list) == 0:
		case set == isa.None:
			used = visitList(row, table, list, coef[i], scatter)
		case scatter && f == Float32:
			scatterKernel32(set, n, &row[0], top, table.Stride, table.Rows, &list[0], len(list), f.Word(coef[i]), &used)
		case scatter:
			scatterKernel(set, n, &row[0], top, table.Stride, table.Rows, &list[0], len(list), coef[i], &used)
		case f == Float32:
			gatherKernel32(set, n, &row[0], top, table.Stride, table.Rows, &list[0], len(list), f.Word(coef[i]), &used)
		default:
			gatherKernel(set, n, &row[0], top, table.Stride, table.Rows, &list[0], len(list), coef[i], &used)
		}
		lists.next[i] += used
		total += used
	}
	return total
}

// bandRows returns the height of a tile, given the share of its rows in a list.
// Sparse lists get tiles larger than L1, so that a visit is worth its overhead.
func bandRows(cols int, density float64) int {
	const tileCells, visitCells, visitRows = 4096, 2000, 8
	n := float64(cols)
	return int(min(max(tileCells/n, max(visitCells/n, visitRows)/density), 1<<29))
}

// visitList is gatherKernel or scatterKernel in plain Go.
func visitList(row []float64, table *blas64.General, list []int32, coef float64, scatter bool) (used int) {
	for ; used < len(list) && int(list[used]) < table.Rows; used++ {
		if entry := dense.Row(*table, int(list[used])); scatter {
			Axpy(entry, coef, row)
		} else {
			Axpy(row, coef, entry)
		}
	}
	return used
}
