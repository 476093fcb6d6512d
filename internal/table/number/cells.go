package number

import (
	"encoding/binary"
	"math"
	"math/bits"
)

// ScanCells fills dst from consecutive cells of delimited text, starting at
// b[i], for as long as each is a number that Scan reads, bare or in quotes. It
// returns how many it filled, the start of the next cell, and whether the last
// ended the line. b ends with a line feed. A sep of ' ' means any run of spaces.
func ScanCells(dst []float64, b []byte, i int, sep, point byte) (n, next int, last bool) {
	bare := point
	if point == sep {
		bare = 0xff // the mark can only come inside quotes
	}
	for short := point != sep; n < len(dst); {
		if short {
			var words, done int
			words, i = scanWords(dst[n:], b, i, sep, point)
			done, i = scanShort(dst[n+words:], b, i, sep, point)
			if n += words + done; n == len(dst) {
				break
			}
			short = words+done > 0 || n < 2 // give up where the numbers are of another form
		}
		start := i
		for b[start] == ' ' {
			start++
		}
		var x float64
		var end int
		if b[start] != '"' {
			if x, end = Scan(b, start, bare); end == start {
				break
			}
		} else {
			if x, end = Scan(b, start+1, point); end == start+1 || b[end] != '"' {
				break
			}
			end++
		}
		if b[end] != sep {
			if b[end] == '\r' {
				end++
			}
			if b[end] != '\n' {
				break
			}
			dst[n] = x
			return n + 1, end + 1, true
		}
		dst[n] = x
		n, i = n+1, end+1
	}
	return n, i, false
}

// scanWords is scanShort for cells that fit one word after any sign, as counts and
// rounded measurements do. It takes half the instructions.
func scanWords(dst []float64, b []byte, i int, sep, point byte) (n, next int) {
	for ; n < len(dst) && i+24 <= len(b); n++ {
		w := (*[24]byte)(b[i : i+24])
		var minus uint
		if w[0] == '-' {
			minus = 1
		}
		word := binary.LittleEndian.Uint64(w[minus:]) ^ '0'*ones
		others := (word&(0x7f*ones) + 0x76*ones | word) & (0x80 * ones) // notDigits, with every bit right
		before := uint(bits.TrailingZeros64(others)) >> 3
		end, digits := before, before
		if w[minus+before] == point {
			end = uint(bits.TrailingZeros64(others&(others-1))) >> 3
			whole := others ^ (others - 1) // the bytes up to the mark
			word, digits = word&(whole>>8)|word&^whole>>8, end-1
		}
		if w[minus+end] != sep || before == 0 {
			break
		}
		x := float64(int64(eightDigits(word<<((64-8*digits)&63)))) / floatTens[(digits-before)&15]
		dst[n] = math.Float64frombits(math.Float64bits(x) | uint64(minus)<<63)
		i += int(minus+end) + 1
	}
	return n, i
}

// scanShort is ScanCells for the usual cell: under 16 bytes and followed by sep,
// with at most eight digits after the mark and no exponent. It finds each cell's
// end before looking inside, so the processor can work on several at once.
func scanShort(dst []float64, b []byte, i int, sep, point byte) (n, next int) {
	seps := uint64(sep) * ones
	for ; n < len(dst) && i+40 <= len(b); n++ {
		w := (*[40]byte)(b[i : i+40])
		low, high := binary.LittleEndian.Uint64(w[:])^seps, binary.LittleEndian.Uint64(w[8:])^seps
		length := uint(bits.TrailingZeros64((low-ones)&^low&(0x80*ones))) >> 3
		length += uint(bits.TrailingZeros64((high-ones)&^high&(0x80*ones))) >> 3 & -(length >> 3)

		var minus uint
		if w[0] == '-' {
			minus = 1
		}
		head := binary.LittleEndian.Uint64(w[minus:]) ^ '0'*ones
		before := uint(bits.TrailingZeros64(notDigits(head)|1<<63)) >> 3
		mark := (minus + before) & 15
		after := length - mark - 1
		if mark == length {
			after = 0
		} else if w[mark] != point {
			break
		}
		tail := (binary.LittleEndian.Uint64(w[mark+1:]) ^ '0'*ones) << (64 - 8*after)
		if before == 0 || after > 8 || length > 15 || notDigits(tail) != 0 {
			break
		}
		m := eightDigits(head<<((64-8*before)&63))*tens[after] + eightDigits(tail)
		dst[n] = math.Float64frombits(math.Float64bits(float64(int64(m))/floatTens[after]) | uint64(minus)<<63)
		i += int(length) + 1
	}
	return n, i
}
