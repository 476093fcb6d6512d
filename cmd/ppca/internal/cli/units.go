package cli

import (
	"cmp"
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"

	"github.com/goppca/goppca/internal/table"
	"github.com/goppca/goppca/ppca"
)

func dependsOnUnits(opt *ppca.Options) bool { return !opt.Scale && opt.Noise == ppca.Isotropic }

// warnOfUnits says when a few columns would dominate a fit that depends on units.
// It goes by the data: a model with too small a k spreads them over its noise.
func (a *app) warnOfUnits(data dataset, flags *fitFlags) {
	if _, sparse := data.View().(mat.RowNonZeroDoer); sparse || flags.options.Robust || flags.curves.given() || !dependsOnUnits(&flags.options) { // a sample of sparse rows shows little, and outliers or curves mislead
		return
	}
	sample := data.Sample() // a few dozen rows tell variances apart by a factor of 25
	rows, _ := sample.Dims()
	means, variances, cells := make([]float64, data.Width), make([]float64, data.Width), make([]float64, data.Width)
	for i := range rows {
		for j, x := range sample.RawRowView(i) {
			if gap := x - means[j]; !math.IsNaN(x) { // Welford's update
				cells[j]++
				share := 1 / cells[j]
				means[j] += gap * share
				variances[j] += (gap*(x-means[j]) - variances[j]) * share
			}
		}
	}
	a.warnOfDominance(variances, data.features)
}

func (a *app) warnOfDominance(variances []float64, names []string) {
	columns, share := dominant(variances)
	if columns == nil {
		return
	}
	var few []string
	for _, j := range columns {
		few = append(few, names[j])
	}
	text := "column %s has about %.1f%% of the variance and dominates the fit; if that is down to its units, use --scale"
	if len(few) > 1 {
		text = "columns %s have about %.1f%% of the variance and dominate the fit; if that is down to their units, use --scale"
	}
	a.console.notef(text, table.List(few), 100*share)
}

// dominant returns the few columns, if any, that have most of the variance and
// each far more than is usual among the rest, with their share of it. The leading
// components are then little more than those columns.
func dominant(variances []float64) (columns []int, share float64) {
	const (
		farMore     = 25 // times the median variance: five times the spread
		most, ample = 0.6, 0.9
	)
	sorted := slices.DeleteFunc(slices.Clone(variances), func(v float64) bool { return v == 0 })
	slices.Sort(sorted)
	d, total, sum, least := len(sorted), floats.Sum(sorted), 0.0, math.Inf(1)
	for m := 1; m <= min(2*d/3, max(10, d/10)) && share < ample; m++ {
		if sum += sorted[d-m]; sum/total >= most && sorted[d-m] > farMore*sorted[(d-m)/2] {
			least, share = sorted[d-m], sum/total
		}
	}
	if share == 0 {
		return nil, 0
	}
	for j, v := range variances {
		if v >= least {
			columns = append(columns, j)
		}
	}
	slices.SortStableFunc(columns, func(a, b int) int { return cmp.Compare(variances[b], variances[a]) })
	return columns, floats.Sum(sorted[d-len(columns):]) / total
}
