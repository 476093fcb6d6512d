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
// are clear. scale is not nil.
func CentreMasked(dst, src blas64.General, shift, scale, norms []float64, mask []uint64, stride int) {
	set, n := isa.Current(), src.Cols
	if n == 0 {
		return
	}
	for i := range src.Rows {
		out, in, words := dst.Data[i*dst.Stride:][:n], src.Data[i*src.Stride:][:n], mask[i*stride:][:(n+63)/64]
		if set == isa.None {
			norms[i] += centreMaskedRow(out, in, shift, scale, words)
			continue
		}
		words[len(words)-1] = 0
		centreMaskedKernel(set, n, &out[0], &in[0], first(shift, n), first(scale, n), &norms[i], &words[0])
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
	word := func(w int) uint64 { return (mask[w] ^ flip) & (1<<uint(n-64*w) - 1) }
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
func Gather(a, table blas64.General, lists *Lists, coef []float64) {
	visitLists(&a, &table, lists, coef, false)
}

// Scatter is the transpose of Gather. For each row i of a,
//
//	table[j] += coef[i] · a[i]   for j in list i
func Scatter(table, a blas64.General, lists *Lists, coef []float64) {
	visitLists(&a, &table, lists, coef, true)
}

func visitLists(a, table *blas64.General, lists *Lists, coef []float64, scatter bool) {
	set, n, stray := isa.Current(), a.Cols, 0
	if n != Padded(n) || n != table.Cols {
		panic("vec: the matrices need the same padded number of columns")
	}
	for i := 0; i < a.Rows && n > 0; i++ {
		row := a.Data[i*a.Stride:][:n]
		switch list := lists.List(i); {
		case len(list) == 0:
		case set == isa.None && scatter:
			for _, j := range list {
				Axpy(dense.Row(*table, int(j)), coef[i], row)
			}
		case set == isa.None:
			for _, j := range list {
				Axpy(row, coef[i], dense.Row(*table, int(j)))
			}
		case scatter:
			scatterKernel(set, n, &row[0], firstRows(table, 0, table.Rows, n), table.Stride, table.Rows, &list[0], len(list), coef[i], &stray)
		default:
			gatherKernel(set, n, &row[0], firstRows(table, 0, table.Rows, n), table.Stride, table.Rows, &list[0], len(list), coef[i], &stray)
		}
	}
	if stray != 0 {
		panic("vec: a list leaves the table")
	}
}
