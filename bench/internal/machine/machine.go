// Package machine describes the computer that a benchmark runs on, and measures
// its limits and a job's use of them.
package machine

import (
	"cmp"
	"fmt"
	"os"
	"runtime"
	"slices"
	"strings"

	"github.com/goppca/goppca/backend"
	"github.com/goppca/goppca/backend/openblas"
)

// Backends returns the backends of a comma-separated list of names. "all" is
// every backend in this build.
func Backends(list string) ([]backend.Backend, error) {
	all := []backend.Backend{backend.SIMD(), backend.Gonum()}
	native, notBuilt := openblas.New()
	if notBuilt == nil {
		all = append(all, native)
	}
	if list == "all" {
		return all, nil
	}
	var chosen []backend.Backend
	for name := range strings.SplitSeq(list, ",") {
		name = strings.TrimSpace(name)
		i := slices.IndexFunc(all, func(be backend.Backend) bool { return be.Info().Name == name })
		switch {
		case i >= 0:
			chosen = append(chosen, all[i])
		case name == "openblas":
			return nil, notBuilt
		default:
			return nil, fmt.Errorf("unknown backend %q: want simd, gonum, openblas or all", name)
		}
	}
	return chosen, nil
}

// Config returns the facts that a measurement depends on, as the "key: value"
// lines of Go's benchmark format.
func Config() []string {
	native := backend.Info{Version: "none", Kernel: "none"}
	if be, err := openblas.New(); err == nil {
		native = be.Info()
	}
	return []string{
		"cpu: " + cmp.Or(procField("/proc/cpuinfo", "model name"), runtime.GOARCH),
		fmt.Sprint("threads: ", runtime.GOMAXPROCS(0)),
		"go: " + runtime.Version(),
		"kernel: " + backend.SIMD().Info().Kernel,
		"openblas: " + native.Version,
		"openblas-core: " + native.Kernel,
	}
}

// Describe returns Config on one line, without what the build lacks.
func Describe() string {
	return strings.Join(slices.DeleteFunc(Config(), func(line string) bool { return strings.HasSuffix(line, ": none") }), ", ")
}

// procField returns the first value of key in one of Linux's "key: value"
// files, or "" where there is none.
func procField(path, key string) string {
	text, _ := os.ReadFile(path)
	for line := range strings.Lines(string(text)) {
		if k, value, _ := strings.Cut(line, ":"); strings.TrimSpace(k) == key {
			return strings.TrimSpace(value)
		}
	}
	return ""
}
