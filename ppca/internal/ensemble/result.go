package ensemble

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"slices"
	"strings"

	"gonum.org/v1/gonum/blas"
	"gonum.org/v1/gonum/blas/blas64"

	"github.com/goppca/goppca/backend"
	"github.com/goppca/goppca/internal/dense"
	"github.com/goppca/goppca/internal/vec"
	"github.com/goppca/goppca/ppca/internal/lingauss"
	"github.com/goppca/goppca/ppca/internal/transform"
)

// A Result is a chosen model, in transformed units, and how it came about.
type Result struct {
	lingauss.Mixture
	Ensemble
	Maps  []transform.Map
	Scale []float64 // the features' standard deviations

	Kinds    []Kind // of each member
	Missing  int
	Suspects []Place
	HeldOut  []Outcome
}

// Describe says in a few words what was chosen.
func (r *Result) Describe() string {
	var parts, curves []string
	var mixtures []int
	first := 0
	for at, kind := range r.Kinds {
		axes := r.Components[first].Axes()
		if first += r.Members[at]; kind == Local {
			mixtures = append(mixtures, r.Members[at])
			continue
		}
		parts = append(parts, [...]string{
			Means: "column means", Ridge: "a shrunk covariance", Smooth: "a smoothed covariance",
			Wide: fmt.Sprintf("%d shrunk axes", axes), Bayes: fmt.Sprintf("%d Bayesian axes", axes),
		}[kind])
	}
	slices.Sort(parts)
	switch parts = slices.Compact(parts); len(mixtures) {
	case 0:
	case 1:
		parts = append(parts, fmt.Sprintf("a mixture of %d groups", mixtures[0]))
	default:
		parts = append(parts, fmt.Sprintf("%d mixtures of up to %d groups", len(mixtures), slices.Max(mixtures)))
	}
	text := list(parts)
	if len(parts) > 1 || len(mixtures) > 1 {
		text = "the average of " + text
	}
	counts := map[transform.Curve]int{}
	for _, m := range r.Maps {
		counts[m.Curve]++
	}
	for _, curve := range []transform.Curve{transform.Log, transform.Sqrt} {
		if counts[curve] > 0 {
			curves = append(curves, fmt.Sprintf("the %v of %d", curve, counts[curve]))
		}
	}
	if curves == nil {
		return text
	}
	return fmt.Sprintf("%s, on %s of the %d features", text, list(curves), len(r.Maps))
}

func list(items []string) string {
	last := len(items) - 1
	if last == 0 {
		return items[0]
	}
	return strings.Join(items[:last], ", ") + " and " + items[last]
}

// refit fits the members to the rows, which it overwrites, with no cell held out. The
// result's Spread allows only for extrapolation.
func (t *trial) refit(ctx context.Context, a average, rows blas64.General) (*Result, error) {
	whole := newTable(rows, t.maps, nil, t.spread)
	r := &Result{Maps: t.maps, Scale: whole.scale, Ensemble: Ensemble{Fences: t.fences}}
	fits := map[*candidate]*fit{}
	for m, c := range a.members {
		var err error
		if base := cmp.Or(c.base, c); fits[base] == nil {
			fits[base], err = t.run(ctx, base, whole, nil, base.fits[0], 0, t.Workers)
		}
		if c.base != nil && err == nil {
			fits[c], err = t.run(ctx, c, whole, fits[c.base], nil, -3-m, t.Workers)
		}
		if err != nil {
			return nil, err
		}
		t.progress()
		f, weight := fits[c], share(a.picks, c)/share(a.members, c)/float64(len(a.members))
		r.Kinds, r.Members, r.Weights = append(r.Kinds, c.kind), append(r.Members, len(f.groups)), append(r.Weights, f.weighted(weight).weights...)
		for _, g := range f.groups {
			r.Components = append(r.Components, g.Component)
		}
	}

	var err error
	if r.Spread, err = t.spaces[0].extrapolation(t.Backend.WithWorkers(t.Workers), whole, fits[a.members[0]].member); err != nil {
		return nil, err
	}

	input := inputUnits(t.d)
	err = each(len(r.Components), t.Workers, func(g, _, workers int) error {
		c, err := withNoise(ctx, t.Backend.WithWorkers(workers), r.Components[g])
		r.Components[g] = whole.convert(c, input)
		return err
	})
	_, k := r.Dims()
	r.Mixture = r.Mapped(func(_ int, c lingauss.Component) lingauss.Component { return c.Known(k) })
	return r, err
}

// withNoise returns the same Gaussian with fewer axes than features. A full covariance
// gives its least eigenvalue to the noise.
func withNoise(ctx context.Context, be backend.Backend, c lingauss.Component) (lingauss.Component, error) {
	const least = 1e-13 // of the largest eigenvalue, below which one is rounding error
	d := len(c.Mean)
	if c.W.Rows < d {
		return c, nil
	}
	values, axes := make([]float64, d), dense.New(d-1, d)
	if err := be.Eigen(ctx, blas64.Symmetric{N: d, Stride: d, Data: c.Covariance(be).Data, Uplo: blas.Upper}, values, axes); err != nil {
		return c, err
	}
	noise := max(values[d-1], least*values[0])
	for i := range d - 1 {
		axis := dense.Row(axes, i)
		vec.Scale(axis, lingauss.Orientation(axis, nil)*math.Sqrt(max(0, values[i]-noise)))
	}
	return lingauss.Component{Mean: c.Mean, W: axes, Noise: slices.Repeat([]float64{noise}, d)}, nil
}
