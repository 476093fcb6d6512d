// Package number reads and writes decimal numbers as tables spell them. Every
// conversion is correctly rounded.
package number

import (
	"encoding/binary"
	"math"
	"math/bits"
)

const (
	maxDigits = 19 // every number of this many digits fits a uint64
	maxExact  = 22 // the largest power of ten that is a float64
	maxFive   = 27 // the largest power of five below 2⁶³

	ones = 0x0101010101010101 // times a byte, that byte eight times over
)

var tens, fives, floatTens = powers()

func powers() (tens [maxDigits + 1]uint64, fives [maxFive + 1]uint64, floats [maxExact + 1]float64) {
	tens[0], fives[0] = 1, 1
	for i := 1; i < len(tens); i++ {
		tens[i] = 10 * tens[i-1]
	}
	for i := 1; i < len(fives); i++ {
		fives[i] = 5 * fives[i-1]
	}
	for i := range floats {
		floats[i] = math.Pow10(i)
	}
	return tens, fives, floats
}

// Scan reads the number that starts at b[i], with the given decimal mark, and
// returns it with the index after it. It is the fast path: it returns end = i
// for what is not a number, and also for numbers with a plus sign, more than
// 19 significant digits or a far exponent, which Style.Parse reads.
func Scan(b []byte, i int, point byte) (x float64, end int) {
	if i >= len(b) {
		return 0, i
	}
	var minus uint64
	if b[i] == '-' {
		minus = 1
	}
	start := i + int(minus)

	// The digits before the mark, then those after it, eight at a time.
	var m uint64
	end, mark := start, -1
	for {
		word := load(b, end) ^ '0'*ones
		n := bits.TrailingZeros64(notDigits(word)) >> 3
		if m >= tens[maxDigits-n] {
			return 0, i
		}
		m = m*tens[n] + eightDigits(word<<(64-8*uint(n)))
		end += n
		if n == 8 {
			continue
		}
		if mark >= 0 || byte(word>>(8*uint(n)&63)) != point^'0' {
			break
		}
		end++
		mark = end
	}
	exp := 0
	if mark >= 0 {
		exp = mark - end
		start++
	}
	if end == start {
		return 0, i
	}
	if end < len(b) && b[end]|0x20 == 'e' {
		e, after := exponent(b, end)
		exp, end = exp+e, after
	}
	switch {
	case m < 1<<53 && uint(-exp) <= maxExact: // one rounding, of exact operands
		x = float64(int64(m)) / floatTens[-exp]
	case -maxFive <= exp && exp <= maxFive:
		x = scale(m, exp)
	default:
		return 0, i
	}
	return math.Float64frombits(math.Float64bits(x) | minus<<63), end
}

// load returns the eight bytes at b[i:], with zeros past the end.
func load(b []byte, i int) uint64 {
	if i+8 <= len(b) {
		return binary.LittleEndian.Uint64(b[i : i+8])
	}
	var word uint64
	for j := len(b) - 1; j >= i; j-- {
		word = word<<8 | uint64(b[j])
	}
	return word
}

// notDigits returns the top bit of each byte of word that is over 9. Only the
// lowest such bit is to be trusted.
func notDigits(word uint64) uint64 { return (word + 0x76*ones | word) & (0x80 * ones) }

// eightDigits returns the number whose digits are the bytes of word, lowest
// byte first. Each step joins neighbours: into pairs, fours, and the whole.
func eightDigits(word uint64) uint64 {
	word = word * (10<<8 + 1) >> 8 & 0x00ff00ff00ff00ff
	word = word * (100<<16 + 1) >> 16 & 0x0000ffff0000ffff
	return word * (10000<<32 + 1) >> 32
}

// exponent reads up to three digits after the e at b[i]. Without any, it
// returns end = i.
func exponent(b []byte, i int) (e, end int) {
	sign, start := 1, i+1
	if start < len(b) && (b[start] == '-' || b[start] == '+') {
		sign = ',' - int(b[start]) // the comma lies between the signs in ASCII
		start++
	}
	for end = start; end < min(len(b), start+3) && b[end]-'0' <= 9; end++ {
		e = 10*e + int(b[end]-'0')
	}
	if end == start {
		return 0, i
	}
	return sign * e, end
}

// scale returns m·10^exp = m·5^exp·2^exp. It finds 62 or more leading bits in
// integer arithmetic and sets the lowest if any were cut off, so that the one
// conversion to float64 rounds as the exact value would.
func scale(m uint64, exp int) float64 {
	if m == 0 {
		return 0
	}
	five := fives[max(exp, -exp)]
	zm, zf := bits.LeadingZeros64(m), bits.LeadingZeros64(five)
	m, five = m<<zm, five<<zf
	var lead, rest uint64
	if exp >= 0 {
		lead, rest = bits.Mul64(m, five>>1)
		exp += 65 - zm - zf
	} else {
		lead, rest = bits.Div64(m>>2, m<<62, five)
		exp += zf - zm - 62
	}
	if rest != 0 {
		lead |= 1
	}
	return float64(int64(lead)) * math.Float64frombits(uint64(1023+exp)<<52)
}
