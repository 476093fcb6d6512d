package main

import (
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/goppca/goppca/bench/internal/cli"
	"github.com/goppca/goppca/bench/internal/history"
)

// The project's benchmarks report the times in times.txt, so no test depends on a clock.
const benchmarks = `package p

import (
	"fmt"
	"os"
	"strings"
	"testing"

	"lib"
)

func BenchmarkListed(b *testing.B) {
	text, _ := os.ReadFile("times.txt")
	for line := range strings.Lines(string(text)) {
		var name string
		var ns float64
		fmt.Sscan(line, &name, &ns)
		b.Run(name, func(b *testing.B) {
			if ns == 0 {
				b.Fatal("broken")
			}
			if name == "first" {
				fmt.Print("mode: loud\nno newline")
			}
			b.ReportMetric(ns*lib.One*generated, "ns/op")
		})
	}
}
`

func write(t *testing.T, path, text string) {
	require.NoError(t, os.MkdirAll(filepath.Dir(path), 0o700))
	require.NoError(t, os.WriteFile(path, []byte(text), 0o600))
}

func git(t *testing.T, args ...string) string {
	settings := strings.Fields("-c user.name=t -c user.email=t@example.com -c commit.gpgsign=false -c maintenance.auto=false")
	out, err := exec.CommandContext(t.Context(), "git", append(settings, args...)...).CombinedOutput()
	require.NoError(t, err, "%s", out)
	return strings.TrimSpace(string(out))
}

// newProject commits a module that lies below its repository's root, and needs
// a sibling of the repository, an ignored file and a file marked export-ignore.
func newProject(t *testing.T, times string) (root string) {
	if testing.Short() {
		t.Skip("builds test binaries")
	}
	root = t.TempDir()
	t.Setenv("TMPDIR", t.TempDir())
	t.Chdir(root)
	for path, text := range map[string]string{
		"lib/go.mod":            "module lib\n",
		"lib/lib.go":            "package lib\nconst One = 1\n",
		"repo/.gitignore":       "generated.go\n",
		"repo/.gitattributes":   "*.txt export-ignore\n",
		"repo/mod/go.mod":       "module p\ngo 1.24\nrequire lib v0.0.0\nreplace lib => ../../lib\n",
		"repo/mod/generated.go": "package p\nconst generated = 1\n",
		"repo/mod/p_test.go":    benchmarks,
		"repo/mod/times.txt":    times,
	} {
		write(t, path, text)
	}
	t.Chdir("repo/mod")
	git(t, "init", "..")
	git(t, "add", "..")
	git(t, "commit", "-m", "first")
	return root
}

func gateRun(t *testing.T, flags string) (string, error) {
	var out strings.Builder
	err := run(t.Context(), strings.Fields("run -benchtime 1x "+flags), &out, &out)
	return out.String(), err
}

func snapshot(t *testing.T, root string) (files []string) {
	require.NoError(t, filepath.Walk(root, func(path string, info fs.FileInfo, err error) error {
		files = append(files, fmt.Sprint(path, info.Size(), info.ModTime()))
		return err
	}))
	return files
}

func TestRun(t *testing.T) {
	root := newProject(t, "first 100\nsteady 100\na+b/size-10 100\ngone 100\n")
	write(t, "times.txt", "first 50\nsteady 105\na+b/size-10 115\n")
	write(t, "fresh/fresh_test.go", "package fresh\nimport \"testing\"\nfunc BenchmarkFresh(b *testing.B) { b.ReportMetric(1, \"ns/op\") }\n")
	before := snapshot(t, root)

	out, err := gateRun(t, "./... ./fresh -rounds 2 -allow-removed gone")
	require.ErrorIs(t, err, cli.ErrVerdict, out)
	assert.Contains(t, out, "1 regressed, 1 improved, 1 added, 1 removed, 1 ok")
	// n pairs that agree give p = (n+1)/(2ⁿ⁺¹-1), which is under 0.05/3 from n = 9 and under 0.05 from 7.
	assert.Regexp(t, `size-10\S* +sec/op +100.0n +115.0n +\+15.0% +0.010 +9\+9 +REGRESSED`, out)
	assert.Regexp(t, `steady.* 7\+7 +ok`, out)
	assert.Equal(t, before, snapshot(t, root))
	left, err := os.ReadDir(os.TempDir())
	require.NoError(t, err)
	assert.Empty(t, left)
}

func TestRunRefusesWhatItCannotMeasure(t *testing.T) {
	newProject(t, "a 100\n")
	for flags, want := range map[string]string{
		"-base nowhere": `"nowhere" is not a commit`, ". ./typo": "./typo matches no package", "-bench Typo": "no benchmark in ./...", "-rounds 0": "-rounds",
		"-benchtime soon": `"soon"`, "-history times.txt": "not a history", "-history h.csv -base HEAD": "nothing to record",
	} {
		_, err := gateRun(t, flags)
		assert.ErrorContains(t, err, want)
		assert.NotErrorIs(t, err, cli.ErrVerdict)
	}

	write(t, "times.txt", "a 0\n")
	out, err := gateRun(t, "")
	assert.ErrorIs(t, err, cli.ErrVerdict)
	assert.Contains(t, out, "broken")

	write(t, "bad.go", "package p\nvar x int = undefined\n")
	_, err = gateRun(t, "")
	assert.ErrorContains(t, err, "the working tree does not build")
}

func TestRunRecordsRatiosToTheLastRecord(t *testing.T) {
	newProject(t, "a 100\n")
	commits := []string{git(t, "rev-parse", "--short=12", "HEAD")}
	for i, ns := range []int{200, 999, 100} {
		write(t, "times.txt", fmt.Sprintln("a", ns))
		git(t, "commit", "-am", "next")
		commits = append(commits, git(t, "rev-parse", "--short=12", "HEAD"))
		if i != 1 {
			out, err := gateRun(t, "-history h.csv -threshold 500")
			require.NoError(t, err, out)
		}
	}
	h, err := history.Load("h.csv")
	require.NoError(t, err)
	assert.Equal(t, history.History{
		{Commit: commits[1], Base: commits[0], Package: "p", Name: "Listed/a", Ratio: 2, Low: 2, High: 2},
		{Commit: commits[3], Base: commits[1], Package: "p", Name: "Listed/a", Ratio: 0.5, Low: 0.5, High: 0.5},
	}, h)
}
