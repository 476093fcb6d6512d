package cli

import (
	"bytes"
	"context"
	"encoding/binary"
	"encoding/csv"
	"encoding/json"
	"fmt"
	"io"
	"math"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"gonum.org/v1/gonum/stat"

	"github.com/goppca/goppca/ppca"
)

type result struct {
	code           int
	stdout, stderr string
}

func run(stdin string, args ...string) result {
	var stdout, stderr bytes.Buffer
	code := Run(context.Background(), args, strings.NewReader(stdin), &stdout, &stderr)
	return result{code, stdout.String(), stderr.String()}
}

// succeed returns the standard output of a run that must succeed.
func succeed(t *testing.T, stdin string, args ...string) string {
	t.Helper()
	r := run(stdin, args...)
	require.Zero(t, r.code, r.stderr)
	return r.stdout
}

// inTempDir moves the test to a new directory that holds the given files.
func inTempDir(t *testing.T, files map[string]string) {
	t.Chdir(t.TempDir())
	for name, text := range files {
		require.NoError(t, os.WriteFile(name, []byte(text), 0o600))
	}
}

func readFile(t *testing.T, path string) string {
	data, err := os.ReadFile(path)
	require.NoError(t, err)
	return string(data)
}

func listDir(t *testing.T) (names []string) {
	entries, err := os.ReadDir(".")
	require.NoError(t, err)
	for _, e := range entries {
		names = append(names, e.Name())
	}
	return names
}

func records(t *testing.T, text string) [][]string {
	rows, err := csv.NewReader(strings.NewReader(text)).ReadAll()
	require.NoError(t, err)
	return rows
}

// column returns the numbers under a name in CSV text.
func column(t *testing.T, text, name string) (values []float64) {
	t.Helper()
	rows := records(t, text)
	for j := range rows[0] {
		for i := 1; i < len(rows) && rows[0][j] == name; i++ {
			x, err := strconv.ParseFloat(rows[i][j], 64)
			require.NoError(t, err)
			values = append(values, x)
		}
	}
	require.NotEmpty(t, values, name)
	return values
}

func object(t *testing.T, text string) (v map[string]any) {
	require.NoError(t, json.Unmarshal([]byte(text), &v))
	return v
}

const (
	// axes has variances 3, 4/3 and 1/3 along the coordinate axes.
	axes = "a,b,c\n3,0,0\n-3,0,0\n0,2,0\n0,-2,0\n0,0,1\n0,0,-1\n"

	// pair is N((1, 2), [[10, 12], [12, 17]]), whose first axis is (0.6, 0.8).
	pair = `{"format": "goppca", "version": 1, "features": ["a", "b"], "mean": [1, 2], "loadings": [[3], [4]], "noise_variance": 1}`
)

func TestFitByHand(t *testing.T) {
	for _, method := range []string{"auto", "svd", "gram", "krylov", "em"} {
		s := object(t, succeed(t, axes, "fit", "-", "-k", "1", "--json", "--method", method, "--backend", "gonum"))
		assert.InDelta(t, 6*-4.6238, s["log_likelihood"], 1e-4, method)
		assert.InDelta(t, 5.0/6, s["noise_variance"], 1e-2, method)
		assert.Subset(t, s, map[string]any{"rows": 6.0, "features": 3.0, "missing": 0.0, "k": 1.0, "backend": "gonum", "converged": true})
	}
	text := succeed(t, axes, "fit", "-", "-k", "1")
	assert.Regexp(t, `Noise variance +0.833333\n`, text)
	assert.Regexp(t, `\n1 +3 +64.3% +64.3% +a \+1.00`, text)
	assert.Contains(t, succeed(t, axes, "fit", "-", "-k", "0", "--json"), `"eigenvalues": []`)
}

func TestFitSaysWhatItLeftOut(t *testing.T) {
	r := run("id,name,a,b,c,none\n1,p,3000,0,0,\n2,q,-3000,0,1,\n3,r,0,2,0,\n4,s,0,-2,0,\n", "fit", "-", "-k", "1")
	assert.Zero(t, r.code)
	assert.Equal(t, `ppca: read 4 rows × 3 features from standard input (commas)
ppca: not features: "id" (identifier); "name" (text); "none" (empty)
ppca: column "a" has about 100.0% of the variance and dominates the fit; if that is down to its units, use --scale
`, r.stderr)
	assert.Empty(t, run(axes, "fit", "-", "-k", "1", "-q").stderr)
}

