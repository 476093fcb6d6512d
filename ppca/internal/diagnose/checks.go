package diagnose

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strings"

	"gonum.org/v1/gonum/floats"

	"github.com/goppca/goppca/ppca/internal/anomaly"
	"github.com/goppca/goppca/ppca/internal/fitted"
)

// checkOrder lists the checks. A failure can cause those after it.
var checkOrder = []string{"overfit", "drift", "batch", "clusters", "dimensions", "noise", "correlation", "tails", "outliers"}

// significant gives each check an equal part of Alpha.
func (e *diagnosis) significant(p float64) bool { return p*float64(len(checkOrder)) <= e.Alpha }

// record adds a check that fails if p is significant and the departure matters.
// Then its finding is wrong, and otherwise right.
func (e *diagnosis) record(name string, p float64, matters bool, right, wrong, remedy string) {
	c := Check{Name: name, Passed: true, PValue: min(p, 1), Finding: right}
	if matters && e.significant(p) {
		c.Passed, c.Finding, c.Remedy, c.Advice = false, wrong, remedy, advice[remedy]
	}
	e.Checks = append(e.Checks, c)
}

// conclude orders the checks and writes the verdict.
func (e *diagnosis) conclude() {
	rank := func(c Check) int {
		switch {
		case c.Passed:
			return 100 + slices.Index(checkOrder, c.Name)
		case c.Name == "outliers" && e.wildCell:
			return -1
		case c.Name == "noise" && e.gains.noise > e.gains.clusters+e.gains.dimensions:
			return 2*slices.Index(checkOrder, "clusters") - 1 // between batch and clusters
		}
		return 2 * slices.Index(checkOrder, c.Name)
	}
	slices.SortFunc(e.Checks, func(a, b Check) int { return cmp.Compare(rank(a), rank(b)) })
	first := e.Checks[0]
	switch e.Passed = first.Passed; {
	case !e.Passed:
		e.Verdict = "The model does not suit this data. " + first.Finding + " " + first.Advice
	case e.refit == nil:
		e.Verdict = "These rows agree with the model, but are too few or too alike to test its shape. Diagnose more rows."
	default:
		e.Verdict = "The model suits this data: every check passed. Use it as it is."
	}
}

// inflation returns the rows behind the model's least sure group, and a generous
// bound on how much further out that puts new rows.
func inflation(m *fitted.Model) (rows, factor float64) {
	rows = m.RowsPerFeature(floats.Min(m.Params.Weights))
	return min(max(rows-float64(m.K+1), 2), 1e7), math.Pow(m.Optimism(rows), 2)
}

// checkDrift asks whether the parameters suit the rows, given that they are
// estimates: by the rows' distances, and by what a refit gains.
func (e *diagnosis) checkDrift() {
	const tolerated, leastGain = 1.1, 0.02
	m, cells := e.m, floats.Sum(e.total.cells)
	rows, inflated := inflation(m)
	far := e.total.distance / cells
	p := anomaly.F(far/(tolerated*inflated), cells, min(rows*float64(m.D-m.K), 1e7))
	if r := e.refit; r != nil && r.gain > leastGain*float64(e.Tested) {
		// Twice the gain is χ² times this, or up to twice it if k is too large.
		_, own := inflation(r.Model)
		expected := (1 + r.RowsPerFeature(1)/m.RowsPerFeature(1)) * math.Sqrt(inflated*own)
		parameters := fitted.Form{K: r.K, Groups: r.Groups, Diagonal: r.UnitFree()}.Parameters(r.D)
		p = min(p, anomaly.ChiSquare(r.gain/expected, float64(parameters)))
	}
	wrong := fmt.Sprintf("These rows differ from those that the model describes: their squared distance from it is %.3g times what it expects", far)
	if j := e.byRatio()[m.D-1]; e.Features[j].Ratio > 2*inflated {
		wrong += fmt.Sprintf(", and %s is furthest out", e.names[j])
	}
	e.record("drift", 2*p, true, "The rows lie where the model expects them.", wrong+".", FindChange)
}

