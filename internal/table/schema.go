package table

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"
)

// A schema is the columns of a table and their roles, as its first input
// shows them.
type schema struct {
	columns  []Column
	features []string
	labels   int
	given    []string // the names as the file spells them, or nil
	named    bool     // the names are the file's own
	watched  []*tally // per column, where later rows could overturn its role
	notes    []string
}

func newSchema(in *contents, opt *Options) (*schema, error) {
	if len(in.profiles) > maxColumns {
		return nil, fmt.Errorf("%d columns are over the limit of %d", len(in.profiles), maxColumns)
	}
	s := &schema{given: in.names, named: in.names != nil, columns: make([]Column, len(in.profiles)), watched: make([]*tally, len(in.profiles))}
	names, renamed := columnNames(in.names, len(in.profiles))
	if renamed != nil {
		s.notes = append(s.notes, "repeated column names were numbered: "+List(renamed))
	}
	own := names
	if !s.named {
		own = nil
	}
	levels := slices.IndexFunc(in.names, func(name string) bool { return name != "" }) // of a pandas index
	for c, name := range names {
		s.columns[c] = Column{Name: name, why: whyLabel(in.profiles, own, c)}
		if p := &in.profiles[c]; s.named && in.names[c] == "" && (c < levels && p.whole() || p.counts() && p.startsAtOne()) {
			s.columns[c].why = cmp.Or(s.columns[c].why, whyIdentifier)
		}
		if s.columns[c].why == whyNested {
			s.columns[c].Role = LeftOut
		} else if s.columns[c].why != "" {
			s.columns[c].Role = Label
		}
		if p := &in.profiles[c]; p.blank() || p.label == "" && s.columns[c].why == whyText {
			s.watched[c] = new(tally)
		}
	}
	var marked []string
	for c, p := range in.profiles {
		if word := []byte(p.word); s.columns[c].why == whyText && len(stripped(word)) < len(word) && bytes.ContainsAny(stripped(word), ".,") {
			marked = append(marked, names[c])
		}
	}
	if marked != nil && opt.Features == nil {
		s.notes = append(s.notes, "--strip would read the numbers in "+List(marked))
	}
	dir := &directory{names: names, unnumbered: in.turned}
	err := errors.Join(
		s.assign(dir, "--keep", opt.Keep, Feature, ""),
		s.assign(dir, "--id", opt.ID, Label, whyIdentifier),
		s.assign(dir, "--drop", opt.Drop, LeftOut, whyDropped))
	if err != nil {
		return nil, err
	}
	if opt.Features != nil {
		if err := s.match(in, dir, opt); err != nil {
			return nil, err
		}
		return s, s.checkRepeats(dir, renamed)
	}
	return s, s.number()
}

// schema returns the schema that l records.
func (l *Layout) schema() *schema {
	s := &schema{named: l.Named, columns: slices.Clone(l.Columns), watched: make([]*tally, len(l.Columns))}
	s.numberLabels()
	s.features = make([]string, len(s.columns))
	d := 0
	for _, col := range s.columns {
		if col.Role == Feature {
			s.features[col.Index], d = col.Name, d+1
		}
	}
	s.features = s.features[:d]
	return s
}

// assign gives a role to the columns that an option lists.
func (s *schema) assign(dir *directory, option string, list []string, role Role, why string) error {
	for _, item := range list {
		columns := dir.choose(item)
		if columns == nil {
			return fmt.Errorf("%s: there is no column %s; the columns are %s", option, quote(item), List(dir.names))
		}
		for _, c := range columns {
			s.columns[c].Role, s.columns[c].why, s.watched[c] = role, why, nil
		}
	}
	return nil
}

// number sets the index of every column, in the order of the file.
func (s *schema) number() error {
	s.features = nil
	for c := range s.columns {
		if col := &s.columns[c]; col.Role == Feature {
			col.Index, s.features = len(s.features), append(s.features, col.Name)
		}
	}
	s.numberLabels()
	if len(s.features) == 0 {
		return fmt.Errorf("no column of numbers is left to use as a feature; %s", s.unused())
	}
	return nil
}

func (s *schema) numberLabels() {
	s.labels = 0
	for c := range s.columns {
		if col := &s.columns[c]; col.Role == Label {
			col.Index = s.labels
			s.labels++
		}
	}
}

// match makes the features those of a model, and every other column a label.
func (s *schema) match(in *contents, dir *directory, opt *Options) error {
	want := opt.Features
	found, absent := dir.findAll(want)
	anonymous := !slices.ContainsFunc(want, func(name string) bool { return !isDefaultName(name) })
	switch {
	case !s.named, anonymous && len(absent) == len(want):
		// A gap among V1, V2 and so on shows that the fit left out columns of a file like this.
		if inOrder, err := s.byPosition(in, want, anonymous); err == nil {
			found = inOrder
		} else if !anonymous || absent != nil || slices.Equal(want, DefaultNames(len(want))) {
			return err
		}
	case len(absent) == len(want):
		return fmt.Errorf("the file has none of the model's features, %s; if they are in rows, give --transpose; to match columns by position, give --header=no and --skip the header", List(absent))
	case absent != nil:
		return fmt.Errorf("the file lacks %d of the model's %d features: %s", len(absent), len(want), List(absent))
	}
	for c := range s.columns {
		if col := &s.columns[c]; col.Role == Feature {
			col.Role, col.why = Label, whyExtra
		}
	}
	for j, c := range found {
		col := &s.columns[c]
		if col.Role == LeftOut {
			return fmt.Errorf("--drop: the model needs column %s", quote(col.Name))
		}
		if col.Role, col.Index, col.why = Feature, j, ""; !s.named && !anonymous {
			col.Name = want[j]
		}
	}
	clear(s.watched)
	s.features = want
	s.numberLabels()
	return nil
}

