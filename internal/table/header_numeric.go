package table

import (
	"fmt"
	"math"
	"regexp"
	"slices"
)

// caption matches the words that head a column of labels.
var caption = regexp.MustCompile(`(?i)^(?:id|index|names?|samples?|label|class|group|gene|probe|date|time|country|region|subject|wavelength|target|species|y)$|[ _.](?:id|name)$`)

// isNumericHeader decides whether a first record of numbers names the columns,
// as wavelengths, years and pandas' 0, 1, 2 do. It refuses to guess where the
// signs are weak.
func (f *finder) isNumericHeader(h record, below []record) (bool, error) {
	rows := slices.DeleteFunc(slices.Clone(below[:min(len(below), 50)]), func(r record) bool {
		return len(r.cells) != f.width || r.comment
	})
	switch {
	case f.opt.Header == WithHeader, f.namesModel(h):
		return true, nil
	case len(h.cells) < f.width:
		if len(rows) > 0 && (h.cells[0].quoted || !f.numeric[0] && f.sort(record{cells: h.cells[:1]}).texts == 0) {
			return true, nil
		}
		return false, f.mismatch(h)
	case len(rows) == 0:
		return false, nil
	}
	const doubtful, certain = 2, 3
	switch signs := f.signsInForm(h, rows) + f.signsInValues(h, rows); {
	case signs >= certain:
		f.notes = append(f.notes, fmt.Sprintf("the numbers in line %d were taken as column names; --header=no makes them data", h.line))
		return true, nil
	case signs == doubtful:
		return false, fmt.Errorf("line %d could be column names or data; say which with --header=yes or --header=no", h.line)
	}
	return false, nil
}

// namesModel reports whether a record holds every name that the options want.
func (f *finder) namesModel(h record) bool {
	names := make([]string, len(h.cells))
	for c, cell := range h.cells {
		names[c] = string(cell.text)
	}
	_, absent := (&directory{names: names}).findAll(f.opt.Features)
	return f.opt.Features != nil && absent == nil
}

// signsInForm weighs the quoting, blanks and words that set h apart from rows.
func (f *finder) signsInForm(h record, rows []record) (signs int) {
	last := f.used() - 1
	if h.cells[last].quoted && !slices.ContainsFunc(rows, func(r record) bool { return r.cells[last].quoted }) &&
		!slices.ContainsFunc(h.cells, func(c cell) bool { return !c.quoted && len(c.text) > 0 }) {
		signs += 3
	}
	first := profileRows(rows, 1, &f.spelling)[0]
	if len(h.cells[0].text) == 0 && first.numbers+first.texts == len(rows) && (!first.numeric() || first.whole() && first.rises()) {
		signs += 2 // the corner above an index
	}
	for c, cell := range h.cells[:f.width] {
		if _, ok := f.value(cell.text); !ok && caption.Match(cell.text) && (len(cell.text) > 1 || f.numeric[c]) &&
			!slices.ContainsFunc(rows, func(r record) bool { return caption.Match(r.cells[c].text) }) {
			return signs + 3
		}
	}
	return signs
}

// signsInValues weighs the patterns that the numbers of h have and rows lack.
func (f *finder) signsInValues(h record, rows []record) (signs int) {
	var columns []int
	for c, cell := range h.cells[:f.width] {
		if x, _ := f.eitherValue(cell.text); f.numeric[c] && !math.IsNaN(x) {
			columns = append(columns, c)
		}
	}
	top, d := f.values(h, columns), len(columns)
	if d < 2 || len(slices.Compact(slices.Sorted(slices.Values(top)))) < d {
		return 0 // names would be distinct
	}
	others := make([][]float64, len(rows))
	for i, r := range rows {
		others[i] = f.values(r, columns)
	}
	weigh := func(pattern func([]float64) bool, weight int) {
		if pattern(top) && !slices.ContainsFunc(others, pattern) {
			signs += weight
		}
	}
	weigh(func(x []float64) bool { return x[0] == 0 && x[1] == 1 && evenlySpaced(x) }, 2)
	weigh(evenlySpaced, min(d-2, 2))
	weigh(func(x []float64) bool {
		return allWhole(x) && ordered(x) && slices.Min(x) >= 1800 && slices.Max(x) <= 2100
	}, 2) // years
	weigh(ordered, min(d/6, 2))
	weigh(allWhole, min(d/2, 2))
	if signs > 0 && outlying(top, others) {
		signs++
	}
	return signs
}

// eitherValue is value for use before the decimal mark is known.
func (f *finder) eitherValue(text []byte) (float64, bool) {
	if x, ok := f.value(text); ok {
		return x, true
	}
	comma := f.spelling
	comma.Point = ','
	return comma.value(text)
}

func (f *finder) values(r record, columns []int) []float64 {
	x := make([]float64, len(columns))
	for j, c := range columns {
		x[j], _ = f.eitherValue(r.cells[c].text)
	}
	return x
}

func evenlySpaced(x []float64) bool {
	step := x[1] - x[0]
	for j := 2; j < len(x); j++ {
		if !(math.Abs(x[j]-x[j-1]-step) <= 1e-3*math.Abs(step)) {
			return false
		}
	}
	return true
}

func ordered(x []float64) bool {
	for j := 1; j < len(x); j++ {
		if !((x[j]-x[j-1])*(x[1]-x[0]) > 0) {
			return false
		}
	}
	return true
}

func allWhole(x []float64) bool {
	return !slices.ContainsFunc(x, func(v float64) bool { return v != math.Trunc(v) })
}

// outlying reports whether most of x lies well outside the range of its column.
func outlying(x []float64, rows [][]float64) bool {
	far := 0
	for j, v := range x {
		lo, hi := math.Inf(1), math.Inf(-1)
		for _, row := range rows {
			if !math.IsNaN(row[j]) {
				lo, hi = min(lo, row[j]), max(hi, row[j])
			}
		}
		if v < lo-(hi-lo) || v > hi+(hi-lo) {
			far++
		}
	}
	return len(rows) > 2 && 2*far > len(x)
}
