// Package normal draws standard normal values in bulk, several times as fast as
// math/rand gives them one by one.
package normal

import (
	"math"
	"math/bits"
	"sync"
)

// A Stream is the generator xoroshiro128++ (Blackman and Vigna 2021).
type Stream struct{ a, b uint64 }

// New returns the stream with the given state, whose bits should look random.
func New(a, b uint64) Stream { return Stream{a, b | 1} }

// Mix is the output function of SplitMix64 (Steele, Lea and Flood 2014). It
// takes neighbouring seeds to unrelated ones.
func Mix(x uint64) uint64 {
	x += 0x9e3779b97f4a7c15
	x = (x ^ x>>30) * 0xbf58476d1ce4e5b9
	x = (x ^ x>>27) * 0x94d049bb133111eb
	return x ^ x>>31
}

// ForRow returns the stream of one row, under a seed that has been through Mix.
func ForRow(seed uint64, row int) Stream {
	state := Mix(seed ^ Mix(uint64(row)))
	return New(state, Mix(state+seed))
}

// next takes and returns the state by value, which keeps it in registers.
func (s Stream) next() (Stream, uint64) {
	mixed := s.a ^ s.b
	return Stream{bits.RotateLeft64(s.a, 49) ^ mixed ^ mixed<<21, bits.RotateLeft64(mixed, 28)}, bits.RotateLeft64(s.a+s.b, 17) + s.a
}

// Uniform returns a value in [0, 1).
func (s *Stream) Uniform() float64 {
	var word uint64
	*s, word = s.next()
	return float64(word>>11) * 0x1p-53
}

// Pick draws one of n groups.
func (s *Stream) Pick(n int, share func(g int) float64) int {
	if n == 1 {
		return 0
	}
	left := s.Uniform()
	for g := range n - 1 {
		if left -= share(g); left < 0 {
			return g
		}
	}
	return n - 1
}

// The ziggurat (Marsaglia and Tsang 2000) covers half the density with layers of
// equal area. The lowest includes the tail.
const (
	layers    = 1024
	tailStart = 4.038849846109505 // at which the top layer ends at the mode
)

// A ziggurat holds the width of each layer, from the lowest up, and then 0.
type ziggurat [layers + 1]float64

func density(x float64) float64 { return math.Exp(-x * x / 2) }

var widths = sync.OnceValue(func() *ziggurat {
	area := tailStart*density(tailStart) + math.Sqrt(math.Pi/2)*math.Erfc(tailStart/math.Sqrt2)
	z := &ziggurat{area / density(tailStart), tailStart}
	for i := 1; i < layers-1; i++ {
		z[i+1] = math.Sqrt(-2 * math.Log(density(z[i])+area/z[i]))
	}
	return z
})

// Fill sets dst to independent standard normal values.
func (s *Stream) Fill(dst []float64) {
	z := widths()
	for {
		n, layer := s.fillInside(dst, z)
		if n == len(dst) {
			return
		}
		if x := dst[n]; layer == 0 {
			dst[n] = math.Copysign(s.tail(), x)
		} else if low, high := density(z[layer]), density(z[layer+1]); low+s.Uniform()*(high-low) >= density(x) {
			n--
		}
		dst = dst[n+1:]
	}
}

// fillInside fills dst until a point lies past the width of the layer above its
// own, and so may not be under the density. It returns that point's index and
// layer. It calls nothing, so that its loop spills no register.
func (s *Stream) fillInside(dst []float64, z *ziggurat) (n int, layer uint64) {
	state := *s
	for ; n < len(dst); n++ {
		var word uint64
		state, word = state.next()
		layer = word % layers
		x := float64(int64(word)>>11) * 0x1p-52 * z[layer]
		if dst[n] = x; x*x >= z[layer+1]*z[layer+1] {
			break
		}
	}
	*s = state
	return n, layer
}

// tail returns a normal value given that it is over tailStart (Marsaglia 1964).
func (s *Stream) tail() float64 {
	for {
		if x := math.Log(1-s.Uniform()) / -tailStart; x*x < -2*math.Log(1-s.Uniform()) {
			return tailStart + x
		}
	}
}
