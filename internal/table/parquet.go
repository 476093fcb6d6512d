package table

import (
	"encoding/json"
	"fmt"
	"io"
	"math"
	"slices"

	"github.com/parquet-go/parquet-go"

	"github.com/goppca/goppca/internal/parallel"
	"github.com/goppca/goppca/internal/table/number"
)

// tileRows is the number of rows taken from one column before the next, few
// enough that their place in the block stays in the cache.
const tileRows = 256

// A parquetDecoder reads a Parquet file a row group at a time, with the columns
// shared among workers.
type parquetDecoder struct {
	contents contents
	src      *source
	workers  int
	spelling spelling
	columns  []parquetColumn
	groups   []parquet.RowGroup // those not yet started
	left     int64              // rows of the current one
	done     int
}

func openParquet(s *source, opt *Options) (_ decoder, err error) {
	defer damaged("Parquet", &err)
	if err := s.spool(); err != nil {
		return nil, err
	}
	if err := checkFooter(s); err != nil {
		return nil, err
	}
	f, err := parquet.OpenFile(s.at, s.size, parquet.SkipPageIndex(true), parquet.SkipBloomFilters(true))
	if err != nil {
		return nil, fmt.Errorf("the Parquet file is cut short or damaged: %w", err)
	}
	if err := checkSizes(f, s); err != nil {
		return nil, err
	}
	d := &parquetDecoder{src: s, workers: opt.Workers, groups: f.RowGroups(), spelling: spelling{number.Style{Point: '.'}, opt.NA}}
	d.contents = contents{form: "Parquet", typed: true, rows: f.NumRows()}
	if f.NumRows() <= 0 || len(d.groups) == 0 || len(f.Root().Columns()) == 0 {
		return nil, errNoRows
	}
	index := pandasIndex(f)
	for _, c := range f.Root().Columns() {
		col := newParquetColumn(c)
		p, err := d.profile(&col)
		if err != nil {
			return nil, err
		}
		if slices.Contains(index, any(c.Name())) {
			p.label = whyIdentifier
		}
		d.columns = append(d.columns, col)
		d.contents.names, d.contents.profiles = append(d.contents.names, c.Name()), append(d.contents.profiles, p)
	}
	return d, nil
}

// pandasIndex returns the names of the columns in which pandas saved its index.
func pandasIndex(f *parquet.File) []any {
	var meta struct {
		Index []any `json:"index_columns"`
	}
	text, _ := f.Lookup("pandas")
	if json.Unmarshal([]byte(text), &meta) != nil {
		return nil
	}
	return slices.DeleteFunc(meta.Index, func(v any) bool { _, ok := v.(string); return !ok })
}

// profile looks at the first values of a column that could be an identifier, or
// could be numbers saved as text.
func (d *parquetDecoder) profile(col *parquetColumn) (profile, error) {
	p := profile{label: col.why}
	if !col.sampled {
		p.numbers = 1
		return p, nil
	}
	col.start(d.groups[0])
	defer col.stop()
	err := col.each(make([]parquet.Value, min(tileRows, d.groups[0].NumRows())), func(_ int, v parquet.Value) error {
		if v.IsNull() {
			return nil
		}
		if x, _ := d.spelling.count(&p.tally, []byte(col.text(v))); !math.IsNaN(x) {
			p.see(x)
		}
		return nil
	})
	if p.fractions > 0 && p.numeric() {
		p.label = ""
	}
	return p, err
}

func (d *parquetDecoder) describe() *contents { return &d.contents }

func (d *parquetDecoder) close() {
	for c := range d.columns {
		d.columns[c].stop()
	}
	d.src.close()
}

func (d *parquetDecoder) read(b *Block, to []target) (err error) {
	defer damaged("Parquet", &err)
	for d.left <= 0 {
		if len(d.groups) == 0 {
			return io.EOF
		}
		for c := range d.columns {
			if to[c].feature >= 0 || to[c].label >= 0 {
				if d.columns[c].text == nil {
					return fmt.Errorf("column %s holds lists or records; spread it into columns, or leave it out with --drop", quote(d.contents.names[c]))
				}
				d.columns[c].start(d.groups[0])
			}
		}
		d.left, d.groups = d.groups[0].NumRows(), d.groups[1:]
	}
	rows := int(min(d.left, int64(max(64, blockCells/len(d.columns)))))
	first := b.extend(rows)
	b.origins = append(b.origins, origin{first, d.src.name, "row", d.done + 1})
	workers := min(d.workers, len(d.columns))
	err = parallel.Try(workers, func(w int) error {
		values := make([]parquet.Value, tileRows)
		for lo := 0; lo < rows; lo += tileRows {
			for c, hi := parallel.Span(len(d.columns), workers, w); c < hi; c++ {
				if err := d.readColumn(b, first+lo, d.done+lo, c, to[c], values[:min(tileRows, rows-lo)]); err != nil {
					return err
				}
			}
		}
		return nil
	})
	d.left, d.done = d.left-int64(rows), d.done+rows
	return err
}

// readColumn reads the next len(values) cells of column c, which start at the
// given row of the file, into b from row at.
func (d *parquetDecoder) readColumn(b *Block, at, row, c int, t target, values []parquet.Value) error {
	col := &d.columns[c]
	switch {
	case t.label >= 0:
		return col.each(values, func(i int, v parquet.Value) error {
			if b.Labels[t.label][at+i] = ""; !v.IsNull() {
				b.Labels[t.label][at+i] = col.text(v)
			}
			return nil
		})
	case t.feature < 0:
		return nil
	}
	out := b.Values[at*b.Width+t.feature:]
	if col.floats {
		return col.readFloats(out, len(values), b.Width)
	}
	return col.each(values, func(i int, v parquet.Value) error {
		switch {
		case v.IsNull():
			out[i*b.Width] = math.NaN()
		case col.number != nil:
			out[i*b.Width] = col.number(v)
		default:
			text, ok := []byte(col.text(v)), false
			if out[i*b.Width], ok = d.spelling.value(text); !ok {
				return fmt.Errorf("row %d, column %s: %s", row+i+1, quote(d.contents.names[c]), d.spelling.complaint(text))
			}
		}
		return nil
	})
}
