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
		"ppca": {}, "scaled": {Scale: true}, "factors": {Noise: ppca.Diagonal}, "mixture": {Groups: 2}, "calibrated": {},
	} {
		t.Run(kind, func(t *testing.T) {
			name := "model-v1-" + kind
			data := stored(t, name+".json", func() (_ []byte, err error) {
				m, text := fit(t, x, 2, opt), new(bytes.Buffer)
				if kind == "calibrated" {
					m, err = ppca.Calibrate(t.Context(), x, 2, &ppca.CalibrateOptions{Alpha: 0.05})
					require.NoError(t, err)
				}
				err = m.Save(text)
				return text.Bytes(), err
			})
			m, err := ppca.Load(bytes.NewReader(data))
			require.NoError(t, err)
			var again bytes.Buffer
			require.NoError(t, m.Save(&again))
			assert.JSONEq(t, string(data), again.String(), "every field is still read")

			var file documentedModel
			require.NoError(t, json.Unmarshal(data, &file))
			first := x.Slice(0, 8, 0, 5)
			assessments, err := m.Assess(first)
			require.NoError(t, err)
			got := logProbs(t, m, first)
			for i, a := range assessments {
				assert.InEpsilon(t, file.logProb(t, x.RawRowView(i)), got[i], 1e-10)
				if kind == "calibrated" {
					got = append(got, a.PValue)
				}
			}
			requireRecorded(t, name, append(got, result(t, m.ScoresTo, first).RawMatrix().Data...))
		})
	}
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
