package cli

import (
	"math"
	"testing"

	"github.com/stretchr/testify/assert"
	"gonum.org/v1/gonum/stat"
)

func TestFactorsOfWine(t *testing.T) {
	inTempDir(t, map[string]string{"wine.csv": readFile(t, "../../../../examples/wine.csv")})
	summary := object(t, succeed(t, "", "fit", "wine.csv", "-k", "3", "--noise", "diagonal", "--drop", "cultivar", "-o", "m.json", "--json"))
	assert.InDelta(t, 0.612, summary["communalities"].([]any)[0], 1e-3)

	// The figures are those of R's factanal.
	text := succeed(t, "", "factors", "m.json", "wine.csv")
	assert.Regexp(t, `\nalcohol +0.046 +0.779 +-0.056 +0.612 +0.388\n`, text)
	assert.Contains(t, text, "χ² = 158.55 on 42 degrees of freedom, p = 1.96e-15")
	assert.Regexp(t, `\nF1 +1.000 +0.105 +-0.399\n`, succeed(t, "", "factors", "m.json", "--rotate", "promax"))
	report := object(t, succeed(t, "", "factors", "m.json", "wine.csv", "--json"))
	assert.InDelta(t, 158.548, report["chi_square"].(map[string]any)["statistic"], 1e-3)

	// The first factor is mostly flavanoids, and the second colour and alcohol.
	scores, wine := succeed(t, "", "transform", "m.json", "wine.csv", "--as", "factors"), readFile(t, "wine.csv")
	assert.Greater(t, stat.Correlation(column(t, scores, "F1"), column(t, wine, "flavanoids"), nil), 0.92)
	assert.Greater(t, stat.Correlation(column(t, scores, "F2"), column(t, wine, "alcohol"), nil), 0.78)

	assert.Contains(t, run("", "factors", "m.json", "wine.csv", "wine.csv").stderr, "needs the 178 rows")
	assert.Contains(t, run("", "transform", "m.json", "wine.csv", "--rotate", "promax").stderr, "--as factors")
	assert.Contains(t, run("", "cluster", "m.json", "wine.csv").stderr, "one group")
}

func TestFitNamesColumnsAtTheFloor(t *testing.T) {
	const repeated = "a,b,c,d\n1,1,4,2\n2,2,1,7\n4,4,3,1\n7,7,9,3\n3,3,2,8\n5,5,5,2\n"
	r := run(repeated, "fit", "-", "-k", "1", "--noise", "diagonal", "--json")
	assert.Equal(t, []any{"a", "b"}, object(t, r.stdout)["at_floor"])
	assert.Contains(t, r.stderr, `["a" "b"]`)
	model := succeed(t, repeated, "fit", "-", "-k", "1", "--noise", "diagonal", "-o", "-")
	assert.Regexp(t, `\nb .* \(at its floor\)\n`, succeed(t, model, "factors", "-"))
}

func TestClusterByHand(t *testing.T) {
	inTempDir(t, map[string]string{"m.json": `{"format": "goppca", "version": 1, "features": ["a", "b"], "weights": [0.75, 0.25], "components": [
		{"mean": [0, 0], "loadings": [[0], [1]], "noise_variance": 1}, {"mean": [2, 0], "loadings": [[0], [1]], "noise_variance": 1}]}`})
	out := succeed(t, "name,a,b\nmiddle,1,5\nright,3,NA\nblank,NA,NA\n", "cluster", "m.json", "-")
	assert.Equal(t, []string{"name", "group", "p1", "p2"}, records(t, out)[0])
	assert.Equal(t, []float64{1, 2, 1}, column(t, out, "group"))
	assert.InDeltaSlice(t, []float64{0.75, 3 / (3 + math.Exp(4)), 0.75}, column(t, out, "p1"), 1e-12)

	assert.Contains(t, run("", "factors", "m.json").stderr, "--group")
	assert.Regexp(t, `\nb +0.707 +0.500`, succeed(t, "", "factors", "m.json", "--group", "2"))
}

func TestFactorsOfACovariance(t *testing.T) {
	// One factor with the loadings 0.9, 0.8, 0.7 and 0.6, as a whole matrix and as a triangle.
	const whole = "name,a,b,c,d\na,1,.72,.63,.54\nb,.72,1,.56,.48\nc,.63,.56,1,.42\nd,.54,.48,.42,1\n"
	const lower = "name,a,b,c,d\na,1,,,\nb,.72,1,,\nc,.63,.56,1,\nd,.54,.48,.42,1\n"
	inTempDir(t, nil)
	fit := []string{"fit", "-", "-k", "1", "--noise", "diagonal", "--covariance", "50", "-o", "m.json", "--json"}
	for _, text := range []string{whole, lower} {
		assert.InDeltaSlice(t, []any{.81, .64, .49, .36}, object(t, succeed(t, text, fit...))["communalities"], 1e-5)
		assert.Contains(t, succeed(t, text, "factors", "m.json", "-", "--covariance", "50"), "χ² = 0.00 on 2 degrees of freedom, p = 1")
	}
	assert.Contains(t, run(whole, "factors", "m.json", "-").stderr, "--covariance 50")
	assert.Contains(t, run(axes, fit...).stderr, "is square")
	assert.Contains(t, run("a,b\n1,.5\n.4,1\n", fit...).stderr, "across the diagonal")
}
