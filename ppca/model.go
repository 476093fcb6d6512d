package ppca

import (
	"errors"
	"fmt"
	"math"
	"slices"
	"strconv"
	"sync"

	"gonum.org/v1/gonum/blas/blas64"
	"gonum.org/v1/gonum/mat"

	"github.com/goppca/goppca/backend"
	"github.com/goppca/goppca/internal/dense"
	"github.com/goppca/goppca/ppca/internal/anomaly"
	"github.com/goppca/goppca/ppca/internal/data"
	"github.com/goppca/goppca/ppca/internal/ensemble"
	"github.com/goppca/goppca/ppca/internal/lingauss"
	"github.com/goppca/goppca/ppca/internal/predictive"
	"github.com/goppca/goppca/ppca/internal/robust"
	"github.com/goppca/goppca/ppca/internal/transform"
)

// A Model is a fitted density: one Gaussian N(μ, WWᵀ + diag ψ), or a mixture of
// them. It is immutable and safe for concurrent use, and its accessors return
// copies. On a mixture, accessors of one Gaussian's parameters describe the
// first group; [Model.Group] gives the others.
type Model struct {
	d, k     int
	params   lingauss.Mixture
	noise    Noise
	scale    []float64 // the units of the classical axes; nil for the input's
	floor    []float64 // the least noise that the fit allowed; nil for none
	features []string  // nil for the default names
	marks    []string  // what stood for a missing value in the files of the fit
	summary  Summary
	trace    []Step // nil unless EM made the model

	overcomplete *lingauss.Mixture // what params was cut from, or nil; it is the better Start

	// errors returns those of the fit, or nil, which takes the parameters as known. A
	// closed form finds them on first use.
	errors func() *predictive.Errors

	outliers *robust.Outliers // nil unless the model is fresh from a robust fit

	transforms *transform.Set     // or nil
	ensemble   *ensemble.Ensemble // nil unless the model comes from FitImputer

	calibration *calibration // nil unless the model comes from Calibrate

	backend, serial backend.Backend
	workers         int
	singleResults   bool // the caller rounds them to float32

	// These are derived from the fields above on first use.
	density   func() *lingauss.Density
	axes      func() []principalAxes
	decoder   func() blas64.General
	detector  func() *anomaly.Detector
	predictor func() *predictive.Predictor
	members   func() *ensemble.Predictor
}

// A Summary says how a model was fitted. It is zero for a model from [New].
type Summary struct {
	Method  Method `json:"method"` // the one that ran, never MethodAuto
	Backend string `json:"backend"`
	Rows    int    `json:"rows"`    // of positive weight
	Missing int    `json:"missing"` // cells

	// Iterations counts Krylov steps, or the EM iterations that Progress reports,
	// which leaves out the races among starts.
	Iterations int `json:"iterations"`

	// Starts counts the starts that EM tried, and RaceIterations the iterations
	// that the winner of their race had before those.
	Starts         int `json:"starts,omitempty"`
	RaceIterations int `json:"race_iterations,omitempty"`

	// Bayesian says that the data had holes, and was fitted under a [Prior].
	Bayesian bool `json:"bayesian,omitempty"`

	// Robust says that the fit was of the bulk. Rows, Missing and LogLikelihood are then
	// of the bulk too: without the rows set aside, and with the cells as holes.
	Robust        bool `json:"robust,omitempty"`
	RowsSetAside  int  `json:"rows_set_aside,omitempty"`
	CellsSetAside int  `json:"cells_set_aside,omitempty"`

	// SpareAxes is how many axes beyond k such a fit had, because its holes were
	// patterned. The model is then the closed form at k of that fit's covariance.
	SpareAxes int `json:"spare_axes,omitempty"`

	// Extrapolated counts the features whose holes a fit with PriorNone expects
	// far outside their observed cells. Any at all is a sign of overfitting.
	Extrapolated int `json:"extrapolated,omitempty"`

	// Imputer says that the model comes from [FitImputer], which counts no
	// iterations and measures no LogLikelihood.
	Imputer bool `json:"imputer,omitempty"`

	// Converged is false if the fit stopped before it was within tolerance.
	Converged bool `json:"converged"`

	// LogLikelihood is the weighted sum of the rows' log-densities. Only in a
	// Bayesian fit's Progress.Model is it the lower bound on the log evidence.
	LogLikelihood float64 `json:"log_likelihood"`
}

