package cli

import (
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/stat"

	"github.com/goppca/goppca/internal/table"
	"github.com/goppca/goppca/ppca"
)

// The note on units looks at a sample of the rows, so that it costs nothing
// beside the fit. It tells variances apart by a factor of 25, for which a few
// dozen rows are enough.
const (
	unitsCells = 1 << 16
	unitsRows  = 32 // at least, however wide the table
)

func dependsOnUnits(opt *ppca.Options) bool { return !opt.Scale && opt.Noise == ppca.Isotropic }

// warnOfUnits says when a few columns would dominate a fit that depends on units.
// It goes by the data: a model with too small a k spreads them over its noise.
func (a *app) warnOfUnits(data dataset, opt *ppca.Options) {
	if !dependsOnUnits(opt) {
		return
	}
	rows := min(data.Rows, max(unitsRows, unitsCells/data.Width))
	variances, column := make([]float64, data.Width), make([]float64, 0, rows)
	for j := range variances {
		column = column[:0]
		for i := range rows {
			if x := data.Values[i*data.Rows/rows*data.Width+j]; !math.IsNaN(x) {
				column = append(column, x)
			}
		}
		if len(column) > 1 {
			variances[j] = stat.PopVariance(column, nil)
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
	sorted, order := slices.Clone(variances), make([]int, len(variances))
	floats.Scale(-1, sorted)
	floats.ArgsortStable(sorted, order)
	order = slices.DeleteFunc(order, func(j int) bool { return variances[j] == 0 })
	d, total, sum := len(order), floats.Sum(variances), 0.0
	for m := 1; m <= min(2*d/3, max(10, d/10)) && share < ample; m++ {
		least := variances[order[m-1]]
		if sum += least; sum/total >= most && least > farMore*variances[order[(m+d-1)/2]] {
			columns, share = order[:m], sum/total
		}
	}
	return columns, share
}
