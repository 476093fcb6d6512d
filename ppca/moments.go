package ppca

import (
	"context"
	"errors"
	"fmt"

	"gonum.org/v1/gonum/mat"

	"github.com/goppca/goppca/backend"
	"github.com/goppca/goppca/ppca/internal/data"
	"github.com/goppca/goppca/ppca/internal/spectrum"
)

// widestMoments is the most features that moments take: 2 GiB for each d×d matrix.
const widestMoments = 1 << 14

// Moments sum up complete rows, of up to 16384 features, in O(d²) memory. They
// give the same model as the rows, for any k and however the rows were divided
// among calls and merged parts. They may hold rows as they came, so guard them as
// you would the data.
//
// The zero value is empty. Moments must not be copied or used concurrently.
type Moments struct {
	// Backend and Workers are as in Options, for Add and Merge.
	Backend backend.Backend
	Workers int

	state   momentsState
	waiting intake
}

type momentsState struct {
	D    int // 0 until there are rows
	Sums spectrum.Moments
}

// Rows returns the number of rows of positive weight so far.
func (m *Moments) Rows() int { return m.state.Sums.Rows() + m.waiting.Len() }

// Add adds the rows of x, with weights as for a [Source]. It fails with
// [ErrMissing] on a hole, with a [*CellError], or on another number of features
// than before, and then adds nothing.
func (m *Moments) Add(ctx context.Context, x mat.Matrix, weights []float64) (err error) {
	defer guard(&err)
	d := m.state.D
	if d == 0 && x != nil {
		_, d = x.Dims()
	}
	c, err := wrapBlock(x, weights, d, 0)
	if err != nil || c.N == 0 {
		return err
	}
	if err := checkMomentsWidth(d); err != nil {
		return err
	}
	err = m.waiting.add(ctx, c, spectrum.LeastBatch(d), false, m.take)
	if errors.Is(err, spectrum.ErrMissing) {
		return fmt.Errorf("%w, and Moments need complete rows: use FitStream or Sums", ErrMissing)
	} else if err == nil {
		m.state.D = d
	}
	return err
}

func checkMomentsWidth(d int) error {
	if d > widestMoments {
		return fmt.Errorf("ppca: moments take at most %d features, and there are %d", widestMoments, d)
	}
	return nil
}

func (m *Moments) take(ctx context.Context, c data.Chunk) error {
	be, workers := engine(m.Backend, m.Workers)
	return m.state.Sums.Add(ctx, c, be, workers)
}

func (m *Moments) flush(ctx context.Context) error { return m.waiting.flush(ctx, m.state.D, m.take) }

// Merge adds the rows that o sums up, which must have as many features.
func (m *Moments) Merge(ctx context.Context, o *Moments) (err error) {
	defer guard(&err)
	switch {
	case o == nil || o == m:
		return errors.New("ppca: moments cannot be merged with nil or with themselves")
	case o.Rows() == 0:
		return nil
	case m.Rows() > 0 && o.state.D != m.state.D:
		return fmt.Errorf("ppca: cannot merge moments of %d features into moments of %d", o.state.D, m.state.D)
	}
	if err := o.flush(ctx); err != nil {
		return err
	}
	be, workers := engine(m.Backend, m.Workers)
	m.state.D = o.state.D
	return m.state.Sums.Merge(&o.state.Sums, be, workers)
}

// Fit is [Fit] for the rows so far, after which more may be added. A mixture
// needs the rows themselves, and Options.Weights must be nil.
func (m *Moments) Fit(ctx context.Context, k int, opt *Options) (_ *Model, err error) {
	defer guard(&err)
	if m.Rows() == 0 {
		return nil, spectrum.ErrEmpty
	}
	f, err := newBlockFitter(m.state.D, k, opt)
	if err != nil {
		return nil, err
	}
	if f.Groups > 1 {
		return nil, errors.New("ppca: a mixture needs the rows, not their moments: use FitStream")
	}
	if err := m.flush(ctx); err != nil {
		return nil, err
	}
	return f.fitMoments(ctx, &m.state.Sums)
}

// MarshalBinary encodes the moments exactly, with a version and a checksum.
func (m *Moments) MarshalBinary() (_ []byte, err error) {
	defer guard(&err)
	if err := m.flush(context.Background()); err != nil {
		return nil, err
	}
	return encode("moments", &m.state)
}

// UnmarshalBinary replaces the rows that m sums up. It refuses data that is
// damaged or of another version, and then changes nothing.
func (m *Moments) UnmarshalBinary(data []byte) (err error) {
	defer guard(&err)
	var s momentsState
	valid := func() bool {
		return (s.D > 0) == (s.Sums.Rows() != 0) && 0 <= s.D && s.D <= widestMoments && s.Sums.Valid(s.D)
	}
	if err := decode("moments", data, &s, valid); err != nil {
		return err
	}
	m.state, m.waiting = s, intake{}
	return nil
}

// takesMoments reports whether the fit should go by way of moments, if the data
// proves complete.
func (f *fitter) takesMoments() bool {
	if f.Method == MethodAuto {
		return f.Groups == 1 && f.d <= spectrum.WidestStreamGram
	}
	return (f.Method == MethodGram || f.Method == MethodSVD) && f.d <= widestMoments
}

func (f *fitter) fitMoments(ctx context.Context, m *spectrum.Moments) (*Model, error) {
	if f.closed() {
		s, err := m.Leading(ctx, f.spectrumSettings())
		if err != nil {
			return nil, err
		}
		return f.fromSpectrum(s)
	}
	columns := m.Columns()
	model, err := f.fitCovariance(ctx, m.Covariance(f.Backend.WithWorkers(f.Workers)), columns.Mean, columns.Weight, columns.Single)
	if err != nil {
		return nil, err
	}
	model.summary.Rows = columns.Rows
	return model, nil
}
