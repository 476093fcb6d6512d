package report

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/goppca/goppca/cmd/ppca/internal/report/chart"
	"github.com/goppca/goppca/ppca"
)

// anomalies shows how unusual each row is, and why the most unusual are.
func (s *study) anomalies(context.Context) (*section, error) {
	const extremes, listed = 200, 12
	top := greatest(s.rows, extremes, s.byAnomalyScore())
	t, err := s.causeTable(first(top, listed))
	if err != nil {
		return nil, err
	}
	drawn := slices.Concat(top, first(s.rows, mostDots))
	slices.Sort(drawn)
	drawn = slices.Compact(drawn)

	f := figure{Charts: []*chart.Chart{s.distanceChart(drawn, top)}}
	f.Caption = "A row's squared Mahalanobis distance from the model is about 1 for each cell that it has."
	if s.k > 0 {
		f.Charts = append(f.Charts, s.splitChart(drawn, top))
		f.Caption += " It splits into T², which is large for an extreme case of the usual pattern, and a residual, which is large for a row that breaks the pattern."
	}
	if len(drawn) < len(s.rows) {
		f.Caption += fmt.Sprintf(" The %d most unusual rows are drawn, with a random %s of all %s.", extremes, count(mostDots), count(len(s.rows)))
	}
	f.Caption += strings.TrimRight(" "+s.runsNote, " ")
	return &section{"anomalies", "Anomalies", []figure{f, {Tables: []*table{t}, Wide: true, Caption: s.causeCaption()}}}, nil
}

// deviate returns a row's distance as a standard normal deviate, which puts any
// number of cells on one scale (Wilson and Hilferty). It is NaN for an empty row.
func (s *study) deviate(row int) float64 {
	spread := 2 / (9 * float64(s.assessed[row].Cells))
	return (math.Cbrt(s.distance(row)) - 1 + spread) / math.Sqrt(spread)
}

// byAnomalyScore orders rows by falling p-value if the model is calibrated, and
// then by distance.
func (s *study) byAnomalyScore() func(a, b int) int {
	return func(a, b int) int {
		return cmp.Or(cmp.Compare(s.assessed[b].PValue, s.assessed[a].PValue), cmp.Compare(s.deviate(a), s.deviate(b)), cmp.Compare(b, a))
	}
}

// verdictDots returns the rows, coloured by their verdict, and the names of the
// first few of top.
func (s *study) verdictDots(rows, top []int, at func(row int) (x, y float64)) []chart.Series {
	verdicts := colouring{
		classes: []chart.Series{{Name: "rows", Colour: blue}, {Name: "anomalies", Colour: vermilion, Marker: chart.Triangle}},
		of: func(row int) int {
			if s.assessed[row].Anomaly {
				return 1
			}
			return 0
		},
	}
	dots := s.dots(verdicts, rows, func(i int) (x, y float64) { return at(rows[i]) })
	return append(dots, s.labelled(top, func(i int) (x, y float64) { return at(top[i]) }))
}

// heightAxis returns an axis for the heights of rows, which is logarithmic if the
// greatest would squash the rest, and the least height to draw on it.
func heightAxis(label string, rows []int, height func(row int) float64) (axis chart.Axis, least float64) {
	heights := make([]float64, len(rows))
	for i, row := range rows {
		heights[i] = height(row)
	}
	slices.Sort(heights)
	if usual := heights[len(heights)*3/4]; usual > 0 && heights[len(heights)-1] > 15*usual {
		return chart.Axis{Label: label + " (log scale)", Log: true}, max(heights[len(heights)/10], usual/1e3) / 10
	}
	return chart.Axis{Label: label}, 0
}

