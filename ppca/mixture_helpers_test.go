package ppca_test

import (
	"bytes"
	"encoding/json"
	"math"
	"testing"

	"github.com/stretchr/testify/require"
	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"

	"github.com/goppca/goppca/ppca"
)

// A cluster is n rows near a random plane.
type cluster struct {
	n     int
	noise float64
}

// clustered returns the rows of each cluster in turn, and their labels. The
// planes have k dimensions, and their centres the spread apart in each feature.
func clustered(seed uint64, d, k int, apart float64, clusters ...cluster) (*mat.Dense, []int) {
	random := seeded(seed)
	var cells []float64
	var labels []int
	for g, c := range clusters {
		x, centre := normals(random, c.n, d), normals(random, 1, d)
		x.Apply(func(_, j int, v float64) float64 { return c.noise*v + apart*centre.At(0, j) }, x)
		for range k {
			x.RankOne(x, 1, normals(random, c.n, 1).ColView(0), normals(random, d, 1).ColView(0))
		}
		cells = append(cells, x.RawMatrix().Data...)
		for range c.n {
			labels = append(labels, g)
		}
	}
	return mat.NewDense(len(labels), d, cells), labels
}

// mixtureOf returns the mixture of one-group models, by way of a model file.
func mixtureOf(t testing.TB, weights []float64, groups ...*ppca.Model) *ppca.Model {
	t.Helper()
	var components []json.RawMessage
	for _, group := range groups {
		var file bytes.Buffer
		require.NoError(t, group.Save(&file))
		components = append(components, file.Bytes())
	}
	text, err := json.Marshal(map[string]any{"format": "goppca", "version": 1, "weights": weights, "components": components})
	require.NoError(t, err)
	m, err := ppca.Load(bytes.NewReader(text))
	require.NoError(t, err)
	return m
}

// supervised returns the mixture of each cluster's own fit.
func supervised(t testing.TB, x *mat.Dense, labels []int, k int, opt ppca.Options) *ppca.Model {
	t.Helper()
	groups, weights := make([]*ppca.Model, opt.Groups), make([]float64, opt.Groups)
	opt.Groups = 1
	for g := range groups {
		opt.Weights = make([]float64, len(labels))
		for i, label := range labels {
			if label == g {
				opt.Weights[i] = 1
			}
		}
		groups[g], weights[g] = fit(t, x, k, opt), floats.Sum(opt.Weights)/float64(len(labels))
	}
	return mixtureOf(t, weights, groups...)
}

// agreement returns the share of rows that are in their cluster's commonest
// group, or 0 if two clusters have the same one.
func agreement(t testing.TB, m *ppca.Model, x mat.Matrix, want []int) float64 {
	t.Helper()
	got, err := m.Labels(x)
	require.NoError(t, err)
	counts := mat.NewDense(m.Groups(), m.Groups(), nil)
	for i, g := range got {
		counts.Set(want[i], g, counts.At(want[i], g)+1)
	}
	taken, agreed := map[int]bool{}, 0.0
	for c := range m.Groups() {
		g := floats.MaxIdx(counts.RawRowView(c))
		if taken[g] {
			return 0
		}
		taken[g], agreed = true, agreed+counts.At(c, g)
	}
	return agreed / float64(len(want))
}

func groupOf(t testing.TB, m *ppca.Model, g int) *ppca.Model {
	t.Helper()
	group, err := m.Group(g)
	require.NoError(t, err)
	return group
}

// noiseDeviations returns the noise's standard deviation in each group's first feature.
func noiseDeviations(t testing.TB, m *ppca.Model) (sd []float64) {
	t.Helper()
	for g := range m.Groups() {
		sd = append(sd, math.Sqrt(groupOf(t, m, g).NoiseVariances()[0]))
	}
	return sd
}
