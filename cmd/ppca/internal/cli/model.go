package cli

import (
	"fmt"
	"io"
	"math"
	"os"

	"gonum.org/v1/gonum/mat"

	"github.com/goppca/goppca/ppca"
)

// loadModel reads the model at path, where "-" is standard input, and sets it to
// run on the named backend.
func (a *app) loadModel(path, backendName string) (*ppca.Model, error) {
	b, err := newBackend(backendName)
	if err != nil {
		return nil, err
	}
	r := a.stdin
	if path != "-" {
		f, err := os.Open(path)
		if err != nil {
			return nil, err
		}
		defer f.Close()
		a.files.protect(f.Stat())
		r = f
	}
	m, err := ppca.Load(r)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	a.warnOfExtrapolation(m)
	return m.Using(b, a.workers), nil
}

// prunedAxes counts the last components of m, which its prior has left with no loadings.
func prunedAxes(m *ppca.Model) (count int) {
	if !m.Summary().Bayesian {
		return 0
	}
	_, k := m.Dims()
	for w := m.Loadings(); count < k && mat.Norm(w.ColView(k-1-count), math.Inf(1)) == 0; {
		count++
	}
	return count
}

// noteOfPrunedAxes says when some columns of a result by component mean nothing.
func (a *app) noteOfPrunedAxes(m *ppca.Model) {
	if count := prunedAxes(m); count > 0 {
		_, k := m.Dims()
		a.console.notef("the data supported only %d of the model's %d components; the others are arbitrary directions in the noise", k-count, k)
	}
}

// saveModel writes m to the output w, and commits it.
func (a *app) saveModel(w io.Writer, m *ppca.Model) error {
	if err := m.Save(w); err != nil {
		return err
	}
	return a.files.commit()
}
