package spectrum

import (
	"context"
	"fmt"
	"math"
	"slices"

	"gonum.org/v1/gonum/blas"
	"gonum.org/v1/gonum/blas/blas64"

	"github.com/goppca/goppca/backend"
	"github.com/goppca/goppca/internal/dense"
	"github.com/goppca/goppca/internal/vec"
	"github.com/goppca/goppca/ppca/internal/data"
)

// Moments sum up complete rows that are seen only once. The zero value is
// empty. The covariance is
//
//	(Scatter + RootᵀRoot) · Unit / Weight
//
// Rows go into Scatter only while that leaves it well conditioned. The others
// stay in Root, where small eigenvalues survive, so the spectrum is as accurate
// as an SVD of the rows for every k.
type Moments struct {
	Marginals storedMarginals
	Unit      float64        // the weight that counts as 1 in the sums
	Scatter   blas64.General // d×d, in its upper triangle; or empty
	Root      blas64.General // d columns without gaps, and up to about 3d rows

	tested  []float64 // the diagonal of Scatter when its condition was last tested
	retryAt int       // the number of rows at which a failed test is worth repeating
}

// storedMarginals are data.Marginals of complete rows, in the layout of stored Moments.
type storedMarginals struct {
	Rows                     int
	Weight                   float64
	Shift, Offset, Variances []float64 // the mean is Shift + Offset
	Single                   bool
}

func stored(m data.Marginals) storedMarginals {
	return storedMarginals{m.Rows, m.Weight, m.Mean, m.Residue, m.Variance, m.Single}
}

// Columns returns a copy of the marginals.
func (m *Moments) Columns() data.Marginals {
	s := &m.Marginals
	c := data.Marginals{Rows: s.Rows, Weight: s.Weight, Single: s.Single}
	if s.Rows > 0 {
		c.SetMoments(s.Shift, s.Offset, make([]float64, len(s.Shift)))
		copy(c.Variance, s.Variances)
	}
	return c
}

// Rows returns the number of rows so far.
func (m *Moments) Rows() int { return m.Marginals.Rows }

// Add adds the rows of c. It fails as Leading does, and then changes nothing.
func (m *Moments) Add(ctx context.Context, c data.Chunk, be backend.Backend, workers int) error {
	if err := m.matches(c.D); err != nil || c.N == 0 {
		return err
	}
	t := newRowTable(c, be, workers)
	defer t.release()
	var part Moments
	if c.N > rootRows(c.D) && m.Rows() >= m.retryAt {
		g, err := t.gram(ctx)
		if err != nil {
			return err
		}
		part = Moments{Marginals: stored(t.Marginals), Unit: t.Weight, Scatter: g}
		if m.absorb(t, &part) {
			m.join(&part, m.Scatter)
			return m.compact(t)
		}
	}
	root, err := t.root(ctx)
	if err != nil {
		return err
	}
	m.join(&Moments{Marginals: stored(t.Marginals), Unit: t.Weight, Root: root}, m.Scatter)
	return m.compact(t)
}

// absorb adds the Scatter of o to that of m, if the sum is well conditioned.
// Adding rows lowers no eigenvalue, so the last test holds, with half its margin,
// until an entry of the diagonal has doubled.
func (m *Moments) absorb(t *table, o *Moments) bool {
	ratio, holds := m.ratio(o), m.tested != nil
	for j, tested := range m.tested {
		holds = holds && dense.Row(m.Scatter, j)[j]+ratio*dense.Row(o.Scatter, j)[j] <= 2*tested
	}
	if holds {
		t.eachRow(m.Scatter, func(i int, row []float64) { vec.Axpy(row[i:], ratio, dense.Row(o.Scatter, i)[i:]) })
		return true
	}
	sum := m.scatterWith(o)
	if !safelyDefinite(t.be, sum) {
		return false
	}
	m.Scatter, m.tested = sum, make([]float64, sum.Rows)
	for j := range m.tested {
		m.tested[j] = dense.Row(sum, j)[j]
	}
	return true
}

// Merge adds the rows that o sums up.
func (m *Moments) Merge(o *Moments, be backend.Backend, workers int) error {
	if o.Rows() == 0 {
		return nil
	}
	if err := m.matches(len(o.Marginals.Shift)); err != nil {
		return err
	}
	m.join(o, m.scatterWith(o))
	return m.compact(bareTable(m.Columns(), Settings{Backend: be, Workers: workers}))
}

func (m *Moments) matches(d int) error {
	if m.Rows() > 0 && d != len(m.Marginals.Shift) {
		return fmt.Errorf("ppca: cannot add rows of %d features to moments of %d", d, len(m.Marginals.Shift))
	}
	return nil
}

// rootRows is how many rows Root may hold before it is worth shrinking.
func rootRows(d int) int { return 2*d + 64 }

// LeastBatch returns the fewest rows of d features that Add takes at full speed.
func LeastBatch(d int) int { return max(rootRows(d)+1, 1<<16/d) }

// ratio converts the sums of o to the units of m.
func (m *Moments) ratio(o *Moments) float64 {
	if m.Rows() == 0 {
		return 1
	}
	return o.Unit / m.Unit
}

