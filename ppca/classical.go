package ppca

import (
	"math"

	"gonum.org/v1/gonum/blas"
	"gonum.org/v1/gonum/blas/blas64"
	"gonum.org/v1/gonum/mat"

	"github.com/goppca/goppca/internal/dense"
	"github.com/goppca/goppca/internal/vec"
)

// ScoresTo sets the n×k dst to the classical PCA scores
//
//	Vᵀ(x − μ)
//
// for the axes V. A row with holes gets the expectation of its scores given its
// observed cells. In a mixture each row is scored in its likeliest group.
func (m *Model) ScoresTo(dst *mat.Dense, x mat.Matrix) (err error) {
	defer guard(&err)
	return m.classical(dst, m.k, x, func(w *workspace, g int, a *principalAxes, out blas64.General) error {
		return w.Blocks[g].Project(out, a.encoder)
	})
}

// WhitenedScoresTo is [Model.ScoresTo] with each score divided by the square
// root of its eigenvalue, which gives it unit variance.
func (m *Model) WhitenedScoresTo(dst *mat.Dense, x mat.Matrix) (err error) {
	defer guard(&err)
	return m.classical(dst, m.k, x, func(w *workspace, g int, a *principalAxes, out blas64.General) error {
		if err := w.Blocks[g].Project(out, a.encoder); err != nil {
			return err
		}
		for l, variance := range a.variances {
			by := 1 / math.Sqrt(variance)
			for i := range out.Rows {
				out.Data[i*out.Stride+l] *= by
			}
		}
		return nil
	})
}

// ProjectTo sets the n×d dst to the classical reconstruction
//
//	μ + VVᵀ(x − μ)
//
// with holes and mixtures treated as in [Model.ScoresTo].
func (m *Model) ProjectTo(dst *mat.Dense, x mat.Matrix) (err error) {
	defer guard(&err)
	return m.classical(dst, m.d, x, func(w *workspace, g int, a *principalAxes, out blas64.General) error {
		scores := w.augmented(w.N, m.k)
		if err := w.Blocks[g].Project(dense.Cols(scores, 0, m.k), a.encoder); err != nil {
			return err
		}
		m.serial.Gemm(blas.NoTrans, blas.NoTrans, 1, scores, a.decoder, 0, out)
		return nil
	})
}

func (m *Model) classical(dst *mat.Dense, cols int, x mat.Matrix, f func(w *workspace, g int, a *principalAxes, out blas64.General) error) error {
	axes := m.axes()
	return m.apply(dst, cols, x, func(w *workspace, out blas64.General) error {
		if m.Groups() > 1 {
			if err := w.Condition(vec.WantNothing); err != nil {
				return err
			}
		}
		return w.perGroup(out, w.Likeliest, func(g int, out blas64.General) error { return f(w, g, &axes[g], out) })
	})
}

// augmented returns an n×(k+1) matrix in w.second whose last column is ones.
func (w *workspace) augmented(n, k int) blas64.General {
	a := dense.Reuse(&w.second, n, k+1)
	for i := range n {
		dense.Row(a, i)[k] = 1
	}
	return a
}
