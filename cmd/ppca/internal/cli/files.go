package cli

import (
	"context"
	"errors"
	"io"
	"os"
	"path/filepath"
	"slices"
	"sync"

	"github.com/goppca/goppca/internal/atomicfile"
	"github.com/goppca/goppca/internal/table"
)

// files keeps the outputs of a run apart from its inputs and from each other, and
// unfinished until the run succeeds.
type files struct {
	mu      sync.Mutex
	inputs  []os.FileInfo
	streams []os.FileInfo // standard output and error, which an output must not replace
	places  []place       // of the outputs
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

func among(all []os.FileInfo, info os.FileInfo) bool {
	return slices.ContainsFunc(all, func(other os.FileInfo) bool { return os.SameFile(other, info) })
}

// statOf describes a stream that is an open file. It is nil for any other.
func statOf(stream any) (info os.FileInfo) {
	if f, ok := stream.(*os.File); ok {
		info, _ = f.Stat()
	}
	return info
}

// A place is where an output goes.
type place struct {
	file, folder os.FileInfo // nil if absent
	name         string      // in the folder
	replaced     bool
}

func placeOf(path string) (p place) {
	target, replaced := atomicfile.Target(path)
	p.name, p.replaced = filepath.Base(target), replaced
	p.file, _ = os.Stat(path)
	p.folder, _ = os.Stat(filepath.Dir(target))
	return p
}

// clashes reports whether outputs to p and q would spoil each other. A terminal,
// or the null device, takes any number.
func (p place) clashes(q place) bool {
	if p.file != nil {
		return os.SameFile(p.file, q.file) && p.file.Mode()&os.ModeCharDevice == 0
	}
	return p.name == q.name && os.SameFile(p.folder, q.folder)
}

// samePlace reports whether two paths name one file, which need not exist yet.
func samePlace(p, q string) bool { return placeOf(p).clashes(placeOf(q)) }

// claim reserves a place for the output of that name.
func (f *files) claim(name string, p place) error {
	switch {
	case among(f.inputs, p.file):
		return usagef("%s is an input, and will not be overwritten; choose another place for the output", name)
	case p.replaced && among(f.streams, p.file):
		return usagef("%s is also where standard output or error is redirected, so one would be lost; choose another name", name)
	case slices.ContainsFunc(f.places, p.clashes):
		return usagef("two outputs cannot both go to %s", name)
	}
	f.places = append(f.places, p)
	return nil
}

func (f *files) create(path string) (*atomicfile.File, error) {
	if err := f.claim(path, placeOf(path)); err != nil {
		return nil, err
	}
	// A pipe waits here for its reader, so abort must not wait for this.
	out, err := atomicfile.Create(path)
	if err != nil {
		return nil, err
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.aborted {
		out.Abort()
		return nil, context.Canceled
	}
	f.outputs = append(f.outputs, out)
	return out, nil
}

// commit puts every output in its place, once all are on the disk.
func (f *files) commit() error {
	f.mu.Lock()
	defer f.mu.Unlock()
	if err := f.mapped.Check(); err != nil {
		return err
	}
	for _, step := range []func(*atomicfile.File) error{(*atomicfile.File).Sync, (*atomicfile.File).Commit} {
		for _, out := range f.outputs {
			if err := step(out); err != nil {
				return err
			}
		}
	}
	f.places, f.outputs, f.committed = nil, nil, true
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

// checkStreams refuses a run whose standard output would add to a file that its
// arguments name, all of which are inputs.
func (a *app) checkStreams(args []string) error {
	out := statOf(a.stdout)
	a.files.streams = []os.FileInfo{out, statOf(a.console.w)}
	for _, path := range args {
		info, _ := os.Stat(path)
		if path == "-" {
			info = statOf(a.stdin)
		}
		if os.SameFile(info, out) && out.Mode().IsRegular() {
			return usagef("standard output is redirected to the input %s", path)
		}
	}
	return nil
}

// destination returns standard output for "" or "-", and otherwise a file that
// appears at a.files.commit. Call it after opening the inputs, which it protects.
func (a *app) destination(path string) (io.Writer, error) {
	if path != "" && path != "-" {
		return a.files.create(path)
	}
	return a.stdout, a.files.claim("standard output", place{file: statOf(a.stdout)})
}

// create is destination for a model or a page, which is plain text.
func (a *app) create(path string) (io.Writer, error) {
	if plain, compression := table.SplitCompression(path); compression != "" {
		return nil, usagef("only a table is written as %s: use -o %s, or compress what -o - prints", compression, plain)
	}
	return a.destination(path)
}

// createTable starts a table at path, in the format that its extension gives.
func (a *app) createTable(path string, columns []table.Column) (table.Writer, error) {
	return a.startTable(path, func(w io.Writer, opt table.WriteOptions) (table.Writer, error) {
		return table.NewWriter(w, path, columns, opt)
	})
}

// startTable opens path, and has start make a table of it.
func (a *app) startTable(path string, start func(io.Writer, table.WriteOptions) (table.Writer, error)) (table.Writer, error) {
	w, err := a.destination(path)
	if err != nil {
		return nil, err
	}
	if isTerminal(w) {
		a.console.terminal = false // progress would land among the rows
	}
	opt := a.writing
	opt.Workers, opt.Note = a.workers, func(text string) { a.console.notef("%s", text) }
	out, err := start(w, opt)
	if errors.Is(err, table.ErrFormat) {
		return nil, usagef("%s: %w", path, err)
	}
	return out, err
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
