package ppca

import (
	"context"
	"errors"
	"fmt"

	"gonum.org/v1/gonum/mat"

	"github.com/goppca/goppca/internal/dense"
	"github.com/goppca/goppca/ppca/internal/data"
	"github.com/goppca/goppca/ppca/internal/transform"
)

// A Transform takes a feature's value x to Curve(x + Shift), which is what the model
// is Gaussian in. The zero value changes nothing. Its fields are
//
//	Curve     Curve
//	Shift     float64
//	From, To  float64   unless both are 0, it follows the curve between these values of
//	                    x and its tangents beyond them, and so takes any value
//	Min, Max  *float64  unless nil, the limits of what the model gives back
//
// A model with transforms takes and gives the input's units, and its densities are in
// them. Its parameters, axes and distances are of the transformed features. A fill is
// its hole's mean, brought within the limits. Any other value of a feature, such as a reconstruction, is
// the transformed one taken back. A value outside a curve's domain is a [*CellError].
// The limits change no density.
type Transform = transform.Map

// A Curve is an increasing function.
type Curve = transform.Curve

// The curves.
const (
	Identity = transform.Identity
	Log      = transform.Log   // of positive values
	Sqrt     = transform.Sqrt  // of values that are not negative
	Logit    = transform.Logit // log(x/(1−x)), of values between 0 and 1
	Asinh    = transform.Asinh // like Log far from 0, on both sides of it
)

// Transforms returns the transform of each feature, or nil if the model has none.
func (m *Model) Transforms() []Transform { return m.transforms.Maps() }

var errTransformsNeedRows = errors.New("ppca: transforms need the rows themselves, as Fit and FitStream have them: transform the rows before they are summed")

// takeTransforms returns the transforms of opt, and the options for the transformed rows.
func takeTransforms(opt *Options, d int) (*transform.Set, *Options, error) {
	if opt == nil {
		return nil, nil, nil
	}
	rest := *opt
	rest.Transforms = nil
	set, err := transform.NewSet(opt.Transforms, d)
	if err != nil {
		return nil, nil, fmt.Errorf("ppca: %w", err)
	}
	if opt.Start != nil && !set.Equal(opt.Start.transforms) {
		return nil, nil, errors.New("ppca: Start has other transforms than the fit")
	}
	return set, &rest, nil
}

// entered returns the rows of x as the model's parameters describe them.
func (m *Model) entered(ctx context.Context, x mat.Matrix) (data.Chunk, error) {
	rows, err := prepare(x, m.d)
	if err == nil {
		rows, _, err = m.transforms.Rows(ctx, rows.ByRows(), m.workers)
	}
	return rows, err
}

// enterRow is entered for one row, whose copy it keeps in *buf.
func (m *Model) enterRow(row []float64, buf *[]float64) ([]float64, error) {
	if len(row) != m.d {
		return nil, fmt.Errorf("ppca: the row has %d values, but the model takes %d", len(row), m.d)
	}
	if !m.transforms.Curved() {
		return row, nil
	}
	entered := dense.Reuse(buf, 1, m.d).Data
	copy(entered, row)
	return entered, m.transforms.Enter(entered, 0)
}

// restated returns the causes of a row in the input's units.
func (m *Model) restated(causes []Cause, row []float64) []Cause {
	for i := 0; m.transforms != nil && i < len(causes); i++ {
		m.transforms.Restate(&causes[i], row[causes[i].Feature])
	}
	return causes
}

// Transformed returns m without its transforms, and x with them applied, for work that
// sets rows beside parameters. It fails for a model from [FitImputer].
func (m *Model) Transformed(x mat.Matrix) (_ *Model, _ *mat.Dense, err error) {
	defer guard(&err)
	if m.ensemble != nil {
		return nil, nil, errImputer
	}
	rows, err := m.entered(context.Background(), x)
	if err != nil {
		return nil, nil, err
	}
	plain, cells := *m, mat.NewDense(rows.N, rows.D, nil)
	plain.transforms = nil
	rows.CopyTo(cells.RawMatrix(), 0, 0)
	return &plain, cells, nil
}