func TestAnUnconvergedFitIsSaved(t *testing.T) {
	inTempDir(t, nil)
	r := run(axes+"1,,1\n,2,1\n", "fit", "-", "-k", "1", "--max-iter", "1", "-o", "m.json")
	assert.Equal(t, exitUnconverged, r.code)
	assert.Contains(t, r.stdout, "NOT CONVERGED")
	assert.Contains(t, r.stderr, "did not converge")
	assert.Len(t, column(t, succeed(t, axes, "score", "m.json", "-"), "log_prob"), 6)
}

func TestApplyByHand(t *testing.T) {
	inTempDir(t, map[string]string{"m.json": pair, "x.csv": "b,name,a,PC1\n6,=p,4,007\n,q,11,1\n"})
	for _, c := range []struct {
		args, header, name string
		want               []float64
	}{
		{"transform", "name,PC1_input,PC1", "PC1", []float64{5, 15.6}},
		{"transform --as whitened", "name,PC1_input,PC1", "PC1", []float64{5 / math.Sqrt(26), 15.6 / math.Sqrt(26)}},
		{"transform --as latent", "name,PC1,z1", "z1", []float64{25.0 / 26, 3}},
		{"transform --as projection", "b,name,a,PC1", "a", []float64{4, 1 + 0.6*15.6}},
		{"transform --as denoised --drop PC1", "b,name,a", "b", []float64{2 + 100.0/26, 14}},
		{"score", "name,PC1,log_prob", "log_prob", []float64{-math.Log(2*math.Pi) - math.Log(26)/2 - 25.0/52, -math.Log(20*math.Pi)/2 - 5}},
		{"impute --sd sd.csv", "b,name,a,PC1", "b", []float64{6, 14}},
	} {
		out := succeed(t, "", append(strings.Fields(c.args), "m.json", "x.csv")...)
		assert.True(t, strings.HasPrefix(out, c.header+"\n"), out)
		assert.Contains(t, out, "'=p,")
		assert.InDeltaSlice(t, c.want, column(t, out, c.name), 1e-12, c.args)
	}
	sd := readFile(t, "sd.csv")
	assert.InDeltaSlice(t, []float64{0, math.Sqrt(2.6)}, column(t, sd, "b"), 1e-12)
	assert.Equal(t, []string{"0", "'=p", "0", "007"}, records(t, sd)[1])
}

func TestSampleAndRefit(t *testing.T) {
	inTempDir(t, map[string]string{"m.json": pair})
	const n = blockCells/2 + 100
	succeed(t, "", "sample", "m.json", "-n", fmt.Sprint(n), "--seed", "3", "-o", "x.npy")
	s := object(t, succeed(t, "", "fit", "x.npy", "-k", "1", "--json"))
	assert.EqualValues(t, n, s["rows"])
	assert.InEpsilon(t, 1, s["noise_variance"], 0.02)
	assert.InEpsilon(t, 26, s["eigenvalues"].([]any)[0], 0.02)

	a := column(t, succeed(t, "", "impute", "m.json", "x.npy"), "a")
	assert.Equal(t, a[:3], column(t, succeed(t, "", "sample", "m.json", "-n", "3", "--seed", "3"), "a"))
	assert.NotEqual(t, a[0], a[blockCells/2], "the second block must not repeat the first")
	assert.Equal(t, "a,b\n", succeed(t, "", "sample", "m.json", "-n", "0"))

	line := succeed(t, "", "sample", "m.json", "-n", "1", "--noise-scale", "0")
	assert.InDelta(t, (column(t, line, "a")[0]-1)/3, (column(t, line, "b")[0]-2)/4, 1e-12)
}

func TestMultipleImputation(t *testing.T) {
	inTempDir(t, map[string]string{"m.json": pair})
	const draws = 4000
	out := succeed(t, "k,a,b\np,4,6\nq,11,\n", "impute", "m.json", "-", "--draws", fmt.Sprint(draws))
	rows := records(t, out)
	require.Len(t, rows, 1+2*draws)
	assert.Equal(t, [][]string{{"row", "draw", "k", "a", "b"}, {"1", "1", "p", "4", "6"}, {"1", "2", "p", "4", "6"}}, rows[:3])
	assert.Equal(t, []string{"2", "1", "q", "11"}, rows[1+draws][:4])
	mean, variance := stat.MeanVariance(column(t, out, "b")[draws:], nil)
	assert.InDelta(t, 14, mean, 0.1)
	assert.InEpsilon(t, 2.6, variance, 0.1)
}

