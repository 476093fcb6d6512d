package ppca

import (
	"context"
	"errors"
	"fmt"

	"gonum.org/v1/gonum/mat"

	"github.com/goppca/goppca/ppca/internal/data"
	"github.com/goppca/goppca/ppca/internal/spectrum"
	"github.com/goppca/goppca/ppca/internal/transform"
)

// A Source makes one pass over data that need not fit in memory. It calls yield
// on each block of rows in turn, and returns the first error that it meets or
// yield returns. Every pass must give the same rows, in blocks of any size.
//
// The weights of a block are nil for ones. Otherwise they are as
// Options.Weights, with the greatest in the data between 1e-30 and 1e30. The
// source may reuse x and weights once yield returns.
type Source func(ctx context.Context, yield func(x mat.Matrix, weights []float64) error) error

// FitStream is [Fit] for a source of rows with d features, in memory that does
// not grow with their number. Complete data with d ≤ 2500 takes one pass, except
// for a mixture or a Method other than auto or gram. Anything else takes a pass
// for each iteration and a few more. Above 2500 features, MethodAuto makes
// nothing d×d.
//
// It fails as Fit does, with the source's error, or if two passes differ.
// Options.Weights must be nil.
func FitStream(ctx context.Context, src Source, d, k int, opt *Options) (_ *Model, err error) {
	defer guard(&err)
	transforms, opt, err := takeTransforms(opt, d)
	if err != nil {
		return nil, err
	}
	f, err := newBlockFitter(d, k, opt)
	if err != nil {
		return nil, err
	}
	if src == nil {
		return nil, errors.New("ppca: the source is nil")
	}
	f.transforms, f.data = transforms, &stream{source: src, d: d, workers: f.Workers, transforms: transforms, logJacobian: &f.logJacobian}
	if !f.takesOnePass() {
		return f.fit(ctx)
	}

	// Large batches spread the cost of adding d×d sums, and of waking the workers.
	var m spectrum.Moments
	batch := max(spectrum.LeastBatch(d), 1<<20/d, min(8*d, 1<<23/d))
	err = data.Batched(f.data, batch, batch).Each(ctx, func(c data.Chunk) error { return m.Add(ctx, c, f.Backend, f.Workers) })
	if short, ok := errors.AsType[*data.Short](err); ok {
		if missing, _ := short.All.Check(0, short.All.N); missing == 0 { // the fit reports a bad cell
			f.data = short.All
		}
		return f.fit(ctx)
	}
	if errors.Is(err, spectrum.ErrMissing) {
		return f.describeAndFit(ctx)
	} else if err != nil {
		return nil, err
	}
	return f.fitMoments(ctx, &m)
}

// OnePass reports whether [FitStream] fits complete rows of d features from their
// [Moments], in one pass. A caller can then gather those itself, to save them on the
// way. It is false under transforms, and for arguments that FitStream refuses.
func OnePass(d, k int, opt *Options) bool {
	f, err := newBlockFitter(d, k, opt)
	return err == nil && f.takesOnePass()
}

func (f *fitter) takesOnePass() bool { return f.takesMoments() && f.Method != MethodSVD }

// newBlockFitter is newFitter for rows that come in blocks.
func newBlockFitter(d, k int, opt *Options) (*fitter, error) {
	if opt != nil && opt.Weights != nil {
		return nil, errors.New("ppca: Options.Weights is for a whole matrix: give the weights with each block")
	}
	return newFitter(d, k, opt)
}

// weightRange bounds the greatest weight of rows that come in blocks, which
// cannot be normalised beforehand.
const weightRange = 1e30

// wrapBlock checks a block of d features, whose rows are numbered from first.
func wrapBlock(x mat.Matrix, weights []float64, d, first int) (data.Chunk, error) {
	if x == nil {
		return data.Chunk{}, errors.New("ppca: the block is nil")
	}
	n, width := x.Dims()
	if n > 0 && width != d {
		return data.Chunk{}, fmt.Errorf("ppca: a block has %d features, and %d are wanted", width, d)
	}
	if weights != nil {
		if err := checkWeights(weights, n, first); err != nil {
			return data.Chunk{}, err
		}
	}
	for i, w := range weights {
		if w > weightRange {
			return data.Chunk{}, fmt.Errorf("ppca: the weight of row %d is %g, and the limit is %g: rescale the weights", first+i, w, weightRange)
		}
	}
	if n == 0 {
		return data.Chunk{D: d}, nil
	}
	return data.Wrap(x, weights, first).ByRows(), nil
}

// A stream is a Source whose blocks and passes are checked.
type stream struct {
	source     Source
	d, workers int
	passes     passes

	transforms  *transform.Set
	logJacobian *float64 // is set by each whole pass
}

func (s *stream) Dims() (n, d int) { return -1, s.d }

func (s *stream) Each(ctx context.Context, f func(data.Chunk) error) error {
	var (
		digest      data.Digest
		first       int
		logJacobian float64
		failed      error // kept in case the source drops it
	)
	take := func(x mat.Matrix, weights []float64) error {
		c, err := wrapBlock(x, weights, s.d, first)
		if err != nil {
			return err
		}
		n, _ := x.Dims()
		if first += n; c.N == 0 {
			return nil
		}
		digest.Add(c, s.workers)
		s.passes.longest = max(s.passes.longest, digest.Rows)
		c, more, err := s.transforms.Rows(ctx, c, s.workers)
		if logJacobian += more; err != nil {
			return err
		}
		return f(c)
	}
	err := s.source(ctx, func(x mat.Matrix, weights []float64) error {
		if failed == nil {
			failed = ctx.Err()
		}
		if failed == nil {
			failed = take(x, weights)
		}
		return failed
	})
	switch {
	case failed != nil:
		return failed
	case err != nil:
		return err
	}
	if s.transforms.Curved() {
		*s.logJacobian = logJacobian
	}
	return s.passes.check(digest)
}

// passes checks that every pass over the data meets the same rows.
type passes struct {
	first   *data.Digest // of the first pass that reached the end
	longest int          // the most rows in a pass, finished or not
}

func (p *passes) check(pass data.Digest) error {
	if p.first == nil {
		p.first = &pass
	}
	before := p.first.Rows
	if pass.Rows == before {
		before = max(before, p.longest)
	}
	switch {
	case pass.Rows != before:
		return fmt.Errorf("ppca: the data changed between passes: one had %d rows, and a later one %d; this fit must read the same rows several times", before, pass.Rows)
	case pass != *p.first:
		return errors.New("ppca: the data changed between passes: its values or weights differ")
	}
	return checkHeaviest(pass)
}

func checkHeaviest(g data.Digest) error {
	if g.Rows > 0 && g.Heaviest < 1/weightRange {
		return fmt.Errorf("ppca: the greatest weight is %g, and must be at least %g: rescale the weights", g.Heaviest, 1/weightRange)
	}
	return nil
}