// scatterWith returns the sum of the two Scatters, in the units of m.
func (m *Moments) scatterWith(o *Moments) blas64.General {
	if o.Scatter.Rows == 0 {
		return m.Scatter
	}
	sum := dense.New(o.Scatter.Rows, o.Scatter.Cols)
	dense.Copy(sum, m.Scatter)
	for i := range sum.Rows {
		vec.Axpy(dense.Row(sum, i)[i:], m.ratio(o), dense.Row(o.Scatter, i)[i:])
	}
	return sum
}

// join takes in the marginals and Root of o, and replaces Scatter. The spread
// between the two means becomes one more row of Root.
func (m *Moments) join(o *Moments, scatter blas64.General) {
	d, held := len(o.Marginals.Shift), len(m.Root.Data)
	cells := append(m.Root.Data, o.Root.Data...)
	vec.Scale(cells[held:], math.Sqrt(m.ratio(o)))
	if m.Rows() == 0 {
		m.Unit = o.Unit
	}
	all, theirs := m.Columns(), o.Columns()
	own := all.Weight
	gap := all.Merge(&theirs)
	vec.Scale(gap, math.Sqrt(own/all.Weight*(theirs.Weight/m.Unit)))
	m.Marginals = stored(all)
	cells = append(cells, gap...)
	m.Scatter, m.Root = scatter, dense.Of(len(cells)/d, d, cells)
}

// compact shrinks a Root that has grown long. It takes a bounded time and is
// not cancelled, which would leave Root half factorised.
func (m *Moments) compact(t *table) (err error) {
	if m.Root.Rows <= rootRows(m.Root.Cols) {
		return nil
	}
	if m.Rows() >= m.retryAt {
		if sum := m.sum(t.be); safelyDefinite(t.be, sum) {
			m.Scatter, m.Root = sum, dense.Of(0, m.Root.Cols, m.Root.Data)
			return nil
		}
		m.retryAt = 2 * m.Rows()
	}
	m.Root, err = triangulate(context.Background(), t.be, t.threads, m.Root)
	return err
}

// sum returns Scatter + RootᵀRoot in the upper triangle of a new matrix.
func (m *Moments) sum(be backend.Backend) blas64.General {
	sum := dense.New(len(m.Marginals.Shift), len(m.Marginals.Shift))
	dense.Copy(sum, m.Scatter)
	if m.Root.Rows > 0 {
		be.Syrk(blas.Trans, 1, m.Root, 1, upper(sum))
	}
	return sum
}

// Covariance returns the covariance of the rows so far, of which there are some.
func (m *Moments) Covariance(be backend.Backend) blas64.Symmetric {
	g := m.sum(be)
	vec.Scale(g.Data, m.Unit/m.Marginals.Weight)
	return upper(g)
}

// Valid reports whether m, which came from outside, has the shapes and ranges of
// moments of d features.
func (m *Moments) Valid(d int) bool {
	if m.Rows() == 0 {
		return len(m.Marginals.Shift)+len(m.Scatter.Data)+len(m.Root.Data) == 0 && m.Scatter.Rows == 0 && m.Root.Rows == 0
	}
	return m.Rows() > 0 && m.Marginals.Weight > 0 && m.Unit > 0 && dense.Finite([]float64{m.Marginals.Weight, m.Unit}, 2) &&
		dense.Finite(m.Marginals.Shift, d) && dense.Finite(m.Marginals.Offset, d) && dense.Finite(m.Marginals.Variances, d) && slices.Min(m.Marginals.Variances) >= 0 &&
		dense.Valid(m.Root, m.Root.Rows, d) && (m.Scatter.Rows == 0 || dense.Valid(m.Scatter, d, d))
}

// Leading returns the spectrum of the rows so far, and leaves m unchanged. It
// takes the SVD route if that is asked for or needed, and otherwise Gram.
func (m *Moments) Leading(ctx context.Context, s Settings) (*Result, error) {
	if m.Rows() == 0 {
		return nil, ErrEmpty
	}
	t := bareTable(m.Columns(), s)
	if s.Route != SVD && m.Rows() >= t.d {
		g := m.sum(t.be)
		vec.Scale(g.Data, m.Unit/m.Marginals.Weight)
		t.standardise(g)
		e, err := t.ofMatrix(ctx, g, s.K, inFloat64, s)
		if err != nil {
			return nil, err
		}
		if e.trusted(s) {
			return t.result(ctx, e, s, t.arithmeticFloor())
		}
	}
	triangle := dense.Clone(m.Scatter)
	if !choleskyOfVarying(t.be, triangle) {
		return nil, fmt.Errorf("ppca: the moments are damaged: their scatter is not positive definite")
	}
	root := stack(triangle, m.Root)
	vec.Scale(root.Data, math.Sqrt(m.Unit/m.Marginals.Weight))
	if t.inverse != nil {
		vec.MulRows(root, root, t.inverse)
	}
	e, err := t.ofRoot(ctx, root, s.K, s.K)
	if err != nil {
		return nil, err
	}
	return t.result(ctx, e, s, t.arithmeticFloor())
}
