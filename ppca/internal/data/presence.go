package data

import (
	"math"
	"math/bits"
	"slices"

	"github.com/goppca/goppca/internal/dense"
)

// A Mask is a set of rows, with a bit for each.
type Mask []uint64

// Shared counts the rows that are in both masks.
func (a Mask) Shared(b Mask) (count int) {
	for i, word := range a {
		count += bits.OnesCount64(word & b[i])
	}
	return count
}

// Meets reports whether some row is in both masks.
func (a Mask) Meets(b Mask) bool {
	for i, word := range a {
		if word&b[i] != 0 {
			return true
		}
	}
	return false
}

// Presence returns the rows that have each of the features, among the n rows of
// c that are not empty.
func Presence(c Chunk, features []int) (masks []Mask, n int) {
	words := (c.N + 63) / 64
	byWord := make([]uint64, words*len(features))
	var buf []float64
	for i := range c.N {
		row := dense.Row(c.Tile(i, i+1, 0, c.D, &buf), 0)
		if !slices.ContainsFunc(row, func(x float64) bool { return !math.IsNaN(x) }) {
			continue
		}
		word := byWord[n/64*len(features):]
		for m, j := range features {
			var seen uint64
			if !math.IsNaN(row[j]) {
				seen = 1
			}
			word[m] |= seen << (n % 64)
		}
		n++
	}
	masks = make([]Mask, len(features))
	for m := range masks {
		masks[m] = make(Mask, words)
		for w := range words {
			masks[m][w] = byWord[w*len(features)+m]
		}
	}
	return masks, n
}
