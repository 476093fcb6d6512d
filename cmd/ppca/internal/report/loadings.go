package report

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"
)

// loadings shows how the features depend on the leading components.
func (s *study) loadings(context.Context) (*section, error) {
	const mostComponents, mostFeatures = 8, 32
	if s.k == 0 {
		return nil, nil
	}
	k := min(s.k, mostComponents)
	f := figure{Wide: k > 3}
	for _, g := range s.shownGroups() {
		w := g.Loadings()
		if !s.sharedUnits() {
			w = standardised(g)
		}
		w = w.Slice(0, s.d, 0, k).(*mat.Dense)
		f.Tables = append(f.Tables, s.loadingTable(g, w, topFeatures(w, mostFeatures)))
	}

	f.Caption = "A loading is the correlation of a feature with a component"
	if s.sharedUnits() {
		f.Caption = "A loading is how far a feature moves, in its own units, when a component rises by one standard deviation"
	}
	f.Caption += ": blue is positive and orange negative. Communality (h²) is the share of the feature's variance under the model that is not noise."
	if s.d > mostFeatures {
		f.Caption += fmt.Sprintf(" Of the %s features, those that load most on each component are listed.", count(s.d))
	}
	if k < s.k {
		f.Caption += fmt.Sprintf(" The first %d of the %d components are shown.", k, s.k)
	}
	f.Caption += s.groupsNote()
	return &section{"loadings", "Loadings", []figure{f}}, nil
}

// standardised returns the loadings of g, which has k > 0, with each feature's
// variance under the model as 1.
func standardised(g group) *mat.Dense {
	w := g.Loadings()
	for j, noise := range g.NoiseVariances() {
		row := w.RawRowView(j)
		floats.Scale(1/math.Sqrt(floats.Dot(row, row)+noise), row)
	}
	return w
}

// topFeatures returns all the rows of w if there are at most limit, and otherwise an
// equal number of the largest in each column.
func topFeatures(w *mat.Dense, limit int) (features []int) {
	d, k := w.Dims()
	if d <= limit {
		return upTo(d)
	}
	rest := upTo(d)
	for l := range k {
		top := greatest(rest, limit/k, func(a, b int) int { return cmp.Compare(math.Abs(w.At(a, l)), math.Abs(w.At(b, l))) })
		features, rest = append(features, top...), slices.DeleteFunc(rest, func(j int) bool { return slices.Contains(top, j) })
	}
	return features
}

func (s *study) loadingTable(g group, w *mat.Dense, features []int) *table {
	heads := []string{"Feature"}
	for l := range w.RawMatrix().Cols {
		heads = append(heads, fmt.Sprintf("#z%d", l+1))
	}
	t := newTable(g.titled("Loadings by feature"), append(heads, "#h²")...)
	largest, signal := max(mat.Max(w), -mat.Min(w)), g.Communalities()
	formats := make([]func(float64) string, w.RawMatrix().Cols)
	for l := range formats { // to about two digits of the column's largest
		size := mat.Norm(w.ColView(l), math.Inf(1))
		if formats[l] = number; size >= 1e-4 {
			formats[l] = func(v float64) string { return signed(v, max(0, 2-int(math.Ceil(math.Log10(size)-0.5)))) }
		}
	}
	for _, j := range features {
		texts := []string{s.features[j]}
		for l, v := range w.RawRowView(j) {
			texts = append(texts, formats[l](v))
		}
		row := t.add(append(texts, percent(signal[j]))...)
		for l, v := range w.RawRowView(j) {
			row[l+1].tint(v / largest)
		}
	}
	return t
}
