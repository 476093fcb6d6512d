package report

import (
	"cmp"
	"fmt"
	"slices"

	"gonum.org/v1/gonum/floats"

	"github.com/goppca/goppca/cmd/ppca/internal/report/chart"
	"github.com/goppca/goppca/internal/names"
	"github.com/goppca/goppca/ppca"
)

// page returns the head of the report: the verdict and the main facts.
func (s *study) page() *page {
	p := &page{
		Title:    s.kind() + " of " + names.Clip(cmp.Or(s.DataName, "a table"), longName),
		Subtitle: s.provenance(),
		Passed:   s.diagnosis.Passed,
		Verdict:  names.Clip(s.diagnosis.Verdict, sentence),
		Facts:    []fact{s.dataFact(), s.modelFact(), s.explainedFact(), s.noiseFact(), s.likelihoodFact(), s.anomalyFact()},
	}
	if s.runsNote != "" {
		p.Warnings = append(p.Warnings, s.runsNote)
	}
	if s.curves != nil {
		p.Subtitle += " Its variances, loadings and plots are of the transformed features; cells are quoted in the input's units."
	}
	if fit := s.m.Summary(); fit.Rows > 0 && !fit.Converged {
		p.Warnings = append(p.Warnings, "The fit stopped before it converged, so everything here is provisional. Fit again with a larger --max-iter.")
	}
	if floored := s.m.AtFloor(); len(floored) > 0 {
		p.Warnings = append(p.Warnings, fmt.Sprintf("The fit held the noise of %s at its floor, among them %s: the model takes them to be all but exact.",
			counted(len(floored), "feature"), s.features[floored[0]]))
	}
	return p
}

func (s *study) kind() string {
	switch diagonal, mixture := s.m.Noise() == ppca.Diagonal, len(s.groups) > 1; {
	case diagonal && mixture:
		return "Mixture factor analysis"
	case diagonal:
		return "Factor analysis"
	case mixture:
		return "Mixture PPCA"
	}
	return "Probabilistic PCA"
}

func (s *study) provenance() string {
	text := "The model"
	if s.ModelName != "" {
		text += " " + names.Clip(s.ModelName, longName)
	}
	if fit := s.m.Summary(); fit.Rows > 0 {
		return fmt.Sprintf("%s was fitted to %s (method %v, backend %s).", text, counted(fit.Rows, "row"), fit.Method, names.Clip(fit.Backend, shortName))
	}
	return text + " has no record of a fit."
}

func (s *study) dataFact() fact {
	f := fact{"Rows × features", count(s.n) + " × " + count(s.d), "no missing cells"}
	if missing := s.missing() + (s.n-len(s.rows))*s.d; missing > 0 {
		f.Detail = fmt.Sprintf("%s missing (%s)", count(missing), percent(float64(missing)/float64(s.n*s.d)))
	}
	return f
}

func (s *study) modelFact() fact {
	f := fact{"Model", fmt.Sprintf("k = %d", s.k), s.m.Noise().String() + " noise"}
	if len(s.groups) > 1 {
		f.Value = fmt.Sprintf("%d groups, %s", len(s.groups), f.Value)
	}
	if s.m.Scale() != nil {
		f.Detail += ", standardised"
	}
	if s.curves != nil {
		f.Detail += ", transformed"
	}
	return f
}

func (s *study) explainedFact() fact {
	f, share := fact{Name: "Variance explained", Detail: "by " + counted(s.k, "component")}, 0.0
	for _, g := range s.groups {
		share += g.weight * floats.Sum(g.ExplainedVariance())
	}
	if f.Value = percent(share); len(s.groups) > 1 {
		f.Detail = "within the groups"
	}
	return f
}

// noiseFact is in the input's units, as the summary of a fit is.
func (s *study) noiseFact() fact {
	var all []float64
	for _, g := range s.groups {
		all = append(all, g.NoiseVariances()...)
	}
	f := fact{"Noise variance", chart.Number(slices.Min(all), 4) + " to " + chart.Number(slices.Max(all), 4), "by feature"}
	switch mixture := len(s.groups) > 1; {
	case mixture && s.sharedUnits():
		f.Detail = "by group"
	case mixture:
		f.Detail = "by feature and group"
	case s.sharedUnits():
		f.Value, f.Detail = chart.Number(all[0], 4), "in every feature"
	case s.m.Noise() == ppca.Isotropic:
		f.Detail = number(s.floor(s.groups[0])) + " once standardised"
	}
	return f
}

func (s *study) likelihoodFact() fact {
	total := 0.0
	for _, a := range s.assessed {
		total += a.LogProb
	}
	return fact{"Log-likelihood per row", chart.Number(total/float64(s.n), 5), chart.Number(total, 8) + " in all"}
}

func (s *study) anomalyFact() fact {
	c, calibrated := s.m.Calibration()
	if !calibrated {
		return fact{"Anomalies", "not judged", "needs ppca calibrate"}
	}
	flagged := 0
	for _, a := range s.assessed {
		if a.Anomaly {
			flagged++
		}
	}
	return fact{"Anomalies", count(flagged), fmt.Sprintf("chance gives about %s", chart.Number(c.Alpha*float64(len(s.rows)), 2))}
}
