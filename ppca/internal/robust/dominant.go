package robust

import (
	"context"
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mathext"

	"github.com/goppca/goppca/internal/dense"
	"github.com/goppca/goppca/internal/vec"
	"github.com/goppca/goppca/ppca/internal/data"
	"github.com/goppca/goppca/ppca/internal/fitted"
	"github.com/goppca/goppca/ppca/internal/lingauss"
)

// decisive is the share of an axis's variance from which one row decides it. It is
// under a half, so that two like rows are found.
const decisive = 0.45

// Dominant returns the rows, or their cells, that decide an axis of their fit alone.
func Dominant(ctx context.Context, m *fitted.Model, rows data.Chunk) (*Outliers, error) {
	const chance = 1e-4 // that a Gaussian table has such a row, which few rows for the axes would give it
	o, n, k := &Outliers{}, float64(rows.N), float64(m.K)
	if m.K == 0 || rows.N <= m.K+1 {
		return o, nil
	}
	if clear, err := clearedBySample(ctx, m, rows); clear || err != nil {
		return o, err
	}
	// The latents have unit variance, so |z|²/n is a row's leverage, whose law is Beta.
	found := make([]bool, rows.N)
	err := eachLatent(ctx, m, rows, func(i, _ int, z []float64) {
		h := min(vec.Dot(z, z)/(n-1), 1)
		found[i] = h > decisive && mathext.RegIncBeta((n-k-1)/2, k/2, 1-h) < chance/n
	})
	if err != nil {
		return nil, err
	}
	serial := *m
	serial.Workers = 1
	c, few := m.Params.Components[0], rows.Filter(func(i int) bool { return found[i] })
	err = serial.Inspect(ctx, few, func(p *lingauss.Inspection, i int) {
		number, squares := few.Number(p.Start+i), make([]float64, m.D)
		row := slices.Clone(p.Blocks[0].Row(i))
		for j, x := range row {
			if gap := x - c.Mean[j]; !math.IsNaN(x) {
				squares[j] = gap * gap / c.Noise[j]
			}
		}
		j := floats.MaxIdx(squares)
		if 2*squares[j] < floats.Sum(squares) {
			o.Rows = append(o.Rows, number)
			return
		}
		z, sd := p.Groups[0].Conditionals(&p.Blocks[0], i)
		o.Cells = append(o.Cells, Cell{number, fitted.Cause{Feature: j, Seen: row[j], Expected: row[j] - z[j]*sd[j], Z: z[j]}})
	})
	return o, err
}

// clearedBySample reports whether a sample of complete rows shows the variance of
// every axis, of which it would lack a decisive share if one row had that.
func clearedBySample(ctx context.Context, m *fitted.Model, rows data.Chunk) (bool, error) {
	const size = 500 // rows, which measure a variance to 6%
	step := rows.N/size | 1
	if step == 1 || m.Missing > 0 {
		return false, nil
	}
	sample, squares := rows.Filter(func(i int) bool { return i%step == 0 }), dense.New(m.Workers, m.K)
	err := eachLatent(ctx, m, sample, func(_, worker int, z []float64) {
		for l, v := range z {
			dense.Row(squares, worker)[l] += min(v*v, math.Sqrt(size)) // the row itself may be in the sample
		}
	})
	c := m.Params.Components[0]
	for l := range m.K {
		var signal, seen float64
		for j, w := range dense.Row(c.W, l) {
			signal += w * w / c.Noise[j]
		}
		for worker := range squares.Rows {
			seen += dense.Row(squares, worker)[l] / float64(sample.N)
		}
		if seen < (1-decisive/2)*signal/(1+signal) {
			return false, err
		}
	}
	return true, err
}

// eachLatent calls f, in parallel, on the posterior mean of each row's latent.
func eachLatent(ctx context.Context, m *fitted.Model, rows data.Chunk, f func(i, worker int, z []float64)) error {
	blocks := make([]latents, m.Workers)
	return m.Inspect(ctx, rows, func(p *lingauss.Inspection, i int) { f(p.Start+i, p.Worker, blocks[p.Worker].of(p, i)) })
}

// latents holds the posterior means of a worker's block.
type latents struct{ cells []float64 }

// of returns that of row i. A block's rows must be asked for in order.
func (l *latents) of(p *lingauss.Inspection, i int) []float64 {
	b := &p.Blocks[0]
	z := dense.Reuse(&l.cells, b.N, b.C.K)
	if i == 0 {
		b.Latent(z)
	}
	return dense.Row(z, i)
}
