package release

import (
	"io/fs"
	"os"
	"os/exec"
	"path"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

var (
	fence    = regexp.MustCompile("(?ms)^ *```(\\w*)\n(.*?)^ *```$")
	codeSpan = regexp.MustCompile("`([^`]+)`")

	// otherPPCA matches the other ways in which the manual calls the command.
	otherPPCA = regexp.MustCompile(`go run \./cmd/ppca\b|^\./ppca\b|^docker run .* goppca\s`)

	// runnable matches the command, and the text tools that prepare its input.
	runnable = regexp.MustCompile(`^(\w+=\S+ )*(ppca|awk|cat|cut|echo|grep|gzip|head|mkdir|paste|printf|sed|split|tail) `)
)

// A page is a Markdown file, named from the project's root.
type page struct{ name, text string }

func read(t *testing.T, name string) string {
	data, err := fs.ReadFile(project, name)
	require.NoError(t, err)
	return string(data)
}

func pages(t *testing.T) (all []page) {
	for _, name := range files(t, ".md") {
		all = append(all, page{name, read(t, name)})
	}
	return all
}

// captures returns the first group of each match.
func captures(pattern *regexp.Regexp, text string) (all []string) {
	for _, match := range pattern.FindAllStringSubmatch(text, -1) {
		all = append(all, match[1])
	}
	return all
}

func (p page) prose() string { return fence.ReplaceAllString(p.text, "") }

func (p page) blocks(language string) (all []string) {
	for _, match := range fence.FindAllStringSubmatch(p.text, -1) {
		if match[1] == language {
			all = append(all, match[2])
		}
	}
	return all
}

// commands returns the lines of the page's sh blocks, with continuations joined.
func (p page) commands() (all []string) {
	for line := range strings.Lines(strings.ReplaceAll(strings.Join(p.blocks("sh"), ""), "\\\n", " ")) {
		all = append(all, strings.TrimSpace(line))
	}
	return all
}

// Each page starts in a folder that holds only examples/.
func TestCommandsRun(t *testing.T) {
	bash, err := exec.LookPath("bash")
	if err != nil || testing.Short() {
		t.Skip("needs bash, and is not short")
	}
	bin := t.TempDir()
	out, err := exec.CommandContext(t.Context(), "go", "build", "-o", bin, module+"/cmd/ppca").CombinedOutput()
	require.NoError(t, err, "%s", out)
	t.Setenv("PATH", bin+string(os.PathListSeparator)+os.Getenv("PATH"))

	ran := 0
	for _, p := range pages(t) {
		dir := t.TempDir()
		require.NoError(t, os.CopyFS(filepath.Join(dir, "examples"), os.DirFS("../examples")))
		for _, line := range p.commands() {
			if line = otherPPCA.ReplaceAllString(line, "ppca "); runnable.MatchString(line) {
				cmd := exec.CommandContext(t.Context(), bash, "-e", "-o", "pipefail", "-c", line)
				var notes strings.Builder
				cmd.Dir, cmd.Stderr = dir, &notes
				err := cmd.Run()
				assert.NoError(t, err, "%s: %s\n%s", p.name, line, &notes)
				ran++
			}
		}
	}
	assert.Positive(t, ran)
}

func TestTheReadmeExampleRuns(t *testing.T) {
	if testing.Short() {
		t.Skip("builds a program")
	}
	examples := page{text: read(t, "README.md")}.blocks("go")
	require.Len(t, examples, 1)
	source := "package main\n"
	for _, pkg := range []string{"context", "fmt", "log", "math", "os", "gonum.org/v1/gonum/mat", module + "/ppca"} {
		if strings.Contains(examples[0], path.Base(pkg)+".") {
			source += "import " + strconv.Quote(pkg) + "\n"
		}
	}
	file := filepath.Join(t.TempDir(), "main.go")
	require.NoError(t, os.WriteFile(file, []byte(source+"func main() {\n"+examples[0]+"}\n"), 0o600))
	out, err := exec.CommandContext(t.Context(), "go", "run", file).CombinedOutput()
	require.NoError(t, err, "%s", out)
	assert.Regexp(t, `^[56]\.\d\d ± 0\.\d\d\n$`, string(out), "the hidden cell is about 6")
}

func TestNamedTargetsAndPackagesExist(t *testing.T) {
	rules := read(t, "Makefile")
	for _, name := range files(t, ".mk") {
		rules += read(t, name)
	}
	targets := captures(regexp.MustCompile(`(?m)^([a-z][\w-]*):`), rules)
	makeCall := regexp.MustCompile(`^make((?: +[a-z][\w-]*)+)`)
	localPackage := regexp.MustCompile(` \./(\w+(?:/[\w-]+)*)`)
	for _, p := range pages(t) {
		for _, line := range append(p.commands(), captures(codeSpan, p.prose())...) {
			for _, goals := range captures(makeCall, line) {
				assert.Subset(t, targets, strings.Fields(goals), "%s: %s", p.name, line)
			}
			for _, pkg := range captures(localPackage, line) {
				if strings.HasPrefix(line, "go ") {
					_, inRoot := fs.Stat(project, pkg)
					_, inBeam := fs.Stat(project, "beam/"+pkg)
					assert.True(t, inRoot == nil || inBeam == nil, "%s: %s: there is no %s", p.name, line, pkg)
				}
			}
		}
	}
}
