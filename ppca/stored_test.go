package ppca_test

import (
	"bytes"
	"context"
	"encoding/json"
	"flag"
	"math"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"

	"github.com/goppca/goppca/ppca"
)

// The files in testdata stand for those that users have kept. A change that
// breaks one needs a new version of its format, and a new file beside the old.
var store = flag.Bool("store", false, "write the files that testdata lacks")

func stored(t *testing.T, name string, write func() ([]byte, error)) []byte {
	t.Helper()
	path := filepath.Join("testdata", name)
	if _, err := os.Stat(path); err != nil && *store {
		data, err := write()
		require.NoError(t, err)
		require.NoError(t, os.WriteFile(path, data, 0o644))
	}
	data, err := os.ReadFile(path)
	require.NoError(t, err)
	return data
}

// storedRows returns the rows behind the files, complete and with holes.
func storedRows() (complete, holes *mat.Dense) {
	complete = mapCells(planted(1, 60, 5, 2, 0.5), func(i, j int, v float64) float64 { return (v + float64(i%2*j*3)) * float64(j+1) })
	return complete, punch(2, complete, 0.15)
}

// requireRecorded compares numbers with those that were recorded with a file.
func requireRecorded(t *testing.T, name string, got []float64) {
	t.Helper()
	var want []float64
	require.NoError(t, json.Unmarshal(stored(t, name+".want", func() ([]byte, error) { return json.Marshal(got) }), &want))
	require.InEpsilonSlice(t, want, got, 1e-9)
}

// A documentedModel is a model file as docs/model-file.md describes it.
type documentedModel struct {
	Mean       []float64
	Loadings   [][]float64
	Noise      json.RawMessage `json:"noise_variance"`
	Weights    []float64
	Components []documentedModel
}

// logProb is the row's log-density under dense Gaussians, without Load.
func (f documentedModel) logProb(t *testing.T, row []float64) float64 {
	if f.Components != nil {
		var terms []float64
		for g, c := range f.Components {
			terms = append(terms, math.Log(f.Weights[g])+c.logProb(t, row))
		}
		return floats.LogSumExp(terms)
	}
	var noise []float64
	require.NoError(t, json.Unmarshal([]byte("["+string(bytes.Trim(f.Noise, "[]"))+"]"), &noise))
	w := mat.NewDense(len(f.Mean), len(f.Loadings[0]), nil)
	for j, loadings := range f.Loadings {
		w.SetRow(j, loadings)
	}
	m, err := ppca.New(f.Mean, w, noise...)
	require.NoError(t, err)
	return condition(t, m, row).logProb
}

func TestStoredModels(t *testing.T) {
	_, x := storedRows()
	for kind, opt := range map[string]ppca.Options{
		"v1-ppca": {}, "v1-scaled": {Scale: true}, "v1-factors": {Noise: ppca.Diagonal}, "v1-mixture": {Groups: 2}, "v1-calibrated": {},
		"v2-scaled": {Scale: true}, "v2-mixture": {Groups: 2},
	} {
		t.Run(kind, func(t *testing.T) {
			name := "model-" + kind
			data := stored(t, name+".json", func() ([]byte, error) {
				return saved(t, fit(t, x, 2, opt)), nil
			})
			m, err := ppca.Load(bytes.NewReader(data))
			require.NoError(t, err)
			upgraded := bytes.Replace(data, []byte(`"version":1,`), []byte(`"version":2,`), 1)
			assert.JSONEq(t, string(upgraded), string(saved(t, m)), "every field is still read")

			var file documentedModel
			require.NoError(t, json.Unmarshal(data, &file))
			first := x.Slice(0, 8, 0, 5)
			assessments, err := m.Assess(first)
			require.NoError(t, err)
			got := logProbs(t, m, first)
			for i, a := range assessments {
				assert.InEpsilon(t, file.logProb(t, x.RawRowView(i)), got[i], 1e-10)
				if kind == "v1-calibrated" {
					got = append(got, a.PValue)
				}
			}
			requireRecorded(t, name, append(got, result(t, m.ScoresTo, first).RawMatrix().Data...))
			requireRecorded(t, name+"-holes", fillsOf(t, m, first))
		})
	}
}

