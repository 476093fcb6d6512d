package table

import (
	"errors"
	"fmt"
	"io"
	"path/filepath"
	"slices"
	"strings"

	"github.com/klauspost/compress/gzip"

	"github.com/goppca/goppca/internal/parallel"
)

// A Writer writes a table, a block at a time.
type Writer interface {
	// Write writes the rows of b, which the caller may then reuse.
	Write(b *Block) error

	// Close completes the table. It does not close what lies beneath.
	Close() error
}

// NewWriter starts a table in the format that the extension of name gives:
// .npy, .parquet, tabs for .tsv and .tab, and otherwise CSV. Text is compressed
// if .gz follows. Each column takes the feature or the label of a Block that its
// Role and Index select. The .npy format omits labels and needs an io.WriterAt.
func NewWriter(w io.Writer, name string, columns []Column, workers int) (Writer, error) {
	columns = slices.DeleteFunc(slices.Clone(columns), func(c Column) bool { return c.Role == LeftOut })
	workers = parallel.Workers(workers)
	name, packed := strings.CutSuffix(strings.ToLower(name), ".gz")
	sep := byte(',')
	switch ext := filepath.Ext(name); ext {
	case ".npy", ".parquet":
		if packed {
			return nil, fmt.Errorf("only text is written with gzip, not %s", ext)
		}
		if ext == ".npy" {
			return newNpyWriter(w, columns)
		}
		return newParquetWriter(w, columns, workers), nil
	case ".xlsx", ".xls", ".npz", ".feather", ".json", ".zip":
		return nil, fmt.Errorf("%s is not a format for output: use .csv, .tsv, .npy or .parquet", ext)
	case ".tsv", ".tab":
		sep = '\t'
	}
	if packed {
		z := gzip.NewWriter(w)
		return packedWriter{newTextWriter(z, sep, columns, workers), z}, nil
	}
	return newTextWriter(w, sep, columns, workers), nil
}

// HoldsLabels reports whether the format that NewWriter picks for name can.
func HoldsLabels(name string) bool { return !strings.EqualFold(filepath.Ext(name), ".npy") }

type packedWriter struct {
	Writer
	z io.Closer
}

func (p packedWriter) Close() error { return errors.Join(p.Writer.Close(), p.z.Close()) }
