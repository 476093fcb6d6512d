package table

import (
	"context"
	"fmt"
	"io"
	"math"
	"slices"
	"strings"

	"github.com/goppca/goppca/internal/parallel"
)

// A transposer holds all of a file that has a feature in each row, and delivers
// its columns as rows. A label column of the file names the features, and its
// header names the rows.
type transposer struct {
	contents contents
	name     string
	workers  int
	source   decoder // closed
	file     *schema
	block    *Block     // the file's rows
	kept     []int      // the features of block that are observations
	places   []int      // of those among the file's columns
	first    int        // the column of contents that is row 0 of block: 1 after the header, or 0
	faults   []error    // per row of block: why it cannot be a feature, or nil
	labels   [][]string // per column of contents, once it has been needed
	done     int        // of kept
}

// transpose reads all of dec. The entries of opt's lists that give columns of the
// file apply there, and are removed from opt.
func transpose(dec decoder, name string, opt *Options) (decoder, error) {
	lists := slices.Concat(opt.Drop, opt.Keep, opt.ID)
	if s, ok := dec.(*sparseDecoder); ok && !opt.Verbatim && !slices.ContainsFunc(lists, func(item string) bool { return !strings.HasPrefix(item, "V") }) {
		s.turn() // no option touches the file's columns
		return s, nil
	}
	defer dec.close()
	in := dec.describe()
	inner := Options{Labels: true, Verbatim: true, Workers: opt.Workers}
	dir := &directory{names: make([]string, len(in.profiles))}
	if in.names != nil {
		dir.names, _ = columnNames(in.names, len(in.profiles))
	}
	inner.Drop, opt.Drop = divide(opt.Drop, dir)
	inner.Keep, opt.Keep = divide(opt.Keep, dir)
	inner.ID, opt.ID = divide(opt.ID, dir)
	if isAxis(in) {
		in.profiles[0].label = whyIdentifier
	}
	s, err := newSchema(in, &inner)
	if err != nil {
		return nil, err
	}
	if text, ok := dec.(*textDecoder); ok {
		text.keepGoing = true // a row of words may be a label
	}
	r := &Reader{inputs: []Input{{Name: name}}, opt: inner, schema: s, guess: in.rows, next: 1, dec: dec}
	if r.targets, err = s.targets(in, true, &inner); err != nil {
		return nil, err
	}
	t := &transposer{name: name + " (transposed)", workers: opt.Workers, source: dec, file: s}
	if t.block, err = r.readAll(context.Background(), maxCells); err != nil {
		return nil, err
	}
	t.contents = contents{form: in.form + ", transposed", turned: true, notes: in.notes}
	naming := slices.IndexFunc(s.columns, func(c Column) bool { return c.Role == Label })
	if inner.ID != nil {
		naming = dir.choose(inner.ID[0])[0]
	}
	t.sortColumns(naming)
	if len(t.kept) == 0 {
		return nil, ErrNoRows
	}
	return t, t.profile(naming)
}

// divide splits a list into the items that give columns of dir, and the others.
func divide(list []string, dir *directory) (in, out []string) {
	for _, item := range list {
		if dir.choose(item) != nil {
			in = append(in, item)
		} else {
			out = append(out, item)
		}
	}
	return in, out
}

// isAxis reports whether the numbers in the first column name the rows, as
// wavelengths do. They must be evenly spaced, or else be in order or whole where
// the next column is not, under a name unlike the others.
func isAxis(in *contents) bool {
	const fewest = 5 // evenly spaced values that are no chance
	if len(in.profiles) < 3 || !in.profiles[0].numeric() {
		return false
	}
	p, next := &in.profiles[0], &in.profiles[1]
	odd := in.names != nil && (caption.MatchString(in.names[0]) || isOddOneOut(in.names[0], in.names[1:min(len(in.names), cellsSeen)]))
	return p.ordered() && (odd || p.values >= fewest && !p.uneven && next.uneven || p.values >= 2*fewest && !next.ordered() && (p.least > next.most || p.most < next.least)) ||
		odd && p.whole() && (next.broken || p.least > next.most)
}

