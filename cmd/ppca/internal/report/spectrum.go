package report

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"strconv"

	"gonum.org/v1/gonum/floats"

	"github.com/goppca/goppca/backend"
	"github.com/goppca/goppca/cmd/ppca/internal/report/chart"
	"github.com/goppca/goppca/internal/dense"
	"github.com/goppca/goppca/ppca"
)

// spectrum shows the eigenvalues of the data against the model's noise.
func (s *study) spectrum(ctx context.Context) (*section, error) {
	const longestSide = 1000 // bounds the lesser side of a matrix to decompose
	var f figure
	used, all := 0, 0
	for _, g := range s.shownGroups() {
		rows := s.sample(g.rows, s.n)
		if s.d > longestSide {
			rows = first(rows, max(longestSide, 2*s.k))
		}
		if len(rows) < 2 {
			continue
		}
		values, err := s.eigenvalues(ctx, g, rows)
		if err != nil {
			return nil, err
		}
		f.Charts, used, all = append(f.Charts, s.spectrumChart(g, values, len(rows))), used+len(rows), all+len(g.rows)
	}
	if len(s.groups) > 1 {
		f.Tables = []*table{s.groupTable()}
	} else if s.k > 0 {
		f.Tables = []*table{s.componentTable(s.groups[0])}
	}
	f.Caption = s.spectrumCaption(used, all)
	return &section{"spectrum", "Spectrum", []figure{f}}, nil
}

func (s *study) spectrumCaption(used, all int) string {
	if used == 0 {
		return "The rows are too few to have a spectrum."
	}
	text := "Each dot is the variance of the data along one of its principal axes, from the largest down. " +
		"If k is right, those left out lie in the band that pure noise would fill; dots well above it are structure that a larger k would take in."
	if s.m.Noise() == ppca.Diagonal {
		text += " Each feature is divided by its noise's standard deviation, so the floor is 1." +
			" Shares are of the variance along the model's principal axes, as in ppca fit, and not of its factors."
		if s.m.Scale() == nil {
			text += " They depend on the features' units, since the fit did not standardise."
		}
	}
	if s.d > used {
		text += " With more features than rows, most eigenvalues are 0, and noise puts the rest far above the floor."
	}
	if s.missing() > 0 {
		text += " Holes are filled with draws from the model, which moves the dots towards it."
	}
	if used < all {
		text += fmt.Sprintf(" The eigenvalues are those of a random %s of the %s rows.", count(used), count(all))
	}
	return text + s.membersNote()
}

// floor returns the noise variance of g in the units of its spectrum.
func (s *study) floor(g group) float64 {
	if g.Noise() == ppca.Diagonal {
		return 1
	}
	scale := s.scale()[0]
	return g.NoiseVariances()[0] / scale / scale
}

// eigenvalues returns those of the covariance of some rows, in units in which
// the noise of every feature is the floor.
func (s *study) eigenvalues(ctx context.Context, g group, rows []int) ([]float64, error) {
	x, err := s.completed(g.Model, rows)
	if err != nil {
		return nil, err
	}
	n, origin, mean, units := float64(len(rows)), g.Mean(), make([]float64, s.d), g.NoiseVariances()
	for j, noise := range units {
		units[j] = math.Sqrt(noise) * math.Sqrt(n)
	}
	for i := range rows {
		floats.Sub(x.RawRowView(i), origin)
		floats.Div(x.RawRowView(i), units)
		floats.AddScaled(mean, 1/n, x.RawRowView(i))
	}
	for i := range rows {
		floats.Sub(x.RawRowView(i), mean)
	}
	values := make([]float64, min(len(rows), s.d))
	if err := cmp.Or(s.Backend, backend.Default()).SVD(ctx, x.RawMatrix(), values, dense.New(0, s.d)); err != nil {
		return nil, err
	}
	floats.Mul(values, values)
	floats.Scale(s.floor(g), values)
	return first(values, len(rows)-1), nil
}

// noiseBand returns the range, by the law of Marchenko and Pastur, in which pure
// noise puts the eigenvalues of n rows beyond the first k.
func (s *study) noiseBand(g group, n int) (low, high float64) {
	noise, spent := s.floor(g), float64(s.k+1)
	if fitted := g.weight * float64(s.m.Summary().Rows); fitted > spent+1 {
		noise *= fitted / (fitted - spent) // maximum likelihood falls short by as much
	}
	a, b := math.Sqrt(max(float64(n)-spent, 1)), math.Sqrt(float64(s.d-s.k))
	return noise * (a - b) * (a - b) / float64(n), noise * (a + b) * (a + b) / float64(n)
}

func (s *study) spectrumChart(g group, values []float64, n int) *chart.Chart {
	const beyond, most, negligible = 30, 500, 1e-6
	floor := s.floor(g)
	kept := chart.Series{Name: "kept", Colour: blue, Radius: 3.6}
	left := chart.Series{Name: "left out", Colour: vermilion, Marker: chart.Ring, Radius: 3.2}
	least := floor
	for i, value := range first(values, min(s.k+beyond, most)) {
		p := chart.Point{X: float64(i + 1), Y: value, Note: number(value)}
		switch {
		case value < negligible*floor:
			continue
		case i < s.k:
			kept.Points = append(kept.Points, p)
		default:
			left.Points = append(left.Points, p)
		}
		least = min(least, value)
	}
	low, high := s.noiseBand(g, n)
	c := &chart.Chart{Title: g.titled("Eigenvalues of the data"), X: chart.Axis{Label: "rank", Whole: true}, Y: chart.Axis{Label: "variance (log scale)", Log: true}}
	if g.Noise() == ppca.Diagonal {
		c.Y.Label = "variance over the noise (log scale)"
	}
	c.Add(
		chart.Series{Name: "range of pure noise", Kind: chart.Level, Colour: grey, Points: []chart.Point{{Y: max(low, least/2)}, {Y: high}}},
		chart.Series{Name: "noise floor, " + number(floor), Kind: chart.Level, Colour: ink, Dashed: true, Points: []chart.Point{{Y: floor}}},
		kept, left)
	return c
}

func (s *study) componentTable(g group) *table {
	const most = 12
	t, shares := newTable("Variance explained by the model", "Component", "#Variance", "#Share", "#Cumulative"), g.ExplainedVariance()
	for l, share := range shares {
		name := strconv.Itoa(l + 1)
		if l == most-1 && s.k > most {
			t.add(fmt.Sprintf("%s to %d", name, s.k), chart.Number(floats.Sum(g.Eigenvalues()[l:]), 4), percent(floats.Sum(shares[l:])), percent(floats.Sum(shares)))
			break
		}
		t.add(name, chart.Number(g.Eigenvalues()[l], 4), percent(share), percent(floats.Sum(shares[:l+1])))[2].tint(share / floats.Max(shares))
	}
	return t
}

func (s *study) groupTable() *table {
	t := newTable("Groups", "Group", "#Weight", "#Rows", "#Variance explained")
	for i, g := range first(s.groups, 50) {
		t.add(strconv.Itoa(i+1), percent(g.weight), count(len(g.rows)), percent(floats.Sum(g.ExplainedVariance())))[1].tint(g.weight)
	}
	return t
}
