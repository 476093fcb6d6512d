package ppca

import (
	"bytes"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"slices"

	"gonum.org/v1/gonum/mat"
)

// This file lets the types with hidden state be fields of a caller's own JSON, XML
// or gob. Each Marshal method has a value receiver: encoding/json passes over a
// pointer's method for a value that has no address, and writes {}.

const jsonNull = "null"

// MarshalJSON gives what [Model.Save] writes, or null for the zero Model.
func (m Model) MarshalJSON() ([]byte, error) {
	if m.d == 0 {
		return []byte(jsonNull), nil
	}
	var text bytes.Buffer
	err := m.Save(&text)
	return bytes.TrimSpace(text.Bytes()), err
}

// UnmarshalJSON sets m, which nothing else may be using, to what [Load] reads. An
// error, or null, changes nothing.
func (m *Model) UnmarshalJSON(text []byte) error {
	if string(text) == jsonNull {
		return nil
	}
	loaded, err := Load(bytes.NewReader(text))
	if err == nil {
		*m = *loaded
	}
	return err
}

// MarshalText is MarshalJSON, for XML, YAML and TOML.
func (m Model) MarshalText() ([]byte, error) { return m.MarshalJSON() }

// UnmarshalText is UnmarshalJSON.
func (m *Model) UnmarshalText(text []byte) error { return m.UnmarshalJSON(text) }

// MarshalBinary is MarshalJSON, for gob.
func (m Model) MarshalBinary() ([]byte, error) { return m.MarshalJSON() }

// UnmarshalBinary is UnmarshalJSON.
func (m *Model) UnmarshalBinary(data []byte) error { return m.UnmarshalJSON(data) }

// MarshalText gives what MarshalBinary does, in base 64. In JSON that is a string.
func (m Moments) MarshalText() ([]byte, error) { return partText(&m.state, m.MarshalBinary) }

// UnmarshalText is UnmarshalBinary for what MarshalText gives.
func (m *Moments) UnmarshalText(text []byte) error { return fromBase64(text, m.UnmarshalBinary) }

// MarshalText gives what MarshalBinary does, in base 64. In JSON that is a string.
func (s Sums) MarshalText() ([]byte, error) { return partText(&s.state, s.MarshalBinary) }

// UnmarshalText is UnmarshalBinary for what MarshalText gives.
func (s *Sums) UnmarshalText(text []byte) error { return fromBase64(text, s.UnmarshalBinary) }

// partText encodes a copy of Moments or Sums. Since marshal adds the waiting rows
// to the state, that first gets arrays of its own, or the original would count
// them twice.
func partText[State any](state *State, marshal func() ([]byte, error)) ([]byte, error) {
	var own State
	data, err := encode("state", state)
	if err == nil {
		err = decode("state", data, &own, func() bool { return true })
	}
	if err != nil {
		return nil, err
	}
	*state = own
	data, err = marshal()
	return base64.StdEncoding.AppendEncode(nil, data), err
}

func fromBase64(text []byte, unmarshal func([]byte) error) error {
	data, err := base64.StdEncoding.AppendDecode(nil, text)
	if err != nil {
		return fmt.Errorf("ppca: the text is not what MarshalText gives: %w", err)
	}
	return unmarshal(data)
}

// factorsJSON has each matrix as a list of rows.
type factorsJSON struct {
	Loadings     []numbers `json:"loadings"`
	Standardised []numbers `json:"standardised_loadings"`
	Correlations []numbers `json:"factor_correlations"`
	FromLatent   []numbers `json:"from_latent"`
}

// MarshalJSON gives an object with loadings, standardised_loadings,
// factor_correlations and from_latent, each a list of rows, or null for zero Factors.
func (f Factors) MarshalJSON() ([]byte, error) {
	switch {
	case f == Factors{}:
		return []byte(jsonNull), nil
	case f.Loadings == nil || f.Standardised == nil || f.Correlations == nil || f.FromLatent == nil:
		return nil, errors.New("ppca: the factors lack a matrix")
	}
	rows := func(a mat.Matrix) []numbers {
		n, _ := a.Dims()
		all := make([]numbers, n)
		for i := range all {
			all[i] = mat.Row(nil, i, a)
		}
		return all
	}
	return json.Marshal(factorsJSON{rows(f.Loadings), rows(f.Standardised), rows(f.Correlations), rows(f.FromLatent)})
}

// UnmarshalJSON reads what MarshalJSON gives. An error, or null, changes nothing.
func (f *Factors) UnmarshalJSON(text []byte) error {
	var in *factorsJSON
	if err := json.Unmarshal(text, &in); err != nil || in == nil {
		return err
	}
	d, k := len(in.Loadings), len(in.FromLatent)
	ragged := slices.ContainsFunc(slices.Concat(in.Loadings, in.Standardised, in.Correlations, in.FromLatent), func(row numbers) bool { return len(row) != k })
	if d == 0 || k == 0 || len(in.Standardised) != d || len(in.Correlations) != k || ragged {
		return errors.New("ppca: factors need two d×k matrices of loadings, and k×k factor_correlations and from_latent")
	}
	*f = Factors{
		Loadings: mat.NewDense(d, k, slices.Concat(in.Loadings...)), Standardised: mat.NewDense(d, k, slices.Concat(in.Standardised...)),
		Correlations: mat.NewSymDense(k, slices.Concat(in.Correlations...)), FromLatent: mat.NewDense(k, k, slices.Concat(in.FromLatent...)),
	}
	return nil
}
