package ppca

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"math"
	"slices"
	"strconv"

	"gonum.org/v1/gonum/floats"

	"github.com/goppca/goppca/internal/dense"
	"github.com/goppca/goppca/ppca/internal/ensemble"
	"github.com/goppca/goppca/ppca/internal/lingauss"
	"github.com/goppca/goppca/ppca/internal/predictive"
	"github.com/goppca/goppca/ppca/internal/transform"
)

const (
	fileFormat  = "goppca"
	fileVersion = 2
	maxFileSize = 1 << 30 // bytes: about 45 million loadings
)

// A modelFile has one Gaussian at its top level, or a list of them.
type modelFile struct {
	Format     string      `json:"format"`
	Version    int         `json:"version"`
	Features   []string    `json:"features"`
	Marks      []string    `json:"missing_marks,omitempty"`
	Transforms []Transform `json:"transforms,omitempty"`
	gaussianFile
	Weights    numbers        `json:"weights,omitempty"`
	Components []gaussianFile `json:"components,omitempty"`
	Noise      *Noise         `json:"noise_model"`
	Scale      numbers        `json:"scale,omitempty"`
	Floor      numbers        `json:"noise_floor,omitempty"`
	Fit        Summary        `json:"fit,omitzero"`
	Trace      []Step         `json:"trace,omitempty"`

	Errors   *predictive.Errors `json:"errors,omitempty"`
	Ensemble *ensemble.Ensemble `json:"ensemble,omitempty"`

	Calibration *calibration `json:"calibration,omitempty"`
}

type gaussianFile struct {
	Mean     numbers   `json:"mean,omitempty"`
	Loadings []numbers `json:"loadings,omitempty"`
	Noise    variances `json:"noise_variance,omitempty"`
}

// numbers is a list without nulls, which encoding/json would read as zeros.
type numbers []float64

func (n *numbers) UnmarshalJSON(text []byte) error {
	if bytes.Contains(text, []byte("null")) {
		return errors.New("null where a number is needed")
	}
	if list, ok := parseNumbers(text); ok {
		*n = list
		return nil
	}
	return json.Unmarshal(text, (*[]float64)(n))
}

// parseNumbers reads valid JSON that is a list of numbers, without the further
// scans and the reflection of json.Unmarshal. It reports failure on all else.
func parseNumbers(text []byte) (list []float64, ok bool) {
	if text, ok = bytes.CutPrefix(text, []byte("[")); !ok {
		return nil, false
	}
	list = make([]float64, 0, 1+bytes.Count(text, []byte(",")))
	for item := range bytes.SplitSeq(text[:len(text)-1], []byte(",")) {
		x, err := strconv.ParseFloat(string(bytes.TrimSpace(item)), 64)
		if err != nil {
			return nil, false
		}
		list = append(list, x)
	}
	return list, true
}

// variances is a list, written as a bare number when it has one entry.
type variances numbers

func (v variances) MarshalJSON() ([]byte, error) {
	if len(v) == 1 {
		return json.Marshal(v[0])
	}
	return json.Marshal([]float64(v))
}

func (v *variances) UnmarshalJSON(text []byte) error {
	if text[0] != '[' {
		text = slices.Concat([]byte("["), text, []byte("]"))
	}
	return (*numbers)(v).UnmarshalJSON(text)
}

// Save writes the model as JSON, which [Load] reads back exactly. It holds the
// parameters, the features' names, the summary and trace of the fit and any
// calibration, but no rows of the data.
func (m *Model) Save(w io.Writer) (err error) {
	defer guard(&err)
	file := modelFile{Format: fileFormat, Version: fileVersion, Features: m.Features(), Noise: &m.noise, Scale: m.scale, Floor: m.floor, Fit: m.summary, Errors: m.errors()}
	file.Marks, file.Trace, file.Calibration = m.marks, m.trace, m.calibration
	file.Transforms, file.Ensemble = m.Transforms(), m.ensemble
	for _, c := range m.params.Components {
		g := gaussianFile{Mean: c.Mean, Loadings: make([]numbers, m.d), Noise: c.Noise}
		byFeature := dense.Transposed(c.W).Data
		for j := range g.Loadings {
			g.Loadings[j] = byFeature[j*m.k : (j+1)*m.k]
		}
		if m.noise == Isotropic && m.scale == nil {
			g.Noise = g.Noise[:1]
		}
		file.Components = append(file.Components, g)
	}
	if m.Groups() == 1 {
		file.gaussianFile, file.Components = file.Components[0], nil
	} else {
		file.Weights = m.params.Weights
	}
	text, err := json.Marshal(file)
	if err == nil && len(text) >= maxFileSize {
		err = fmt.Errorf("it needs %d bytes, and the limit is %d", len(text), maxFileSize)
	}
	if err == nil {
		_, err = w.Write(append(text, '\n'))
	}
	if err != nil {
		return fmt.Errorf("ppca: saving the model: %w", err)
	}
	return nil
}

// Load reads a model that [Model.Save] wrote. It checks every shape and value,
// and refuses a file of 1 GiB or more, or from a later version of the format.
func Load(r io.Reader) (_ *Model, err error) {
	defer guard(&err)
	file, err := readModelFile(r)
	if err != nil {
		return nil, fmt.Errorf("ppca: loading the model: %w", err)
	}
	m, err := file.model()
	if err != nil {
		return nil, fmt.Errorf("ppca: loading the model: %w", err)
	}
	if m = m.Using(nil, 0); file.Features == nil {
		return m, nil
	}
	return m.WithFeatures(file.Features)
}

