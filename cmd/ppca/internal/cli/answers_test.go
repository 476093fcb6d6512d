package cli

import (
	"fmt"
	"math/rand/v2"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// oneFactor returns a table of a label and six features that share one factor.
// The rows labelled "late" have the last feature shifted.
func oneFactor(rows int, shift float64) string {
	random := rand.New(rand.NewPCG(1, 1))
	var text strings.Builder
	text.WriteString("day,a,b,c,d,e,f\n")
	for i := range rows {
		text.WriteString([]string{"early", "late"}[i%2])
		z := random.NormFloat64()
		for j := range 6 {
			fmt.Fprintf(&text, ",%.4f", 3*z+random.NormFloat64()+shift*float64(i%2*(j/5)))
		}
		text.WriteString("\n")
	}
	return text.String()
}

func TestSelectAndAuto(t *testing.T) {
	inTempDir(t, map[string]string{"x.csv": oneFactor(200, 0), "two.csv": oneFactor(200, 40)})
	assert.Subset(t, object(t, succeed(t, "", "select", "x.csv", "--json")), map[string]any{"k": 1.0, "criterion": "evidence", "at_limit": false})
	assert.Regexp(t, `\n1 +\S+ \* +\S+ \* +\S+ ± \S+ \* +9\d\.\d% \* +\S+ \* +\S+ \*\n(?s:.*)Choice: k = 1, by Laplace evidence`, succeed(t, "", "select", "x.csv"))
	assert.Contains(t, succeed(t, "", "select", "x.csv", "--share", "0.96"), "by share of variance")
	assert.Contains(t, run("", "select", "x.csv", "--max-k", "1").stderr, "k = 1 is the last one tried")

	for _, stream := range []string{"no", "yes"} {
		for _, share := range []string{"0.96", "96%"} {
			assert.Contains(t, run("", "fit", "x.csv", "-k", share, "--stream", stream).stderr, "chose k = 4 by share of variance")
		}
		r := run("", "fit", "x.csv", "-k", "auto", "--json", "--stream", stream)
		assert.Contains(t, r.stderr, "chose k = 1 by Laplace evidence, from 200 rows")
		assert.Subset(t, object(t, r.stdout), map[string]any{"k": 1.0, "rows": 200.0})
	}
	assert.Subset(t, object(t, succeed(t, "", "fit", "two.csv", "-k", "1", "--groups", "auto", "--starts", "1", "--json")), map[string]any{"k": 1.0, "groups": 2.0})
}

func TestCalibrateAndScore(t *testing.T) {
	inTempDir(t, map[string]string{"x.csv": oneFactor(200, 0)})
	r := run("", "calibrate", "x.csv", "-k", "auto", "--alpha", "0.001", "-o", "m.json", "--json")
	assert.Contains(t, r.stderr, "extrapolated; 1000 rows would measure it")
	assert.NotContains(t, r.stderr, "--time-series")
	assert.Subset(t, object(t, r.stdout)["calibration"], map[string]any{"alpha": 0.001, "rows": 200.0})

	const rows = "anomaly,a,b,c,d,e,f\np,1,1,1,1,1,1\nq,1,1,,1,12,1\nr,,,,,,\n"
	out := succeed(t, rows, "score", "m.json", "-")
	got := records(t, out)
	require.Equal(t, []string{"anomaly_input", "log_prob", "p_value", "anomaly", "causes", "cells", "t2", "residual"}, got[0])
	assert.Equal(t, []string{"false", "", "6"}, got[1][3:6])
	assert.Regexp(t, `^q,.*,true,e \(seen 12 expected [01]\.\d+ z \+\d+\.\d\)`, strings.Join(got[2], ","))
	assert.Equal(t, []string{"r", "0", "1", "false", "", "0", "0", "0"}, got[3])

	succeed(t, "", "fit", "x.csv", "-k", "1", "-o", "plain.json")
	plain := succeed(t, rows, "score", "plain.json", "-", "--statistics")
	assert.Equal(t, []string{"anomaly", "log_prob", "cells", "t2", "residual"}, records(t, plain)[0])
	assert.Equal(t, column(t, out, "residual"), column(t, plain, "residual"))
}

func TestDiagnose(t *testing.T) {
	wine, err := filepath.Abs("../../../../examples/wine.csv")
	require.NoError(t, err)
	inTempDir(t, map[string]string{"x.csv": oneFactor(200, 0), "shifted.csv": strings.ReplaceAll(oneFactor(200, 1.5), "late", "la\x1bte")})
	succeed(t, "", "fit", "x.csv", "-k", "1", "-o", "m.json")
	assert.Equal(t, true, object(t, succeed(t, "", "diagnose", "m.json", "x.csv", "--batch", "day", "--json"))["passed"])

	succeed(t, "", "fit", "shifted.csv", "-k", "1", "-o", "m.json")
	text := succeed(t, "", "diagnose", "m.json", "shifted.csv", "--batch", "1")
	assert.Regexp(t, `^The model does not suit this data. There is a batch effect: .* variance of f `, text)
	assert.Regexp(t, `\nla.te +100 +\S+ +f \(mean z \+`, text)
	assert.NotContains(t, text, "\x1b")

	succeed(t, "", "fit", wine, "-k", "2", "--drop", "cultivar", "-o", "wine.json")
	assert.Regexp(t, `^.*not equally noisy.*--noise diagonal`, succeed(t, "", "diagnose", "wine.json", wine))
}

func TestAnswersRefuseBadUsage(t *testing.T) {
	inTempDir(t, map[string]string{"m.json": pair, "x.csv": axes})
	for args, want := range map[string]string{
		"fit x.csv -k some":                        "a whole number, or auto",
		"fit x.csv -k 1.5":                         "a share of the variance",
		"select x.csv --share 90":                  "between 0 and 1",
		"select x.csv --min-k 2 --max-k 1":         "--max-k below it",
		"calibrate x.csv -k 1":                     `"output" not set`,
		"calibrate x.csv -k 1 -o c.json --alpha 5": "between 0 and 1",
		"diagnose m.json x.csv --batch z":          `no column "z"`,
		"diagnose m.json x.csv --batch a":          "is a feature of the model",
		"diagnose m.json x.csv --batch c --drop c": "do not --drop it",
	} {
		r := run("", strings.Fields(args)...)
		assert.Equal(t, exitUsage, r.code, args)
		assert.Contains(t, r.stderr, want, args)
	}
	assert.Len(t, listDir(t), 2)
}

func TestCausesFarFromTheOrigin(t *testing.T) {
	far := withColumn(oneFactor(200, 0), func(i int) string {
		if i == 7 {
			return "500000040"
		}
		return fmt.Sprint(500000000 + i%4)
	})
	inTempDir(t, map[string]string{"x.csv": far})
	succeed(t, "", "calibrate", "x.csv", "-k", "1", "--noise", "diagonal", "-o", "m.json")
	assert.Contains(t, succeed(t, "", "score", "m.json", "x.csv"), "g (seen 500000040 expected 50000000")
	text := succeed(t, "", "diagnose", "m.json", "x.csv")
	assert.Contains(t, text, "g is 500000040 where 50000000")
	assert.Regexp(t, `row 8, g +500000040 +50000000\d`, text)
	assert.Regexp(t, `a \(seen 1e\+30 expected \S+ z \+[\d.]{1,4}e\+\d\d\)`, succeed(t, "a,b,c,d,e,f,g\n1e30,0,0,0,0,0,5e8\n", "score", "m.json", "-"))
}

// withColumn adds a last column, g, to a table.
func withColumn(text string, cell func(row int) string) string {
	lines := strings.Split(strings.TrimSpace(text), "\n")
	lines[0] += ",g"
	for i := range lines[1:] {
		lines[i+1] += "," + cell(i)
	}
	return strings.Join(lines, "\n") + "\n"
}

func TestNotesOnTheChoiceOfK(t *testing.T) {
	base := oneFactor(200, 0)
	lines := strings.Split(base, "\n")
	inTempDir(t, map[string]string{
		"x.csv":     base,
		"copy.csv":  withColumn(base, func(i int) string { return strings.Split(lines[i+1], ",")[1] }),
		"nanos.csv": withColumn(base, func(i int) string { return fmt.Sprintf("%d.5e16", i*i%17) }),
	})
	for args, want := range map[string]string{
		"select x.csv --max-k 1":                     "--max-k of ppca select goes further",
		"select copy.csv --criterion evidence":       "drop columns that others determine",
		"select x.csv --drop a,b,c,d":                "two features allow no more",
		"select x.csv --drop a,b,c --noise diagonal": "the features determine no more factors",
		"select nanos.csv":                           `column "g" has about 100.0% of the variance`,
		"fit nanos.csv -k auto":                      `column "g" has about 100.0% of the variance`,
		"fit x.csv --drop a,b --noise diagonal -k 2": "4 features cannot determine a factor analysis with k = 2",
	} {
		assert.Contains(t, run("", strings.Fields(args)...).stderr, want, args)
	}
	for _, args := range []string{"select x.csv", "fit nanos.csv --scale -k 1", "fit x.csv --drop a,b,c --noise diagonal -k 1"} {
		assert.Empty(t, run("", append(strings.Fields(args), "-q")...).stderr, args)
	}
}
