package number

import (
	"math"
	"math/big"
	"math/rand/v2"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// checkScan fails unless what Scan accepts has the bits that strconv gives it.
func checkScan(t *testing.T, text string) (accepted bool) {
	x, end := Scan([]byte(text), 0, '.')
	if end == 0 {
		return false
	}
	want, err := strconv.ParseFloat(text[:end], 64)
	if err != nil || math.Float64bits(want) != math.Float64bits(x) {
		t.Fatalf("Scan(%q) = %v up to %d, want %v (%v)", text, x, end, want, err)
	}
	return end == len(text)
}

func TestScanRoundsCorrectly(t *testing.T) {
	rng := rand.New(rand.NewPCG(1, 2))
	for range 100000 {
		x := (1 + rng.Float64()) * math.Pow10(rng.IntN(16)-8) * float64(1-2*rng.IntN(2))
		for _, text := range []string{
			strconv.FormatFloat(x, 'g', -1, 64), strconv.FormatFloat(x, 'e', rng.IntN(19), 64), strconv.FormatFloat(x, 'f', rng.IntN(10), 64),
		} {
			if !checkScan(t, text) {
				t.Fatalf("%s missed the fast path", text)
			}
		}
		checkScan(t, strconv.FormatUint(rng.Uint64()>>rng.IntN(64), 10)+"e"+strconv.Itoa(rng.IntN(64)-32))
	}
}

func TestScanAtHalfway(t *testing.T) {
	rng := rand.New(rand.NewPCG(3, 4))
	for range 20000 {
		// An odd 54-bit integer over a power of two lies midway between two floats.
		odd, shift := 1<<53|rng.Uint64()>>11|1, rng.IntN(4)
		digits := new(big.Int).Mul(new(big.Int).SetUint64(odd), new(big.Int).SetUint64(fives[shift])).Uint64()
		for _, m := range []uint64{digits - 1, digits, digits + 1} {
			require.True(t, checkScan(t, strconv.FormatUint(m, 10)+"e-"+strconv.Itoa(shift)))
		}
	}
}

func FuzzScan(f *testing.F) {
	for _, s := range []string{"-0", "1.", ".5", ".", "-", "1e", "1e+5,", "0.000000000000000000000001", "18446744073709551616", "1.2.3", "1é", "1e0001"} {
		f.Add(s)
	}
	f.Fuzz(func(t *testing.T, text string) {
		checkScan(t, text)
		want, err := strconv.ParseFloat(text, 64)
		if err == nil && !math.IsNaN(want) && !strings.ContainsAny(text, "_xX") {
			x, ok := Style{'.', true}.Parse([]byte(text))
			require.True(t, ok)
			require.Equal(t, want, x)
		}
	})
}

func TestParse(t *testing.T) {
	point, comma := Style{Point: '.'}, Style{Point: ','}
	for _, c := range []struct {
		style Style
		text  string
		want  float64
	}{
		{point, "+1.5", 1.5}, {point, "−2", -2}, {point, "1,234.5", 1234.5}, {point, "1,234,567", 1234567}, {point, "1'234", 1234},
		{point, "1.5D+02", 150}, {point, "1e300", 1e300}, {point, "-Infinity", math.Inf(-1)}, {Style{'.', true}, "1,234", 1234},
		{comma, "1,234", 1.234}, {comma, "1.234,5", 1234.5}, {comma, "1\u00a0234,5", 1234.5}, {comma, "1,5E-3", 0.0015},
	} {
		x, ok := c.style.Parse([]byte(c.text))
		assert.True(t, ok, c.text)
		assert.Equal(t, c.want, x, c.text)
	}
	for _, text := range []string{"", "1,234", "1,5", "12,34.5", "0,123", "1.2.3", "0x10", "1_000", "1d5", "nan", "1 2", "1.5 kg"} {
		_, ok := point.Parse([]byte(text))
		assert.False(t, ok, text)
	}
	for _, text := range []string{"1.234", "1.5", "31.01.2024", "18.00.00"} {
		_, ok := comma.Parse([]byte(text))
		assert.False(t, ok, text)
	}
}

func TestRowsOfRoundedNumbers(t *testing.T) {
	rng, got := rand.New(rand.NewPCG(7, 8)), make([]float64, 12)
	for range 3000 {
		var text []byte
		want, before, after := make([]float64, len(got)), rng.IntN(9), rng.IntN(9)
		for j := range want {
			cell := strconv.FormatFloat(rng.NormFloat64()*math.Pow10(before), 'f', rng.IntN(after+1), 64)
			want[j], _ = strconv.ParseFloat(cell, 64)
			text = append(append(text, cell...), ',')
		}
		n, next, _ := ScanCells(got, append(text, strings.Repeat("0,", 20)+"\n"...), 0, ',', '.')
		require.Equal(t, []any{len(want), len(text), want}, []any{n, next, got}, "%s", text)
	}
}

func TestAppendRoundTrips(t *testing.T) {
	rng := rand.New(rand.NewPCG(5, 6))
	for range 20000 {
		for _, x := range []float64{math.Float64frombits(rng.Uint64() &^ (1 << 52)), rng.NormFloat64()} {
			y, ok := Style{Point: '.'}.Parse(Append(nil, x, 64))
			require.True(t, ok)
			require.Equal(t, x, y)
		}
	}
	assert.Equal(t, "1000000", string(Append(nil, 1e6, 64)))
}

// FuzzScanCells holds the reading of a row to that of each of its cells.
func FuzzScanCells(f *testing.F) {
	f.Add("1.5,-22.125,7,1234567.12345678,12345678,-0,3.,.5,1e3,\"4\", 5,0.123456789,1.2.3")
	f.Add("1,-,2")
	f.Add("7,-0,3.,12345678,-1234.567,1234567.,0.000001,-9.5,12345678.,1.2345678,1..2")
	f.Add("1,2.\xff,3")
	f.Fuzz(func(t *testing.T, row string) {
		text := row + "\n" + strings.Repeat("0,", 30) + "\n"
		dst := make([]float64, 20)
		n, next, _ := ScanCells(dst, []byte(text), 0, ',', '.')
		cells := strings.Split(text[:max(0, next-1)], ",")
		require.Len(t, cells, max(1, n))
		for j, x := range dst[:n] {
			want, err := strconv.ParseFloat(strings.Trim(cells[j], " \"\r"), 64)
			require.NoError(t, err)
			require.Equal(t, math.Float64bits(want), math.Float64bits(x))
		}
	})
}