func TestSelfTest(t *testing.T) {
	inTempDir(t, map[string]string{"m.json": pair})
	succeed(t, "", "sample", "m.json", "-n", "20000", "-o", "x.parquet")
	// A hidden cell has variance 2.6 or 26/17 given its partner, and 17 or 10 without.
	alone := (17 + 10.0) / 2
	want := math.Sqrt(0.9*(2.6+26.0/17)/2 + 0.1*alone)
	for _, extra := range []string{"--held-out", "--seed=1"} {
		s := object(t, succeed(t, "", "impute", "m.json", "x.parquet", "--self-test", "--json", extra))
		assert.InEpsilon(t, 4000, s["hidden"], 0.05)
		assert.InEpsilon(t, want, s["rmse"], 0.06)
		assert.InDelta(t, 0.95, s["coverage"], 0.012)
		assert.InEpsilon(t, math.Sqrt(alone), s["baseline"].(map[string]any)["rmse"], 0.04)
	}
	assert.Regexp(t, `Column mean +3\.\d+ +[01]\.\d+ +9\d\.\d%`, succeed(t, "", "impute", "m.json", "x.parquet", "--self-test"))
}

func TestFailuresLoseNothing(t *testing.T) {
	array := func(values ...float64) string {
		dict := fmt.Sprintf("%-117s\n", fmt.Sprintf("{'descr': '<f8', 'fortran_order': False, 'shape': (%d, 2), }", len(values)/2))
		data, err := binary.Append([]byte("\x93NUMPY\x01\x00\x76\x00"+dict), binary.LittleEndian, values)
		require.NoError(t, err)
		return string(data)
	}
	files := map[string]string{
		"m.json": pair, "x.csv": axes, "old.csv": "old", "cut.json": pair[:50], "bad.csv": "a,b\n1,2\n3,x\n",
		"huge.csv": "# note\na,b\n1,2\n\n3,1e200\n5,1\n", "flat.csv": "a,b,c\n1,7,2\n2,7,1\n4,7,4\n", "inf.npy": array(1, 2, math.Inf(1), 4, 5, 7),
	}
	inTempDir(t, files)
	for _, c := range []struct {
		args string
		code int
		want string
	}{
		{"fit x.csv", exitUsage, `"components" not set`},
		{"fit -k 1", exitUsage, "FILE is missing"},
		{"fit x.csv -k 1 --method fast", exitUsage, "choose from"},
		{"fit x.csv -k 1 --skip 0", exitUsage, "line numbers from 1"},
		{"fit x.csv -k -1", exitUsage, "cannot be negative"},
		{"fit x.csv -k 3 -o old.csv", exitFailure, "0 ≤ k < d"},
		{"fit absent.csv -k 1", exitFailure, "absent.csv"},
		{"fit x.csv -k 1 -o ./x.csv", exitUsage, "is an input"},
		{"fit huge.csv -k 1", exitFailure, `huge.csv: line 5, column "b": 1e+200`},
		{"fit inf.npy -k 1", exitFailure, `inf.npy: row 2, column "V1": +Inf`},
		{"fit flat.csv -k 1 --noise diagonal", exitFailure, `column "b" is constant`},
		{"score m.json inf.npy", exitFailure, `inf.npy: row 2, column "a": +Inf`},
		{"score cut.json x.csv", exitFailure, "cut.json: loading the model: it is cut short"},
		{"score m.json x.csv -o m.json", exitUsage, "is an input"},
		{"score m.json x.csv -o s.xlsx", exitUsage, "not a format for output"},
		{"impute m.json x.csv bad.csv --drop c -o old.csv --sd new.csv", exitFailure, `bad.csv: line 3, column "b": "x"`},
		{"impute m.json x.csv -o new.csv --sd ./new.csv", exitUsage, "two outputs"},
		{"impute m.json x.csv --draws 2 --sd new.csv", exitUsage, "none of the others"},
		{"impute m.json x.csv --hide 0.2", exitUsage, "needs --self-test"},
		{"sample m.json -n 1 extra", exitUsage, "unexpected argument"},
		{"nonsense", exitUsage, "unknown command"},
	} {
		r := run("", strings.Fields(c.args)...)
		assert.Equal(t, c.code, r.code, c.args)
		assert.Contains(t, r.stderr, c.want, c.args)
		assert.Len(t, listDir(t), len(files), c.args)
	}
	for name, text := range files {
		assert.Equal(t, text, readFile(t, name))
	}
}

