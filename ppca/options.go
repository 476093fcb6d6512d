package ppca

import (
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/goppca/goppca/backend"
	"github.com/goppca/goppca/internal/parallel"
)

// Options control a fit. Nil, and each zero field, mean the default.
type Options struct {
	Method Method
	Noise  Noise
	Prior  Prior

	// Groups is the number of Gaussians in a mixture. 0 means 1.
	Groups int

	// Backend does the linear algebra. Nil means backend.Default().
	Backend backend.Backend

	// Scale fits the standardised features. The model still takes and gives the
	// input's units. A constant feature is left as it is.
	Scale bool

	// Robust fits the bulk of the data. It sets aside the rows and the cells that the
	// bulk does not explain, which [Model.Outliers] lists, and the model is the
	// ordinary fit of the rest. It needs one group, and the rows in memory.
	Robust bool

	// Transforms has none, one for all the features, or one for each. The fit is of
	// the transformed features, which it holds in memory unless they are streamed.
	// Sparse data stays sparse if they all take 0 to 0.
	Transforms []Transform

	// Weights has one finite, non-negative value for each row, and counts as
	// that many copies of it. Nil means ones.
	Weights []float64

	// Tol is how far below a maximum an iterative fit may stop, in
	// log-likelihood per observed cell. 0 means 1e-6.
	Tol float64

	// MaxIter is the most iterations to take, after which the fit returns its
	// best model with Summary().Converged false. 0 means 2000.
	MaxIter int

	// Workers is the most goroutines to use. 0 means GOMAXPROCS.
	Workers int

	// Seed is the only source of randomness.
	Seed uint64

	// Starts is how many starts to try where the likelihood has local maxima: a
	// mixture, a factor analysis, or data with holes. 0 lets the fit choose, by
	// their cost. The most is 10000.
	Starts int

	// Start is where an iterative fit begins, in place of its own starts. It must
	// have the fit's shape. A closed form does not use it. The model of a PPCA fit
	// that was stopped before it converged takes the place of the first start alone.
	Start *Model

	// Progress is called after each EM iteration, on the goroutine that called
	// Fit. The iterations of rival starts are not reported.
	Progress func(Progress)

	// Racing is called now and then while rival starts run, on the goroutine that
	// called Fit, with how many of how many are left.
	Racing func(left, starts int)
}

// Progress is the state of an iterative fit.
type Progress struct {
	Iteration int // counted from 1

	// LogLikelihood is the best so far, summed over the rows. Under a prior it is
	// the lower bound on the log evidence, which is what that fit maximises.
	// While a large fit with holes iterates in float32, it errs slightly low.
	LogLikelihood float64

	// Model returns the best model so far. As Options.Start, it resumes the fit.
	Model func() (*Model, error)
}

// A Method is a way to the maximum of the likelihood.
type Method int

// The methods. SVD, Gram and Krylov give the closed form, which needs complete
// data, isotropic noise and one group.
const (
	MethodAuto       Method = iota // the cheapest method that is accurate
	MethodSVD                      // singular value decomposition of the centred data
	MethodGram                     // eigenpairs of the Gram matrix of the smaller side
	MethodKrylov                   // block Lanczos
	MethodEM                       // parameter-expanded, extrapolated EM
	MethodTextbookEM               // EM with no acceleration, for comparison
)

var methodNames = []string{"auto", "svd", "gram", "krylov", "em", "textbook-em"}

// String returns the method's name.
func (m Method) String() string { return nameOf("Method", methodNames, int(m)) }

// MarshalText gives the method's name.
func (m Method) MarshalText() ([]byte, error) { return []byte(m.String()), nil }

// UnmarshalText takes auto, svd, gram, krylov, em or textbook-em.
func (m *Method) UnmarshalText(text []byte) error { return parseName(m, "method", methodNames, text) }

func (m Method) closedForm() bool { return m == MethodSVD || m == MethodGram || m == MethodKrylov }

// Noise says how the noise variance may differ between features.
type Noise int

// The noise models.
const (
	Isotropic Noise = iota // one variance for all features: PPCA
	Diagonal               // a variance for each feature: factor analysis
)

var noiseNames = []string{"isotropic", "diagonal"}

// String returns the noise model's name.
func (n Noise) String() string { return nameOf("Noise", noiseNames, int(n)) }

