package table

import (
	"cmp"
	"fmt"
	"io"
	"math"
	"slices"
	"strconv"
	"sync/atomic"

	"github.com/parquet-go/parquet-go/format"

	"github.com/goppca/goppca/internal/dense"
	"github.com/goppca/goppca/internal/parallel"
	"github.com/goppca/goppca/internal/table/number"
	"github.com/goppca/goppca/internal/vec"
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
	columns  []float64     // a block's features, column by column
	scratch  []pageScratch // one per worker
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
	d.fields, d.scratch = make([]pageReader, len(fields)), make([]pageScratch, d.workers)
	for i, f := range fields {
		if arrow != nil && arrow.isDuration(i) {
			f.why = whyDate
		}
		f.why, d.fields[i] = cmp.Or(labels[f.name()], f.why), pageReader{parquetField: f, src: s}
	}
	profiles, readers := make([]profile, len(fields)), make([]pageReader, d.workers)
	err = d.each(len(fields), func(w, i int) (err error) {
		profiles[i], err = d.profile(d.borrow(&readers[w], i, w))
		return inColumn(fields[i], err)
	})
	if err != nil {
		return nil, err
	}
	in := &d.contents
	for i, f := range fields {
		if f.column = len(in.names); f.column+f.width > maxColumns {
			return nil, fmt.Errorf("with %s, the columns are over the limit of %d", quote(f.name()), maxColumns)
		}
		for j := range f.width {
			if in.names, in.profiles = append(in.names, f.name()), append(in.profiles, profiles[i]); f.maxRep > 0 && !profiles[i].opaque {
				in.names[f.column+j] += "[" + strconv.Itoa(j) + "]"
			}
		}
	}
	s.unpacked.Store(0)
	return d, nil
}

// borrow makes r the reader of field i for worker w, in the memory that r has.
func (d *parquetDecoder) borrow(r *pageReader, i, w int) *pageReader {
	r.parquetField, r.src, r.scratch = d.fields[i].parquetField, d.src, &d.scratch[w]
	return r
}

// profile returns the profile of a field or, having set its width, of each element
// of its vectors.
func (d *parquetDecoder) profile(r *pageReader) (p profile, err error) {
	p = profile{label: r.why, opaque: r.decode == nil && !r.spelt, stored: r.kind}
	length, first := 0, &d.meta.RowGroups[0]
	for g := 0; r.maxRep == 1 && !r.nested() && length == 0 && g < len(d.meta.RowGroups); g++ {
		r.start(&d.meta.RowGroups[g])
		if length, err = r.listLength(tileRows); err != nil {
			return p, err
		}
	}
	_, null := r.elements[0].LogicalType.Value.(*format.NullType)
	switch {
	case length > 0:
		r.width, p.numbers = length, 1
	case r.nested() || r.maxRep > 0:
		p.label, p.opaque = whyNested, true
	case null || r.why != "": // null is the type of a column that has no value in this shard
	case r.leaf < 2 || couldBeLabel(r.name(), r.decode == nil || r.kind[0] != 'f'): // the first two tell an axis, for Transpose
		values := make([]float64, min(tileRows, first.NumRows))
		r.start(first)
		err = d.readFeature(r, values, 0, nil)
		for _, x := range values {
			if !math.IsNaN(x) {
				p.see(x)
			}
		}
		fallthrough
	default:
		p.numbers = 1
	}
	return p, err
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
	columns, out := dense.Reuse(&d.columns, b.Width, rows), dense.Of(rows, b.Width, b.Values[first*b.Width:])
	err := d.eachField(to, func(r *pageReader, to []target) error {
		if starting {
			r.start(&d.meta.RowGroups[d.group-1])
		}
		switch t := to[0]; {
		case r.maxRep > 0:
			return nil
		case t.label >= 0:
			return r.readTexts(b.Labels[t.label][first:])
		default:
			return d.readFeature(r, dense.Row(columns, t.feature), d.done, t.watch)
		}
	})
	if err != nil {
		return err
	}
	if slices.ContainsFunc(d.fields, func(r pageReader) bool { return r.maxRep == 0 && to[r.column].feature >= 0 }) {
		parallel.Do(d.workers, func(w int) {
			for lo, hi := parallel.Span(rows, d.workers, w); lo < hi; lo += tileRows {
				end := min(hi, lo+tileRows)
				vec.Transpose(dense.Rows(out, lo, end), dense.Cols(columns, lo, end))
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

// each shares tasks among the workers, and returns the error of the first that fails.
func (d *parquetDecoder) each(tasks int, f func(worker, task int) error) error {
	var next atomic.Int64
	errs := make([]error, tasks)
	parallel.Do(min(d.workers, tasks), func(w int) {
		for i := int(next.Add(1) - 1); i < tasks; i = int(next.Add(1) - 1) {
			func() {
				defer damaged("Parquet", &errs[i])
				errs[i] = f(w, i)
			}()
			if errs[i] != nil {
				next.Store(int64(tasks))
			}
		}
	})
	return cmp.Or(errs...)
}

func inColumn(f *parquetField, err error) error {
	if err != nil {
		return fmt.Errorf("column %s: %w", quote(f.name()), err)
	}
	return nil
}

// eachField calls f, in parallel, on the fields that are wanted and their targets.
func (d *parquetDecoder) eachField(to []target, f func(*pageReader, []target) error) error {
	return d.each(len(d.fields), func(w, i int) error {
		r := &d.fields[i]
		if to := to[r.column : r.column+r.width]; slices.ContainsFunc(to, func(t target) bool { return t.feature >= 0 || t.label >= 0 }) {
			return inColumn(r.parquetField, f(d.borrow(r, i, w), to))
		}
		return nil
	})
}

// readFeature fills out with the next cells of a field, which follow so many rows.
// watch is not nil if an earlier input had no value there.
func (d *parquetDecoder) readFeature(r *pageReader, out []float64, before int, watch *tally) error {
	if r.decode != nil && (watch == nil || r.why == "") {
		return readNumbers(r, out)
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
			return fmt.Errorf("row %d: %s", before+i+1, s.complaint([]byte(text)))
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
	if err := cmp.Or(readNumbers(r, all), r.checkEnd(-min(1, d.left))); err != nil {
		return err
	}
	for i := 0; i < rows && (run != r.width || run != b.Width); i++ {
		b.scatter(first+i, all[i*r.width:(i+1)*r.width], to, func(j int) string { return numberLabel(all[i*r.width+j]) })
	}
	return nil
}
