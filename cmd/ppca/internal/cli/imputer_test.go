package cli

import (
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// intensities returns a table of log-normal columns a, b and c, with a hole in every
// fifth row of a, and the values of a.
func intensities(rows int) (text string, a []float64) {
	random, lines := rand.New(rand.NewPCG(1, 2)), []string{"sample,a,b,c"}
	for i := range rows {
		z := random.NormFloat64()
		cell := func() float64 { return math.Round(1000 * math.Exp(z+random.NormFloat64()/5)) }
		a = append(a, cell())
		first := fmt.Sprint(a[i])
		if i%5 == 0 {
			first = ""
		}
		lines = append(lines, fmt.Sprintf("s%d,%s,%v,%v", i, first, cell(), cell()))
	}
	return strings.Join(lines, "\n") + "\n", a
}

func TestImputeAlone(t *testing.T) {
	text, truth := intensities(100)
	inTempDir(t, map[string]string{"x.csv": text})
	r := run("", "impute", "x.csv", "-o", "f.csv", "--sd", "sd.csv", "--lower", "lo.csv", "--upper", "hi.csv", "--save", "m.json")
	require.Zero(t, r.code, r.stderr)
	assert.Regexp(t, `^ppca: read .*\nppca: not features: .*\nppca: chose .*, on the log of 3 of the 3 features\nppca: on \d+ held-out cells its RMSE is 0\.\d+ .* cover 9\d\.\d%\n$`, r.stderr)

	filled := readFile(t, "f.csv")
	fills, lower, upper := column(t, filled, "a"), column(t, readFile(t, "lo.csv"), "a"), column(t, readFile(t, "hi.csv"), "a")
	for i, sd := range column(t, readFile(t, "sd.csv"), "a") {
		if i%5 != 0 {
			assert.Equal(t, []float64{truth[i], truth[i], truth[i], 0}, []float64{fills[i], lower[i], upper[i], sd})
			continue
		}
		assert.InDelta(t, 0, math.Log(fills[i]/truth[i]), 0.8)
		assert.True(t, 0 <= lower[i] && lower[i] < fills[i] && fills[i] < upper[i] && sd > 0, i)
	}
	assert.Equal(t, filled, succeed(t, "", "impute", "m.json", "x.csv"), "the saved model")
	assert.Len(t, column(t, succeed(t, "", "impute", "x.csv", "f.csv"), "a"), 200, "two tables")
	assert.Equal(t, filled, succeed(t, text, "impute", "-"), "a pipe")
	assert.GreaterOrEqual(t, slices.Min(column(t, succeed(t, "", "impute", "m.json", "x.csv", "--draws", "5"), "a")), 0.0)

	defer func(cells int64) { heldCells = cells }(heldCells)
	heldCells = 30
	r = run("", "impute", "x.csv")
	assert.Contains(t, r.stderr, "from a sample")
	assert.Len(t, column(t, r.stdout, "a"), 100)
}

func TestSelfTestIsNotFlatteredByAMistypedCell(t *testing.T) {
	text, _ := intensities(100)
	inTempDir(t, map[string]string{"x.csv": text + "last,900,1000,1100\n", "slip.csv": text + "last,900,1e9,1100\n"})
	r := run("", "impute", "slip.csv", "--self-test")
	require.Zero(t, r.code, r.stderr)
	assert.Contains(t, r.stderr, `1e+09 at slip.csv: line 102, column "b"`)
	assert.Regexp(t, `(?s)Column +Hidden.*\nb +\d+ .*missing because they are low`, r.stdout)

	clean, slip := object(t, succeed(t, "", "impute", "x.csv", "--self-test", "--json")), object(t, succeed(t, "", "impute", "slip.csv", "--self-test", "--json"))
	assert.InEpsilon(t, clean["standardised_rmse"], slip["standardised_rmse"], 0.15)
	assert.Len(t, clean["columns"], 3)
}

func TestFitTakesCurvesAndLimits(t *testing.T) {
	text, _ := intensities(60)
	inTempDir(t, map[string]string{"x.csv": text, "new.csv": "a,b,c\n,0,5\n,7,5\n"})
	held := object(t, succeed(t, "", "fit", "x.csv", "-k", "1", "--log", "--json", "-o", "m.json"))
	assert.InEpsilon(t, 0.04, held["noise_variance"], 0.3)
	streamed := object(t, succeed(t, "", "fit", "x.csv", "-k", "1", "--log", "--json", "--stream", "yes"))
	assert.InEpsilon(t, held["log_likelihood"], streamed["log_likelihood"], 1e-6)
	assert.Contains(t, succeed(t, "", "fit", "x.csv", "-k", "auto", "--log1p=a", "--sqrt=b:c"), "log of 1 of 3 features, sqrt of 2 of 3 features")

	assert.Contains(t, succeed(t, "", "report", "m.json", "x.csv", "-o", "-"), "log(b)")
	assert.Contains(t, run("", "impute", "m.json", "new.csv").stderr, `new.csv: line 2, column "b": 0 has no log`)
	assert.Regexp(t, `has no log.*\n\d.*,7,5,\n`, succeed(t, "", "impute", "m.json", "new.csv", "--keep-going"))
	succeed(t, "", "fit", "x.csv", "-k", "1", "--limits", "500:", "-o", "limited.json")
	assert.Equal(t, []float64{500, 500}, column(t, succeed(t, "", "impute", "limited.json", "new.csv"), "a"))

	for args, want := range map[string]string{
		"fit x.csv -k 1 --log --sqrt":       "both take feature",
		"fit x.csv -k 1 --log=z":            `no feature "z"`,
		"fit x.csv -k 1 --log a":            "as in --log=NAME",
		"fit x.csv -k 1 --limits 6:1":       "a lower and a higher",
		"impute m.json":                     "FILE is missing",
		"impute x.csv --level 0.9":          "needs --lower or --upper",
		"impute x.csv --lower -":            "cannot share standard output",
		"impute m.json x.csv --save n.json": "chooses itself",
		"impute x.csv --keep-going":         "needs a MODEL",
	} {
		r := run("", strings.Fields(args)...)
		assert.NotZero(t, r.code, args)
		assert.Contains(t, r.stderr, want, args)
	}
}
