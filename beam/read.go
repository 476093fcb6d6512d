package ppcabeam

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"

	"github.com/apache/beam/sdks/v2/go/pkg/beam"
	"github.com/apache/beam/sdks/v2/go/pkg/beam/io/filesystem"
	"github.com/apache/beam/sdks/v2/go/pkg/beam/register"

	"github.com/goppca/goppca/internal/table"
)

func init() {
	register.DoFn3x1[context.Context, string, func(Block), error](&readFn{})
	register.Emitter1[Block]()
}

// Reading holds the options of the same names that the ppca command has.
type Reading struct {
	Drop []string // columns to leave out, by name or number
	Keep []string // columns that are features, whatever they look like
	NA   []string // further spellings of a missing value
}

// Shards are files that make one table, in any format that the ppca command reads.
type Shards struct {
	Paths    []string
	Features []string // the columns to read, in order; to score, those of the model
	Reading

	layout *table.Layout // the columns as Find settled them
	found  []string      // the features of layout
}

// Find returns the files that match glob on one of Beam's file systems, and the
// tables in any local folder that does. It reads the start of the table to tell
// which columns are features, and reads on while any of them has shown no value.
func Find(ctx context.Context, glob string, reading Reading) (Shards, error) {
	s := Shards{Reading: reading}
	err := withFiles(ctx, glob, func(fs filesystem.Interface) error {
		matches, err := fs.List(ctx, glob)
		if err != nil {
			return err
		}
		if slices.Sort(matches); len(matches) == 0 {
			return fmt.Errorf("no file matches %s", glob)
		}
		for _, match := range matches {
			inputs, err := table.Shards(match)
			if err != nil {
				return err
			}
			for _, in := range inputs {
				s.Paths = append(s.Paths, in.Name)
			}
		}
		r, err := s.open(ctx, fs, s.Paths...)
		if err != nil {
			return err
		}
		defer r.Close()
		if err := r.Settle(ctx); err != nil {
			return err
		}
		s.Features, s.found, s.layout = slices.Clone(r.Features()), r.Features(), r.Layout()
		return nil
	})
	return s, err
}

func withFiles(ctx context.Context, path string, f func(filesystem.Interface) error) error {
	fs, err := filesystem.New(ctx, path)
	if err != nil {
		return err
	}
	defer fs.Close()
	return f(fs)
}

func (s Shards) open(ctx context.Context, fs filesystem.Interface, paths ...string) (*table.Reader, error) {
	inputs := make([]table.Input, len(paths))
	for i, path := range paths {
		inputs[i] = table.Input{Name: path, Open: func() (io.ReadCloser, error) { return fs.OpenRead(ctx, path) }}
	}
	return table.Open(inputs, table.Options{Features: s.Features, Layout: s.layout, Drop: s.Drop, Keep: s.Keep, NA: s.NA, Workers: threads})
}

// threads is the number that each bundle uses. Runners fill a machine with bundles.
const threads = 1

// Read returns the rows of the shards as a PCollection of [Block]. One worker
// reads each file. A file that cannot be read fails the job, and is named.
func Read(s beam.Scope, shards Shards) beam.PCollection {
	s = s.Scope("ppca.Read")
	paths := beam.Reshuffle(s, beam.CreateList(s, shards.Paths))
	// Each worker reads its file as a later part of the table that Find saw,
	// unless the caller has since asked for other features.
	fn := &readFn{Features: shards.Features, Reading: shards.Reading}
	if slices.Equal(shards.Features, shards.found) {
		fn.Features, fn.Layout = nil, shards.layout
	}
	return beam.ParDo(s, fn, paths)
}

type readFn struct {
	Features []string
	Reading  Reading
	Layout   *table.Layout
}

func (fn *readFn) ProcessElement(ctx context.Context, path string, emit func(Block)) error {
	return withFiles(ctx, path, func(fs filesystem.Interface) error {
		r, err := Shards{Features: fn.Features, Reading: fn.Reading, layout: fn.Layout}.open(ctx, fs, path)
		if err != nil {
			return unlessExhausted(err)
		}
		defer r.Close()
		for first := 0; ctx.Err() == nil; {
			var b table.Block // a new one each time, since Beam may keep what is emitted
			if err := r.Read(&b); err != nil {
				return unlessExhausted(err)
			}
			emit(Block{Width: b.Width, Values: b.Values, Shard: path, First: first})
			first += b.Rows
		}
		return ctx.Err()
	})
}

// unlessExhausted drops the errors that only say that a shard has no more rows, or none.
func unlessExhausted(err error) error {
	if errors.Is(err, io.EOF) || errors.Is(err, table.ErrNoRows) {
		return nil
	}
	return err
}
