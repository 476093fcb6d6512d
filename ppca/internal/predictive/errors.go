// Package predictive gives the error bars and draws of missing cells.
//
// A model's own conditional variance takes its parameters as known, and under
// PPCA gives every feature the same noise. The [Errors] of a fit mend both, and
// allow for two things that no model of the observed cells can know: what lies
// beyond the rows that have a feature, and how features that are never seen
// together covary. They change no fill.
package predictive

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mathext"

	"github.com/goppca/goppca/internal/vec"
	"github.com/goppca/goppca/ppca/internal/lingauss"
)

// Errors are what a fit knows of its own errors. The tags are the model file's.
type Errors struct {
	Groups []Group `json:"groups"`
	Gaps   []Gap   `json:"never_together,omitempty"`
}

// A Group holds the errors of one component. The covariance of a feature's
// coefficients [w; μ], over the component's axes that are not zero, is its Noise
// times its Leverage times the identity, unless it has one of its own.
type Group struct {
	Noise    []float64 `json:"noise_variance"`
	Leverage []float64 `json:"leverage"` // one for each feature, or one for all
	Own      []Own     `json:"covariances,omitempty"`
}

// Own describes a feature that has few cells for its coefficients.
type Own struct {
	Feature    int       `json:"feature"`
	Mean       float64   `json:"observed_mean"`
	Covariance []float64 `json:"covariance"` // packed, and divided by the feature's Noise
}

// OfComplete returns the errors of c, which maximises the likelihood of complete
// rows whose features have the given variances. They count as the greater of their
// number and their weight.
func OfComplete(c lingauss.Component, variances []float64, rows int, weight float64, unitFree bool) *Errors {
	// A feature's signal is right to this share of itself, by the promise on WWᵀ.
	// Where that leaves its residual in doubt, the model's noise stands.
	const accuracy = 1e-5
	n := max(float64(rows), weight)
	r := lingauss.Residuals{Cells: []float64{n}, Spent: []float64{float64(c.Axes() + 1)}, Squares: c.Variances()}
	for j, modelled := range r.Squares {
		excess, doubt := variances[j]-modelled, accuracy*max(modelled-c.Noise[j], 0)
		r.Squares[j] = n * max(0, c.Noise[j]+math.Copysign(max(math.Abs(excess)-doubt, 0), excess))
	}
	return &Errors{Groups: []Group{newGroup(c, r, unitFree, 0)}}
}

// Following returns the errors of a mixture that has learnt on from the one that e
// describes. Each feature's own noise rises with the model's. It does not fall with
// it, since a step up the likelihood may only be overfitting. e may be nil.
func (e *Errors) Following(before, after lingauss.Mixture) *Errors {
	if e == nil {
		return nil
	}
	next := &Errors{Groups: slices.Clone(e.Groups), Gaps: e.Gaps}
	for g := range next.Groups {
		group, was, is := &next.Groups[g], before.Components[g], after.Components[g]
		group.Noise = slices.Clone(group.Noise)
		for j := range group.Noise {
			group.Noise[j] *= max(1, is.Noise[j]/was.Noise[j])
		}
		if is.Axes() != was.Axes() {
			group.Own = nil
		}
	}
	return next
}

// at returns entry j of a list that has one entry for each feature, or one for all.
func at(list []float64, j int) float64 { return list[min(j, len(list)-1)] }

// newGroup returns the errors of c, given its residuals, with covariances of at
// most so many numbers. In a fit that is free of the features' units, they are too.
func newGroup(c lingauss.Component, r lingauss.Residuals, unitFree bool, most int) Group {
	g := Group{Noise: ownNoise(c.Noise, r, unitFree)}
	if _, packed := r.Covariance(0); packed == nil {
		g.Leverage = []float64{1 / max(r.Cells[0], 1)}
		return g
	}

	// Below this mean leverage, the shape of the covariance moves no error bar by more than a few percent.
	const negligible = 0.05
	n, fullest := c.W.Rows+1, slices.Max(r.Cells)
	var own []int
	for j, cells := range r.Cells {
		factor, packed := r.Covariance(j)
		trace := 0.0
		for l := range n {
			trace += factor * packed[vec.Packed(l)+l]
		}
		if g.Leverage = append(g.Leverage, trace/float64(n)); trace > negligible && cells < fullest*(1-1e-9) {
			own = append(own, j)
		}
	}
	slices.SortStableFunc(own, func(a, b int) int { return cmp.Compare(g.Leverage[b], g.Leverage[a]) })
	own = own[:min(len(own), most/vec.Packed(n))]
	slices.Sort(own)
	for _, j := range own {
		factor, packed := r.Covariance(j)
		g.Own = append(g.Own, Own{j, r.Mean[j], floats.ScaleTo(make([]float64, len(packed)), factor, packed)})
	}
	return g
}

