package cli

import (
	"context"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"sync"

	"github.com/goppca/goppca/internal/atomicfile"
	"github.com/goppca/goppca/internal/table"
)

// files keeps the outputs of a run apart from its inputs, and unfinished until
// the run succeeds.
type files struct {
	mu      sync.Mutex
	inputs  []os.FileInfo
	paths   []string // of the outputs
	outputs []*atomicfile.File
	mapped  table.Mappings

	committed, aborted bool
}

// protect keeps outputs off a file, given by its path or open.
func (f *files) protect(info os.FileInfo, err error) {
	if err == nil && info.Mode().IsRegular() {
		f.inputs = append(f.inputs, info)
	}
}

func (f *files) isInput(info os.FileInfo, err error) bool {
	return err == nil && slices.ContainsFunc(f.inputs, func(in os.FileInfo) bool { return os.SameFile(in, info) })
}

func (f *files) create(path string) (*atomicfile.File, error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.aborted {
		return nil, context.Canceled
	}
	if f.isInput(os.Stat(path)) {
		return nil, usagef("%s is an input, and will not be overwritten; choose another name for the output", path)
	}
	if slices.ContainsFunc(f.paths, func(p string) bool { return samePlace(p, path) }) {
		return nil, usagef("two outputs cannot both go to %s", path)
	}
	out, err := atomicfile.Create(path)
	if err == nil {
		f.paths, f.outputs = append(f.paths, path), append(f.outputs, out)
	}
	return out, err
}

// samePlace reports whether two paths name one file, which need not exist yet.
func samePlace(p, q string) bool {
	same := func(p, q string) bool {
		a, errA := os.Stat(p)
		b, errB := os.Stat(q)
		return errA == nil && errB == nil && os.SameFile(a, b)
	}
	return same(p, q) || filepath.Base(p) == filepath.Base(q) && same(filepath.Dir(p), filepath.Dir(q))
}

// commit puts every output in its place.
func (f *files) commit() error {
	f.mu.Lock()
	defer f.mu.Unlock()
	if err := f.mapped.Check(); err != nil {
		return err
	}
	for i, out := range f.outputs {
		if err := out.Commit(); err != nil {
			return fmt.Errorf("%s: %w", f.paths[i], err)
		}
	}
	f.paths, f.outputs, f.committed = nil, nil, true
	return nil
}

// abort removes the outputs that were not committed.
func (f *files) abort() {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.aborted = true
	for _, out := range f.outputs {
		out.Abort()
	}
}

// create returns standard output for "" or "-", and otherwise a file that
// appears at a.files.commit. Call it after opening the inputs, which it protects.
func (a *app) create(path string) (io.Writer, error) {
	if path != "" && path != "-" {
		return a.files.create(path)
	}
	if f, ok := a.stdout.(*os.File); ok && a.files.isInput(f.Stat()) {
		return nil, usagef("standard output is redirected to an input")
	}
	return a.stdout, nil
}

// createTable starts a table at path, in the format that its extension gives.
func (a *app) createTable(path string, columns []table.Column) (table.Writer, error) {
	w, err := a.create(path)
	if err != nil {
		return nil, err
	}
	if isTerminal(w) {
		a.console.terminal = false // progress would land among the rows
	}
	out, err := table.NewWriter(w, path, columns, a.workers)
	if err != nil {
		return nil, usagef("%s: %w", path, err)
	}
	var labels []string
	for _, c := range columns {
		if c.Role == table.Label && !table.HoldsLabels(path) {
			labels = append(labels, c.Name)
		}
	}
	if labels != nil {
		a.console.notef("%s holds numbers alone, without %s", path, table.List(labels))
	}
	return out, nil
}

// finish completes the tables and commits every output.
func (a *app) finish(tables ...table.Writer) error {
	for _, t := range tables {
		if err := t.Close(); err != nil {
			return err
		}
	}
	return a.files.commit()
}
