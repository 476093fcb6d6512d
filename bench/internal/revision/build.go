package revision

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// A Binary is a package's compiled tests, and the directory that they run in.
type Binary struct{ Path, Dir string }

// A Suite is the benchmarks of one package.
type Suite struct {
	Package string
	Sides   [2]Binary // the base's and the working tree's; zero where that has no benchmarks
}

// Build compiles, under scratch, the packages that the patterns match and that
// have benchmarks, at the commit base and in the working tree.
func (r Repo) Build(ctx context.Context, base, scratch, tags string, patterns []string) ([]*Suite, error) {
	scratch, err := filepath.Abs(scratch)
	if err != nil {
		return nil, err
	}
	baseRoot, err := r.checkout(ctx, base, scratch)
	if err != nil {
		return nil, err
	}
	var suites []*Suite
	byDir, matched := map[string]*Suite{}, make([]bool, len(patterns))
	for _, side := range []int{1, 0} { // a mistake is likelier in the working tree
		t := tree{root: []string{baseRoot, r.root}[side], tags: tags}
		t.dir = filepath.Join(t.root, r.prefix)
		name := []string{"the base", "the working tree"}[side]
		// GOWORK, or a pattern, may name the working tree by its full path.
		relocate := func(path string) string {
			if rel, err := filepath.Rel(r.root, path); err == nil && filepath.IsLocal(rel) {
				return filepath.Join(t.root, rel)
			}
			return path
		}
		t.env = []string{"GOWORK=" + relocate(os.Getenv("GOWORK"))}
		var packages []goPackage
		for i, pattern := range patterns {
			found, err := t.list(ctx, relocate(pattern))
			if err != nil {
				return nil, fmt.Errorf("%s: %w", name, err)
			}
			packages, matched[i] = append(packages, found...), matched[i] || found != nil
		}
		for i, p := range packages {
			dir := strings.TrimPrefix(p.Dir, t.root)
			if built := byDir[dir] != nil && byDir[dir].Sides[side].Path != ""; built || !p.hasBenchmarks() {
				continue
			}
			binary := Binary{filepath.Join(scratch, fmt.Sprintf("%d-%d.test.exe", side, i)), p.Dir}
			if _, err := t.goCommand(ctx, "test", "-c", "-vet=off", "-o", binary.Path, p.ImportPath); err != nil {
				return nil, fmt.Errorf("%s does not build: %w", name, err)
			}
			if byDir[dir] == nil {
				byDir[dir] = &Suite{Package: p.ImportPath}
				suites = append(suites, byDir[dir])
			}
			byDir[dir].Sides[side] = binary
		}
	}
	if i := slices.Index(matched, false); i >= 0 {
		return nil, fmt.Errorf("%s matches no package, at the base or in the working tree", patterns[i])
	}
	return suites, nil
}

// A tree is one side's files, and how to run the go command on them.
type tree struct {
	root, dir, tags string
	env             []string
}

func (t tree) goCommand(ctx context.Context, verb string, args ...string) (string, error) {
	if t.tags != "" {
		args = append([]string{"-tags", t.tags}, args...)
	}
	return output(ctx, t.dir, t.env, "go", append([]string{verb}, args...)...)
}

type goPackage struct {
	Name, ImportPath, Dir     string
	TestGoFiles, XTestGoFiles []string
}

func (p goPackage) hasBenchmarks() bool {
	return slices.ContainsFunc(slices.Concat(p.TestGoFiles, p.XTestGoFiles), func(name string) bool {
		source, err := os.ReadFile(filepath.Join(p.Dir, name))
		return err != nil || bytes.Contains(source, []byte("Benchmark"))
	})
}

// list returns the packages that a pattern matches. To match none is no error,
// since a package may be new or gone.
func (t tree) list(ctx context.Context, pattern string) (packages []goPackage, err error) {
	if _, err := os.Stat(t.dir); err != nil {
		return nil, nil
	}
	out, err := t.goCommand(ctx, "list", "-e", "-json=Name,ImportPath,Dir,TestGoFiles,XTestGoFiles", pattern)
	for decoder := json.NewDecoder(strings.NewReader(out)); err == nil && decoder.More(); {
		var p goPackage
		if err = decoder.Decode(&p); p.Name != "" || p.hasBenchmarks() {
			packages = append(packages, p)
		}
	}
	return packages, err
}