// ownNoise returns the variance to expect of a new residual of each feature.
//
// The log of a variance with ν degrees of freedom has the variance ψ′(ν/2). Where
// the features share their units, the logs are drawn towards their mean, by as
// much as their spread beyond that allows (Smyth 2004 does so for the variances
// themselves, which would not suit mixed units). The doubt that is left widens
// the result, as Student's t does.
func ownNoise(noise []float64, r lingauss.Residuals, unitFree bool) []float64 {
	const (
		leastFreedom = 0.5 // of a feature that has an estimate of its own
		mostDoubt    = 2   // in a log-variance: that of about one degree of freedom
	)
	logs, doubts := make([]float64, len(noise)), make([]float64, len(noise))
	var last, bias, doubt, weight, mean, spread float64
	for j := range logs {
		squares, freedom := r.Squares[j], max(at(r.Cells, j)-at(r.Spent, j), 0)
		if unitFree { // the model's noise is then near the feature's own, and counts as a cell
			squares, freedom = squares+noise[j], freedom+1
		}
		if doubts[j] = math.Inf(1); freedom < leastFreedom || !(squares > 1e-20*noise[j]*freedom) {
			continue
		}
		if freedom != last {
			last, bias, doubt = freedom, mathext.Digamma(freedom/2)-math.Log(freedom/2), trigamma(freedom/2)
		}
		logs[j], doubts[j] = math.Log(squares/freedom/noise[j])-bias, doubt
		weight, mean = weight+1/(1+doubt), mean+logs[j]/(1+doubt)
	}
	if weight > 0 {
		mean /= weight
	}
	for j, doubt := range doubts {
		if !math.IsInf(doubt, 1) {
			spread += ((logs[j]-mean)*(logs[j]-mean) - doubt) / (1 + doubt) / weight
		}
	}
	spread = max(spread, 0)
	for j, doubt := range doubts {
		estimate, left := logs[j], doubt
		if !unitFree {
			trust := spread / (spread + doubt)
			estimate, left = mean+trust*(logs[j]-mean), (1-trust)*spread
		}
		if cells := at(r.Cells, j); math.IsInf(doubt, 1) && cells > at(r.Spent, j)+1 {
			estimate -= math.Log(cells) // constant so far, so at most about one cell in these differs
		}
		logs[j] = max(noise[j]*math.Exp(estimate+min(left, mostDoubt)/2), lingauss.SmallestNoise)
	}
	return logs
}

// trigamma returns ψ′(x) to three digits, by its recurrence and its asymptotic series.
func trigamma(x float64) float64 {
	y := x + 2
	return 1/(x*x) + 1/((x+1)*(x+1)) + (1+(0.5+1/(6*y))/y)/y
}

// Check reports whether e, which came from outside, suits the mixture.
func (e *Errors) Check(m lingauss.Mixture) error {
	d, _ := m.Dims()
	if len(e.Groups) != len(m.Components) {
		return fmt.Errorf("it has %d groups, and the model %d", len(e.Groups), len(m.Components))
	}
	outside := func(j int) bool { return j < 0 || j >= d }
	for g, group := range e.Groups {
		c := m.Components[g]
		if len(group.Noise) != d || len(group.Leverage) != 1 && len(group.Leverage) != d || slices.Min(group.Leverage) < 0 {
			return fmt.Errorf("noise_variance must be %d numbers, and leverage 1 or %d that are not negative", d, d)
		}
		for j, noise := range group.Noise {
			if ratio := noise / c.Noise[j]; !(noise >= lingauss.SmallestNoise && 1e-100 < ratio && ratio < 1e100) {
				return fmt.Errorf("the noise of feature %d is out of all proportion to the model's", j)
			}
		}
		size := vec.Packed(c.Axes() + 1)
		if slices.ContainsFunc(group.Own, func(o Own) bool { return outside(o.Feature) || len(o.Covariance) != size }) {
			return fmt.Errorf("each of covariances must have a feature under %d, and %d numbers", d, size)
		}
	}
	if len(e.Gaps) > mostGaps || slices.ContainsFunc(e.Gaps, func(g Gap) bool { return slices.ContainsFunc(slices.Concat(g.Features, g.Apart), outside) }) {
		return errors.New("never_together is too long, or names a feature that the model lacks")
	}
	return nil
}
