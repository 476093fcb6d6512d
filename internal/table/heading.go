package table

import (
	"fmt"
	"math"
	"regexp"
	"slices"
	"strings"

	"github.com/goppca/goppca/internal/table/number"
)

// This file judges the first rows of a table by how they break the pattern of
// the rest. Each break is so many signs.

// The signs that make a row under the header a question, and a heading.
const doubtful, certain = 3, 5

// caption matches the words that head a column of labels.
var caption = regexp.MustCompile(`(?i)^(?:id|index|names?|samples?|label|class|group|gene|probe|date|time|country|region|subject|wavelength|target|species|description|y)$|[ _.](?:id|name)$`)

// pattern returns the first few records of the table's width.
func (f *finder) pattern(below []record) []record {
	return slices.DeleteFunc(slices.Clone(below[:min(len(below), 50)]), func(r record) bool { return len(r.cells) != f.width || r.comment })
}

// passHeadings passes over the headings under the header, such as units or codes,
// and returns the first record that is none. It asks where the signs are weak.
func (f *finder) passHeadings(first int) (int, error) {
	const (
		fewestRows = 5 // that make a pattern
		further    = 2 // headings that may follow, and are kept out of it
	)
	for top, i := first, first; i < len(f.records); i++ {
		h, rows := f.records[i], f.pattern(f.records[i+1:])
		signs, what := 0, "a heading"
		switch {
		case h.comment:
			continue
		case f.isUnits(h):
			signs, what = certain, "a row of units"
		case len(h.cells) == f.width && len(rows) >= fewestRows && f.opt.Header != WithHeader:
			signs = f.signsOfHeading(h, rows[min(further, len(rows)-fewestRows):], rows[:2], first > top)
		}
		if signs < doubtful {
			break
		}
		if signs < certain {
			return 0, fmt.Errorf("line %d is unlike the rows below it; if it is a heading, give --skip %[1]d, and if it is data, --header=yes", h.line)
		}
		f.notes = append(f.notes, fmt.Sprintf("line %d was passed over as %s", h.line, what))
		first, f.start = i+1, h.end
	}
	return first, nil
}

// signsOfHeading weighs what sets h apart from rows: a label of another shape,
// and its values. A row of one value may be a baseline, and a model is applied to
// find odd values, so there they count only beside the label. next is the two records
// after h, and follows says that a heading came before it.
func (f *finder) signsOfHeading(h record, rows, next []record, follows bool) (signs int) {
	for c, numeric := range f.numeric {
		column := make([]string, len(rows))
		for i := 0; !numeric && i < len(rows); i++ {
			column[i] = string(rows[i].cells[c].text)
		}
		if !numeric && isOddOneOut(string(h.cells[c].text), column) {
			signs = 2
		}
	}
	t := f.sort(h)
	if t.numbers == 0 && (t.texts > 0 || follows && t.marks == 0) { // words or the name of an index, unless they say why an observation failed
		return signs * 5 / 2
	}
	top, others := f.numbers(h, rows)
	if len(top) < 2 || signs == 0 && f.opt.Features != nil {
		return 0
	}
	if slices.Min(top) == slices.Max(top) {
		return signs * min(signsInValues(top, others, 0), 2)
	}
	signs += signsInValues(top, others, signs)
	if _, after := f.numbers(h, next); strangelyWhole(top, others) && !leadsInto(top, after) {
		signs = max(signs, doubtful)
	}
	return signs
}

// strangelyWhole reports whether x is whole numbers, as codes are, and a row like the
// others would be so less than once in 100,000 times.
func strangelyWhole(x []float64, others [][]float64) bool {
	chance := 1.0
	for j := range x {
		whole := 0.0
		for _, row := range others {
			if !(math.Abs(row[j]-math.Round(row[j])) > 0) {
				whole++
			}
		}
		chance *= (whole + 1) / float64(len(others)+1)
	}
	return allWhole(x) && chance < 1e-5 && !slices.ContainsFunc(others, allWhole)
}

// leadsInto reports whether x could be the first state of a series, which is often
// round: no cell is much further from the next row than that is from the one after.
func leadsInto(x []float64, next [][]float64) bool {
	const slack = 3
	var gap, step float64
	for j := range x {
		gap, step = max(gap, math.Abs(x[j]-next[0][j])), max(step, math.Abs(next[0][j]-next[1][j]))
	}
	return gap <= slack*step
}

