package ppca

import (
	"encoding/json"
	"errors"
	"math"
	"slices"

	"github.com/goppca/goppca/internal/dense"
	"github.com/goppca/goppca/internal/vec"
	"github.com/goppca/goppca/ppca/internal/spectrum"
)

const pcaFormat = "goppca-pca-1"

type pcaJSON struct {
	Format      string    `json:"format"`
	Mean        numbers   `json:"mean"`
	Scale       numbers   `json:"scale,omitempty"`
	Axes        []numbers `json:"axes"`
	Eigenvalues numbers   `json:"eigenvalues"`
	Residual    float64   `json:"residual"`
	Weight      float64   `json:"weight"`
}

// MarshalJSON gives an object with format, mean, scale (if any), axes (k lists of d),
// eigenvalues, residual (the sum of the other eigenvalues) and weight (that of all
// the rows), or null for the zero PCA.
func (p PCA) MarshalJSON() ([]byte, error) {
	if p.s == nil {
		return []byte(jsonNull), nil
	}
	out := pcaJSON{pcaFormat, p.s.Mean, p.s.Scale, []numbers{}, append(numbers{}, p.s.Values...), p.s.Residual, p.weight}
	for i := range p.s.Values {
		out.Axes = append(out.Axes, dense.Row(p.s.Vectors, i))
	}
	return json.Marshal(out)
}

// UnmarshalJSON sets p, which nothing else may be using, from what MarshalJSON gives.
// An error, or null, changes nothing.
func (p *PCA) UnmarshalJSON(text []byte) error {
	var in *pcaJSON
	if err := json.Unmarshal(text, &in); err != nil || in == nil {
		return err
	}
	d, k := len(in.Mean), len(in.Axes)
	outside := func(values []float64, least, most float64) bool {
		return slices.ContainsFunc(values, func(v float64) bool { return !(least <= v && v <= most) })
	}
	switch {
	case in.Format != pcaFormat:
		return errors.New(`ppca: the JSON is not a PCA: its format is not "` + pcaFormat + `"`)
	case d == 0 || k > d || len(in.Eigenvalues) != k || in.Scale != nil && len(in.Scale) != d:
		return errors.New("ppca: a PCA needs a mean and any scale of d values, and k ≤ d axes and eigenvalues")
	case slices.ContainsFunc(in.Axes, func(axis numbers) bool { return len(axis) != d || !(math.Abs(vec.Dot(axis, axis)-1) < 1e-6) }):
		return errors.New("ppca: each axis of a PCA must have d values, and length 1")
	case outside(in.Mean, -1e150, 1e150) || outside(in.Scale, 1e-160, 1e150) || outside(append(in.Eigenvalues, in.Residual), 0, 1e300) || !(in.Weight > 0):
		return errors.New("ppca: the mean, scale, eigenvalues, residual or weight of the PCA is out of range")
	}
	s := &spectrum.Result{Mean: in.Mean, Scale: in.Scale, Vectors: dense.Of(k, d, slices.Concat(in.Axes...)), Values: in.Eigenvalues, Residual: in.Residual}
	*p = *(&PCA{s: s, weight: in.Weight}).Using(nil, 0)
	return nil
}

// MarshalBinary is MarshalJSON, for gob.
func (p PCA) MarshalBinary() ([]byte, error) { return p.MarshalJSON() }

// UnmarshalBinary is UnmarshalJSON.
func (p *PCA) UnmarshalBinary(data []byte) error { return p.UnmarshalJSON(data) }

// MarshalJSON fails, so that a PC is not silently stored as {}.
func (PC) MarshalJSON() ([]byte, error) {
	return nil, errors.New("ppca: a PC cannot be stored: store a PCA from FitPCA")
}
