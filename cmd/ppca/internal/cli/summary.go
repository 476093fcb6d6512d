package cli

import (
	"encoding/json"
	"fmt"
	"io"
	"math"
	"slices"
	"strconv"
	"strings"
	"text/tabwriter"

	"gonum.org/v1/gonum/mat"

	"github.com/goppca/goppca/internal/names"
	"github.com/goppca/goppca/ppca"
)

// A summary describes a fit.
type summary struct {
	Rows          int       `json:"rows"`
	Features      int       `json:"features"`
	Missing       int       `json:"missing"`
	K             int       `json:"k"`
	Groups        int       `json:"groups"`
	Noise         string    `json:"noise"`
	Scaled        bool      `json:"scaled"`
	Bayesian      bool      `json:"bayesian"`
	Method        string    `json:"method"`
	Backend       string    `json:"backend"`
	LogLikelihood float64   `json:"log_likelihood"`
	Iterations    int       `json:"iterations"`
	Starts        int       `json:"starts,omitempty"`
	Converged     bool      `json:"converged"`
	NoiseVariance any       `json:"noise_variance"` // one number, or one per feature
	Weights       []float64 `json:"group_weights,omitempty"`
	Communalities []float64 `json:"communalities,omitempty"`
	AtFloor       []string  `json:"at_floor,omitempty"`
	Eigenvalues   []float64 `json:"eigenvalues"`
	Explained     []float64 `json:"explained_variance"`
	Names         []string  `json:"feature_names"`
	SetAside      *setAside `json:"set_aside,omitempty"`

	Transforms []ppca.Transform `json:"transforms,omitempty"`

	model *ppca.Model
}

func summarise(m *ppca.Model) *summary {
	fit := m.Summary()
	s := &summary{
		Rows: fit.Rows, Missing: fit.Missing, Groups: m.Groups(), Noise: m.Noise().String(), Scaled: m.Scale() != nil,
		Method: fit.Method.String(), Backend: fit.Backend, LogLikelihood: fit.LogLikelihood,
		Bayesian: fit.Bayesian, Iterations: fit.RaceIterations + fit.Iterations, Starts: fit.Starts, Converged: fit.Converged,
		Eigenvalues: append([]float64{}, m.Eigenvalues()...), Explained: append([]float64{}, m.ExplainedVariance()...), Names: m.Features(), model: m,
	}
	s.Features, s.K = m.Dims()
	s.Transforms = m.Transforms()
	if s.Groups > 1 {
		s.Weights = m.GroupWeights()
	}
	if s.AtFloor = namesAtFloor(m); m.Noise() == ppca.Diagonal {
		s.Communalities = m.Communalities()
	}
	noise := m.NoiseVariances()
	if s.NoiseVariance = noise; m.Noise() == ppca.Isotropic && !s.Scaled {
		s.NoiseVariance = noise[0]
	}
	return s
}

func writeJSON(w io.Writer, v any) error {
	enc := json.NewEncoder(w)
	enc.SetIndent("", "  ")
	return enc.Encode(v)
}

func (s *summary) write(w io.Writer, asJSON bool) error {
	if asJSON {
		return writeJSON(w, s)
	}
	var text strings.Builder
	t := tabwriter.NewWriter(&text, 0, 0, 2, ' ', 0)
	fmt.Fprintf(t, "Data\t%d rows × %d features, %d missing\n", s.Rows, s.Features, s.Missing)
	if s.SetAside != nil {
		fmt.Fprintf(t, "Set aside\t%s\n", s.SetAside.count())
	}
	fmt.Fprintf(t, "Model\t%s\n", s.form())
	fmt.Fprintf(t, "Method\t%s on %s%s\n", s.Method, s.Backend, s.ending())
	fmt.Fprintf(t, "Log-likelihood\t%.10g (%.6g per row)\n", s.LogLikelihood, s.LogLikelihood/float64(s.Rows))
	if s.Groups > 1 {
		fmt.Fprintf(t, "Group weights\t%.3f; the rest describes the first group\n", s.Weights)
	}
	if each, ok := s.NoiseVariance.([]float64); ok {
		fmt.Fprintf(t, "Noise variance\t%.6g to %.6g, by feature\n", slices.Min(each), slices.Max(each))
	} else {
		fmt.Fprintf(t, "Noise variance\t%.6g\n", s.NoiseVariance)
	}
	if s.Communalities != nil {
		fmt.Fprintf(t, "Communalities\t%.3f to %.3f; ppca factors gives each, with rotated loadings and the test of fit\n", slices.Min(s.Communalities), slices.Max(s.Communalities))
	}
	if s.K > 0 {
		fmt.Fprint(t, "\nComponent\tVariance\tShare\tCumulative\tLargest weights\n")
		axes, features, total, supported := s.model.Axes(), shown(s.Names), 0.0, s.K-prunedAxes(s.model)
		for c, share := range s.Explained {
			if c == supported {
				fmt.Fprintf(t, "The data does not support the last %d of the %d components, so their loadings are zero.\n", s.K-c, s.K)
				break
			}
			total += share
			fmt.Fprintf(t, "%d\t%.6g\t%5.1f%%\t%5.1f%%\t%s\n", c+1, s.Eigenvalues[c], 100*share, 100*total, topFeatures(mat.Col(nil, c, axes), features))
		}
	}
	if t.Flush(); s.SetAside != nil {
		text.WriteString(s.SetAside.list())
	}
	_, err := io.WriteString(w, text.String())
	return err
}

func (s *summary) form() string {
	form := fmt.Sprintf("k = %d, %s noise", s.K, s.Noise)
	if s.Groups > 1 {
		form += fmt.Sprintf(", %d groups", s.Groups)
	}
	form += describeCurves(s.model)
	if s.Scaled {
		form += ", standardised features"
	}
	if s.Bayesian {
		form += ", variational Bayes"
	}
	return form
}

func (s *summary) ending() string {
	switch {
	case !s.Converged:
		return fmt.Sprintf(", NOT CONVERGED after %d iterations", s.Iterations)
	case s.Starts > 1:
		return fmt.Sprintf(", converged; the best of %d starts, after %d iterations", s.Starts, s.Iterations)
	case s.Iterations == 1:
		return ", converged in 1 iteration"
	case s.Iterations > 0:
		return fmt.Sprintf(", converged in %d iterations", s.Iterations)
	}
	return ""
}

// topFeatures names the three features that weigh most in an axis, which it overwrites.
func topFeatures(axis []float64, features []string) string {
	var parts []string
	for range 3 {
		best := 0
		for j, v := range axis {
			if math.Abs(v) > math.Abs(axis[best]) {
				best = j
			}
		}
		if axis[best] != 0 {
			parts = append(parts, fmt.Sprintf("%s %+.2f", features[best], axis[best]))
			axis[best] = 0
		}
	}
	return strings.Join(parts, ", ")
}

// shown returns names short enough for a line of a table, and with no control
// character to reach the terminal.
func shown(full []string) []string {
	const letters = 30
	short := names.Short(full, letters)
	for j, name := range short {
		if strings.ContainsFunc(name, func(r rune) bool { return !strconv.IsPrint(r) }) {
			quoted := strconv.Quote(name)
			short[j] = quoted[1 : len(quoted)-1]
		}
	}
	return short
}
