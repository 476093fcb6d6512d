package results

import (
	"os"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

const plain = "pkg: a\ncpu: Z\nBenchmarking is fun\nBenchmarkX\nBenchmarkX-2 \t 10\t 2000000000 ns/op\t 3 allocs/op\nPASS\n"

const events = `{"Action":"start","Package":"a"}
{"Action":"output","Output":"pkg: a\n"}
{"Action":"output","Output":"cpu: Z\n"}
{"Action":"output","Output":"BenchmarkX-2 \t"}
{"Action":"output","Output":" 10\t 2000000000 ns/op\t 3 allocs/op\n"}
`

func TestFormsOfOneResult(t *testing.T) {
	for _, text := range []string{plain, events, "\ufeff" + strings.ReplaceAll(plain, "\n", "\r\n")} {
		f, err := Parse("f", []byte(text), "")
		require.NoError(t, err)
		assert.Equal(t, map[Key][]float64{{"a", "X-2", "cpu: Z\n", "sec/op"}: {2}, {"a", "X-2", "cpu: Z\n", "allocs/op"}: {3}}, f.Samples)
		assert.Empty(t, f.Failures)
	}
}

func TestFailures(t *testing.T) {
	for _, line := range []string{
		"--- FAIL: BenchmarkY", "    --- FAIL: BenchmarkY/a", "BenchmarkY-2 \t--- FAIL: BenchmarkY-2", "FAIL",
		"FAIL\ta [build failed]", "panic: boom", "BenchmarkY-2 \tpanic: boom", "fatal error: out of memory",
		"signal: killed", "BenchmarkY-2 \thello", "BenchmarkY-2 \t 10\t 20",
	} {
		f, err := Parse("f", []byte(plain+line+"\n"), "")
		require.NoError(t, err)
		require.Len(t, f.Failures, 1, line)
		assert.Contains(t, f.Failures[0], "f:7: ")
	}
}

func TestRefusals(t *testing.T) {
	_, err := Read(os.DevNull, "")
	assert.ErrorContains(t, err, "no benchmark results")
	_, err = Parse("f", []byte("\nBenchmarkX 1 NaN ns/op\n"), "")
	assert.ErrorContains(t, err, "f:2: NaN is not a time")
}

func FuzzParse(f *testing.F) {
	f.Add([]byte(plain))
	f.Add([]byte(events))
	f.Fuzz(func(t *testing.T, text []byte) {
		file, err := Parse("f", text, "")
		if err != nil {
			return
		}
		require.Len(t, file.Samples, len(file.Keys))
		for _, key := range file.Keys {
			require.NotEmpty(t, file.Samples[key])
		}
	})
}
