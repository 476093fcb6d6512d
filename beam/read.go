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
	NA   []string // further spellings of a missing value
}

// Shards are files that make one table, in any format that the ppca command reads.
type Shards struct {
	Paths    []string
	Features []string // the columns to read, in order; to score, those of the model
	Reading
}

// Find returns the files that match glob on one of Beam's file systems. It reads
// the start of the table to tell which columns are features, and reads on while
// any of them has shown no value.
func Find(ctx context.Context, glob string, reading Reading) (Shards, error) {
	s := Shards{Reading: reading}
	err := withFiles(ctx, glob, func(fs filesystem.Interface) (err error) {
		if s.Paths, err = fs.List(ctx, glob); err != nil {
			return err
		}
		if slices.Sort(s.Paths); len(s.Paths) == 0 {
			return fmt.Errorf("no file matches %s", glob)
		}
		r, err := s.open(ctx, fs, s.Paths...)
		if err != nil {
			return err
		}
		defer r.Close()
		before := slices.Clone(r.Columns())
		if err := r.Settle(ctx); err != nil {
			return err
		}
		for c, column := range r.Columns() {
			if column.Role != before[c].Role { // one shard alone cannot tell that it is empty
				s.Drop = append(slices.Clip(s.Drop), column.Name)
			}
		}
		s.Features = r.Features()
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
	return table.Open(inputs, table.Options{Features: s.Features, Drop: s.Drop, NA: s.NA, Workers: threads})
}

// threads is the number that each bundle uses. Runners fill a machine with bundles.
const threads = 1

// Read returns the rows of the shards as a PCollection of [Block]. One worker
// reads each file. A file that cannot be read fails the job, and is named.
func Read(s beam.Scope, shards Shards) beam.PCollection {
	s = s.Scope("ppca.Read")
	paths := beam.Reshuffle(s, beam.CreateList(s, shards.Paths))
	shards.Paths = nil
	return beam.ParDo(s, &readFn{shards}, paths)
}

type readFn struct{ Shards Shards }

func (fn *readFn) ProcessElement(ctx context.Context, path string, emit func(Block)) error {
	return withFiles(ctx, path, func(fs filesystem.Interface) error {
		r, err := fn.Shards.open(ctx, fs, path)
		if err != nil {
			return err
		}
		defer r.Close()
		for first := 0; ctx.Err() == nil; {
			var b table.Block // a new one each time, since Beam may keep what is emitted
			if err := r.Read(&b); errors.Is(err, io.EOF) {
				return nil
			} else if err != nil {
				return err
			}
			emit(Block{Width: b.Width, Values: b.Values, Shard: path, First: first})
			first += b.Rows
		}
		return ctx.Err()
	})
}
