package ppca

import (
	"context"
	"errors"
	"fmt"
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"

	"github.com/goppca/goppca/internal/dense"
	"github.com/goppca/goppca/ppca/internal/data"
	"github.com/goppca/goppca/ppca/internal/lingauss"
	"github.com/goppca/goppca/ppca/internal/spectrum"
)

// FitCluster is [FitStream] for rows that are spread over machines. For each
// pass it calls gather with empty sums, to which gather adds every row once:
// typically it marshals the sums to each worker, which adds its own rows, and
// merges what comes back.
//
// Complete data with d ≤ 2500 takes one pass, except for a mixture or an EM
// method. Anything else takes a second pass for a sample of rows to start from,
// unless there is an Options.Start, then one for each E-step, and with holes or
// groups a last one for the error bars. MethodKrylov
// does not apply. It is an error if two passes meet different rows.
func FitCluster(ctx context.Context, gather func(context.Context, *Sums) error, d, k int, opt *Options) (_ *Model, err error) {
	defer guard(&err)
	f, err := newBlockFitter(d, k, opt)
	switch {
	case err != nil:
		return nil, err
	case gather == nil:
		return nil, errors.New("ppca: gather is nil")
	case f.Method == MethodKrylov:
		return nil, errors.New("ppca: method krylov does not run on a cluster: use auto, svd, gram or em")
	case f.Method.closedForm() && !f.takesMoments():
		return nil, checkMomentsWidth(d)
	}
	c := &cluster{fitter: f, gather: gather}

	var survey sumsState
	if f.takesMoments() {
		survey.Moments = new(spectrum.Moments)
	}
	if survey, err = c.pass(ctx, survey); err != nil {
		return nil, err
	}
	f.columns = survey.Columns
	if err := f.checkColumns(); err != nil {
		return nil, err
	}
	if survey.Moments != nil {
		return f.fitMoments(ctx, survey.Moments)
	}
	if f.Start == nil && !f.Method.closedForm() {
		if f.Start, err = c.start(ctx); err != nil {
			return nil, err
		}
	}
	f.remote = c.expect
	return f.iterate(ctx)
}

// A cluster is a fit whose passes are made by the caller.
type cluster struct {
	*fitter
	gather func(context.Context, *Sums) error
	count  int
	passes passes
}

// pass returns the parts that want names, gathered over all the rows.
func (c *cluster) pass(ctx context.Context, want sumsState) (sumsState, error) {
	if err := ctx.Err(); err != nil {
		return want, err
	}
	c.count++
	want.Step.D, want.Step.Number, want.Columns = c.d, c.count, new(data.Marginals)
	s := &Sums{Backend: c.Backend, Workers: c.Workers, state: want}
	if err := c.gather(ctx, s); err != nil {
		return want, err
	}
	if !s.state.Step.equal(want.Step) {
		return want, fmt.Errorf("ppca: pass %d was given the sums of another step", c.count)
	}
	if err := s.flush(ctx); err != nil {
		return want, err
	}
	return s.state, c.passes.check(s.state.Digest)
}

// expect returns the E-step that gathers the wanted sums.
func (c *cluster) expect(want lingauss.Wanted) lingauss.EStep {
	return func(ctx context.Context, p *lingauss.Density) (*lingauss.Expectation, error) {
		at := step{At: p.Unshared(), Diagonal: want.Diagonal, Observed: want.Observed}
		s, err := c.pass(ctx, sumsState{Step: at, Expectation: new(lingauss.Expectation)})
		return s.Expectation, err
	}
}

// start returns the fit of a sample of the rows, so that every model starts as
// it would on one machine and few passes remain.
func (c *cluster) start(ctx context.Context) (*Model, error) {
	const cells, most, perAxis = 1 << 21, 8192, 16
	size := max(min(cells/c.d, most), perAxis*c.Groups*(c.k+1))
	x, weights, err := c.sample(ctx, size)
	if err != nil {
		return nil, err
	}
	partial := len(weights) == size
	var patched []int
	if partial {
		patched = patchColumns(x, c.columns)
		floats.Scale(c.columns.Weight/floats.Sum(weights), weights) // so that a prior prunes no axis that all the rows support
	}
	opt := c.Options
	opt.Method, opt.Weights, opt.Progress = MethodAuto, weights, nil
	m, err := Fit(ctx, x, c.k, &opt)
	if partial && c.Groups == 1 && errors.Is(err, ErrDegenerate) { // other rows may add to the rank
		return newModel(lingauss.Single(c.problem().RandomStart(0)), Isotropic, nil), nil
	} else if err != nil {
		return nil, err
	}
	for _, j := range patched { // unlearn what was made up
		for _, group := range m.params.Components {
			for i := range c.k {
				dense.Row(group.W, i)[j] = 0
			}
			if group.Mean[j] = c.columns.Mean[j]; c.Noise == Diagonal {
				group.Noise[j] = c.columns.Variance[j]
			}
		}
	}
	return m, nil
}

// sample returns size distinct rows, or all that there are. The workers send only
// their share, unless repeated rows leave that short.
func (c *cluster) sample(ctx context.Context, size int) (x *mat.Dense, weights []float64, err error) {
	const margin = 4
	var beyond uint64
	if c.columns.Rows > margin*size {
		beyond = math.MaxUint64 / uint64(c.columns.Rows) * uint64(margin*size)
	}
	s, err := c.pass(ctx, sumsState{Sample: &data.Sampler{Size: size, Beyond: beyond}})
	if err == nil && beyond != 0 && len(s.Sample.Rows) < size {
		s, err = c.pass(ctx, sumsState{Sample: &data.Sampler{Size: size}})
	}
	if err != nil {
		return nil, nil, err
	}
	x, weights = s.Sample.Matrix(c.d)
	return x, weights, nil
}

// patchColumns gives two plausible values to each feature that the sample x
// happens to show as absent or constant, and returns those features.
func patchColumns(x *mat.Dense, all *data.Marginals) (patched []int) {
	n, _ := x.Dims()
	column := make([]float64, n)
	for j, mean := range all.Mean {
		seen := slices.DeleteFunc(mat.Col(column, j, x), math.IsNaN)
		if len(seen) == 0 || slices.Min(seen) == slices.Max(seen) {
			sd := math.Sqrt(all.Variance[j])
			x.Set(2*j%n, j, mean-sd)
			x.Set((2*j+1)%n, j, mean+sd)
			patched = append(patched, j)
		}
	}
	return patched
}
