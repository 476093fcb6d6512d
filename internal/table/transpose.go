package table

import (
	"bytes"
	"context"
	"slices"
)

// transpose reads all of a file that has a feature in each row, and returns it
// with a feature in each column. The file's first label column names the
// features, and its header names the rows. Entries of opt.Drop and opt.ID that
// name a column of the file apply there and are removed from opt.
func transpose(dec decoder, name string, opt *Options) (decoder, error) {
	defer dec.close()
	in := dec.describe()
	inner := Options{Labels: true, Workers: opt.Workers}
	if in.names != nil {
		names, _ := in.columnNames()
		dir := &directory{names: names}
		inner.Drop, opt.Drop = partition(opt.Drop, dir)
		inner.ID, opt.ID = partition(opt.ID, dir)
	}
	s, err := newSchema(in, &inner)
	if err != nil {
		return nil, err
	}
	r := &Reader{inputs: []Input{{Name: name}}, opt: inner, schema: s, guess: in.rows, next: 1, dec: dec}
	if r.targets, err = s.targets(in, true, &inner); err != nil {
		return nil, err
	}
	b, err := r.readAll(context.Background(), maxCells)
	if err != nil {
		return nil, err
	}
	a := &arrayDecoder{
		name: name + " (transposed)", release: func() {}, workers: opt.Workers,
		data: bytes.NewReader(bytesOf(b.Values)), n: b.Width, d: b.Rows, byColumn: true, element: nativeFloat,
	}
	a.contents = contents{form: in.form + ", transposed", typed: true, rows: int64(a.n), notes: in.notes, profiles: numericProfiles(a.d)}
	corner, naming := "", namingColumn(s, inner.ID)
	var lost []string
	for c, col := range s.columns {
		if c == naming {
			a.contents.names, corner = b.Labels[col.Index], col.Name
		} else if col.Role == Label {
			lost = append(lost, col.Name)
		}
	}
	if lost != nil {
		a.contents.notes = append(a.contents.notes, "these columns of the file hold labels, and gave no rows: "+List(lost))
	}
	if s.named {
		a.rowNames = s.features
		a.contents.profiles = slices.Insert(a.contents.profiles, 0, profile{label: whyText})
		if a.contents.names == nil {
			a.contents.names = DefaultNames(a.d)
		}
		a.contents.names = slices.Insert(a.contents.names, 0, corner)
	}
	return a, nil
}

// partition splits names into those that dir has and the others.
func partition(names []string, dir *directory) (in, out []string) {
	for _, name := range names {
		if dir.find(name) >= 0 {
			in = append(in, name)
		} else {
			out = append(out, name)
		}
	}
	return in, out
}

// namingColumn returns the label that the user chose, or else the first, or -1.
func namingColumn(s *schema, chosen []string) int {
	return slices.IndexFunc(s.columns, func(c Column) bool {
		return c.Role == Label && (chosen == nil || fold(c.Name) == fold(cleanName(chosen[0])))
	})
}
