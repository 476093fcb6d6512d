package cli

import (
	"bufio"
	"bytes"
	"context"
	"fmt"
	"io"
	"math/rand/v2"
	"os"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

const metricsHeader = "host,a,b,c\n"

// metrics returns rows [lo, hi) of a stream whose last column rises by slope a row.
func metrics(lo, hi int, slope float64) string {
	var text strings.Builder
	for i := lo; i < hi; i++ {
		random := rand.New(rand.NewPCG(uint64(i), 1))
		z := 3 * random.NormFloat64()
		fmt.Fprintf(&text, "h%d,%.4f,%.4f,%.4f\n", i, z+random.NormFloat64(), z+random.NormFloat64(), random.NormFloat64()+slope*float64(i))
	}
	return text.String()
}

func withMetricsModel(t *testing.T) {
	inTempDir(t, nil)
	succeed(t, metricsHeader+metrics(-500, 0, 0), "calibrate", "-", "-k", "1", "-o", "m.json")
}

func TestScoreFollowsAStreamAcrossRestarts(t *testing.T) {
	withMetricsModel(t)
	score := func(lo, hi int, args ...string) string {
		out := succeed(t, metricsHeader+metrics(lo, hi, 0.004), append([]string{"score", "m.json", "-"}, args...)...)
		return out[strings.IndexByte(out, '\n')+1:]
	}
	whole := score(0, 3000, "--half-life", "100")
	assert.Greater(t, strings.Count(score(0, 3000), ",true,"), 1500)
	assert.InDelta(t, 35, strings.Count(whole, ",true,"), 25)

	args := []string{"--half-life", "100", "--state", "s"}
	assert.Equal(t, whole, score(0, 1001, args...)+score(1001, 3000, args...))
	assert.Less(t, strings.Count(score(3000, 3200, "--half-life", "200", "--state", "s"), ",true,"), 10, "another half-life keeps the model")
}

func TestStateIsNeverLostOrMisused(t *testing.T) {
	withMetricsModel(t)
	rows := metricsHeader + metrics(0, 50, 0)
	succeed(t, rows, "fit", "-", "-k", "1", "-o", "plain.json")
	succeed(t, rows, "calibrate", "-", "-k", "1", "-o", "other.json")
	require.NoError(t, os.WriteFile("notes", []byte("mine"), 0o600))
	succeed(t, rows, "score", "m.json", "-", "--half-life", "50", "--state", "s")
	state := readFile(t, "s")
	for args, want := range map[string]string{
		"m.json - --state s":                       "goes with --half-life",
		"m.json - --half-life 3":                   "at least 16",
		"plain.json - --half-life 50":              "from ppca calibrate",
		"other.json - --half-life 50 --state s":    "another model",
		"m.json - --half-life 50 --state notes":    "another kind",
		"m.json - --half-life 50 --state m.json":   "is an input",
		"m.json - --half-life 50 --state s -o s":   "two outputs",
		"m.json - --half-life 50 --state no/s":     "saving the state",
		"m.json - --half-life 50 --state s -o out": "line 52",
	} {
		r := run(rows+"h,1,x,3\n"+metrics(0, 1, 0), append([]string{"score"}, strings.Fields(args)...)...)
		assert.NotZero(t, r.code, args)
		assert.Contains(t, r.stderr, want, args)
		assert.Empty(t, r.stdout, args)
	}
	assert.Equal(t, state, readFile(t, "s"))
	assert.Equal(t, "mine", readFile(t, "notes"))
}

func TestStateIsSavedOnAnInterrupt(t *testing.T) {
	withMetricsModel(t)
	args := strings.Fields("score m.json - --half-life 50 --state s")
	stdin, feed := io.Pipe()
	answers, stdout := io.Pipe()
	defer feed.Close()
	ctx, interrupt := context.WithCancel(t.Context())
	code := make(chan int)
	go func() { code <- Run(ctx, args, stdin, stdout, new(bytes.Buffer)) }()
	lines := bufio.NewScanner(answers)
	_, err := io.WriteString(feed, metricsHeader)
	for i := 0; i < 3 && err == nil; i++ {
		if _, err = io.WriteString(feed, metrics(i, i+1, 0)); i == 0 {
			require.True(t, lines.Scan(), "the header")
		}
		require.True(t, lines.Scan())
		assert.True(t, strings.HasPrefix(lines.Text(), fmt.Sprintf("h%d,", i)), "a row is answered before the next is sent")
	}
	require.NoError(t, err)
	interrupt()
	assert.Equal(t, exitInterrupted, <-code)
	assert.Contains(t, run(metricsHeader+metrics(3, 4, 0), args...).stderr, "after 3 rows")
}

func TestBadRows(t *testing.T) {
	withMetricsModel(t)
	succeed(t, metricsHeader+metrics(0, 200, 0), "fit", "-", "-k", "1", "--groups", "2", "-o", "groups.json")
	before, after := metricsHeader+metrics(0, 30, 0), metrics(30, 35, 0)
	for _, command := range []string{"score m.json", "score m.json --half-life 20", "score groups.json", "transform m.json", "impute m.json", "cluster groups.json"} {
		args := append(strings.Fields(command), "-")
		want := records(t, succeed(t, before+after, args...))
		for _, bad := range []string{"bad,1,x,3\n", "bad,1,1e300,3\n", "bad,1,2,3,4\n"} {
			r := run(before+bad+after, args...)
			assert.Equal(t, exitFailure, r.code)
			assert.Contains(t, r.stderr, "line 32")
			assert.Len(t, records(t, r.stdout), 31, "%s: the rows before %q", command, bad)

			r = run(before+bad+after, append(args, "--keep-going")...)
			require.Zero(t, r.code, r.stderr)
			assert.Contains(t, r.stderr, "1 of 36 rows were bad")
			got, last := records(t, r.stdout), len(want[0])
			require.Len(t, got, 37)
			assert.Equal(t, append(want[0][:last:last], "error"), got[0])
			assert.Equal(t, []string{"bad", "NaN"}, got[31][:2], command)
			assert.NotContains(t, got[31], "false")
			assert.Contains(t, got[31][last], "line 32")
			assert.Equal(t, []string{want[35][0], ""}, []string{got[36][0], got[36][last]})
			assert.Equal(t, want[35][1][:min(8, len(want[35][1]))], got[36][1][:min(8, len(got[36][1]))], "later rows are as without it")
		}
	}
}

func TestCalibrateSaysWhatItMadeOfTheOrder(t *testing.T) {
	inTempDir(t, nil)
	args := strings.Fields("calibrate - -k 1 -o m.json")
	climbing := metricsHeader + metrics(0, 300, 5)
	assert.Contains(t, run(climbing, args...).stderr, "--time-series=false is for rows that are merely sorted")
	assert.Contains(t, succeed(t, climbing, append(args, "--time-series=false")...), "random folds")
	assert.Regexp(t, `10\d rows repeat another`, run(metricsHeader+strings.Repeat(metrics(0, 100, 0), 2), args...).stderr)
}
