package table

import (
	"cmp"
	"io"
	"strings"

	"github.com/parquet-go/parquet-go"

	"github.com/goppca/goppca/internal/parallel"
)

// groupCells is the size of a row group, which the library holds in memory.
const groupCells = 1 << 22

// A parquetWriter writes features as floats and labels as strings.
type parquetWriter struct {
	w       *parquet.GenericWriter[any]
	columns []Column
	workers int
	float32 bool
	pending int // cells in the current row group
}

// An orderedGroup keeps its fields in the order given; a parquet.Group sorts them.
type orderedGroup struct {
	parquet.Group
	fields []parquet.Field
}

func (g orderedGroup) Fields() []parquet.Field { return g.fields }

func newParquetWriter(w io.Writer, columns []Column, opt WriteOptions) Writer {
	root := orderedGroup{Group: parquet.Group{}}
	for _, c := range columns {
		name, node := cmp.Or(c.Name, "__index_level_0__"), parquet.Leaf(parquet.DoubleType)
		if c.Role == Label {
			node = parquet.Compressed(parquet.String(), &parquet.Snappy)
		} else if opt.Float32 {
			node = parquet.Leaf(parquet.FloatType)
		}
		root.Group[name] = node
		root.fields = append(root.fields, parquet.Group{name: node}.Fields()...)
	}
	pageSize := min(1<<18, max(512, 8*groupCells/4/len(columns)))
	return &parquetWriter{
		w:       parquet.NewGenericWriter[any](w, parquet.NewSchema("table", root), parquet.PageBufferSize(pageSize)),
		columns: columns, workers: min(opt.Workers, len(columns)), float32: opt.Float32,
	}
}

func (p *parquetWriter) Write(b *Block) error {
	writers := p.w.ColumnWriters()
	err := parallel.Try(p.workers, func(w int) error {
		values := make([]parquet.Value, b.Rows)
		for c, hi := parallel.Span(len(p.columns), p.workers, w); c < hi; c++ {
			col := p.columns[c]
			for i := range values {
				if col.Role == Feature && p.float32 {
					values[i] = parquet.FloatValue(float32(b.Values[i*b.Width+col.Index])).Level(0, 0, c)
				} else if col.Role == Feature {
					values[i] = parquet.DoubleValue(b.Values[i*b.Width+col.Index]).Level(0, 0, c)
				} else {
					values[i] = parquet.ByteArrayValue([]byte(strings.ToValidUTF8(b.Labels[col.Index][i], "\ufffd"))).Level(0, 0, c)
				}
			}
			if _, err := writers[c].WriteRowValues(values); err != nil {
				return err
			}
		}
		return nil
	})
	if p.pending += b.Rows * len(p.columns); err != nil || p.pending < groupCells {
		return err
	}
	p.pending = 0
	return p.w.Flush()
}

func (p *parquetWriter) Close() error { return p.w.Close() }
