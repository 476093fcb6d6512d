package vec

import (
	"math"
)

// A Format says how the words of a []float64 hold numbers. The sums and solutions of
// packed matrices move whole cache lines of words, and so take half the time in Float32.
type Format int

// The formats.
const (
	Float64 Format = iota
	Float32        // two numbers in each word; it needs an instruction set other than isa.None
)

// Words returns the length of n numbers in whole cache lines.
func (f Format) Words(n int) int { return Padded((n + int(f)) >> f) }

// Store sets the numbers of words from the given one on.
func (f Format) Store(words []float64, at int, src []float64) {
	if f == Float32 {
		Narrow(AsSingle(words)[at:], src)
	} else {
		copy(words[at:], src)
	}
}

// Load is the inverse of Store.
func (f Format) Load(dst, words []float64, at int) {
	switch {
	case f == Float64:
		copy(dst, words[at:])
	case len(dst) < 2*widenUnit:
		for i, x := range AsSingle(words)[at:][:len(dst)] {
			dst[i] = float64(x)
		}
	default:
		Widen(dst, AsSingle(words)[at:][:len(dst)])
	}
}

// Scale multiplies the numbers of words by alpha.
func (f Format) Scale(words []float64, alpha float64) {
	if f == Float64 {
		Scale(words, alpha)
		return
	}
	var part [256]float64
	for at := 0; at < 2*len(words); at += len(part) {
		x := part[:min(len(part), 2*len(words)-at)]
		f.Load(x, words, at)
		Scale(x, alpha)
		f.Store(words, at, x)
	}
}

// Word returns the word whose every number is x.
func (f Format) Word(x float64) float64 {
	if f == Float32 {
		return math.Float64frombits(uint64(math.Float32bits(float32(x))) * (1<<32 + 1))
	}
	return x
}
