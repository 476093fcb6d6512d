package ppca

import (
	"context"
	"errors"
	"math"
	"math/rand/v2"
	"slices"

	"gonum.org/v1/gonum/blas"
	"gonum.org/v1/gonum/floats"

	"github.com/goppca/goppca/internal/dense"
	"github.com/goppca/goppca/internal/vec"
	"github.com/goppca/goppca/ppca/internal/data"
	"github.com/goppca/goppca/ppca/internal/lingauss"
	"github.com/goppca/goppca/ppca/internal/partition"
	"github.com/goppca/goppca/ppca/internal/spectrum"
)

// A seeder makes starts for a mixture, each from a partition of a sample.
type seeder struct {
	sample data.Chunk
	floor  []float64

	// The sample's leading principal scores, as they are and with unit variance.
	plain, sphered *partition.Points
}

func (f *fitter) newSeeder(ctx context.Context, sample data.Chunk, floor []float64) (*seeder, error) {
	settings := f.spectrumSettings()
	settings.K, settings.Rough = min(f.d-1, max(16, 2*f.Groups+f.k)), true
	settings.Scale = f.Scale || f.Noise == Diagonal
	filled := data.Filled(sample, f.columns.Mean).(data.Chunk)
	s, err := spectrum.Leading(ctx, filled, settings)
	if err != nil {
		return nil, err
	}
	basis, values := s.Vectors, s.Values
	if s.Rank == f.d {
		basis, values = dense.New(f.d, f.d), append(values, s.Residual)
		dense.Copy(basis, s.Vectors)
		complete(basis, f.d-1)
	}
	if s.Scale != nil {
		basis = lingauss.Scaled(basis, lingauss.Reciprocals(s.Scale))
	}

	be := f.Backend.WithWorkers(1)
	scores, weights := dense.New(sample.N, basis.Rows), make([]float64, sample.N)
	var tile, centred []float64
	err = data.Visit(ctx, filled, 1, 32, func(_ int, run data.Chunk, lo, hi int) error {
		x, r := run.Tile(lo, hi, 0, f.d, &tile), dense.Reuse(&centred, hi-lo, f.d)
		for i := range x.Rows {
			floats.SubTo(dense.Row(r, i), dense.Row(x, i), s.Mean)
			weights[lo+i] = run.Weight(lo + i)
		}
		be.Gemm(blas.NoTrans, blas.Trans, 1, r, basis, 0, dense.Rows(scores, lo, hi))
		return nil
	})
	sphered := lingauss.Scaled(scores, lingauss.Reciprocals(lingauss.Roots(values)))
	return &seeder{sample, floor, partition.New(be, scores, weights), partition.New(be, sphered, weights)}, err
}

// labels returns the partition behind start i. The kinds take turns: k-means
// finds groups that lie apart, and the others find groups that cross.
func (s *seeder) labels(f *fitter, random *rand.Rand, i int) []int {
	patch := min(s.sample.N/f.Groups, max(4*(f.k+2), s.sample.N/f.Groups/8))
	switch {
	case i == 0 || i%8 == 4:
		return s.plain.KMeans(random, f.Groups)
	case i%16 == 2:
		return s.sphered.KMeans(random, f.Groups)
	case i%2 == 1:
		return s.plain.Random(random, f.Groups)
	}
	return s.plain.Patches(random, f.Groups, patch)
}

// start returns start i.
func (s *seeder) start(ctx context.Context, f *fitter, i int) (m lingauss.Mixture, err error) {
	random := f.randomFor(i)
	labels := s.labels(f, random, i)
	for g := range f.Groups {
		part := s.sample.Filter(func(row int) bool { return labels[row] == g })
		if part.N == 0 {
			row := random.IntN(s.sample.N)
			part = s.sample.Slice(row, row+1)
		}
		columns, err := lingauss.Describe(ctx, part, f.Workers)
		if err != nil {
			return m, err
		}
		c, err := s.component(ctx, f, part, columns)
		if err != nil {
			return m, err
		}
		m.Weights, m.Components = append(m.Weights, columns.Weight), append(m.Components, c)
	}
	floats.Scale(1/floats.Sum(m.Weights), m.Weights)
	return m, nil
}

// component returns a rough fit of one part. A part too small or too flat to
// fit gets a share of the whole data's spread around its own mean.
func (s *seeder) component(ctx context.Context, f *fitter, part data.Chunk, columns *lingauss.Columns) (lingauss.Component, error) {
	const share = 0.01
	for j, seen := range columns.Seen {
		if seen == 0 {
			columns.Seen[j], columns.Mean[j] = columns.Weight, f.columns.Mean[j]
		}
	}
	c, err := f.filledStart(ctx, part, columns, f.Scale || f.Noise == Diagonal)
	left := floats.ScaleTo(make([]float64, f.d), share, f.columns.Variance)
	switch {
	case errors.Is(err, ErrDegenerate):
		c = f.randomStart(0)
		c.Mean, c.W = columns.Mean, lingauss.Scaled(c.W, slices.Repeat([]float64{math.Sqrt(share)}, f.d))
	case err != nil:
		return c, err
	default:
		byFeature := dense.Transposed(c.W)
		for j, variance := range columns.Variance {
			if w := dense.Row(byFeature, j); variance > 0 {
				left[j] = min(c.Noise[j], max(variance-vec.Dot(w, w), share*variance))
			} else if f.Noise == Isotropic {
				left[j] = 0
			}
		}
	}
	if c.Noise = left; f.Noise == Isotropic {
		c.Noise = pooledNoise(pooled(left, f.scale()), f.scale(), f.d)
	}
	return raised(c, s.floor), nil
}

// raised returns c with no noise variance under its floor.
func raised(c lingauss.Component, floor []float64) lingauss.Component {
	c.Noise = slices.Clone(c.Noise)
	for j, least := range floor {
		c.Noise[j] = max(c.Noise[j], least)
	}
	return c
}

// without returns m less one of its groups.
func without(m lingauss.Mixture, g int) lingauss.Mixture {
	m.Components = slices.Delete(slices.Clone(m.Components), g, g+1)
	m.Weights = slices.Delete(slices.Clone(m.Weights), g, g+1)
	floats.Scale(1/floats.Sum(m.Weights), m.Weights)
	return m
}

// split returns m with group g cut in two across its longest axis, or across a
// random one if it has none.
func (f *fitter) split(ctx context.Context, m lingauss.Mixture, g int) (lingauss.Mixture, error) {
	// The mean and standard deviation of one half of a standard normal.
	const offset, width = 0.8, 0.6
	c, _, err := m.Components[g].Canonical(ctx, f.Backend.WithWorkers(f.Workers))
	if err != nil {
		return m, err
	}
	random, across := rand.New(rand.NewPCG(f.Seed, 3)), lingauss.Roots(c.Noise)
	for j := range across {
		across[j] *= random.NormFloat64() / math.Sqrt(float64(f.d))
	}
	if f.k > 0 {
		axis := dense.Row(c.W, 0)
		vec.Axpy(across, orientation(axis, lingauss.Roots(c.Noise)), axis)
		floats.Scale(width, axis)
	}
	one, other := c.Clone(), c.Clone()
	vec.Axpy(one.Mean, offset, across)
	vec.Axpy(other.Mean, -offset, across)
	m = lingauss.Mixture{Weights: append(slices.Clone(m.Weights), m.Weights[g]/2), Components: append(slices.Clone(m.Components), other)}
	m.Weights[g], m.Components[g] = m.Weights[g]/2, one
	return m, nil
}
