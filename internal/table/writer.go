package table

import (
	"errors"
	"fmt"
	"io"
	"path/filepath"
	"slices"
	"strings"

	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/zstd"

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
// if .gz or .zst follows. A name that promises any other format is refused. Each
// column takes the feature or the label of a Block that its Role and Index select.
// The .npy format omits labels.
func NewWriter(w io.Writer, name string, columns []Column, workers int) (Writer, error) {
	columns = slices.DeleteFunc(slices.Clone(columns), func(c Column) bool { return c.Role == LeftOut })
	workers = parallel.Workers(workers)
	name, packing := SplitCompression(name)
	sep := byte(',')
	switch ext := strings.ToLower(filepath.Ext(name)); {
	case slices.Contains(unwrittenFormats, ext):
		return nil, fmt.Errorf("%s is not a format for output: use .csv, .tsv, .npy or .parquet", ext)
	case packing != "" && (ext == ".npy" || ext == ".parquet"):
		return nil, fmt.Errorf("only text is written as %s, not %s", packing, ext)
	case ext == ".npy":
		return newNpyWriter(w, columns)
	case ext == ".parquet":
		return newParquetWriter(w, columns, workers), nil
	case ext == ".tsv" || ext == ".tab":
		sep = '\t'
	}
	var (
		z   compressor
		err error
	)
	switch packing {
	case "":
		return newTextWriter(w, sep, columns, workers), nil
	case ".gz":
		z = gzip.NewWriter(w)
	case ".zst", ".zstd":
		z, err = zstd.NewWriter(w, zstd.WithEncoderConcurrency(workers))
	default:
		err = fmt.Errorf("%s is not a compression for output: use .gz or .zst", packing)
	}
	if err != nil {
		return nil, err
	}
	return packedWriter{newTextWriter(z, sep, columns, workers), z}, nil
}

// Extensions that tell a reader to expect something other than plain text.
var (
	compressions     = strings.Fields(".gz .zst .zstd .bz2 .xz .lzma .lz .lz4 .br .sz .zip .7z .tgz")
	unwrittenFormats = strings.Fields(".xlsx .xlsm .xls .ods .npz .feather .arrow .pq .orc .avro .json .jsonl .ndjson " +
		".h5 .hdf5 .h5ad .nc .mat .mtx .rds .rda .rdata .pkl .pickle .sav .dta .sqlite .tar")
)

// SplitCompression cuts from name an extension that promises compression, and
// returns that in lower case.
func SplitCompression(name string) (rest, extension string) {
	if ext := filepath.Ext(name); slices.Contains(compressions, strings.ToLower(ext)) {
		return strings.TrimSuffix(name, ext), strings.ToLower(ext)
	}
	return name, ""
}

// HoldsLabels reports whether the format that NewWriter picks for name can.
func HoldsLabels(name string) bool { return !strings.EqualFold(filepath.Ext(name), ".npy") }

type compressor interface {
	io.WriteCloser
	Flush() error
}

type packedWriter struct {
	Writer
	z compressor
}

// Write does not hold back a small block, since that is what a slow pipe gives.
func (p packedWriter) Write(b *Block) error {
	if err := p.Writer.Write(b); err != nil || b.Rows*b.Width >= chunkCells {
		return err
	}
	return p.z.Flush()
}

func (p packedWriter) Close() error { return errors.Join(p.Writer.Close(), p.z.Close()) }