// fillsOf returns the fill, the standard deviation and a draw of each hole of x.
func fillsOf(t *testing.T, m *ppca.Model, x mat.Matrix) (all []float64) {
	var filled, sd, drawn mat.Dense
	require.NoError(t, m.ImputeTo(&filled, &sd, x))
	require.NoError(t, m.SampleMissingTo(&drawn, x, &ppca.SampleOptions{Seed: 1}))
	for at, cell := range mat.DenseCopyOf(x).RawMatrix().Data {
		if math.IsNaN(cell) {
			all = append(all, filled.RawMatrix().Data[at], sd.RawMatrix().Data[at], drawn.RawMatrix().Data[at])
		}
	}
	require.NotEmpty(t, all)
	return all
}

// requireStoredFit checks a model of the complete rows against gonum's SVD.
func requireStoredFit(t *testing.T, name string, m *ppca.Model, x *mat.Dense) {
	_, signal, want := exactFit(t, x, 2)
	requireNear(t, signal, signalCovariance(m), 1e-9)
	assert.InEpsilon(t, want, denseLogLikelihood(t, m, x), 1e-10)
	requireRecorded(t, name, logProbs(t, m, x)[:8])
}

func TestStoredMoments(t *testing.T) {
	x, _ := storedRows()
	var moments ppca.Moments
	require.NoError(t, moments.UnmarshalBinary(stored(t, "moments-v1.bin", func() ([]byte, error) {
		var half ppca.Moments
		require.NoError(t, half.Add(t.Context(), x.Slice(0, 30, 0, 5), nil))
		return half.MarshalBinary()
	})))
	require.NoError(t, moments.Add(t.Context(), x.Slice(30, 60, 0, 5), nil))
	m, err := moments.Fit(t.Context(), 2, nil)
	require.NoError(t, err)
	requireStoredFit(t, "moments-v1", m, x)
}

// storedSums loads the sums of x, for the step that the empty ones belong to.
func storedSums(t *testing.T, name string, empty *ppca.Sums, x *mat.Dense) *ppca.Sums {
	sums := new(ppca.Sums)
	require.NoError(t, sums.UnmarshalBinary(stored(t, name, func() ([]byte, error) {
		task, err := empty.MarshalBinary()
		require.NoError(t, err)
		require.NoError(t, sums.UnmarshalBinary(task))
		require.NoError(t, sums.Add(t.Context(), x, nil))
		return sums.MarshalBinary()
	})))
	return sums
}

func TestStoredSumsOfASurvey(t *testing.T) {
	x, _ := storedRows()
	m, err := ppca.FitCluster(t.Context(), func(ctx context.Context, total *ppca.Sums) error {
		return total.Merge(ctx, storedSums(t, "sums-v1-survey.bin", total, x))
	}, 5, 2, nil)
	require.NoError(t, err)
	requireStoredFit(t, "sums-v1-survey", m, x)
}

// The second pass of this fit is an E-step under the prior, which version 2 added.
func TestStoredSumsUnderAPrior(t *testing.T) {
	_, x := storedRows()
	start, err := ppca.New(make([]float64, 5), mat.NewDense(5, 1, []float64{1, 2, 3, 4, 5}), 9)
	require.NoError(t, err)
	var sums ppca.Sums
	require.NoError(t, sums.UnmarshalBinary(stored(t, "sums-v2-estep.bin", func() (data []byte, _ error) {
		passes := 0
		_, err := ppca.FitCluster(t.Context(), func(ctx context.Context, s *ppca.Sums) error {
			require.NoError(t, s.Add(ctx, x, nil))
			if passes++; passes == 2 {
				data = marshal(t, s)
			}
			return nil
		}, 5, 1, &ppca.Options{Start: start})
		return data, err
	})))
	assert.Equal(t, 60, sums.Rows())
	require.NoError(t, sums.Add(t.Context(), x, nil))
	require.NoError(t, sums.Merge(t.Context(), sent(t, &sums)))
	assert.Equal(t, 240, sums.Rows())
}

func TestStoredSumsOfAnEStep(t *testing.T) {
	_, x := storedRows()
	start, err := ppca.New(make([]float64, 5), mat.NewDense(5, 1, []float64{1, 2, 3, 4, 5}), 9)
	require.NoError(t, err)
	m, err := start.Update(t.Context(), storedSums(t, "sums-v1-estep.bin", start.NewSums(), x))
	require.NoError(t, err)
	got := logProbs(t, m, x)
	assert.InEpsilon(t, denseLogLikelihood(t, m, x), floats.Sum(got), 1e-10)
	assert.Greater(t, floats.Sum(got), denseLogLikelihood(t, start, x))
	requireRecorded(t, "sums-v1-estep", got[:8])
}