func readModelFile(r io.Reader) (*modelFile, error) {
	limited := &io.LimitedReader{R: r, N: maxFileSize}
	decoder, file := json.NewDecoder(limited), new(modelFile)
	err := decoder.Decode(file)
	syntax, malformed := errors.AsType[*json.SyntaxError](err)
	switch {
	case limited.N == 0:
		return nil, fmt.Errorf("it is over the limit of %d bytes", maxFileSize)
	case errors.Is(err, io.EOF):
		return nil, errors.New("it is empty")
	case errors.Is(err, io.ErrUnexpectedEOF):
		return nil, errors.New("it is cut short")
	case malformed:
		return nil, fmt.Errorf("it is not JSON: at byte %d, %w", syntax.Offset, err)
	case file.Version > fileVersion:
		return nil, fmt.Errorf("it has format version %d, and this release reads up to %d", file.Version, fileVersion)
	case err != nil:
		return nil, err
	case file.Format != fileFormat:
		return nil, fmt.Errorf("its format is %q, not %q", file.Format, fileFormat)
	case file.Version < 1:
		return nil, errors.New("it has no valid version")
	}
	if _, err := decoder.Token(); !errors.Is(err, io.EOF) {
		return nil, errors.New("more text follows the model")
	}
	return file, nil
}

func (f *modelFile) model() (*Model, error) {
	params, groups := lingauss.Mixture{Weights: f.Weights}, f.Components
	switch {
	case groups == nil && f.Weights == nil:
		params.Weights, groups = []float64{1}, []gaussianFile{f.gaussianFile}
	case f.Mean != nil || f.Loadings != nil || f.gaussianFile.Noise != nil:
		return nil, errors.New("it has both a mixture and a single Gaussian")
	}
	if err := checkGroupWeights(params.Weights, len(groups)); err != nil {
		return nil, err
	}
	noise := Isotropic
	for g, group := range groups {
		c, kind, err := group.component()
		if err == nil && g > 0 && (len(c.Mean) != len(groups[0].Mean) || c.W.Rows != params.Components[0].W.Rows) {
			err = errors.New("its shape differs from the first one's")
		}
		if err != nil && len(groups) > 1 {
			err = fmt.Errorf("component %d: %w", g, err)
		}
		if err != nil {
			return nil, err
		}
		params.Components, noise = append(params.Components, c), max(noise, kind)
	}

	m := newModel(params, noise, f.Scale)
	if m.marks, m.summary, m.trace = f.Marks, f.Fit, f.Trace; f.Noise != nil {
		m.noise = *f.Noise
	}
	if f.Scale != nil && (len(f.Scale) != m.d || floats.Min(f.Scale) <= 0) {
		return nil, fmt.Errorf("scale must be %d positive numbers", m.d)
	}
	if m.floor = f.Floor; f.Floor != nil && (len(f.Floor) != m.d || floats.Min(f.Floor) < 0) {
		return nil, fmt.Errorf("noise_floor must be %d numbers, none negative", m.d)
	}
	for _, c := range params.Components {
		if err := m.checkNoise(c.Noise); err != nil {
			return nil, err
		}
	}
	if err := f.imputation(m); err != nil {
		return nil, err
	}
	if m.setErrors(f.Errors); f.Errors != nil {
		if err := f.Errors.Check(params); err != nil {
			return nil, fmt.Errorf("errors: %w", err)
		}
	}
	if m.calibration = f.Calibration; m.calibration != nil {
		if err := m.calibration.check(m.d); err != nil {
			return nil, fmt.Errorf("calibration: %w", err)
		}
	}
	return m, nil
}

// imputation gives m the file's transforms and ensemble.
func (f *modelFile) imputation(m *Model) (err error) {
	if m.transforms, err = transform.NewSet(f.Transforms, m.d); err != nil {
		return err
	}
	switch m.ensemble, m.summary.Imputer = f.Ensemble, f.Ensemble != nil; {
	case m.ensemble == nil:
		return nil
	case m.transforms == nil || f.Errors != nil || f.Calibration != nil:
		return errors.New("an ensemble must have transforms, and neither errors nor a calibration")
	}
	if err := m.ensemble.Check(m.params); err != nil {
		return fmt.Errorf("ensemble: %w", err)
	}
	return nil
}

// checkNoise checks that noise agrees with the model's scale and noise model.
func (m *Model) checkNoise(noise []float64) error {
	first := 0.0
	for j, psi := range noise {
		if m.scale != nil {
			if psi = psi / m.scale[j] / m.scale[j]; !(1e-100 < psi && psi < 1e100) {
				return fmt.Errorf("the scale of feature %d is out of all proportion to its noise", j)
			}
		}
		if j == 0 {
			first = psi
		}
		if m.noise == Isotropic && (m.scale == nil && psi != first || math.Abs(psi-first) > 1e-9*first) {
			return fmt.Errorf("noise_model is isotropic, but the noise of feature %d differs from the first", j)
		}
	}
	return nil
}

func checkGroupWeights(weights []float64, groups int) error {
	if groups == 0 || len(weights) != groups {
		return fmt.Errorf("there are %d weights for %d components", len(weights), groups)
	}
	if !(floats.Min(weights) > 0 && math.Abs(floats.Sum(weights)-1) < 1e-9) {
		return errors.New("the weights must be positive and sum to 1")
	}
	return nil
}

func (g gaussianFile) component() (lingauss.Component, Noise, error) {
	k := 0
	for j, row := range g.Loadings {
		if k = len(g.Loadings[0]); len(row) != k {
			return lingauss.Component{}, 0, fmt.Errorf("row %d of the loadings has %d values, and row 0 has %d", j, len(row), k)
		}
	}
	return newComponent(g.Mean, dense.Transposed(dense.Of(len(g.Loadings), k, slices.Concat(g.Loadings...))), g.Noise)
}
