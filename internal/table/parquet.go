package table

import (
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"math"
	"strings"

	"github.com/parquet-go/parquet-go"

	"github.com/goppca/goppca/internal/dense"
	"github.com/goppca/goppca/internal/parallel"
	"github.com/goppca/goppca/internal/table/number"
)

// tileRows is the number of values that are converted at a time, and profiled.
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
	scratch  []float64 // a block's features, column by column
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
	d := &parquetDecoder{src: s, workers: opt.Workers, groups: f.RowGroups(), spelling: spelling{Style: number.Style{Point: '.'}, na: opt.NA}}
	d.contents = contents{form: "Parquet", rows: f.NumRows()}
	if f.NumRows() <= 0 || len(d.groups) == 0 || len(f.Root().Columns()) == 0 {
		return nil, ErrNoRows
	}
	labels := pandasLabels(f)
	for _, c := range f.Root().Columns() {
		col := newParquetColumn(c)
		// Floats are costly to read twice, so they are only where a name suggests a label.
		col.sampled = col.sampled || col.number != nil && namesLabel(c.Name())
		p, err := d.profile(&col)
		if err != nil {
			return nil, err
		}
		p.label = cmp.Or(labels[c.Name()], p.label)
		d.columns = append(d.columns, col)
		d.contents.names, d.contents.profiles = append(d.contents.names, c.Name()), append(d.contents.profiles, p)
	}
	return d, nil
}

// pandasLabels returns the columns in which pandas saved its index, or durations
// as bare integers, with the reason that each is a label.
func pandasLabels(f *parquet.File) map[string]string {
	var meta struct {
		Index   []any `json:"index_columns"`
		Columns []struct {
			Name string `json:"field_name"`
			Type string `json:"numpy_type"`
		} `json:"columns"`
	}
	text, _ := f.Lookup("pandas")
	if json.Unmarshal([]byte(text), &meta) != nil {
		return nil
	}
	labels := map[string]string{}
	for _, c := range meta.Columns {
		if strings.HasPrefix(c.Type, "timedelta") || strings.HasPrefix(c.Type, "period") {
			labels[c.Name] = whyDate
		}
	}
	for _, index := range meta.Index {
		if name, ok := index.(string); ok {
			labels[name] = whyIdentifier
		}
	}
	return labels
}

// profile looks at the first values of a column that could be an identifier, or
// could be numbers saved as text.
func (d *parquetDecoder) profile(col *parquetColumn) (profile, error) {
	p := profile{label: col.why, opaque: col.why == whyText}
	if !col.sampled {
		p.numbers = 1
		return p, nil
	}
	col.start(d.groups[0])
	defer col.stop()
	err := col.each(int(min(tileRows, d.groups[0].NumRows())), func(_ int, v parquet.Value) error {
		if v.IsNull() {
			return nil
		}
		if x, _ := d.spelling.count(&p.tally, cell{text: []byte(col.text(v))}); !math.IsNaN(x) {
			p.see(x)
		}
		return nil
	})
	if p.fractions > 0 && p.numeric() {
		p.label, p.opaque = "", false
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
	columns := dense.Reuse(&d.scratch, b.Width, rows)
	workers := min(d.workers, len(d.columns))
	err = parallel.Try(workers, func(w int) (err error) {
		for c, hi := parallel.Span(len(d.columns), workers, w); c < hi && err == nil; c++ {
			if t := to[c]; t.label >= 0 {
				err = d.columns[c].readLabels(b.Labels[t.label][first:])
			} else if t.feature >= 0 {
				err = d.readFeature(c, dense.Row(columns, t.feature))
			}
		}
		return err
	})
	out := dense.Of(rows, b.Width, b.Values[first*b.Width:])
	parallel.Do(d.workers, func(w int) {
		for lo, hi := parallel.Span(rows, d.workers, w); lo < hi; lo += tileRows {
			end := min(hi, lo+tileRows)
			dense.Transpose(dense.Rows(out, lo, end), dense.Cols(columns, lo, end))
		}
	})
	d.left, d.done = d.left-int64(rows), d.done+rows
	return err
}

// readFeature fills out with the next cells of column c.
func (d *parquetDecoder) readFeature(c int, out []float64) error {
	col := &d.columns[c]
	if col.native {
		return col.readNumbers(out)
	}
	return col.each(len(out), func(i int, v parquet.Value) error {
		switch {
		case v.IsNull():
			out[i] = math.NaN()
		case col.number != nil:
			out[i] = col.number(v)
		default:
			text, ok := []byte(col.text(v)), false
			if out[i], ok = d.spelling.value(cell{text: text}); !ok {
				return fmt.Errorf("row %d, column %s: %s", d.done+i+1, quote(d.contents.names[c]), d.spelling.complaint(text))
			}
		}
		return nil
	})
}
