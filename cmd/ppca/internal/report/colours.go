package report

import (
	"cmp"
	"fmt"
	"maps"
	"math"
	"slices"
	"strconv"
	"strings"
	"unicode"

	"github.com/goppca/goppca/cmd/ppca/internal/report/chart"
)

// The colours of Okabe and Ito, which stay distinct under colour blindness.
const (
	blue      = "#0072b2"
	vermilion = "#d55e00"
	green     = "#009e73"
	orange    = "#e69f00"
	purple    = "#cc79a7"
	sky       = "#56b4e9"
	ink       = "#1c2330"
	grey      = "#8b94a1"
)

// mostColours bounds the values of a label that get a colour of their own.
const mostColours = 10

var (
	fewColours = []string{blue, vermilion, green, orange, purple, sky, ink}

	// manyColours is Paul Tol's muted scheme, made for the same purpose, and black.
	manyColours = []string{"#332288", "#cc6677", "#117733", "#88ccee", "#882255", "#ddcc77", "#44aa99", "#aa4499", "#999933", ink}

	// rampColours darken in order.
	rampColours = []string{"#e0c81c", "#5ec962", "#21918c", "#3b528b", "#440154"}
)

const byGroup = "likeliest group"

// A colouring sorts the rows into classes, each with its own colour and marker.
type colouring struct {
	by      string // empty if there is one class
	classes []chart.Series
	of      func(row int) int
}

// chooseColours goes by Options.Colour, or else the first label with a few
// values, or else the groups.
func (s *study) chooseColours() colouring {
	if s.Colour != nil {
		return colourBy(*s.Colour)
	}
	for _, candidate := range []func(Label) Label{func(l Label) Label { return l }, unnumbered} {
		for _, l := range s.Labels {
			if l = candidate(l); few(l.Values) {
				return colourBy(l)
			}
		}
	}
	return s.groupColours()
}

// few reports whether values are of several kinds, but few enough to colour.
func few(values []string) bool {
	kinds := len(tally(values, mostColours))
	return 1 < kinds && kinds <= min(mostColours, len(values)/2)
}

// unnumbered returns l without the serial numbers of names such as control_07, or
// with no values if some have none.
func unnumbered(l Label) Label {
	stems := Label{Name: l.Name}
	for _, v := range l.Values {
		stem := strings.TrimRight(v, "0123456789")
		if stem == v || !strings.ContainsFunc(stem, unicode.IsLetter) {
			return Label{}
		}
		stems.Values = append(stems.Values, strings.TrimRight(stem, " _-."))
	}
	return stems
}

// tally counts each value, and stops once it has over limit distinct ones.
func tally(values []string, limit int) map[string]int {
	counts := map[string]int{}
	for _, v := range values {
		if counts[v]++; len(counts) > limit {
			break
		}
	}
	return counts
}

// classes returns a series for each of at most mostColours names, and a grey one
// for the rest.
func classes(names []string, rest string) (all []chart.Series) {
	palette := fewColours
	if len(names) > len(palette) {
		palette = manyColours
	}
	for i, name := range names {
		all = append(all, chart.Series{Name: clip(cmp.Or(name, "(blank)"), shortName), Colour: palette[i], Marker: chart.Marker(i) % chart.Ring})
	}
	return append(all, chart.Series{Name: rest, Colour: grey})
}

func (s *study) groupColours() colouring {
	if len(s.groups) == 1 {
		return colouring{classes: []chart.Series{{Name: "rows", Colour: blue}}, of: func(int) int { return 0 }}
	}
	var names []string
	for _, g := range first(s.groups, mostColours) {
		names = append(names, g.name)
	}
	return colouring{byGroup, classes(names, "other groups"), func(row int) int { return min(s.assessed[row].Group, len(names)) }}
}

