package search

import (
	"context"
	"errors"
	"math"
	"math/rand/v2"
	"slices"

	"gonum.org/v1/gonum/blas/blas64"
	"gonum.org/v1/gonum/floats"

	"github.com/goppca/goppca/internal/dense"
	"github.com/goppca/goppca/internal/vec"
	"github.com/goppca/goppca/ppca/internal/data"
	"github.com/goppca/goppca/ppca/internal/em"
	"github.com/goppca/goppca/ppca/internal/lingauss"
	"github.com/goppca/goppca/ppca/internal/partition"
	"github.com/goppca/goppca/ppca/internal/spectrum"
)

// A partitioner makes the starts of a mixture, each from a partition of rows in memory.
type partitioner struct {
	rows      data.Chunk
	groups, k int

	// The rows' leading principal scores, as they are and with unit variance.
	plain, sphered *partition.Points
}

func (p *Problem) newPartitioner(ctx context.Context) (*partitioner, error) {
	const leastScores = 16 // which cost k-means no more than fewer
	rows, d := p.Data.(data.Chunk), p.features()
	filled := rows
	if p.Columns.Missing > 0 {
		filled = data.Filled(rows, p.Columns.Mean).(data.Chunk)
	}
	s, err := spectrum.Leading(ctx, filled, spectrum.Settings{
		K: min(d-1, max(leastScores, 2*p.Groups+p.K)), Scale: p.UnitFree(), Rough: true, Backend: p.Backend, Workers: p.Workers, Seed: p.Seed,
	})
	if err != nil {
		return nil, err
	}
	basis, values := s.Vectors, s.Values
	if s.Rank == d {
		basis, values = dense.New(d, d), append(values, s.Residual)
		dense.Copy(basis, s.Vectors)
		lingauss.CompleteBasis(basis, d-1)
	}
	var whiten []float64
	if s.Scale != nil {
		whiten = lingauss.Reciprocals(s.Scale)
	}

	be := p.Backend.WithWorkers(1)
	scores, weights := dense.New(rows.N, basis.Rows), make([]float64, rows.N)
	for i := range weights {
		weights[i] = rows.Weight(i)
	}
	err = filled.Scores(ctx, be, p.Workers, basis, s.Mean, whiten, func(first int, block blas64.General, _ []float64) {
		dense.Copy(dense.Rows(scores, first, first+block.Rows), block)
	})
	sphered := lingauss.Scaled(scores, lingauss.Reciprocals(lingauss.Roots(values)))
	return &partitioner{rows, p.Groups, p.K, partition.New(be, scores, weights), partition.New(be, sphered, weights)}, err
}

func (s *partitioner) kMeans(random *rand.Rand) []int { return s.plain.KMeans(random, s.groups) }
func (s *partitioner) spheredKMeans(random *rand.Rand) []int {
	return s.sphered.KMeans(random, s.groups)
}
func (s *partitioner) random(random *rand.Rand) []int { return s.plain.Random(random, s.groups) }

// patches gives each group a few rows for each of a feature's parameters, or an
// eighth of its share if that is more.
func (s *partitioner) patches(random *rand.Rand) []int {
	share := s.rows.N / s.groups
	return s.plain.Patches(random, s.groups, min(share, max(4*(s.k+2), share/8)))
}

// kind returns the kind of start that a way to partition the rows gives.
func (s *partitioner) kind(partition func(*rand.Rand) []int) kind {
	return func(i int) start {
		return func(ctx context.Context, p *Problem) (lingauss.Mixture, error) {
			random := p.random(i)
			return s.fit(ctx, p, partition(random), random)
		}
	}
}

// fit fits a group to the rows of each label, or to a random row if it has none.
func (s *partitioner) fit(ctx context.Context, p *Problem, labels []int, random *rand.Rand) (m lingauss.Mixture, err error) {
	for g := range s.groups {
		part := s.rows.Filter(func(row int) bool { return labels[row] == g })
		if part.N == 0 {
			row := random.IntN(s.rows.N)
			part = s.rows.Slice(row, row+1)
		}
		columns, err := data.Describe(ctx, part, p.Workers)
		if err != nil {
			return m, err
		}
		c, err := p.group(ctx, part, columns)
		if err != nil {
			return m, err
		}
		m.Weights, m.Components = append(m.Weights, columns.Weight), append(m.Components, c)
	}
	floats.Scale(1/floats.Sum(m.Weights), m.Weights)
	return m, nil
}

// group returns a rough fit of one part. A part too small or too flat to fit gets
// a share of the whole data's spread around its own mean.
func (p *Problem) group(ctx context.Context, part data.Chunk, columns *data.Marginals) (lingauss.Component, error) {
	const share = 0.01 // of the variance
	d := p.features()
	for j, seen := range columns.Seen {
		if seen == 0 {
			columns.Seen[j], columns.Mean[j] = columns.Weight, p.Columns.Mean[j]
		}
	}
	c, err := p.closedForm(ctx, part, columns, p.UnitFree())
	left := floats.ScaleTo(make([]float64, d), share, p.Columns.Variance)
	switch {
	case errors.Is(err, em.ErrUnbounded):
		c = p.RandomStart(0)
		c.Mean, c.W = columns.Mean, lingauss.Scaled(c.W, slices.Repeat([]float64{math.Sqrt(share)}, d))
	case err != nil:
		return c, err
	default:
		byFeature := dense.Transposed(c.W)
		for j, variance := range columns.Variance {
			if w := dense.Row(byFeature, j); variance > 0 {
				left[j] = min(c.Noise[j], max(variance-vec.Dot(w, w), share*variance))
			} else if !p.Diagonal {
				left[j] = 0
			}
		}
	}
	if c.Noise = left; !p.Diagonal {
		c.Noise = p.pool(left)
	}
	return c.Raised(p.floor), nil
}