// byRatio returns the features in rising order of their variance ratio.
func (e *diagnosis) byRatio() []int {
	ratios, order := make([]float64, len(e.Features)), make([]int, len(e.Features))
	for j, f := range e.Features {
		ratios[j] = f.Ratio
	}
	floats.ArgsortStable(ratios, order)
	return order
}

// checkOutliers tests the row that lies furthest along the loadings, and the
// largest residuals by the z with which they are listed.
func (e *diagnosis) checkOutliers() {
	m, t := e.m, e.total
	rows, inflated := inflation(m)
	p := 2 * float64(e.Rows) * anomaly.F(t.furthest/inflated/float64(m.K), float64(m.K), rows)
	wrong := fmt.Sprintf("Row %d is an outlier: it lies %.3g standard deviations out along the model's axes.", t.furthestRow+1, math.Sqrt(t.furthest))
	if !m.UnitFree() {
		rows = min(rows*float64(m.D-m.K), 1e7)
	}
	cells, remedy := floats.Sum(t.cells), CorrectCells
	chance := func(r Residual, variance float64) float64 { return 2 * cells * anomaly.F(r.Z*r.Z/variance, 1, rows) }
	describe := func(r Residual) string {
		return fmt.Sprintf("%s is %.*g where %.*g was expected (z = %s)", e.names[r.Feature], r.Digits(), r.Seen, r.Digits(), r.Expected, zText(r.Z))
	}
	// An outlier stands out from the rest of its feature too.
	top, outlier := e.Largest[0], slices.IndexFunc(e.Largest, func(r Residual) bool {
		return e.significant(chance(r, max(inflated, (t.squares[r.Feature]-r.Z*r.Z)/max(t.cells[r.Feature]-1, 1))))
	})
	switch {
	case outlier >= 0:
		r := e.Largest[outlier]
		wrong, e.wildCell = fmt.Sprintf("Row %d is an outlier: %s.", r.Row+1, describe(r)), e.isWild(r)
	case !e.significant(p):
		wrong = fmt.Sprintf("In row %d, %s. That is too far for the model, but not for a feature as noisy as this one is.", top.Row+1, describe(top))
		remedy = MendNoise
	}
	right := fmt.Sprintf("No cell or row is further out than chance allows: the largest z is %s, among %.0f cells.", zText(top.Z), cells)
	if inflated > 1.5 { // where it raises the bound on z by over a fifth
		right += " The model rests on few rows, which widens that allowance."
	}
	e.record("outliers", min(p, chance(top, inflated)), true, right, wrong, remedy)
}

// isWild reports whether a cell has over a third of its feature's residual variance,
// and lies twice as far out as the last that is listed, unless that is in its row.
func (e *diagnosis) isWild(r Residual) bool {
	last := e.Largest[len(e.Largest)-1]
	return 3*r.Z*r.Z > e.total.squares[r.Feature] && (last.Row == r.Row || r.size() > 2*last.size())
}

// zText gives z as the lists of residuals do.
func zText(z float64) string {
	if math.Abs(z) >= 1e6 {
		return fmt.Sprintf("%+.3g", z)
	}
	return fmt.Sprintf("%+.1f", z)
}

func (e *diagnosis) checkTails(t Tails) {
	e.Kurtosis = t.Kurtosis
	shares := fmt.Sprintf("%.2f%% of them lie beyond 3 standard deviations, against %.2f%% of a Gaussian.", 100*t.Beyond, 100*GaussianBeyond)
	e.record("tails", t.P, t.Beyond > 2*GaussianBeyond, "The residuals' tails are light enough: "+shares, "The residuals have heavy tails: "+shares, Transform)
}

