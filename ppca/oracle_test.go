package ppca_test

import (
	"math"
	"testing"

	"github.com/stretchr/testify/require"
	"gonum.org/v1/gonum/mat"
	"gonum.org/v1/gonum/stat"
	"gonum.org/v1/gonum/stat/distmv"

	"github.com/goppca/goppca/ppca"
)

// A conditional is what a dense Gaussian says of one row.
type conditional struct {
	logProb    float64
	mean       []float64     // of [x z]; an observed cell is itself
	covariance *mat.SymDense // of [x z]
}

// condition forms the joint Gaussian of [x z] for a one-group model, and
// conditions it on the row's observed cells with gonum's distmv.
func condition(t testing.TB, m *ppca.Model, row []float64) conditional {
	t.Helper()
	d, k := m.Dims()
	joint, signal, w := mat.NewSymDense(d+k, nil), signalCovariance(m), m.Loadings()
	var observed, hidden []int
	var values []float64
	for j, noise := range m.NoiseVariances() {
		for l := range j + 1 {
			joint.SetSym(j, l, signal.At(j, l))
		}
		joint.SetSym(j, j, signal.At(j, j)+noise)
		for l := range k {
			joint.SetSym(j, d+l, w.At(j, l))
		}
		if math.IsNaN(row[j]) {
			hidden = append(hidden, j)
		} else {
			observed, values = append(observed, j), append(values, row[j])
		}
	}
	for l := range k {
		joint.SetSym(d+l, d+l, 1)
		hidden = append(hidden, d+l)
	}
	normal, ok := distmv.NewNormal(append(m.Mean(), make([]float64, k)...), joint, nil)
	require.True(t, ok)

	c := conditional{mean: append(row[:d:d], make([]float64, k)...), covariance: mat.NewSymDense(d+k, nil)}
	if len(observed) > 0 {
		marginal, ok := normal.MarginalNormal(observed, nil)
		require.True(t, ok)
		c.logProb = marginal.LogProb(values)
		if len(hidden) == 0 {
			return c
		}
		normal, ok = normal.ConditionNormal(observed, values, nil)
		require.True(t, ok)
	}
	var covariance mat.SymDense
	normal.CovarianceMatrix(&covariance)
	c.mean = append([]float64(nil), c.mean...)
	for a, mean := range normal.Mean(nil) {
		c.mean[hidden[a]] = mean
		for b := range a + 1 {
			c.covariance.SetSym(hidden[a], hidden[b], covariance.At(a, b))
		}
	}
	return c
}

// denseLogLikelihood sums condition's log-density over the rows.
func denseLogLikelihood(t testing.TB, m *ppca.Model, x *mat.Dense) (sum float64) {
	t.Helper()
	for i := range x.RawMatrix().Rows {
		sum += condition(t, m, x.RawRowView(i)).logProb
	}
	return sum
}

// exactFit returns σ², WWᵀ and the log-likelihood by gonum's SVD.
func exactFit(t testing.TB, x *mat.Dense, k int) (noise float64, signal *mat.SymDense, logLikelihood float64) {
	t.Helper()
	n, d := x.Dims()
	centred := mat.DenseCopyOf(x)
	for range 2 {
		mean := make([]float64, d)
		for j := range mean {
			mean[j] = stat.Mean(mat.Col(nil, j, centred), nil)
		}
		centred = mapCells(centred, func(_, j int, v float64) float64 { return v - mean[j] })
	}
	var svd mat.SVD
	require.True(t, svd.Factorize(centred, mat.SVDThinV))
	var v mat.Dense
	svd.VTo(&v)
	values := svd.Values(nil)
	for _, s := range values[k:] {
		noise += s * s / float64(n) / float64(d-k)
	}
	signal = mat.NewSymDense(d, nil)
	logDet := float64(d-k) * math.Log(noise)
	for l, s := range values[:k] {
		signal.SymRankOne(signal, s*s/float64(n)-noise, v.ColView(l))
		logDet += math.Log(s * s / float64(n))
	}
	return noise, signal, -float64(n) / 2 * (logDet + float64(d)*(1+math.Log(2*math.Pi)))
}
