package choose

import (
	"cmp"
	"context"
	"fmt"
	"math"

	"gonum.org/v1/gonum/floats"

	"github.com/goppca/goppca/ppca/internal/data"
	"github.com/goppca/goppca/ppca/internal/lingauss"
	"github.com/goppca/goppca/ppca/internal/normal"
	"github.com/goppca/goppca/ppca/internal/spectrum"
)

// count scores the criteria that count the components standing out from the noise,
// and lets one decide if it was asked for, or if the search's choice cannot stand.
//
// That choice is right when the data is k components and a floor of noise. Most
// real spectra fall smoothly to their end, and then enough rows justify any k.
func (s *selector) count(ctx context.Context, asked Criterion) (err error) {
	k := s.K
	if len(s.tried) > 0 {
		k = s.tried[s.choice(s.Criterion)].K
	}
	// The other eigenvalues of a large matrix would cost more than the search did.
	const cheapOrder = 300
	leading := k + 1 + edgeValues
	if order := min(s.Data.N, s.Data.D); order <= max(cheapOrder, leading) || order <= largestSpectrum && (s.All || s.tall() || s.ruledByOutliers(k)) || asked.counts() {
		leading = 0
	}
	var rows data.Source = s.Data
	if !s.closed {
		if rows, err = s.completed(ctx, k, leading == 0 && s.Data.N < s.Data.D); err != nil {
			return err
		}
	}
	whitened, err := s.spectrum(ctx, rows, s.Scaled && s.closed, leading)
	if err != nil {
		return err
	}
	stands := asked != Auto || whitened.hasFloor(k, s.Diagonal)
	if stands && !s.All && !asked.counts() {
		return nil
	}

	correlations, err := s.spectrum(ctx, rows, true, leading)
	if err != nil {
		return err
	}
	parallel, gaps := correlations.parallelRatios(s.Diagonal), correlations.gapRatios()
	// One noisy feature makes a gap too, but a change of units closes it.
	own := whitened.gapRatios()
	gaps = gaps[:min(len(gaps), len(own))]
	for at := range gaps {
		gaps[at] = math.Sqrt(gaps[at] * own[at])
	}
	if leading > 0 && parallelCount(parallel) == len(parallel) {
		return nil // more than k stand out, and how many is not known
	}
	s.record(Parallel, parallel, parallelCount(parallel), len(correlations.Values))
	s.record(Gap, gaps, gapCount(gaps), len(correlations.Values))
	// Strong components raise the mean eigenvalue, and hide weak ones from parallel
	// analysis, but not from the gap below them.
	larger := Parallel
	if s.counts[Gap] > s.counts[Parallel] {
		larger = Gap
	}
	switch count, ok := s.counts[cmp.Or(asked, larger)]; {
	case asked.counts() && !ok:
		return fmt.Errorf("ppca: %d rows of %d varying features have too few eigenvalues for this criterion", s.Data.N, s.Data.D)
	case asked.counts() || ok && !stands && (count < k-1 || s.ruledByOutliers(k)): // by one, the count is as likely to be wrong
		s.Criterion = cmp.Or(asked, larger)
	}
	return nil
}

// ruledByOutliers reports whether held-out rows differ in log-density by over a nat
// for each cell. Then a few far rows have made the choice, which is usually 0.
func (s *selector) ruledByOutliers(k int) bool {
	return s.Criterion == Likelihood && s.at(k).Scores[Likelihood].SE*math.Sqrt(float64(s.Data.N)) > float64(s.Data.D)
}

// record keeps a criterion's count, within the range of k and below the rank, and
// gives its ratios to the candidates up to one past that.
func (s *selector) record(by Criterion, ratios []float64, count, rank int) {
	if len(ratios) == 0 {
		return
	}
	most := max(s.K, min(s.mostK(s.Data.D), rank-1))
	s.counts[by] = max(s.K, min(count, most))
	for k := s.K; k <= min(s.counts[by]+1, most); k++ {
		s.at(k)
	}
	for _, c := range s.tried {
		if 0 < c.K && c.K <= len(ratios) {
			c.Scores[by] = Score{Value: ratios[c.K-1]}
		}
	}
}

// completed returns the rows over the noise's deviations in a model with k
// components. It draws each hole from its posterior, so that rows from that model
// stay so. They are in memory if whole is set.
func (s *selector) completed(ctx context.Context, k int, whole bool) (_ data.Source, err error) {
	m := s.pruned
	if m == nil {
		if m, err = s.Fit(ctx, s.Data, s.request(k, 1)); err != nil {
			return s.Data, err
		}
	}
	if !s.holes {
		return s.Data.Scaled(lingauss.Reciprocals(m.Density.Groups[0].SD)).Compact(ctx, s.Workers)
	}
	// The data itself may be a sample drawn with the same seed.
	seed := normal.Mix(normal.Mix(s.Seed))
	return derivedTable{s.Data, m, func(row []float64, number int, p *lingauss.Inspection, i int) {
		b, random := &p.Blocks[0], normal.ForRow(seed, number)
		copy(row, b.Row(i))
		if holes := b.AppendHoles(nil, i); len(holes) > 0 {
			signal, noise := make([]float64, len(holes)), make([]float64, len(holes))
			b.Perturb(i, &random)
			b.Expected(signal, i, holes)
			random.Fill(noise)
			for h, j := range holes {
				row[j] = signal[h] + b.C.SD[j]*noise[h]
			}
		}
		floats.Div(row, b.C.SD)
	}}.source(ctx, whole)
}

// spectrum returns some leading eigenvalues of rows, or for 0 all of them. Those are
// kept for the next call, which must have the same rows.
func (s *selector) spectrum(ctx context.Context, rows data.Source, scaled bool, leading int) (Spectrum, error) {
	if whole, ok := s.spectra[scaled]; ok {
		return whole, nil
	}
	find, settings := spectrum.All, s.spectrumSettings(leading)
	if settings.Scale, settings.Rough = scaled, leading > 0; leading > 0 {
		find = spectrum.Leading
	}
	r, err := find(ctx, rows, settings)
	if err != nil {
		return Spectrum{}, err
	}
	s.spectra[scaled] = spectrumOf(r, s.Unit)
	return s.spectra[scaled], nil
}