// sortColumns finds the observations among the file's columns, and notes the rest.
func (t *transposer) sortColumns(naming int) {
	var labels, empty []string
	for c, col := range t.file.columns {
		switch seen := t.file.watched[c]; {
		case c == naming || col.Role == LeftOut:
		case col.Role == Label || seen != nil && !seen.numeric() && (seen.texts > 0 || seen.marks > 0 && caption.MatchString(col.Name)):
			labels = append(labels, col.Name)
		case seen != nil && seen.numbers+seen.marks == 0:
			empty = append(empty, col.Name)
		default:
			t.kept, t.places = append(t.kept, col.Index), append(t.places, c)
		}
	}
	if t.contents.rows = int64(len(t.kept)); labels != nil {
		t.contents.notes = append(t.contents.notes, "these columns of the file hold labels, and gave no rows: "+List(labels))
	}
	if empty != nil {
		t.contents.notes = append(t.contents.notes, "these columns of the file are empty, and gave no rows: "+List(empty))
	}
}

// profile describes the file's rows as columns, after one for its header.
func (t *transposer) profile(naming int) error {
	const numbersSeen = 128 // of a row
	b, in := t.block, &t.contents
	in.profiles, t.faults = make([]profile, b.Rows), make([]error, b.Rows)
	for _, f := range b.Faults {
		t.faults[f.Row] = f.Err
	}
	var cells []cell
	for i, v := range b.records {
		p, seen := &in.profiles[i], min(len(t.kept), numbersSeen)
		for k := 0; k < seen && !p.broken; k++ {
			if x := b.row(i)[t.kept[k]]; !math.IsNaN(x) {
				p.see(x)
			}
		}
		if p.numbers = 1; v.text == nil || p.broken {
			continue
		}
		if cells = v.cells(cells); t.faults[i] != nil {
			if seen = len(t.kept); len(cells) < v.from.width || filled(cells[v.from.width:]) > 0 {
				return t.faults[i]
			}
		}
		*p = profile{}
		for _, c := range t.places[:seen] {
			p.read(cells[c], &v.from.spelling)
		}
	}
	markCodes(in.profiles, false)
	corner := ""
	if naming >= 0 && t.file.columns[naming].Role == Label {
		in.names, corner = b.Labels[t.file.columns[naming].Index], t.file.columns[naming].Name
	}
	if t.labels = make([][]string, b.Rows+1); t.file.named {
		if t.first = 1; in.names == nil {
			in.names = DefaultNames(b.Rows)
		}
		in.names, in.profiles = slices.Concat([]string{corner}, in.names), slices.Insert(in.profiles, 0, profile{label: whyText, opaque: true})
		for _, c := range t.places {
			t.labels[0] = append(t.labels[0], t.file.columns[c].Name)
		}
	}
	return nil
}

func (t *transposer) describe() *contents { return &t.contents }
func (t *transposer) close()              {}

func (t *transposer) read(b *Block, to []target) error {
	if t.done == len(t.kept) {
		return io.EOF
	}
	kept := t.kept[t.done:min(len(t.kept), t.done+max(8, blockCells/len(to), b.room()))]
	at := b.extend(len(kept))
	b.origins = append(b.origins, origin{at, t.name, "row", t.done + 1})
	for c, target := range to {
		if target.feature >= 0 && c >= t.first && t.faults[c-t.first] != nil {
			return fmt.Errorf("%w; with --transpose, those options take the name of the line too", t.faults[c-t.first])
		}
		if target.label >= 0 {
			copy(b.Labels[target.label][at:], t.label(c)[t.done:])
		}
	}
	const strip = 8 // rows of b at a time: a cache line of the file's
	parallel.Do(t.workers, func(w int) {
		for lo, hi := parallel.Span(len(kept), t.workers, w); lo < hi; lo += strip {
			for i, target := range to[t.first:] {
				for k := lo; k < min(lo+strip, hi) && target.feature >= 0; k++ {
					b.Values[(at+k)*b.Width+target.feature] = t.block.Values[i*t.block.Width+kept[k]]
				}
			}
		}
	})
	t.done += len(kept)
	return nil
}

// label returns column c of the contents as text.
func (t *transposer) label(c int) []string {
	if t.labels[c] != nil {
		return t.labels[c]
	}
	i, texts := c-t.first, make([]string, len(t.kept))
	if v := t.block.records[i]; v.text != nil {
		cells := v.cells(nil)
		for k, place := range t.places {
			texts[k] = string(cells[place].whole)
		}
	} else {
		for k, j := range t.kept {
			texts[k] = numberLabel(t.block.row(i)[j])
		}
	}
	t.labels[c] = texts
	return texts
}
