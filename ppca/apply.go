package ppca

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"unsafe"

	"gonum.org/v1/gonum/blas/blas64"
	"gonum.org/v1/gonum/mat"

	"github.com/goppca/goppca/internal/dense"
	"github.com/goppca/goppca/ppca/internal/data"
	"github.com/goppca/goppca/ppca/internal/ensemble"
	"github.com/goppca/goppca/ppca/internal/lingauss"
	"github.com/goppca/goppca/ppca/internal/predictive"
)

// A workspace is what one goroutine needs to apply a model to a block of rows.
type workspace struct {
	lingauss.Batch
	predictive    predictive.Workspace
	holes         []int32
	first, second []float64
	cells         []float64 // of a block that is slow to read, or transformed

	// These serve a model with transforms.
	given            blas64.General
	original, spread []float64
	ensemble         ensemble.Workspace
}

var workspaces = sync.Pool{New: func() any { return new(workspace) }}

func (w *workspace) release() {
	w.Release()
	workspaces.Put(w)
}

// An output is a destination and its width.
type output struct {
	dst  *mat.Dense
	cols int
}

// prepare checks x, which should have the given width, and sizes the outputs.
// It returns x's rows, copied if writing an output could change them before
// they are read.
func prepare(x mat.Matrix, width int, outputs ...output) (data.Chunk, error) {
	n, cols, err := dimsOf(x)
	if err != nil {
		return data.Chunk{}, err
	}
	if cols != width {
		return data.Chunk{}, fmt.Errorf("ppca: the input has %d columns, but the model takes %d", cols, width)
	}
	src := data.Wrap(x, nil, 0)
	for _, o := range outputs {
		if err := size(o.dst, n, o.cols); err != nil {
			return data.Chunk{}, err
		}
		if stored := src.Storage(); overlap(o.dst.RawMatrix().Data, stored.Data) {
			if out := o.dst.RawMatrix(); src.ByColumns() || out.Stride != stored.Stride || &out.Data[0] != &stored.Data[0] {
				src = data.Wrap(mat.DenseCopyOf(x), nil, 0)
			}
		}
	}
	return src, nil
}

func size(dst *mat.Dense, r, c int) error {
	if dst == nil {
		return errors.New("ppca: the destination is nil")
	}
	if dst.IsEmpty() {
		if c > 0 {
			dst.ReuseAs(r, c)
		}
	} else if dr, dc := dst.Dims(); dr != r || dc != c {
		return fmt.Errorf("ppca: the destination is %d×%d: want %d×%d, or empty", dr, dc, r, c)
	}
	return nil
}

func overlap(a, b []float64) bool {
	address := func(p *float64) uintptr { return uintptr(unsafe.Pointer(p)) }
	return len(a) > 0 && len(b) > 0 && address(&a[0]) <= address(&b[len(b)-1]) && address(&b[0]) <= address(&a[len(a)-1])
}

// part returns the n rows of dst from row first.
func part(dst *mat.Dense, first, n int) blas64.General {
	if dst.IsEmpty() {
		return dense.New(n, 0)
	}
	return dense.Rows(dst.RawMatrix(), first, first+n)
}

// eachBlock calls f, in parallel, with a workspace loaded with each block of
// data and the place of the block's first row.
func (m *Model) eachBlock(ctx context.Context, src data.Chunk, f func(w *workspace, first int) error) error {
	density := m.density()
	return m.visit(ctx, src, lingauss.BlockRows(m.d, m.k), func(w *workspace, run data.Chunk, lo, hi, first int) error {
		w.Load(m.serial, density, run, lo, hi)
		return f(w, first)
	})
}

// visit is where the rows of a matrix enter the model. It calls f, in parallel, on
// blocks [lo, hi) of a run. Under transforms the run is a transformed copy of the
// block, and w.given is the block as it came.
func (m *Model) visit(ctx context.Context, src data.Chunk, size int, f func(w *workspace, run data.Chunk, lo, hi, first int) error) error {
	spaces := make([]*workspace, lingauss.Share(m.workers, m.Groups()*src.N*(m.d+32)*(m.k+16)))
	for i := range spaces {
		spaces[i] = workspaces.Get().(*workspace)
		defer spaces[i].release()
	}
	return data.VisitAt(ctx, src.ByRows(), len(spaces), size, func(worker int, run data.Chunk, lo, hi, first int) error {
		w := spaces[worker]
		switch {
		case m.transforms != nil:
			w.given = dense.Reuse(&w.original, hi-lo, m.d)
			run.CopyTo(w.given, lo, 0)
			cells := dense.Reuse(&w.cells, hi-lo, m.d)
			dense.Copy(cells, w.given)
			for i := range cells.Rows {
				if err := m.transforms.Enter(dense.Row(cells, i), run.Number(lo+i)); err != nil {
					return err
				}
			}
			run, lo, hi = run.Slice(lo, hi).Over(cells), 0, hi-lo
		case run.Opaque():
			run, lo, hi = run.Slice(lo, hi).Over(run.Tile(lo, hi, 0, m.d, &w.cells)), 0, hi-lo
		}
		return f(w, run, lo, hi, first)
	})
}

// apply sizes dst to cols columns, and calls f for each block of x with the
// block's rows of dst.
func (m *Model) apply(dst *mat.Dense, cols int, x mat.Matrix, f func(w *workspace, out blas64.General) error) error {
	data, err := prepare(x, m.d, output{dst, cols})
	if err != nil {
		return err
	}
	return m.eachBlock(context.Background(), data, func(w *workspace, first int) error { return f(w, part(dst, first, w.N)) })
}

// loadRow returns a workspace loaded with one row, for the caller to release.
func (m *Model) loadRow(row []float64) (*workspace, error) {
	w := workspaces.Get().(*workspace)
	row, err := m.enterRow(row, &w.cells)
	if err != nil {
		w.release()
		return nil, err
	}
	w.Load(m.serial, m.density(), data.Of(dense.Of(1, m.d, row)), 0, 1)
	return w, nil
}

// perGroup has f fill a matrix like out for each group, and gives each row of
// out the result of the group that pick names. It uses w.first.
func (w *workspace) perGroup(out blas64.General, pick func(i int) int, f func(g int, out blas64.General) error) error {
	if len(w.Blocks) == 1 {
		return f(0, out)
	}
	all := dense.Reuse(&w.first, len(w.Blocks)*w.N, out.Cols)
	for g := range w.Blocks {
		if err := f(g, dense.Rows(all, g*w.N, (g+1)*w.N)); err != nil {
			return err
		}
	}
	for i := range w.N {
		copy(dense.Row(out, i), dense.Row(all, pick(i)*w.N+i))
	}
	return nil
}
