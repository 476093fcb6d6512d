package vec

import (
	"math"
	"math/bits"

	"gonum.org/v1/gonum/blas/blas64"

	"github.com/goppca/goppca/internal/dense"
)

// CentreMasked is Centre for rows with holes: a NaN in src becomes 0 in dst.
// The mask of row i is the ⌈Cols/64⌉ words from mask[i·stride], which it
// overwrites: bit j%64 of word j/64 says that src[i][j] is NaN, and spare bits
// are clear. scale is not nil.
func CentreMasked(dst, src blas64.General, shift, scale, norms []float64, mask []uint64, stride int) {
	for i := range src.Rows {
		words := mask[i*stride:][:(src.Cols+63)/64]
		clear(words)
		out, sum := dense.Row(dst, i), 0.0
		for j, x := range dense.Row(src, i) {
			if math.IsNaN(x) {
				words[j/64] |= 1 << (j % 64)
				out[j] = 0
				continue
			}
			x = (x - shift[j]) * scale[j]
			out[j] = x
			sum += x * x
		}
		norms[i] += sum
	}
}

// AppendBits appends to list the positions, in order, of the bits among the
// first n of mask that equal set.
func AppendBits(list []int32, mask []uint64, n int, set bool) []int32 {
	for w, word := range mask[:(n+63)/64] {
		if !set {
			word = ^word
		}
		if rest := n - 64*w; rest < 64 {
			word &= 1<<rest - 1
		}
		for ; word != 0; word &= word - 1 {
			list = append(list, int32(64*w+bits.TrailingZeros64(word)))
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
	for i := range a.Rows {
		for _, j := range lists.List(i) {
			Axpy(dense.Row(a, i), coef[i], dense.Row(table, int(j)))
		}
	}
}

// Scatter is the transpose of Gather. For each row i of a,
//
//	table[j] += coef[i] · a[i]   for j in list i
func Scatter(table, a blas64.General, lists *Lists, coef []float64) {
	for i := range a.Rows {
		for _, j := range lists.List(i) {
			Axpy(dense.Row(table, int(j)), coef[i], dense.Row(a, i))
		}
	}
}
