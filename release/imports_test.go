package release

import (
	"go/parser"
	"go/token"
	"io/fs"
	"os"
	"os/exec"
	"path"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

const module = "github.com/goppca/goppca"

var project = os.DirFS("..")

// layers has the project's folders from the bottom up. A package belongs to the
// longest folder that holds it, and may import that folder and lower layers.
var layers = [][]string{
	{"internal/atomicfile", "internal/dense", "internal/isa", "internal/names", "internal/parallel"},
	{"internal/vec"},
	{"internal/storage"},
	{"matrix"},
	{"blas", "lapack", "internal/table"},
	{"backend"},
	{"internal/narrow"},
	{"ppca/internal", "backend/openblas", "backend/backendtest"},
	{"ppca"},
	{"cmd/ppca/internal/report"},
	{"cmd/ppca/internal/cli", "bench", "beam", "examples"},
	{"cmd", "release"},
}

func place(t *testing.T, pkg string) (folder string, layer int) {
	for folder = pkg; folder != "."; folder = path.Dir(folder) {
		if layer = slices.IndexFunc(layers, func(l []string) bool { return slices.Contains(l, folder) }); layer >= 0 {
			return folder, layer
		}
	}
	t.Fatalf("%s is in no layer", pkg)
	return "", 0
}

// files returns the project's files that have the given extension.
func files(t *testing.T, extension string) (names []string) {
	require.NoError(t, fs.WalkDir(project, ".", func(name string, e fs.DirEntry, err error) error {
		switch {
		case err != nil:
			return err
		case e.IsDir() && (name == "out" || name == "dist" || strings.HasPrefix(e.Name(), ".") && name != "."):
			return fs.SkipDir
		case path.Ext(name) == extension:
			names = append(names, name)
		}
		return nil
	}))
	require.NotEmpty(t, names)
	return names
}

// This reads the source, so it covers every module, platform and build tag.
func TestImportsRunOneWay(t *testing.T) {
	for _, name := range files(t, ".go") {
		if strings.HasSuffix(name, "_test.go") {
			continue
		}
		file, err := parser.ParseFile(token.NewFileSet(), "../"+name, nil, parser.ImportsOnly)
		require.NoError(t, err)
		from, high := place(t, path.Dir(name))
		for _, spec := range file.Imports {
			imported := strings.Trim(spec.Path.Value, `"`)
			if pkg, ours := strings.CutPrefix(imported, module+"/"); ours {
				to, low := place(t, pkg)
				assert.True(t, to == from || low < high, "%s imports %s, which is not below it", name, pkg)
			} else if imported == "C" || strings.HasPrefix(imported, "gonum.org/v1/netlib") {
				assert.Equal(t, "backend/openblas", from, "%s imports %s", name, imported)
			}
		}
	}
}

func TestTheLibraryLinksLittle(t *testing.T) {
	const format = `{{.ImportPath}} {{with .Module}}{{.Path}}{{else}}std{{end}} {{len .CgoFiles}}`
	allowed := []string{"std", module, "gonum.org/v1/gonum", "golang.org/x/sys"}
	for _, platform := range [][2]string{{"linux", "amd64"}, {"darwin", "arm64"}, {"windows", "amd64"}} {
		cmd := exec.CommandContext(t.Context(), "go", "list", "-deps", "-tags", "openblas", "-f", format, module+"/ppca")
		cmd.Env = append(os.Environ(), "CGO_ENABLED=1", "GOOS="+platform[0], "GOARCH="+platform[1])
		cmd.Stderr = t.Output()
		out, err := cmd.Output()
		require.NoError(t, err)
		require.Contains(t, string(out), "gonum.org/v1/gonum/mat ")
		for line := range strings.Lines(string(out)) {
			fields := strings.Fields(line)
			pkg, owner, cgoFiles := fields[0], fields[1], fields[2]
			assert.Contains(t, allowed, owner, "%s on %s", pkg, platform)
			assert.Equal(t, "0", cgoFiles, "%s uses cgo on %s", pkg, platform)
			assert.NotContains(t, []string{"flag", "testing", module + "/internal/table"}, pkg)
		}
	}
}