func (s *study) distanceChart(rows, top []int) *chart.Chart {
	axis, least := heightAxis("squared distance per cell", rows, s.distance)
	c := &chart.Chart{Title: "Distance from the model by row", X: chart.Axis{Label: "row", Whole: true}, Y: axis}
	starts := chart.Series{Name: "start of a run", Kind: chart.Line, Colour: grey}
	for _, r := range s.runs {
		x := float64(r.first + 1)
		starts.Points = append(starts.Points, chart.Point{X: x, Y: least}, chart.Point{X: x, Y: s.distance(top[0])}, gap)
	}
	c.Add(starts)
	c.Add(s.verdictDots(rows, top, func(row int) (x, y float64) { return float64(row + 1), max(s.distance(row), least) })...)
	if calibration, ok := s.m.Calibration(); ok {
		c.Add(chart.Series{
			Name: "threshold for a complete row", Kind: chart.Level, Colour: ink, Dashed: true,
			Points: []chart.Point{{Y: calibration.Threshold / float64(s.d)}},
		})
	}
	return c
}

func (s *study) splitChart(rows, top []int) *chart.Chart {
	along, leastAlong := heightAxis("T², along the components", rows, func(row int) float64 { return s.assessed[row].T2 })
	off, leastOff := heightAxis("residual, away from them", rows, func(row int) float64 { return s.assessed[row].Residual })
	return &chart.Chart{Title: "The two parts of the distance", X: along, Y: off, Series: s.verdictDots(rows, top, func(row int) (x, y float64) {
		return max(s.assessed[row].T2, leastAlong), max(s.assessed[row].Residual, leastOff)
	})}
}

func (s *study) causeTable(rows []int) (*table, error) {
	_, calibrated := s.m.Calibration()
	heads := []string{"Row", "#T²", "#Residual", "Causes"}
	if calibrated {
		heads = slices.Insert(heads, 1, "#Verdict", "#p")
	}
	t := newTable("The most unusual rows", heads...)
	for _, row := range rows {
		causes, err := s.causes(row)
		if err != nil {
			return nil, err
		}
		a := s.assessed[row]
		texts := []string{s.rowName(row), number(a.T2), number(a.Residual), causes}
		switch {
		case a.Anomaly:
			t.add(slices.Insert(texts, 1, "anomaly", pValue(a.PValue))...)[1].Class = "bad"
		case calibrated:
			t.add(slices.Insert(texts, 1, "ordinary", pValue(a.PValue))...)
		default:
			t.add(texts...)
		}
	}
	return t, nil
}

// causes describes the cell of a row that is most to blame, and up to two more
// that are far out.
func (s *study) causes(row int) (string, error) {
	const most, notable = 3, 3
	causes, err := s.m.Causes(s.row(row), most)
	var parts []string
	for i, c := range causes {
		if i == 0 || math.Abs(c.Z) >= notable {
			seen, expected := compared(c)
			parts = append(parts, fmt.Sprintf("%s is %s, expected %s (z\u00a0%s)", s.features[c.Feature], seen, expected, signed(c.Z, 1)))
		}
	}
	return strings.Join(parts, "\n"), err
}

func (s *study) causeCaption() string {
	const causes = " A cause is a cell that the rest of its row predicts badly."
	c, calibrated := s.m.Calibration()
	if !calibrated {
		return "Every table has its most unusual rows, and this model has no threshold to say whether they are anomalies: ppca calibrate gives it one." + causes
	}
	return fmt.Sprintf("p is the share of ordinary rows that are at least as unusual, as measured on %s held-out rows; under %s it is extrapolated. "+
		"A row is an anomaly if p is at most %s.", count(c.Rows), chart.Number(c.Resolution, 1), number(c.Alpha)) + causes + s.blameNote() + " ppca score lists every row."
}

// blameNote names the feature that is most often the first cause of an anomaly.
func (s *study) blameNote() string {
	blamed, anomalies := make([]int, s.d), 0
	for _, a := range s.assessed {
		if a.Anomaly && len(a.Causes) > 0 {
			blamed[a.Causes[0].Feature]++
			anomalies++
		}
	}
	most := slices.Max(blamed)
	if most < 2 {
		return ""
	}
	return fmt.Sprintf(" The commonest first cause is %s, in %s of the %s anomalies.", s.features[slices.Index(blamed, most)], count(most), count(anomalies))
}

// compared returns a cause's values with enough digits to show how they differ.
func compared(c ppca.Cause) (seen, expected string) {
	return chart.Number(c.Seen, c.Digits()), chart.Number(c.Expected, c.Digits())
}