// colourBy gives a class to each value of l. Of too many, it takes ranges if they
// are mostly numbers, their stems if those are few, and otherwise the commonest.
func colourBy(l Label) colouring {
	if len(tally(l.Values, mostColours)) > mostColours {
		if c, ok := colourByRange(l); ok {
			return c
		}
		if stems := unnumbered(l); few(stems.Values) {
			l = stems
		}
	}
	counts := tally(l.Values, math.MaxInt)
	values := slices.Collect(maps.Keys(counts))
	var names []string
	for _, i := range greatest(upTo(len(values)), mostColours, func(a, b int) int {
		return cmp.Or(cmp.Compare(counts[values[a]], counts[values[b]]), cmp.Compare(values[b], values[a]))
	}) {
		names = append(names, values[i])
	}
	slices.SortFunc(names, func(a, b string) int { return cmp.Or(cmp.Compare(numeric(a), numeric(b)), cmp.Compare(a, b)) })
	return colouring{clip(l.Name, longName), classes(names, counted(len(values)-len(names), "other")), func(row int) int {
		if at := slices.Index(names, l.Values[row]); at >= 0 {
			return at
		}
		return len(names)
	}}
}

// numeric returns the finite number that text spells, or NaN.
func numeric(text string) float64 {
	v, err := strconv.ParseFloat(text, 64)
	if err != nil || math.IsInf(v, 0) {
		return math.NaN()
	}
	return v
}

// colourByRange splits a label that is mostly numbers at its quantiles.
func colourByRange(l Label) (c colouring, ok bool) {
	var sorted []float64
	for _, text := range l.Values {
		if v := numeric(text); !math.IsNaN(v) {
			sorted = append(sorted, v)
		}
	}
	if 2*len(sorted) < len(l.Values) {
		return c, false
	}
	slices.Sort(sorted)
	var tops []float64
	for i, from := 0, 0; from < len(sorted); i++ {
		top := sorted[from+(len(sorted)-from-1)/(len(rampColours)-i)]
		name := chart.Number(top, 8)
		if sorted[from] < top {
			name = chart.Number(sorted[from], 8) + " to " + name
		}
		tops, c.classes = append(tops, top), append(c.classes, chart.Series{Name: name, Colour: rampColours[i]})
		from, _ = slices.BinarySearch(sorted, math.Nextafter(top, math.Inf(1)))
	}
	c.by, c.classes = clip(l.Name, longName), append(c.classes, chart.Series{Name: "no number", Colour: grey, Marker: chart.Cross})
	c.of = func(row int) int {
		v := numeric(l.Values[row])
		if math.IsNaN(v) {
			return len(tops)
		}
		at, _ := slices.BinarySearch(tops, v)
		return at
	}
	return c, true
}

// dots returns series that have rows[i] at the position at(i). The classes take
// turns, so that none lies over all the others.
func (s *study) dots(c colouring, rows []int, at func(i int) (x, y float64)) []chart.Series {
	const turns = 10
	all := slices.Repeat(c.classes, turns)
	for i := len(c.classes); i < len(all); i++ {
		all[i].Name = ""
	}
	for i, row := range rows {
		series := c.of(row)
		if len(all[series].Points) > 0 { // so the legend has it
			series += i * turns / len(rows) * len(c.classes)
		}
		x, y := at(i)
		all[series].Points = append(all[series].Points, chart.Point{X: x, Y: y, Note: s.rowNote(row, len(rows))})
	}
	return all
}

// rowNames returns the values of the first label that has no repeat early on.
func rowNames(labels []Label) []string {
	for _, l := range labels {
		if head := first(l.Values, 1000); len(tally(head, len(head))) == len(head) {
			return l.Values
		}
	}
	return nil
}

// rowName returns a row's number, counted from 1, and its name if it has one.
func (s *study) rowName(row int) string {
	if s.rowNames == nil {
		return strconv.Itoa(row + 1)
	}
	return fmt.Sprintf("%d\u00a0(%s)", row+1, clip(s.rowNames[row], shortName))
}

// rowNote returns the note on a row's dot, which has its name if the dots are few.
func (s *study) rowNote(row, dots int) string {
	if dots > 200 {
		return "row " + strconv.Itoa(row+1)
	}
	return "row " + s.rowName(row)
}