// checkRepeats refuses a file in which two columns could be one feature of the model.
func (s *schema) checkRepeats(dir *directory, renamed []string) error {
	for _, name := range renamed {
		original := name[:strings.LastIndexByte(name, '.')]
		if c := dir.find(original); c >= 0 && s.columns[c].Role == Feature && s.columns[dir.exact[name]].why == whyExtra {
			return fmt.Errorf("the model has one feature %s and the file several; to use the first, give --drop %s", quote(original), quote(name))
		}
	}
	return nil
}

// byPosition takes the numeric columns in order, if there are just enough with
// the empty ones or without.
func (s *schema) byPosition(in *contents, want []string, anonymous bool) ([]int, error) {
	var all, filled []int
	for c, col := range s.columns {
		if col.Role == Feature {
			if all = append(all, c); !in.profiles[c].blank() {
				filled = append(filled, c)
			}
		}
	}
	if s.named || !anonymous {
		s.notes = append(s.notes, "columns were matched to the model by position, for want of names")
	}
	switch len(want) {
	case len(all):
		return all, nil
	case len(filled):
		return filled, nil
	}
	return nil, fmt.Errorf("the model has %d features and the file %d numeric columns, with no names to match them by; set others aside with --id or --drop, or give --transpose if the features are in rows", len(want), len(all))
}

// targets returns where each column of an input goes. Inputs after the first
// must have the same columns, in any order if they have names.
func (s *schema) targets(in *contents, first bool, opt *Options) ([]target, error) {
	source := make([]int, len(s.columns))
	for c := range source {
		source[c] = c
	}
	if !first {
		var err error
		if source, err = s.align(in, source, opt); err != nil {
			return nil, err
		}
	}
	to := slices.Repeat([]target{{feature: -1, label: -1}}, len(in.profiles))
	for c, col := range s.columns {
		if source[c] < 0 {
			continue
		}
		t := &to[source[c]]
		t.watch = s.watched[c]
		switch {
		case col.Role != LeftOut && in.profiles[source[c]].label == whyNested:
			return nil, fmt.Errorf("column %s holds records, or lists that are no vectors; leave it out with --drop", quote(col.Name))
		case col.Role == Feature && t.watch == nil && in.profiles[source[c]].opaque:
			return nil, fmt.Errorf("column %s does not hold numbers", quote(col.Name))
		case col.Role == Feature:
			t.feature = col.Index
		case col.Role == Label && opt.Labels:
			t.label = col.Index
		}
	}
	return to, nil
}

// align returns the position in a later input of each column, or -1.
func (s *schema) align(in *contents, inOrder []int, opt *Options) ([]int, error) {
	if in.names == nil || !s.named {
		if len(in.profiles) != len(s.columns) {
			return nil, fmt.Errorf("there are %d columns, but the first file has %d", len(in.profiles), len(s.columns))
		}
		return inOrder, nil
	}
	names, _ := columnNames(in.names, len(in.profiles))
	want := make([]string, len(s.columns))
	for c, col := range s.columns {
		want[c] = col.Name
	}
	source, _ := (&directory{names: names}).findAll(want)
	var absent, extra []string
	used := make([]bool, len(names))
	for c, col := range s.columns {
		if source[c] >= 0 {
			used[source[c]] = true
		} else if col.Role == Feature || col.Role == Label && opt.Labels {
			absent = append(absent, col.Name)
		}
	}
	for c, name := range names {
		if !used[c] && opt.Features == nil && in.profiles[c].numeric() && whyLabel(in.profiles, names, c) == "" {
			extra = append(extra, name)
		}
	}
	switch {
	case absent != nil:
		return nil, fmt.Errorf("it lacks columns that the first file has: %s", List(absent))
	case extra != nil:
		return nil, fmt.Errorf("it has numeric columns that the first file lacks: %s", List(extra))
	}
	return source, nil
}

// verify returns the first bad cell of a watched column that has proved numeric.
func (s *schema) verify() error {
	for _, t := range s.watched {
		if t != nil && t.numeric() && t.firstBad != nil {
			return t.firstBad
		}
	}
	return nil
}

// prune leaves out the features that a whole reading has shown to be empty or
// text. It returns the former indices of those that remain.
func (s *schema) prune(filled []bool) (keep []int, err error) {
	for c := range s.columns {
		switch col, t := &s.columns[c], s.watched[c]; {
		case col.Role != Feature:
		case t != nil && t.texts > 0:
			col.Role, col.why = LeftOut, whyText
		case !filled[col.Index]:
			col.Role, col.why = LeftOut, whyEmpty
		default:
			keep = append(keep, col.Index)
		}
	}
	clear(s.watched)
	return keep, s.number()
}

// unused lists the columns that are not features, by reason.
func (s *schema) unused() string {
	var text string
	for _, why := range []string{whyIdentifier, whyDate, whyText, whyVectors, whyNested, whyExtra, whyEmpty, whyDropped} {
		var names []string
		for _, col := range s.columns {
			if col.why == why {
				names = append(names, col.Name)
			}
		}
		if names != nil {
			text += fmt.Sprintf("; %s (%s)", List(names), why)
		}
	}
	if text == "" {
		return ""
	}
	return "not features:" + text[1:]
}
