package report

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strings"
)

// A run is a stretch of rows, in the table's order, most of which are unusual.
type run struct{ first, last, unusual int }

// findRuns returns the longest few runs among n rows, in order. It is Page's CUSUM
// of the log-likelihood ratio between a fault, in which four rows in five are
// unusual, and ordinary rows, which are so at the given rate. A run starts where
// the sum last left 0, and ends at its peak.
func findRuns(n int, rate float64, unusual func(row int) bool) (runs []run) {
	const (
		faultRate = 0.8
		mostRuns  = 3
		leastRows = 8 // unusual ones: neighbours in a series are alike, so a few come together by chance
	)
	rate = min(max(rate, 0.01), faultRate/2) // a smaller one would let a stray alarm start a run early
	up, down := math.Log(faultRate/rate), math.Log((1-faultRate)/(1-rate))
	enough := max(leastRows*up, math.Log(100*float64(n))) // which chance reaches in one table of 100
	for row := 0; row < n; row++ {
		r, sum, peak, seen := run{first: row, last: row}, 0.0, 0.0, 0
		for ; row < n; row++ {
			if unusual(row) {
				sum, seen = sum+up, seen+1
			} else {
				sum += down
			}
			if sum > peak {
				r.last, r.unusual, peak = row, seen, sum
			} else if sum <= max(0, peak-enough) {
				break
			}
		}
		if peak >= enough*(1-1e-9) {
			runs = append(runs, r)
		}
	}
	slices.SortStableFunc(runs, func(a, b run) int { return cmp.Compare(b.unusual, a.unusual) })
	runs = first(runs, mostRuns)
	slices.SortFunc(runs, func(a, b run) int { return cmp.Compare(a.first, b.first) })
	return runs
}

// describeRuns finds the runs of anomalies or, under a model with no threshold, of
// rows that it all but rules out, and says where they start.
func (s *study) describeRuns() (runs []run, note string, err error) {
	const ruledOut = 4.75 // standard deviations: a χ² p-value of 1e-6, as those are far too small on real data
	what, unusual := "rows far from the model", func(row int) bool { return s.deviate(row) > ruledOut }
	c, calibrated := s.m.Calibration()
	if calibrated {
		what, unusual = "anomalies", func(row int) bool { return s.assessed[row].Anomaly }
	}
	runs = findRuns(s.n, c.Alpha, unusual)
	var sentences []string
	for _, r := range runs {
		causes, err := s.m.Causes(s.row(r.first), 1)
		if err != nil {
			return nil, "", err
		}
		end := "row " + s.rowName(r.last)
		if r.last == s.n-1 {
			end = "the end"
		}
		sentences = append(sentences, fmt.Sprintf("A run of %s starts at about row %s, where %s is furthest out, and lasts to %s: %s of those %s rows.",
			what, s.rowName(r.first), s.features[causes[0].Feature], end, count(r.unusual), count(r.last-r.first+1)))
	}
	return runs, strings.Join(sentences, " "), nil
}
