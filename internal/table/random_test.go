package table

import (
	"fmt"
	"math"
	"math/rand/v2"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

// randomTable returns a table in a random dialect, and the values in it.
func randomTable(rng *rand.Rand) (text string, values []float64) {
	pick := func(options ...string) string { return options[rng.IntN(len(options))] }
	n, d := 4+rng.IntN(40), 2+rng.IntN(9)
	sep, end, na := pick(",", ";", "\t", "  ", ", "), pick("\n", "\r\n"), pick("NA", "nan", "")
	point, label := ".", pick("", "", "s%d", `"Sample %d"`, "2024-01-%02d")
	if sep[0] != ',' {
		point = pick(".", ",")
	}
	if sep == "  " {
		na = "NA"
	}
	holes, wholeShare := []float64{0, 0, 0.1, 0.6}[rng.IntN(4)], []float64{0, 0.5, 1}[rng.IntN(3)]
	whole := make([]bool, d)
	var lines, cells []string
	if label != "" {
		cells = append(cells, "name")
	}
	for j := range whole {
		whole[j], cells = rng.Float64() < wholeShare, append(cells, fmt.Sprint("q", j))
	}
	if rng.IntN(3) > 0 {
		lines = append(lines, pick("", "", "# a comment"+end, "Lab results"+end+end)+strings.Join(cells, sep))
	}
	for i := range n {
		if cells = nil; label != "" {
			cells = append(cells, fmt.Sprintf(label, i))
		}
		for j := range d {
			x := math.Round(rng.NormFloat64()*1000) / 100
			if whole[j] {
				x = float64(1 + rng.IntN(6))
			}
			cell := strings.Replace(strconv.FormatFloat(x, 'f', -1, 64), ".", point, 1)
			if rng.Float64() < holes && j != i%d && i != n/2 { // no row or column is empty
				x, cell = math.NaN(), na
			}
			values, cells = append(values, x), append(cells, cell)
		}
		lines = append(lines, strings.Join(cells, sep))
	}
	return strings.Join(lines, end) + pick(end, "", end+end), values
}

func TestRandomTablesAreNeverMisread(t *testing.T) {
	rng := rand.New(rand.NewPCG(7, 8))
	const trials = 600
	asked := 0
	for range trials {
		text, want := randomTable(rng)
		_, b, err := read(Options{}, text)
		if err != nil {
			require.ErrorContains(t, err, "--header", text)
			asked++
			continue
		}
		require.Equal(t, fmt.Sprint(want), fmt.Sprint(b.Values), text)
	}
	require.Less(t, asked, trials/200)
}
