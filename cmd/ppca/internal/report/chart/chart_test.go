package chart

import (
	"math"
	"math/rand/v2"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func texts(ticks []tick) string {
	var all []string
	for _, t := range ticks {
		all = append(all, t.Text)
	}
	return strings.Join(all, " ")
}

func spanning(y Axis, lo, hi float64) *Drawing {
	return (&Chart{Y: y, Series: []Series{{Points: []Point{{Y: lo}, {X: 1, Y: hi}}}}}).Draw()
}

func TestTicks(t *testing.T) {
	for want, d := range map[string]*Drawing{
		"−0.2 −0.1 0 0.1 0.2 0.3":         spanning(Axis{}, -0.2, 0.3),
		"1 2 3":                           spanning(Axis{Whole: true}, 1, 3),
		"0.5 1 2 5 10 20 50":              spanning(Axis{Log: true}, 0.5, 50),
		"1e−6 0.0001 0.01 1 100 10000":    spanning(Axis{Log: true}, 1e-6, 1e4),
		"0 2e100 4e100 6e100 8e100":       spanning(Axis{}, 0, 8e100),
		"999999999 1000000000 1000000001": spanning(Axis{Whole: true}, 1e9-1, 1e9+1),
	} {
		assert.Equal(t, want, texts(d.YTicks))
	}
}

// Whatever the range, a point with the value that a tick states lies on that tick.
func TestTicksTellTheTruth(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 1))
	for range 2000 {
		axis, lo := Axis{Log: random.IntN(3) == 0}, math.Pow(10, 100*random.NormFloat64()/4)
		hi := lo * (1 + float64(random.IntN(9))*math.Pow(10, 32*random.Float64()-18))
		if !axis.Log && random.IntN(2) == 0 {
			lo, hi = -hi, []float64{lo, -lo}[random.IntN(2)]
		}
		d := spanning(axis, lo, hi)
		require.True(t, 2 <= len(d.YTicks) && len(d.YTicks) <= 12, "%v %v %v: %s", axis, lo, hi, texts(d.YTicks))

		_, y := (&Chart{Y: axis, Series: []Series{{Points: []Point{{Y: lo}, {Y: hi}}}}}).extent()
		y.from, y.to = d.Bottom, d.Top
		for _, tick := range d.YTicks {
			v, err := strconv.ParseFloat(strings.ReplaceAll(tick.Text, "−", "-"), 64)
			require.NoError(t, err)
			require.InDelta(t, y.pixel(v), tick.At, 0.3, "%v %v %v", axis, lo, hi)
			require.True(t, d.Top <= tick.At && tick.At <= d.Bottom)
		}
	}
}

func TestEqualAxesKeepASquareSquare(t *testing.T) {
	d := (&Chart{Equal: true, Series: []Series{{Radius: 1, Points: []Point{{X: 10, Y: 0}, {X: 13, Y: 3}}}}}).Draw()
	a, b := d.Layers[0].Dots[0], d.Layers[0].Dots[1]
	assert.InDelta(t, b.X-a.X, a.Y-b.Y, 0.05)
	assert.Greater(t, b.X-a.X, 200.0)
}

func TestPointsWithoutAPlaceBreakALine(t *testing.T) {
	points := []Point{{X: 0, Y: 1}, {X: 1, Y: 2}, {X: 2, Y: 0}, {X: math.NaN(), Y: 1}, {X: 3, Y: math.Inf(1)}, {X: 4, Y: 1}, {X: 5, Y: 2}}
	d := (&Chart{Y: Axis{Log: true}, Series: []Series{{Kind: Line, Points: points}, {Points: points}, {Name: "empty"}}}).Draw()
	assert.Regexp(t, `^(M[\d.,]+L[\d.,]+){2}$`, d.Layers[0].Path)
	assert.Len(t, d.Layers[1].Dots, 4)
	assert.Empty(t, d.Legend)
}
