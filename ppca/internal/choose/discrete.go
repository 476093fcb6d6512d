package choose

import (
	"context"
	"maps"
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/stat/distuv"

	"github.com/goppca/goppca/ppca/internal/fitted"
	"github.com/goppca/goppca/ppca/internal/lingauss"
)

// discreteFeatures returns the weight of each value of each feature, or nil for a
// feature that takes many.
func (s *selector) discreteFeatures() []map[float64]float64 {
	const mostValues = 11 // as on a scale from 0 to 10
	tallies, stored, open := make([]map[float64]float64, s.Data.D), make([]int, s.Data.D), 0
	for j, seen := range s.columns.Seen {
		if seen > 2*mostValues*s.columns.Weight/float64(s.Data.N) {
			tallies[j], open = map[float64]float64{}, open+1
		}
	}
	add := func(j int, value, weight float64) {
		if stored[j]++; tallies[j] != nil && !math.IsNaN(value) {
			if tallies[j][value] += weight; len(tallies[j]) > mostValues {
				tallies[j], open = nil, open-1
			}
		}
	}
	for i, row := range s.Data.Rows() {
		for e, value := range row.Values {
			add(row.Column(e), value, s.Data.Weight(i))
		}
		if open == 0 {
			break
		}
	}
	for j, tally := range tallies {
		if tally != nil && stored[j] < s.Data.N { // the rest are a sparse matrix's zeros
			absent := s.columns.Seen[j]
			for _, value := range slices.Sorted(maps.Keys(tally)) {
				absent -= tally[value]
			}
			add(j, 0, absent)
		}
	}
	if open == 0 {
		return nil
	}
	return tallies
}

// discreteGain returns the part of a mixture's log-likelihood that is no sign of groups.
// No rating or flag is Gaussian, so a mixture gains on such features even if they are
// independent. That gain is taken back, but no more of it than the entropy of the
// rows' groups (Biernacki, Celeux and Govaert 2000), which spares groups that lie apart.
func (s *selector) discreteGain(ctx context.Context, m *fitted.Model) (float64, error) {
	if m.Groups == 1 || s.discrete == nil {
		return 0, nil
	}
	variances, logs, gain := make([][]float64, m.Groups), make([]float64, m.Groups), 0.0
	for g, c := range m.Params.Components {
		variances[g] = c.Variances()
	}
	for j, tally := range s.discrete {
		one, own := distuv.Normal{Mu: s.columns.Mean[j], Sigma: math.Sqrt(s.columns.Variance[j])}, 0.0
		for _, value := range slices.Sorted(maps.Keys(tally)) {
			for g, c := range m.Params.Components {
				logs[g] = math.Log(m.Params.Weights[g]) + distuv.Normal{Mu: c.Mean[j], Sigma: math.Sqrt(variances[g][j])}.LogProb(value)
			}
			own += tally[value] * (floats.LogSumExp(logs) - one.LogProb(value))
		}
		gain += max(own, 0)
	}
	entropies := make([]float64, s.Data.N)
	err := m.Inspect(ctx, s.Data, func(p *lingauss.Inspection, i int) {
		for g := range m.Groups {
			if share := p.Share(g, i); share > 0 {
				entropies[p.Start+i] -= s.Data.Weight(p.Start+i) * share * math.Log(share)
			}
		}
	})
	return s.Unit * min(gain, floats.Sum(entropies)), err
}
