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

// WriteOptions say how to write a table.
type WriteOptions struct {
	Workers   int  // goroutines; 0 means GOMAXPROCS
	Float32   bool // round the features to that type
	Unguarded bool // write text that a spreadsheet would run as it is, with no apostrophe

	// Note, unless nil, is told where the table differs from what it was given.
	Note func(text string)

	words bool // a feature that is NaN stands for the text that its source has
}

func (o *WriteOptions) notef(format string, args ...any) {
	if o.Note != nil {
		o.Note(fmt.Sprintf(format, args...))
	}
}

// NewWriter starts a table in the format that the extension of name gives:
// .npy, .parquet, tabs for .tsv and .tab, and otherwise CSV. Text is compressed
// if .gz or .zst follows. A name that promises any other format is refused. Each
// column takes the feature or the label of a Block that its Role and Index select.
// The .npy format omits labels.
func NewWriter(w io.Writer, name string, columns []Column, opt WriteOptions) (Writer, error) {
	columns = slices.DeleteFunc(slices.Clone(columns), func(c Column) bool { return c.Role == LeftOut })
	opt.Workers = parallel.Workers(opt.Workers)
	name, packing := SplitCompression(name)
	sep := byte(',')
	switch ext := strings.ToLower(filepath.Ext(name)); {
	case slices.Contains(unwrittenFormats, ext):
		return nil, fmt.Errorf("%s is %w: use .csv, .tsv, .npy or .parquet", ext, ErrFormat)
	case packing != "" && (ext == ".npy" || ext == ".parquet"):
		return nil, fmt.Errorf("%s%s is %w: only text is written as %[2]s", ext, packing, ErrFormat)
	case ext == ".npy":
		var labels []string
		columns = slices.DeleteFunc(columns, func(c Column) bool {
			if c.Role == Label {
				labels = append(labels, c.Name)
			}
			return c.Role == Label
		})
		if labels != nil {
			opt.notef("%s holds numbers alone, without %s", name, List(labels))
		}
		return newNpyWriter(w, columns, elements[map[bool]string{true: "f4", false: "f8"}[opt.Float32]])
	case ext == ".parquet":
		return newParquetWriter(w, columns, opt), nil
	case ext == ".tsv" || ext == ".tab":
		sep = '\t'
	}
	var (
		z   compressor
		err error
	)
	switch packing {
	case "":
		return newTextWriter(w, sep, columns, opt), nil
	case ".gz":
		z = gzip.NewWriter(w)
	case ".zst", ".zstd":
		z, err = zstd.NewWriter(w, zstd.WithEncoderConcurrency(opt.Workers))
	default:
		err = fmt.Errorf("%s is %w: compress with .gz or .zst", packing, ErrFormat)
	}
	if err != nil {
		return nil, err
	}
	return packedWriter{newTextWriter(z, sep, columns, opt), z}, nil
}

// ErrFormat is wrapped by the refusal of an output's name.
var ErrFormat = errors.New("not a format for output")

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
