package report

import (
	"cmp"
	"maps"
	"math"
	"slices"
	"strconv"
	"strings"
	"unicode"

	"github.com/goppca/goppca/cmd/ppca/internal/report/chart"
	"github.com/goppca/goppca/internal/names"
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

// Labels and groups have no colour in common, or a page with both would seem to
// say that they match.
var (
	labelColours = []string{blue, vermilion, green, orange, purple, sky, ink, "#8c510a", "#6a51d6", "#d4c818"}

	// groupColours is Paul Tol's muted scheme, also made for colour blindness, with
	// those least like the first of labelColours first, and a dark brown.
	groupColours = []string{"#882255", "#999933", "#332288", "#cc6677", "#44aa99", "#aa4499", "#ddcc77", "#117733", "#88ccee", "#40301c"}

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
	return s.colourByGroup()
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

// classes returns a series for each of at most mostColours values, and a grey one
// for the rest.
func classes(values []string, rest string, palette []string) (all []chart.Series) {
	for i, name := range names.Short(values, shortName) {
		all = append(all, chart.Series{Name: cmp.Or(name, "(blank)"), Colour: palette[i], Marker: chart.Marker(i) % chart.Ring})
	}
	return append(all, chart.Series{Name: rest, Colour: grey})
}

func (s *study) colourByGroup() colouring {
	if len(s.groups) == 1 {
		return colouring{classes: []chart.Series{{Name: "rows", Colour: blue}}, of: func(int) int { return 0 }}
	}
	var shown []string
	for _, g := range first(s.groups, mostColours) {
		shown = append(shown, g.name)
	}
	return colouring{byGroup, classes(shown, "other groups", groupColours), func(row int) int { return min(s.assessed[row].Group, len(shown)) }}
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
	var shown []string
	for _, i := range greatest(upTo(len(values)), mostColours, func(a, b int) int {
		return cmp.Or(cmp.Compare(counts[values[a]], counts[values[b]]), cmp.Compare(values[b], values[a]))
	}) {
		shown = append(shown, values[i])
	}
	slices.SortFunc(shown, func(a, b string) int { return cmp.Or(cmp.Compare(numeric(a), numeric(b)), cmp.Compare(a, b)) })
	return colouring{names.Clip(l.Name, longName), classes(shown, counted(len(values)-len(shown), "other"), labelColours), func(row int) int {
		if at := slices.Index(shown, l.Values[row]); at >= 0 {
			return at
		}
		return len(shown)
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
	c.by, c.classes = names.Clip(l.Name, longName), append(c.classes, chart.Series{Name: "no number", Colour: grey, Marker: chart.Cross})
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
		all[series].Points = append(all[series].Points, chart.Point{X: x, Y: y, Note: "row " + s.rowName(row)})
	}
	return all
}
