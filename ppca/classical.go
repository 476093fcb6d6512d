package ppca

import (
	"context"
	"math"

	"gonum.org/v1/gonum/blas"
	"gonum.org/v1/gonum/blas/blas64"
	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"

	"github.com/goppca/goppca/internal/dense"
	"github.com/goppca/goppca/internal/narrow"
	"github.com/goppca/goppca/internal/vec"
	"github.com/goppca/goppca/ppca/internal/data"
	"github.com/goppca/goppca/ppca/internal/lingauss"
)

// ScoresTo sets the n×k dst to the classical PCA scores
//
//	Vᵀ(x − μ)
//
// for the axes V. A row with holes gets the expectation of its scores given its
// observed cells. In a mixture each row is scored in its likeliest group.
//
// Rows of float32 may be multiplied in that precision, which leaves about six digits.
func (m *Model) ScoresTo(dst *mat.Dense, x mat.Matrix) (err error) {
	defer guard(&err)
	return m.scores(dst, x, func(blas64.General, *principalAxes) {})
}

// WhitenedScoresTo is [Model.ScoresTo] with each score divided by the square
// root of its eigenvalue, which gives it unit variance.
func (m *Model) WhitenedScoresTo(dst *mat.Dense, x mat.Matrix) (err error) {
	defer guard(&err)
	return m.scores(dst, x, func(out blas64.General, a *principalAxes) {
		for l, variance := range a.variances {
			by := 1 / math.Sqrt(variance)
			for i := range out.Rows {
				out.Data[i*out.Stride+l] *= by
			}
		}
	})
}

// scores sets dst to the scores, and calls finish on each block of them.
func (m *Model) scores(dst *mat.Dense, x mat.Matrix, finish func(out blas64.General, a *principalAxes)) error {
	src, err := prepare(x, m.d, output{dst, m.k})
	if err != nil {
		return err
	}
	if m.transforms.KeepsSparse(src) {
		plain := *m
		if src, _, err = m.transforms.Rows(context.Background(), src, m.workers); err != nil {
			return err
		}
		m, plain.transforms = &plain, nil
	}
	byTiles := func(m *Model, out blas64.General, src data.Chunk) error {
		return m.classical(out, src, func(w *workspace, g int, a *principalAxes, out blas64.General) error {
			err := w.Blocks[g].Project(out, a.encoder)
			finish(out, a)
			return err
		})
	}
	all := part(dst, 0, src.N)
	project, size, workers := m.asStored(src)
	if project == nil {
		return byTiles(m, all, src)
	}
	return data.VisitAt(context.Background(), src, workers, size, func(_ int, run data.Chunk, lo, hi, first int) error {
		out := dense.Rows(all, first, first+hi-lo)
		if !project(out, run, lo) {
			return byTiles(m.onOneWorker(), out, run.Slice(lo, hi))
		}
		finish(out, &m.axes()[0])
		return nil
	})
}

// asStored returns a way to score sparse, float32 or byte rows as they are stored, and the
// size of block and the workers to give it. It returns nil if there is none, or if it
// would cost digits that the data has.
func (m *Model) asStored(src data.Chunk) (project func(out blas64.General, run data.Chunk, lo int) bool, size, workers int) {
	const (
		rows    = 96   // that share each sweep over the axes
		widest  = 1e4  // ratio of variances at which float32 leaves the last score five digits
		extreme = 1e50 // noise variance, or its reciprocal, at which float32 is still in range
	)
	if m.Groups() > 1 || m.k == 0 || m.transforms.Curved() {
		return nil, 0, 0
	}
	a, c := &m.axes()[0], m.params.Components[0]
	single := a.variances[0] <= widest*a.variances[m.k-1] && floats.Min(c.Noise) > 1/extreme && floats.Max(c.Noise) < extreme
	switch sparse := src.Sparse(); {
	case sparse != nil && a.encoder.InPlace():
		size, workers = 16*rows, lingauss.Share(m.workers, 8*sparse.Entries*(m.k+16))
		inner := 1
		if src.ByColumns() {
			size, workers, inner = src.N, 1, workers
		}
		return func(out blas64.General, run data.Chunk, lo int) bool {
			return a.stored.Sparse(out, run.Slice(lo, lo+out.Rows).Sparse(), single, inner)
		}, size, workers
	case !single || sparse != nil || !narrow.Serves(m.backend):
	case a.stored.TakesBytes(src):
		return a.stored.Bytes, rows, lingauss.Share(m.workers, src.N*(m.d+32)*(m.k+16))
	case src.Single || m.singleResults:
		return a.stored.Single, rows, lingauss.Share(m.workers, src.N*(m.d+32)*(m.k+16))
	}
	return nil, 0, 0
}

// ProjectTo sets the n×d dst to the classical reconstruction
//
//	μ + VVᵀ(x − μ)
//
// with holes and mixtures treated as in [Model.ScoresTo].
func (m *Model) ProjectTo(dst *mat.Dense, x mat.Matrix) (err error) {
	defer guard(&err)
	src, err := prepare(x, m.d, output{dst, m.d})
	if err != nil {
		return err
	}
	return m.classical(part(dst, 0, src.N), src, func(w *workspace, g int, a *principalAxes, out blas64.General) error {
		scores := w.augmented(w.N, m.k)
		if err := w.Blocks[g].Project(dense.Cols(scores, 0, m.k), a.encoder); err != nil {
			return err
		}
		m.serial.Gemm(blas.NoTrans, blas.NoTrans, 1, scores, a.decoder, 0, out)
		m.transforms.Back(out)
		return nil
	})
}

func (m *Model) classical(dst blas64.General, src data.Chunk, f func(w *workspace, g int, a *principalAxes, out blas64.General) error) error {
	axes := m.axes()
	return m.eachBlock(context.Background(), src, func(w *workspace, first int) error {
		if m.Groups() > 1 {
			if err := w.Condition(vec.WantNothing); err != nil {
				return err
			}
		}
		return w.perGroup(dense.Rows(dst, first, first+w.N), w.Likeliest, func(g int, out blas64.General) error { return f(w, g, &axes[g], out) })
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