// New returns the model with the given mean (d), loadings (d×k, or nil for
// k = 0) and noise variances (one, or d). The loadings need not be orthogonal,
// and latent coordinates follow them as given.
func New(mean []float64, loadings mat.Matrix, noise ...float64) (_ *Model, err error) {
	defer guard(&err)
	w := dense.New(0, len(mean))
	if loadings != nil {
		if d, k := loadings.Dims(); k > 0 {
			w = dense.Clone(data.Wrap(loadings.T(), nil, 0).Tile(0, k, 0, d, new([]float64)))
		}
	}
	c, kind, err := newComponent(slices.Clone(mean), w, slices.Clone(noise))
	if err != nil {
		return nil, fmt.Errorf("ppca: %w", err)
	}
	return newModel(lingauss.Single(c), kind, nil).Using(nil, 0), nil
}

// newComponent checks parameters that come from outside. w is k×d.
func newComponent(mean []float64, w blas64.General, noise []float64) (c lingauss.Component, kind Noise, err error) {
	d := len(mean)
	switch {
	case d == 0:
		return c, kind, errors.New("the mean is empty")
	case w.Cols != d:
		return c, kind, fmt.Errorf("the loadings have %d rows for %d features", w.Cols, d)
	case w.Rows >= d:
		return c, kind, fmt.Errorf("the loadings have k = %d columns, but k must satisfy 0 ≤ k < d, and d is %d", w.Rows, d)
	case len(noise) == 1:
		noise = slices.Repeat(noise, d)
	case len(noise) == d:
		kind = Diagonal
	default:
		return c, kind, fmt.Errorf("there are %d noise variances: want 1 or %d", len(noise), d)
	}
	if err := checkMean(mean); err != nil {
		return c, kind, err
	}
	for j, psi := range noise {
		if !(psi >= lingauss.SmallestNoise && psi <= 1e300) {
			return c, kind, fmt.Errorf("the noise variance of feature %d is %g: it must be positive and finite, between 1e-300 and 1e300", j, psi)
		}
	}
	for i := range w.Rows {
		for j, x := range dense.Row(w, i) {
			if !(math.Abs(x) <= min(1e150, 1e50*math.Sqrt(noise[j]))) {
				return c, kind, fmt.Errorf("loading %d of feature %d is %g: it must be finite, and at most 1e50 times the noise's standard deviation", i, j, x)
			}
		}
	}
	return lingauss.Component{Mean: mean, W: w, Noise: noise}, kind, nil
}

func checkMean(mean []float64) error {
	for j, v := range mean {
		if !(math.Abs(v) <= 1e150) {
			return fmt.Errorf("the mean of feature %d is %g: it must be finite, and at most 1e150 in magnitude", j, v)
		}
	}
	return nil
}

// newModel returns a model that still needs Using.
func newModel(params lingauss.Mixture, noise Noise, scale []float64) *Model {
	m := &Model{params: params, noise: noise, scale: scale}
	m.d, m.k = params.Dims()
	m.setErrors(nil)
	return m
}

func (m *Model) setErrors(e *predictive.Errors) { m.errors = func() *predictive.Errors { return e } }

// Using returns the same model, set to apply itself with the given backend and
// at most the given number of goroutines. Nil and 0 mean the defaults. A fitted
// model starts with those of its fit, and any other with the defaults.
func (m *Model) Using(be backend.Backend, workers int) *Model {
	be, workers = engine(be, workers)
	u := *m
	u.backend, u.serial, u.workers = be, be.WithWorkers(1), workers
	u.density = sync.OnceValue(func() *lingauss.Density { return lingauss.NewDensity(be, u.workers, u.params) })
	u.axes, u.decoder = sync.OnceValue(u.findAxes), sync.OnceValue(u.stackDecoders)
	u.predictor = sync.OnceValue(func() *predictive.Predictor { return predictive.New(u.serial, workers, u.params, u.errors()) })
	u.members = sync.OnceValue(func() *ensemble.Predictor { return ensemble.NewPredictor(be, workers, u.params, u.ensemble) })
	u.detector = sync.OnceValue(u.newDetector)
	return &u
}

