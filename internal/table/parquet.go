package table

import (
	"cmp"
	"fmt"
	"io"
	"math"
	"slices"

	"github.com/parquet-go/parquet-go/format"

	"github.com/goppca/goppca/internal/dense"
	"github.com/goppca/goppca/internal/parallel"
	"github.com/goppca/goppca/internal/table/number"
)

// tileRows is the number of rows that are transposed at a time, and profiled.
const tileRows = 256

// A parquetDecoder reads a Parquet file a row group at a time, with the columns
// shared among workers.
type parquetDecoder struct {
	contents contents
	src      *source
	workers  int
	spelling spelling
	meta     *format.FileMetaData
	fields   []pageReader
	group    int   // the current one, from 1
	left     int64 // its rows
	done     int
	scratch  []float64 // a block's features, column by column
}

func openParquet(s *source, opt *Options) (_ *parquetDecoder, err error) {
	defer damaged("Parquet", &err)
	if err := s.spool(); err != nil {
		return nil, err
	}
	d := &parquetDecoder{src: s, workers: opt.Workers, spelling: spelling{Style: number.Style{Point: cmp.Or(opt.Decimal, '.')}, na: opt.NA, strip: opt.Strip}}
	if d.meta, err = readFooter(s); err != nil {
		return nil, err
	}
	d.meta.RowGroups = slices.DeleteFunc(d.meta.RowGroups, func(g format.RowGroup) bool { return g.NumRows <= 0 })
	fields := parquetFields(d.meta.Schema)
	if len(d.meta.RowGroups) == 0 || len(fields) == 0 {
		return nil, ErrNoRows
	}
	d.contents = contents{form: "Parquet", rows: d.meta.NumRows}
	labels, arrow := pandasLabels(lookUp(d.meta, pandasKey)), parseArrowSchema(lookUp(d.meta, arrowKey), len(fields))
	d.fields = make([]pageReader, len(fields))
	for i, f := range fields {
		if arrow != nil && arrow.isDuration(i) {
			f.why = whyDate
		}
		f.why, f.column, d.fields[i] = cmp.Or(labels[f.name()], f.why), len(d.contents.names), pageReader{parquetField: f, src: s}
		if err := d.describeField(&d.fields[i]); err != nil {
			return nil, fmt.Errorf("column %s: %w", quote(f.name()), err)
		}
	}
	s.unpacked.Store(0)
	return d, nil
}

// describeField adds a field's columns to the contents: one, or one for each
// element of its vectors.
func (d *parquetDecoder) describeField(r *pageReader) (err error) {
	in, first := &d.contents, &d.meta.RowGroups[0]
	p, length := profile{label: r.why, opaque: r.decode == nil && !r.spelt, stored: r.kind}, 0
	for g := 0; r.maxRep == 1 && !r.nested() && length == 0 && g < len(d.meta.RowGroups); g++ {
		r.start(&d.meta.RowGroups[g])
		if length, err = r.listLength(tileRows); err != nil {
			return err
		}
	}
	_, null := r.elements[0].LogicalType.Value.(*format.NullType)
	switch {
	case len(in.names)+length > maxColumns:
		return fmt.Errorf("its lists are over the limit of %d columns", maxColumns)
	case length > 0:
		r.width, p.numbers = length, 1
		for j := range length {
			in.names, in.profiles = append(in.names, fmt.Sprintf("%s[%d]", r.name(), j)), append(in.profiles, p)
		}
		return nil
	case r.nested() || r.maxRep > 0:
		p.label, p.opaque = whyNested, true
	case null: // the type of a column that has no value in this shard
	case r.why == "" && (r.decode == nil || r.kind[0] != 'f' || namesLabel(r.name())): // it could be an identifier
		texts := make([]string, min(tileRows, first.NumRows))
		r.labelled = true
		r.start(first)
		err = r.readTexts(texts)
		for _, text := range texts {
			p.read(cell{text: []byte(text)}, &spelling{Style: number.Style{Point: '.'}})
		}
	case r.why == "":
		p.numbers = 1
	}
	in.names, in.profiles = append(in.names, r.name()), append(in.profiles, p)
	return err
}

func (d *parquetDecoder) describe() *contents { return &d.contents }
func (d *parquetDecoder) close()              { d.src.close() }

