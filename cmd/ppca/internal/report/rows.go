package report

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strconv"

	"github.com/goppca/goppca/cmd/ppca/internal/report/chart"
	"github.com/goppca/goppca/internal/names"
)

// rowNames returns the shortened values of the first label whose early rows nearly
// all differ, or else of that with the most values, if they are too many to colour.
func rowNames(labels []Label) []string {
	const early = 1000 // rows
	var best []string
	most := mostColours
	for _, l := range labels {
		head := first(l.Values, early)
		distinct := len(tally(head, early))
		if repeats := len(head) - distinct; repeats <= max(len(head)/10, min(1, distinct-2)) {
			return names.Short(l.Values, shortName)
		} else if distinct > most {
			best, most = l.Values, distinct
		}
	}
	if best == nil {
		return nil
	}
	return names.Short(best, shortName)
}

// rowLabel returns a row's name, or its number, counted from 1, if it has none.
func (s *study) rowLabel(row int) (label string, named bool) {
	if s.rowNames == nil || s.rowNames[row] == "" {
		return strconv.Itoa(row + 1), false
	}
	return s.rowNames[row], true
}

// rowName returns a row's number and, if it has one, its name.
func (s *study) rowName(row int) string {
	label, named := s.rowLabel(row)
	if named {
		return fmt.Sprintf("%d\u00a0(%s)", row+1, label)
	}
	return label
}

// mostLabelled bounds the rows whose names are printed in a chart.
const mostLabelled = 6

// labelled returns the names of the first few rows, to print at the positions at(i).
func (s *study) labelled(rows []int, at func(i int) (x, y float64)) chart.Series {
	text := chart.Series{Kind: chart.Text, Colour: ink}
	for i, row := range first(rows, mostLabelled) {
		x, y := at(i)
		label, _ := s.rowLabel(row)
		text.Points = append(text.Points, chart.Point{X: x, Y: y, Note: label})
	}
	return text
}

// outlying is labelled for the rows that lie furthest out, by distance(i).
func (s *study) outlying(rows []int, at func(i int) (x, y float64), distance func(i int) float64) chart.Series {
	drawn := slices.DeleteFunc(upTo(len(rows)), func(i int) bool {
		x, y := at(i)
		return math.IsNaN(x + y)
	})
	top := greatest(drawn, mostLabelled, func(a, b int) int { return cmp.Compare(distance(a), distance(b)) })
	chosen := make([]int, len(top))
	for rank, i := range top {
		chosen[rank] = rows[i]
	}
	return s.labelled(chosen, func(rank int) (x, y float64) { return at(top[rank]) })
}

// distance returns a row's squared Mahalanobis distance, per cell.
func (s *study) distance(row int) float64 {
	a := &s.assessed[row]
	return (a.T2 + a.Residual) / float64(a.Cells)
}