var lettersOrDigits = regexp.MustCompile(`\pL+|\d+`)

// shape returns text with "a" for each run of letters and "9" for each of digits.
func shape(text string) string {
	return lettersOrDigits.ReplaceAllStringFunc(text, func(run string) string {
		if run[0]-'0' <= 9 {
			return "9"
		}
		return "a"
	})
}

// isOddOneOut reports whether the others share a shape with digits, as dates and
// numbered names do, and text has another; or whether it alone is blank.
func isOddOneOut(text string, others []string) bool {
	if text == "" {
		return !slices.Contains(others, "")
	}
	common := shape(others[0])
	return strings.Contains(common, "9") && !strings.ContainsAny(text, "0123456789") &&
		!slices.ContainsFunc(others, func(other string) bool { return shape(other) != common })
}

var unit = regexp.MustCompile(`^(?:[(\[].*[)\]]|:?-+:?|[^#]*[/%°].*|[kcmµμunMG]?(?:m[²³23]?|g|s|[lL]|Pa|W|V|A|Hz|J|N|mol|M|bar)|K|C|F|h|min|d|pp[mb]|rpm|deg|mmHg|years?|units?)$`)

// isUnits reports whether a record gives units, or rules off the header.
func (f *finder) isUnits(r record) bool {
	units, dashes, others := 0, 0, 0
	for c, cell := range r.cells {
		switch {
		case len(cell.text) == 0:
		case c >= f.width || !f.numeric[c]:
			others++
		case number.Resembles(cell.text):
			return false
		case string(cell.text) == "-":
			dashes++
		case !f.isMissing(cell.text) && unit.Match(cell.text):
			units++
		}
	}
	n := filled(r.cells)
	return units > 0 && 2*(units+dashes) >= n-others || dashes > 0 && dashes == n
}

// isNumericHeader decides whether a first record of numbers names the columns,
// as wavelengths, years and pandas' 0, 1, 2 do. It refuses to guess where the
// signs are weak.
func (f *finder) isNumericHeader(h record, below []record) (bool, error) {
	rows := f.pattern(below)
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
	signs := f.signsInForm(h, rows)
	if top, others := f.numbers(h, rows); len(top) > 1 && len(slices.Compact(slices.Sorted(slices.Values(top)))) == len(top) { // as names would be
		signs += signsInValues(top, others, 0)
	}
	switch {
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
	first := f.profileRows(rows, 1)[0]
	if len(h.cells[0].text) == 0 && first.numbers+first.texts == len(rows) && (!first.numeric() || first.whole() && first.rises()) {
		signs += 2 // the corner above an index
	}
	for c, cell := range h.cells[:f.width] {
		if _, ok := f.value(cell); !ok && caption.Match(cell.text) && (len(cell.text) > 1 || f.numeric[c]) &&
			!slices.ContainsFunc(rows, func(r record) bool { return caption.Match(r.cells[c].text) }) {
			return signs + 3
		}
	}
	return signs
}

// numbers returns the numbers that h has in numeric columns, and those that rows
// have there, in either style, since the decimal mark is not yet known.
func (f *finder) numbers(h record, rows []record) (top []float64, others [][]float64) {
	comma := f.spelling
	comma.Point = ','
	value := func(c cell) float64 {
		x, ok := f.value(c)
		if !ok {
			x, _ = comma.value(c)
		}
		return x
	}
	others = make([][]float64, len(rows))
	for c, cell := range h.cells[:f.width] {
		if len(top) == valuesSeen {
			break
		}
		if x := value(cell); f.numeric[c] && !math.IsNaN(x) {
			top = append(top, x)
			for i, r := range rows {
				others[i] = append(others[i], value(r.cells[c]))
			}
		}
	}
	return top, others
}

// signsInValues weighs the patterns that top has and the others lack. To lie far
// from them counts only beside another sign, which may be one found before.
func signsInValues(top []float64, others [][]float64, before int) (signs int) {
	d := len(top)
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
	if before+signs > 0 && outlying(top, others) {
		signs++
	}
	return signs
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