// checkNoise takes each tested feature's variance ratio and its p-value.
func (e *diagnosis) checkNoise(ratios, ps []float64) {
	const tolerated, leastGain = 1.25, 0.005 // the gain is per cell
	r, p := e.refit, 1.0
	for j, ratio := range ratios {
		if q := 2 * float64(r.D) * ps[j]; ratio > tolerated || ratio < 1/tolerated {
			p, e.Features[r.feature(j)].Flagged = min(p, q), e.significant(q)
		}
	}
	seen := slices.DeleteFunc(e.byRatio(), func(j int) bool { return e.Features[j].Cells == 0 })
	lowest, highest := seen[0], seen[len(seen)-1]
	wrong := fmt.Sprintf("The features are not equally noisy: residual variance runs from %.3g times the model's noise in %s to %.3g times in %s.",
		e.Features[lowest].Ratio, e.names[lowest], e.Features[highest].Ratio, e.names[highest])
	if c := e.Comparison; c != nil && !r.Diagonal {
		gain, n := c.Diagonal-c.Isotropic, float64(e.Tested)
		if gain > leastGain*floats.Sum(e.total.cells)/float64(e.Rows) {
			p, e.gains.noise = min(p, anomaly.F(gain*gain/(c.SE*c.SE), 1, n-1)), gain
			wrong += fmt.Sprintf(" Factor analysis gains %.3g ± %.2g in log-likelihood per held-out row.", gain, c.SE)
		}
	}
	remedy := FactorsOrScale
	switch {
	case r.Diagonal:
		remedy = DropRepeats
	case floats.Min(ratios) < 1e-12:
		remedy = DropConstants
	case r.Scaled:
		remedy = Factors
	}
	e.record("noise", p, true, "Each feature's residual variance agrees with the model's noise.", wrong, remedy)
}

func (e *diagnosis) checkClusters(c Clusters) {
	if e.significant(c.P) {
		e.gains.clusters = c.Gain
	}
	whose := "The rows"
	if e.m.Groups > 1 {
		whose = "The rows of one group"
	}
	e.record("clusters", c.P, true, "The latent scores show no split.",
		fmt.Sprintf("%s fall into clusters: %.0f%% of them lie %.3g standard deviations from the rest.", whose, 100*c.Share, c.Separation),
		MoreGroups)
}

func (e *diagnosis) checkDimensions(s Structure) {
	const tolerated = 1.15
	if e.significant(s.P) {
		e.gains.dimensions = s.Gain
	}
	e.record("dimensions", s.P, s.Excess > tolerated, "The residuals share no further direction.",
		fmt.Sprintf("The residuals are correlated: one direction holds %.2g times the variance that chance gives, so k = %d leaves structure out.", s.Excess, e.m.K),
		LargerK)
}

func (e *diagnosis) checkCorrelation(pairs []Pair) {
	const tolerated = 0.1
	e.Correlations = []Correlation{}
	for _, pair := range pairs[:min(len(pairs), listed)] {
		e.Correlations = append(e.Correlations, Correlation{e.refit.feature(pair.A), e.refit.feature(pair.B), pair.R, pair.P})
	}
	if len(pairs) == 0 {
		return
	}
	c := e.Correlations[0]
	e.record("correlation", c.PValue, math.Abs(c.R) > tolerated, "No two features share their noise.",
		fmt.Sprintf("The noise of %s and of %s is correlated (r = %.2f).", e.names[c.A], e.names[c.B], c.R),
		MergeFeatures)
}

func (e *diagnosis) checkBatch(b BatchEffects) {
	const leastShare = 0.005
	ways := []struct {
		Effect
		what string
	}{
		{b.Single, "the residual variance of " + e.names[e.refit.feature(b.Feature)]},
		{b.Residual, "all residual variance"},
		{b.Latent, "the variance of the latent scores"},
		{b.Spread, "the variation in how noisy a row is"},
	}
	p, found := 1.0, []string{}
	for _, way := range ways {
		if q := way.P * float64(len(ways)); way.Share > leastShare {
			if p = min(p, q); e.significant(q) {
				found = append(found, fmt.Sprintf("%.2g%% of %s", min(100*way.Share, 99), way.what))
			}
		}
	}
	e.record("batch", p, true, "The batches look alike.", "There is a batch effect: the label explains "+strings.Join(found, " and ")+".", SeparateBatches)
}
