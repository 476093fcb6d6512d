package report

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/goppca/goppca/cmd/ppca/internal/report/chart"
	"github.com/goppca/goppca/internal/names"
	"github.com/goppca/goppca/ppca"
)

// diagnostics shows each check, and the residuals behind them.
func (s *study) diagnostics(context.Context) (*section, error) {
	out := &section{"diagnostics", "Diagnostics", []figure{s.checks(), s.noiseByFeature(), s.residuals()}}
	if len(s.diagnosis.Batches) > 0 {
		out.Figures = append(out.Figures, s.batches())
	}
	return out, nil
}

func (s *study) checks() figure {
	d, t := s.diagnosis, newTable("", "Check", "#Result", "#p", "Finding")
	drifted := slices.ContainsFunc(d.Checks, func(c ppca.Check) bool { return c.Name == "drift" && !c.Passed })
	for _, c := range d.Checks {
		row := t.add(c.Name, "✓ passed", pValue(c.PValue), names.Clip(strings.TrimSpace(c.Finding+" "+c.Advice), sentence))
		if row[1].Class = "good"; !c.Passed {
			row[1] = cell{Text: "✗ failed", Class: "bad"}
		} else if drifted && c.Name != "outliers" {
			row[1] = cell{Text: "only if refitted", Class: "good"}
			row[3].Text = "Under a copy of the model refitted to these rows: " + row[3].Text
		}
	}
	f := figure{Tables: []*table{t}, Wide: true}
	f.Caption = fmt.Sprintf("A check fails if the departure is both significant and large enough to matter; data drawn from the model fails any at most %s%% of the time. "+
		"Mend failures from the top, since one can cause those below it. "+
		"Drift and outliers judge the model as it is, as do the ratios and residuals below. The other checks, and the correlations, judge its form on a copy refitted to these rows.", number(100*d.Alpha))
	if 0 < d.Tested && d.Tested < d.Rows {
		f.Caption += fmt.Sprintf(" The model's shape was tested on a random %s of the %s rows.", count(d.Tested), count(d.Rows))
	}
	if d.Kurtosis > 0 {
		f.Caption += fmt.Sprintf(" The residuals have a kurtosis of %s, against 3 for a Gaussian.", number(d.Kurtosis))
	}
	if c := d.Comparison; c != nil {
		f.Caption += fmt.Sprintf(" In mean log-density of held-out rows, factor analysis differs from PPCA by %s ± %s.", number(c.Diagonal-c.Isotropic), chart.Number(c.SE, 2))
	}
	return f
}

// noiseByFeature compares each feature's residual variance with the model's noise.
func (s *study) noiseByFeature() figure {
	const ends, listed, mostFeatures = 100, 6, 1000
	fits := s.diagnosis.Features
	order := slices.DeleteFunc(upTo(s.d), func(j int) bool { return fits[j].Cells == 0 })
	slices.SortStableFunc(order, func(a, b int) int { return cmp.Compare(fits[b].Ratio, fits[a].Ratio) })

	t := newTable("The most and the least noisy", "Feature", "#Residual variance", "#Ratio")
	var drawn []int
	for rank, j := range order {
		fromEnd := min(rank, len(order)-1-rank)
		if fromEnd < ends || rank%(len(order)/mostFeatures+1) == 0 {
			drawn = append(drawn, j)
		}
		if fromEnd < listed {
			t.add(s.features[j], number(fits[j].Variance), number(fits[j].Ratio))
		} else if rank == listed {
			t.add(fmt.Sprintf("… %s more", count(len(order)-2*listed)), "", "")
		}
	}
	f := figure{Charts: []*chart.Chart{s.ratioChart(drawn)}, Tables: []*table{t}}
	f.Caption = "The ratio is a feature's residual variance, corrected for its leverage, over the noise variance that the model gives it. " +
		"It is near 1 for every feature if the noise model is right."
	if fits[order[len(order)-1]].Ratio < leastRatio {
		f.Caption += fmt.Sprintf(" Ratios under %s are drawn at that value.", number(leastRatio))
	}
	if len(drawn) < len(order) {
		f.Caption += fmt.Sprintf(" The %d features at each extreme are drawn, and an even sample of the rest.", ends)
	}
	return f
}

