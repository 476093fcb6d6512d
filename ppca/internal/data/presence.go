package data

import (
	"math"
	"math/bits"
	"slices"

	"github.com/goppca/goppca/internal/dense"
	"github.com/goppca/goppca/internal/parallel"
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

// Presence returns the rows that have each of the features, and the number of
// rows of c that are not empty.
func Presence(c Chunk, workers int, features []int) (masks []Mask, n int) {
	words := (c.N + 63) / 64
	masks, filled := make([]Mask, len(features)), make(Mask, words)
	for m := range masks {
		masks[m] = make(Mask, words)
	}
	parallel.Each(parallel.Useful(workers, parallel.MemoryCost*float64(c.N)*float64(c.D)), words, func(w int) {
		var buf []float64
		word := make([]uint64, len(features))
		for i := 64 * w; i < min(64*(w+1), c.N); i++ {
			row := dense.Row(c.Tile(i, i+1, 0, c.D, &buf), 0)
			if slices.ContainsFunc(row, func(x float64) bool { return !math.IsNaN(x) }) {
				filled[w] |= 1 << (i % 64)
			}
			for m, j := range features {
				var seen uint64
				if !math.IsNaN(row[j]) {
					seen = 1
				}
				word[m] |= seen << (i % 64)
			}
		}
		for m, seen := range word {
			masks[m][w] = seen
		}
	})
	return masks, filled.Shared(filled)
}