// A stalled reader says when it is reached, and then blocks until released.
type stalled struct{ reached, released chan struct{} }

func (s stalled) Read([]byte) (int, error) {
	close(s.reached)
	<-s.released
	return 0, io.ErrClosedPipe
}

func TestInterruptionLeavesNoFile(t *testing.T) {
	inTempDir(t, map[string]string{"m.json": pair})
	stall := stalled{make(chan struct{}), make(chan struct{})}
	defer close(stall.released)
	ctx, cancel := context.WithCancel(context.Background())
	go func() {
		<-stall.reached
		cancel()
	}()
	stdin := io.MultiReader(strings.NewReader("a,b\n"+strings.Repeat("1.5,2.5\n", 100000)), stall)
	var stderr bytes.Buffer
	assert.Equal(t, exitInterrupted, Run(ctx, []string{"score", "m.json", "-", "-o", "out.csv"}, stdin, io.Discard, &stderr))
	assert.Equal(t, []string{"m.json"}, listDir(t))
	assert.Equal(t, "ppca: interrupted\n", stderr.String())
}

type closedPipe struct{}

func (closedPipe) Write([]byte) (int, error) { return 0, syscall.EPIPE }

func TestAClosedPipeEndsQuietly(t *testing.T) {
	inTempDir(t, map[string]string{"m.json": pair})
	var stderr bytes.Buffer
	assert.Equal(t, exitClosedPipe, Run(context.Background(), []string{"sample", "m.json", "-n", "2000000000"}, nil, closedPipe{}, &stderr))
	assert.Empty(t, stderr.String())
}

func TestManners(t *testing.T) {
	assert.Regexp(t, `(?s)^ppca .*backend simd .*backend gonum .*backend openblas `, succeed(t, "", "--version"))
	assert.Contains(t, succeed(t, "", "completion", "bash"), "bash completion")
	assert.Contains(t, succeed(t, "", "__complete", "transform", "--as", ""), "denoised\n")
	for _, command := range commands {
		name := command(new(app)).Name()
		assert.Contains(t, succeed(t, "", name, "--help"), "Examples:\n  ppca ", name)
	}
}

func TestProgressNeedsATerminal(t *testing.T) {
	for terminal, want := range map[bool]string{false: "ppca: done\n", true: "\r5 rows\r      \rppca: done\n"} {
		var out bytes.Buffer
		c := &console{w: &out, terminal: terminal}
		c.progressf("%d rows", 5)
		c.inform("done")
		assert.Equal(t, want, out.String())
	}
}

func TestRealData(t *testing.T) {
	dir := os.Getenv("PPCA_TESTDATA")
	if dir == "" {
		t.Skip("PPCA_TESTDATA is not set")
	}
	var cases []struct {
		File, Noise                string
		Drop                       []string
		K, Rows, Features, Missing float64
		LogLikelihood              float64 `json:"log_likelihood"`
	}
	require.NoError(t, json.Unmarshal([]byte(readFile(t, filepath.Join(dir, "expected.json"))), &cases))
	for _, c := range cases {
		s := object(t, succeed(t, "", "fit", filepath.Join(dir, c.File), "-k", fmt.Sprint(c.K), "--noise", c.Noise, "--drop", strings.Join(c.Drop, ","), "--prior", "none", "--json"))
		assert.Subset(t, s, map[string]any{"rows": c.Rows, "features": c.Features, "missing": c.Missing}, c.File)
		assert.InDelta(t, c.LogLikelihood, s["log_likelihood"], 1e-6*(c.Rows*c.Features-c.Missing), c.File)
	}
}

func TestAModelFromTheLibraryTakesColumnsInOrder(t *testing.T) {
	m, err := ppca.New([]float64{10, 20}, nil, 1)
	require.NoError(t, err)
	var saved strings.Builder
	require.NoError(t, m.Save(&saved))
	inTempDir(t, map[string]string{"m.json": saved.String()})
	assert.Equal(t, "who,a,b\np,10,2\nq,1,20\n", succeed(t, "who,a,b\np,,2\nq,1,\n", "impute", "m.json", "-"))
}
