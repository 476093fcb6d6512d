package ppca

import (
	"context"
	"fmt"
	"math"

	"gonum.org/v1/gonum/mat"

	"github.com/goppca/goppca/internal/dense"
	"github.com/goppca/goppca/ppca/internal/anomaly"
	"github.com/goppca/goppca/ppca/internal/data"
	"github.com/goppca/goppca/ppca/internal/fitted"
	"github.com/goppca/goppca/ppca/internal/lingauss"
)

// An Assessment says how unusual a row is. In a mixture, all but LogProb refer
// to the row's likeliest group.
type Assessment struct {
	LogProb float64
	Cells   int // that are observed
	Group   int

	// T2 is Hotelling's statistic: how far out the row lies along the loadings.
	// Residual is how far it lies from them, in units of the noise variance.
	// Their sum is the squared Mahalanobis distance.
	T2, Residual float64

	// PValue is the share of ordinary rows that are at least as unusual, and
	// Anomaly says that it is at most the calibration's Alpha. They are NaN and
	// false unless the model comes from [Calibrate].
	PValue  float64
	Anomaly bool

	// Causes has, for an anomaly, the feature that is most to blame and up to two
	// more with |Z| ≥ 3.
	Causes []Cause
}

// NominalP returns the χ² p-value of the row's distance. It takes the model for
// the exact truth, so on real data it is usually far too small.
func (a Assessment) NominalP() float64 { return anomaly.ChiSquare(a.T2+a.Residual, float64(a.Cells)) }

// A Cause compares a cell with what the rest of its row predicts. Its fields are
//
//	Feature         int      counted from 0
//	Seen, Expected  float64
//	Z               float64  Seen − Expected, in conditional standard deviations
//
// and its method Digits returns the significant digits that tell Seen from Expected.
type Cause = fitted.Cause

// Assess returns an assessment of each row of x, from its observed cells.
func (m *Model) Assess(x mat.Matrix) (_ []Assessment, err error) {
	defer guard(&err)
	data, err := prepare(x, m.d)
	if err != nil {
		return nil, err
	}
	all := make([]Assessment, data.N)
	err = m.inspect(context.Background(), data, func(p *lingauss.Inspection, i int) { all[p.Start+i] = m.assess(p, i) })
	if err != nil {
		return nil, err
	}
	return all, nil
}

func (m *Model) assess(p *lingauss.Inspection, i int) Assessment {
	const mostCauses, notable = 3, 3.0
	g := p.Likeliest(i)
	b := &p.Blocks[g]
	a := Assessment{LogProb: p.LogProb[i], Cells: b.Observed(i), Group: g, T2: p.Groups[g].Hotelling(b, i), PValue: math.NaN()}
	a.Residual = max(0, b.Distance[i]-a.T2)
	if c := m.calibration; c != nil {
		a.PValue = c.Curve.PValue(b.Distance[i], float64(a.Cells))
		a.Anomaly = a.PValue <= c.Alpha
	}
	if a.Anomaly {
		a.Causes = causesOf(p, i, mostCauses)
		for last := len(a.Causes) - 1; last > 0 && math.Abs(a.Causes[last].Z) < notable; last-- {
			a.Causes = a.Causes[:last]
		}
	}
	return a
}

// Causes returns the n observed cells of a row that the others predict worst,
// by their conditional z-scores
//
//	(C⁻¹r)ⱼ / √(C⁻¹)ⱼⱼ,   r = x − μ,   C = WWᵀ + Ψ
//
// largest in magnitude first. It needs no calibration.
func (m *Model) Causes(row []float64, n int) (causes []Cause, err error) {
	defer guard(&err)
	if len(row) != m.d {
		return nil, fmt.Errorf("ppca: the row has %d values, but the model takes %d", len(row), m.d)
	}
	err = m.inspect(context.Background(), data.Of(dense.Of(1, m.d, row)), func(p *lingauss.Inspection, i int) { causes = causesOf(p, i, n) })
	return causes, err
}

// inspect calls f, in parallel, for each row of src, as row i of a block.
func (m *Model) inspect(ctx context.Context, src data.Chunk, f func(p *lingauss.Inspection, i int)) error {
	return m.density().Inspect(ctx, m.serial, m.workers, src, f)
}

func causesOf(p *lingauss.Inspection, i, n int) []Cause {
	g := p.Likeliest(i)
	z, sd := p.Groups[g].Conditionals(&p.Blocks[g], i)
	var causes []Cause
	for j, x := range p.Blocks[g].Row(i) {
		if !math.IsNaN(x) {
			causes = anomaly.KeepLargest(causes, n, Cause{Feature: j, Seen: x, Expected: x - z[j]*sd[j], Z: z[j]}, func(c Cause) float64 { return math.Abs(c.Z) })
		}
	}
	return causes
}
