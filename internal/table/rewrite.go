package table

import (
	"fmt"
	"io"
	"path/filepath"
	"slices"
	"strings"
	"sync"
)

// Rewrite is NewWriter for the table that r reads, in the form that it came in:
// its orientation, its names, the spelling of its numbers, and in its own format
// its types. Call it before the first Read, with Options.Verbatim. Then write, for
// each block that is read, one that has it as Source and has its labels.
//
// If onlyHoles, they differ from their sources only where those have NaN. The extra
// labels follow the others, unless the form has no place for them.
func (r *Reader) Rewrite(w io.Writer, name string, onlyHoles bool, extra []Column, opt WriteOptions) (_ Writer, err error) {
	s, dec, holes := r.schema, r.dec, sync.OnceValues(r.findHoles)
	t, turned := dec.(*transposer)
	if turned = turned && len(r.inputs) == 1; turned {
		s, dec, extra, opt.words = t.file, t.source, nil, true
		holes = sync.OnceValues(func() ([]bool, error) {
			has := make([]bool, t.block.Width)
			t.block.markHoles(has, r.missing)
			return has, nil
		})
	} else if r.opt.Transpose {
		opt.notef("several transposed files are written as one table, with a feature in each column")
	}
	ext := strings.ToLower(filepath.Ext(name))
	var out Writer
	if first, ok := dec.(*parquetDecoder); ok && ext == ".parquet" && onlyHoles && !opt.Float32 {
		if !turned || !slices.ContainsFunc(r.targets[t.first:], func(t target) bool { return t.feature < 0 && t.label < 0 }) { // no row is dropped
			out, err = r.newPatcher(w, first, s.columns, holes, opt)
		}
		if out == nil && err == nil {
			opt.notef("the inputs' own types cannot be kept, so %s has doubles and strings", name)
		}
	}
	if out == nil && err == nil {
		out, err = r.newWriterLike(dec, s, w, name, onlyHoles, extra, opt)
	}
	if err != nil || !turned {
		return out, err
	}
	back := &transposedWriter{out: out, t: t, to: r.targets[t.first:], names: r.schema.columns[t.first:], text: ext != ".npy" && ext != ".parquet", opt: opt, result: *t.block}
	back.result.Values, back.result.Source = slices.Clone(t.block.Values), t.block
	return back, nil
}

// newWriterLike is NewWriter for the columns of s, under the file's own names. An
// array stays one of its type, with its columns of labels, unless it gains fractions.
func (r *Reader) newWriterLike(dec decoder, s *schema, w io.Writer, name string, onlyHoles bool, extra []Column, opt WriteOptions) (Writer, error) {
	ext := strings.ToLower(filepath.Ext(name))
	columns := slices.Clone(s.columns)
	for c, col := range columns {
		if col.why == whyNested && onlyHoles {
			return nil, fmt.Errorf("column %s holds lists or records, which only Parquet can keep; leave it out with --drop", quote(col.Name))
		}
		if c < len(s.given) && ext != ".parquet" { // whose names must be distinct
			columns[c].Name = s.given[c]
		}
	}
	a, ok := dec.(*arrayDecoder)
	if !ok || ext != ".npy" {
		return NewWriter(w, name, append(GivingWay(columns, extra), extra...), opt)
	}
	e := a.element
	switch {
	case opt.Float32 || e.kind == "f2":
		e = elements["f4"]
	case (!onlyHoles || r.missing != nil || len(r.inputs) > 1) && e.kind != "f4":
		e = elements["f8"]
	}
	return newNpyWriter(w, slices.DeleteFunc(columns, func(c Column) bool { return c.Role == LeftOut }), e)
}

// A transposedWriter gathers the rows of a transposed table, and writes them as columns.
type transposedWriter struct {
	out    Writer
	t      *transposer
	to     []target // per row of the file
	names  []Column // the same
	text   bool     // out can hold a row of words
	opt    WriteOptions
	result Block // the file's rows
	done   int   // of t.kept
}

func (u *transposedWriter) Write(b *Block) error {
	for i, to := range u.to {
		for k := 0; k < b.Rows && to.feature >= 0; k++ {
			u.result.row(i)[u.t.kept[u.done+k]] = b.Values[k*b.Width+to.feature]
		}
	}
	u.done += b.Rows
	return nil
}

// Close writes each run of the rows that were not dropped.
func (u *transposedWriter) Close() error {
	var words []string
	wanted := func(i int) bool {
		if u.to[i].label >= 0 && u.t.faults[i] != nil && !u.text {
			words = append(words, u.names[i].Name)
			return false
		}
		return u.to[i].feature >= 0 || u.to[i].label >= 0
	}
	for lo, hi := 0, 0; lo < len(u.to); lo = hi + 1 {
		for hi = lo; hi < len(u.to) && wanted(hi); {
			hi++
		}
		run := u.result.slice(lo, hi)
		if run.Source = u.t.block.slice(lo, hi); hi > lo {
			if err := u.out.Write(run); err != nil {
				return err
			}
		}
	}
	if words != nil {
		u.opt.notef("only text can hold the rows of labels, so these were left out: %s", List(words))
	}
	return u.out.Close()
}

// slice returns rows [lo, hi) of a verbatim block.
func (b *Block) slice(lo, hi int) *Block {
	part := &Block{Rows: hi - lo, Width: b.Width, Values: b.Values[lo*b.Width : hi*b.Width], verbatim: true, records: b.records[lo:hi]}
	for _, labels := range b.Labels {
		part.Labels = append(part.Labels, labels[lo:hi])
	}
	return part
}