func (d *parquetDecoder) read(b *Block, to []target) error {
	if d.left == 0 && d.group == len(d.meta.RowGroups) {
		return io.EOF
	}
	starting := d.left == 0
	if starting {
		d.left, d.group = d.meta.RowGroups[d.group].NumRows, d.group+1
	}
	rows := int(min(d.left, int64(max(64, blockCells/len(to)))))
	first := b.extend(rows)
	b.origins = append(b.origins, origin{first, d.src.name, "row", d.done + 1})
	d.left -= int64(rows)
	columns, out := dense.Reuse(&d.scratch, b.Width, rows), dense.Of(rows, b.Width, b.Values[first*b.Width:])
	err := d.eachField(to, func(r *pageReader, to []target) error {
		if starting {
			r.labelled = slices.ContainsFunc(to, func(t target) bool { return t.label >= 0 })
			r.start(&d.meta.RowGroups[d.group-1])
		}
		switch t := to[0]; {
		case r.maxRep > 0:
			return nil
		case t.label >= 0:
			return r.readTexts(b.Labels[t.label][first:])
		default:
			return d.readFeature(r, dense.Row(columns, t.feature), t.watch)
		}
	})
	if err != nil {
		return err
	}
	if slices.ContainsFunc(d.fields, func(r pageReader) bool { return r.maxRep == 0 && to[r.column].feature >= 0 }) {
		parallel.Do(d.workers, func(w int) {
			for lo, hi := parallel.Span(rows, d.workers, w); lo < hi; lo += tileRows {
				end := min(hi, lo+tileRows)
				dense.Transpose(dense.Rows(out, lo, end), dense.Cols(columns, lo, end))
			}
		})
	}
	if slices.ContainsFunc(d.fields, func(r pageReader) bool { return r.maxRep > 0 }) {
		err = d.eachField(to, func(r *pageReader, to []target) error {
			if r.maxRep == 0 {
				return nil
			}
			return d.readVectors(r, b, first, to)
		})
	}
	d.done += rows
	return err
}

// eachField calls f, in parallel, on the fields that are wanted and their targets.
func (d *parquetDecoder) eachField(to []target, f func(*pageReader, []target) error) error {
	workers := min(d.workers, len(d.fields))
	return parallel.Try(workers, func(w int) (err error) {
		defer damaged("Parquet", &err)
		for i := w; i < len(d.fields); i += workers {
			r := &d.fields[i]
			if to := to[r.column : r.column+r.width]; slices.ContainsFunc(to, func(t target) bool { return t.feature >= 0 || t.label >= 0 }) {
				if err := f(r, to); err != nil {
					return fmt.Errorf("column %s: %w", quote(r.name()), err)
				}
			}
		}
		return nil
	})
}

// readFeature fills out with the next cells of a field. watch is not nil if an
// earlier input had no value there.
func (d *parquetDecoder) readFeature(r *pageReader, out []float64, watch *tally) error {
	if r.decode != nil && (watch == nil || r.why == "") {
		return r.readNumbers(out)
	}
	texts, s := make([]string, len(out)), d.spelling
	if err := r.readTexts(texts); err != nil {
		return err
	}
	if r.why == "" { // a decimal
		s.Point = '.'
	}
	for i, text := range texts {
		var ok bool
		if out[i], ok = s.value(cell{text: []byte(text)}); watch != nil && r.why != "" {
			watch.texts, out[i] = watch.texts+1, math.NaN()
		} else if !ok {
			return fmt.Errorf("row %d: %s", d.done+i+1, s.complaint([]byte(text)))
		}
	}
	return nil
}

// readVectors reads a field of lists into b, from the given row on.
func (d *parquetDecoder) readVectors(r *pageReader, b *Block, first int, to []target) error {
	rows, run := b.Rows-first, featureRuns(to)[0]
	all := b.Values[first*b.Width:]
	if run != r.width || run != b.Width {
		all = dense.Reuse(&r.store.vectors, rows, r.width).Data
	}
	if err := r.readNumbers(all); err != nil {
		return err
	}
	if r.entries > 0 && r.rep[0] != 0 || d.left == 0 && r.unread > 0 {
		return errRagged
	}
	for i := 0; i < rows && (run != r.width || run != b.Width); i++ {
		b.scatter(first+i, all[i*r.width:(i+1)*r.width], to, func(j int) string { return numberLabel(all[i*r.width+j]) })
	}
	return nil
}