// MarshalText gives the noise model's name.
func (n Noise) MarshalText() ([]byte, error) { return []byte(n.String()), nil }

// UnmarshalText takes isotropic or diagonal.
func (n *Noise) UnmarshalText(text []byte) error {
	return parseName(n, "noise model", noiseNames, text)
}

// Prior says whether a fit allows for the uncertainty of its parameters.
type Prior int

// The priors.
const (
	// PriorAuto fits data with holes by variational Bayes, with a prior on the
	// loadings whose variances are learnt from the data. Axes that the data does not
	// support get loadings of zero. Complete data still gives the maximum of the
	// likelihood. The error bars and draws of holes include the error of the fit.
	PriorAuto Prior = iota

	// PriorNone is plain maximum likelihood, with error bars that take the model
	// for the truth. It overfits where a feature has few cells for its k+1 parameters.
	PriorNone
)

var priorNames = []string{"auto", "none"}

// String returns the prior's name.
func (p Prior) String() string { return nameOf("Prior", priorNames, int(p)) }

// MarshalText gives the prior's name.
func (p Prior) MarshalText() ([]byte, error) { return []byte(p.String()), nil }

// UnmarshalText takes auto or none.
func (p *Prior) UnmarshalText(text []byte) error { return parseName(p, "prior", priorNames, text) }

func nameOf(kind string, names []string, i int) string {
	if i < 0 || i >= len(names) {
		return fmt.Sprintf("%s(%d)", kind, i)
	}
	return names[i]
}

func parseName[T ~int](dst *T, kind string, names []string, text []byte) error {
	i := slices.Index(names, strings.ToLower(string(text)))
	if i < 0 {
		return fmt.Errorf("ppca: unknown %s %q: want one of %s", kind, text, strings.Join(names, ", "))
	}
	*dst = T(i)
	return nil
}

// mostStarts bounds Options.Starts, since a race holds every start at once.
const mostStarts = 10000

// resolved returns a checked copy of o with its defaults filled in.
func (o *Options) resolved() (Options, error) {
	var r Options
	if o != nil {
		r = *o
	}
	switch {
	case r.Method < MethodAuto || r.Method > MethodTextbookEM:
		return r, fmt.Errorf("ppca: unknown method %v", r.Method)
	case r.Noise != Isotropic && r.Noise != Diagonal:
		return r, fmt.Errorf("ppca: unknown noise model %v", r.Noise)
	case r.Prior != PriorAuto && r.Prior != PriorNone:
		return r, fmt.Errorf("ppca: unknown prior %v", r.Prior)
	case !(r.Tol >= 0) || math.IsInf(r.Tol, 0):
		return r, fmt.Errorf("ppca: Tol is %g: it must be finite and not negative", r.Tol)
	case min(r.Groups, r.Starts, r.MaxIter, r.Workers) < 0:
		return r, fmt.Errorf("ppca: Groups (%d), Starts (%d), MaxIter (%d) and Workers (%d) must not be negative", r.Groups, r.Starts, r.MaxIter, r.Workers)
	case r.Starts > mostStarts:
		return r, fmt.Errorf("ppca: Starts is %d, and the limit is %d", r.Starts, mostStarts)
	case r.Robust && r.Groups > 1:
		return r, errRobustGroups
	case r.Robust && r.Method.closedForm():
		return r, fmt.Errorf("ppca: method %v is a closed form, which cannot set cells aside: use method auto or em for a robust fit", r.Method)
	case r.Method.closedForm() && (r.Noise == Diagonal || r.Groups > 1):
		return r, fmt.Errorf("ppca: method %v is a closed form, which factor analysis and mixtures do not have: use method auto or em", r.Method)
	}
	r.Backend, r.Workers = engine(r.Backend, r.Workers)
	if r.Tol == 0 {
		r.Tol = 1e-6
	}
	if r.MaxIter == 0 {
		r.MaxIter = 2000
	}
	r.Groups = max(r.Groups, 1)
	return r, nil
}

// engine fills in the defaults of a backend and a number of workers.
func engine(be backend.Backend, workers int) (backend.Backend, int) {
	if be == nil {
		be = backend.Default()
	}
	return be, parallel.Workers(workers)
}