// leastRatio keeps a constant feature from squeezing the others on a log scale.
const leastRatio = 0.001

// ratioChart takes features from the noisiest down.
func (s *study) ratioChart(features []int) *chart.Chart {
	agree := chart.Series{Name: "features", Colour: blue}
	differ := chart.Series{Name: "flagged by the noise check", Colour: vermilion, Marker: chart.Triangle}
	short := names.Short(s.m.Features(), shortName)
	text := chart.Series{Kind: chart.Text, Colour: ink}
	for rank, j := range features {
		fit := s.diagnosis.Features[j]
		p := chart.Point{X: float64(j + 1), Y: max(fit.Ratio, leastRatio), Note: short[j]}
		if fit.Flagged {
			differ.Points = append(differ.Points, p)
		} else {
			agree.Points = append(agree.Points, p)
		}
		if len(features) <= 6 || fit.Flagged && (rank < 3 || rank == len(features)-1) {
			text.Points = append(text.Points, p)
		}
	}
	return &chart.Chart{
		Title: "Residual variance by feature", X: chart.Axis{Label: "feature", Whole: true}, Y: chart.Axis{Label: "ratio to the model's noise (log scale)", Log: true},
		Series: []chart.Series{{Kind: chart.Level, Colour: ink, Dashed: true, Points: []chart.Point{{Y: 1}}}, agree, differ, text},
	}
}

// residuals lists the largest residuals and the strongest correlations among them.
func (s *study) residuals() figure {
	d, cells := s.diagnosis, newTable("The largest residuals", "Row", "Feature", "#Seen", "#Expected", "#z")
	for _, r := range d.Largest {
		seen, expected := compared(r.Cause)
		cells.add(s.rowName(r.Row), s.features[r.Feature], seen, expected, signed(r.Z, 1))
	}
	f := figure{Tables: []*table{cells}, Caption: "Expected is what the rest of its row predicts for a cell, and z is the miss in standard deviations."}
	if len(d.Correlations) == 0 {
		return f
	}
	pairs := newTable("The strongest residual correlations", "Feature", "With", "#r", "#p")
	for _, c := range d.Correlations {
		pairs.add(s.features[c.A], s.features[c.B], signed(c.R, 2), pValue(c.PValue))[2].tint(c.R)
	}
	f.Tables = append(f.Tables, pairs)
	f.Caption += fmt.Sprintf(" The model takes the noise of any two features to be uncorrelated; each p allows for all the pairs among the %s searched.", counted(d.Searched, "feature"))
	return f
}

func (s *study) batches() figure {
	const most = 20
	all := s.diagnosis.Batches
	listed := greatest(upTo(len(all)), most, func(a, b int) int { return cmp.Compare(math.Abs(all[a].Shift), math.Abs(all[b].Shift)) })
	slices.Sort(listed)
	t := newTable("Residuals by batch", "Batch", "#Rows", "#Variance ratio", "Most shifted feature", "#Mean z")
	labels := make([]string, len(listed))
	for at, i := range listed {
		labels[at] = all[i].Label
	}
	for at, label := range names.Short(labels, longName) {
		b := all[listed[at]]
		t.add(label, count(b.Rows), number(b.Ratio), s.features[b.Feature], signed(b.Shift, 2))
	}
	f := figure{Tables: []*table{t}, Wide: true, Caption: "Without a batch effect, each batch has a ratio near 1 and no feature with a mean z far from 0."}
	if len(all) > most {
		f.Caption += fmt.Sprintf(" The %d most shifted of the %s batches are listed.", most, count(len(all)))
	}
	return f
}