// WithFeatures returns the same model with d distinct names for its features.
func (m *Model) WithFeatures(names []string) (*Model, error) {
	if len(names) != m.d {
		return nil, fmt.Errorf("ppca: there are %d names for %d features", len(names), m.d)
	}
	seen := make(map[string]int, m.d)
	for j, name := range names {
		if first, ok := seen[name]; ok {
			return nil, fmt.Errorf("ppca: features %d and %d are both named %q", first, j, name)
		}
		seen[name] = j
	}
	named := *m
	named.features = slices.Clone(names)
	return &named, nil
}

// Features returns the names of the features, by default V1, V2 and so on.
func (m *Model) Features() []string {
	if m.features != nil {
		return slices.Clone(m.features)
	}
	names := make([]string, m.d)
	for j := range names {
		names[j] = "V" + strconv.Itoa(j+1)
	}
	return names
}

// WithMissingMarks returns the same model with a record of the texts, such as
// "-200", that stand for a missing value in its tables. The ppca command reads
// them as missing wherever it applies the model. In a matrix only NaN is.
func (m *Model) WithMissingMarks(marks []string) *Model {
	marked := *m
	marked.marks = slices.Clone(marks)
	return &marked
}

// MissingMarks returns the texts given to [Model.WithMissingMarks], or nil.
func (m *Model) MissingMarks() []string { return slices.Clone(m.marks) }

// Dims returns the numbers of features and of latent dimensions.
func (m *Model) Dims() (d, k int) { return m.d, m.k }

// Summary says how the model was fitted.
func (m *Model) Summary() Summary { return m.summary }

// Noise returns the noise model.
func (m *Model) Noise() Noise { return m.noise }

// Prior returns the prior of the fit. It is PriorNone for a model from [New], or
// from version 1 of the file.
func (m *Model) Prior() Prior {
	if m.errors() == nil && m.ensemble == nil {
		return PriorNone
	}
	return PriorAuto
}

// Scale returns what Options.Scale divided each feature by, or nil.
func (m *Model) Scale() []float64 { return slices.Clone(m.scale) }

// Mean returns μ.
func (m *Model) Mean() []float64 { return slices.Clone(m.params.Components[0].Mean) }

// Loadings returns the d×k matrix W, in the input's units.
func (m *Model) Loadings() *mat.Dense { return transposedDense(m.params.Components[0].W) }

// NoiseVariances returns ψ, in the input's units. Its d values are all σ² for
// PPCA without Options.Scale.
func (m *Model) NoiseVariances() []float64 { return slices.Clone(m.params.Components[0].Noise) }

// Groups returns the number of Gaussians in the model, which is 1 unless it is
// a mixture.
func (m *Model) Groups() int { return len(m.params.Components) }

// GroupWeights returns the prior probability of each group.
func (m *Model) GroupWeights() []float64 { return slices.Clone(m.params.Weights) }

// Group returns group g, counted from 0, as a model of its own.
func (m *Model) Group(g int) (*Model, error) {
	if g < 0 || g >= m.Groups() {
		return nil, fmt.Errorf("ppca: there is no group %d in a model of %d", g, m.Groups())
	}
	group := newModel(lingauss.Single(m.params.Components[g]), m.noise, m.scale)
	group.features, group.marks, group.floor, group.transforms = m.features, m.marks, m.floor, m.transforms
	if e := m.errors(); e != nil {
		group.setErrors(&predictive.Errors{Groups: e.Groups[g : g+1], Gaps: e.Gaps})
	}
	return group.Using(m.backend, m.workers).succeeding(m), nil
}

func transposedDense(a blas64.General) *mat.Dense {
	if a.Rows == 0 {
		return &mat.Dense{}
	}
	return mat.NewDense(a.Cols, a.Rows, dense.Transposed(a).Data)
}
