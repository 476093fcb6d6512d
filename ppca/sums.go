package ppca

import (
	"context"
	"errors"
	"fmt"

	"gonum.org/v1/gonum/mat"

	"github.com/goppca/goppca/backend"
	"github.com/goppca/goppca/ppca/internal/data"
	"github.com/goppca/goppca/ppca/internal/em"
	"github.com/goppca/goppca/ppca/internal/lingauss"
	"github.com/goppca/goppca/ppca/internal/spectrum"
)

// Sums are what one step of a fit needs of some rows, which may have holes: an
// E-step at a model, or the survey or the sample with which [FitCluster] starts.
// They carry their step with them, so empty Sums can be sent to another process
// and filled there. They may hold rows as they came.
//
// Sums come from [Model.NewSums], from FitCluster, or from UnmarshalBinary on
// the zero value. They must not be copied or used concurrently.
type Sums struct {
	// Backend and Workers are as in Options, for Add and Merge.
	Backend backend.Backend
	Workers int

	state   sumsState
	waiting intake
	density *lingauss.Density // of state.Step.At, once it is needed
}

// A sumsState gathers each of its parts that is not nil.
type sumsState struct {
	Step   step
	Digest data.Digest

	Columns     *data.Marginals
	Moments     *spectrum.Moments // until a row has holes
	Sample      *data.Sampler
	Expectation *lingauss.Expectation // at Step.At
}

// A step says what sums are for. Only those of the same step merge.
type step struct {
	D                  int
	Number             int // of the pass in FitCluster, from 1; otherwise 0
	At                 lingauss.Mixture
	Diagonal, Observed bool // as in lingauss.Wanted
}

func (s step) equal(o step) bool {
	return s.D == o.D && s.Number == o.Number && s.Diagonal == o.Diagonal && s.Observed == o.Observed && s.At.Equal(o.At)
}

// NewSums returns empty sums of an E-step at m, for [Model.Update].
func (m *Model) NewSums() *Sums {
	state := sumsState{Step: m.step(), Columns: new(data.Marginals), Expectation: new(lingauss.Expectation)}
	return &Sums{Backend: m.backend, Workers: m.workers, state: state}
}

func (m *Model) step() step { return step{D: m.d, At: m.params, Diagonal: m.noise == Diagonal} }

// Update returns the model one EM step up the likelihood from m, which fits the rows in s at
// least as well as m does. Only those rows count, and s must have come from
// m.NewSums. The loadings are not put in order, so that latent coordinates keep
// their meaning from step to step. The step has no prior, and error bars never narrow
// with it; for a wide table with holes, use [FitCluster].
func (m *Model) Update(ctx context.Context, s *Sums) (_ *Model, err error) {
	defer guard(&err)
	switch {
	case m.ensemble != nil:
		return nil, errImputer
	case m.transforms.Curved():
		return nil, errTransformsNeedRows
	case s == nil || !s.state.Step.equal(m.step()):
		return nil, errors.New("ppca: the sums were not made under this model")
	}
	f, err := newFitter(m.d, m.k, &Options{Noise: m.noise, Groups: m.Groups(), Scale: m.scale != nil, Prior: PriorNone, Backend: m.backend, Workers: m.workers})
	if err != nil {
		return nil, err
	}
	f.columns = s.state.Columns
	if err := s.flush(ctx); err != nil {
		return nil, err
	}
	if err := errors.Join(f.checkColumns(), checkHeaviest(s.state.Digest)); err != nil {
		return nil, err
	}
	if f.columns.Rows-f.columns.Empty <= m.k+1 {
		return nil, unbounded(m.k)
	}
	floor := f.problem().LeastNoise()
	if floor != nil && m.noise == Isotropic {
		floor = lingauss.Pool(floor, m.scale) // in the model's scale, not these rows'
	}
	if m.Groups() > 1 && m.floor != nil {
		floor = m.floor // which knows of discrete features and collapsed groups
	}
	objective, at := em.Likelihood{
		EStep: func(context.Context, *lingauss.Density) (*lingauss.Expectation, error) {
			return s.state.Expectation, ctx.Err()
		},
		MStep:   lingauss.MStep{Floor: floor, Backend: m.backend, Workers: m.workers},
		Columns: f.columns,
	}, new(em.Point)
	if err := objective.Evaluate(ctx, at, m.params); err != nil {
		return nil, err
	}
	params := objective.Move(at, at.Step)
	next, err := f.model(params, m.scale, Summary{Method: MethodEM, Iterations: m.summary.Iterations + 1})
	if err != nil {
		return nil, err
	}
	next.features, next.marks, next.floor = m.features, m.marks, floor
	next.setErrors(m.errors().Following(m.params, params))
	next.transforms = m.transforms // which are limits alone
	return next.succeeding(m), nil
}

var errNoStep = errors.New("ppca: the sums belong to no step: they come from Model.NewSums, FitCluster or UnmarshalBinary")

// Rows returns the number of rows of positive weight so far.
func (s *Sums) Rows() int { return s.state.Digest.Rows + s.waiting.Len() }

// Add adds the rows of x, with weights as for a [Source]. It fails with a
// [*CellError], or on the wrong number of features, and then adds nothing.
func (s *Sums) Add(ctx context.Context, x mat.Matrix, weights []float64) (err error) {
	defer guard(&err)
	d := s.state.Step.D
	if d == 0 {
		return errNoStep
	}
	c, err := wrapBlock(x, weights, d, 0)
	if err != nil || c.N == 0 {
		return err
	}
	batch := max(1<<17/d, 64)
	if s.state.Moments != nil {
		batch = spectrum.LeastBatch(d)
	}
	return s.waiting.add(ctx, c, batch, true, s.take)
}

func (s *Sums) flush(ctx context.Context) error { return s.waiting.flush(ctx, s.state.Step.D, s.take) }

// take is a sink. Whatever can fail comes before the first change to s.
func (s *Sums) take(ctx context.Context, c data.Chunk) (err error) {
	be, workers := engine(s.Backend, s.Workers)
	part := sumsState{}
	if part.Columns, err = data.Describe(ctx, c, workers); err != nil {
		return err
	}
	if s.state.Expectation != nil {
		if s.density == nil {
			s.density = lingauss.NewDensity(be, workers, s.state.Step.At)
		}
		want := lingauss.Wanted{Diagonal: s.state.Step.Diagonal, Observed: s.state.Step.Observed}
		pass := lingauss.Pass{Data: c, Wanted: want, Columns: part.Columns, Backend: be, Workers: workers}
		if part.Expectation, err = pass.Expect(ctx, s.density); err != nil {
			return err
		}
	}
	if part.Columns.Missing > part.Columns.Empty*c.D {
		s.state.Moments = nil
	} else if s.state.Moments != nil {
		if err := s.state.Moments.Add(ctx, data.WithoutEmpty(c).(data.Chunk), be, workers); err != nil {
			return err
		}
	}
	if s.state.Sample != nil {
		s.state.Sample.AddDistinct(c)
	}
	part.Digest.Add(c, workers)
	s.state.merge(&part)
	return nil
}

// merge adds the parts of o that cannot fail to merge.
func (s *sumsState) merge(o *sumsState) {
	s.Digest.Merge(o.Digest)
	s.Columns.Merge(o.Columns)
	s.Columns.DropRounding()
	if s.Sample != nil && o.Sample != nil {
		s.Sample.Merge(o.Sample)
	}
	if s.Expectation != nil && o.Digest.Rows > 0 {
		if s.Expectation.Groups == nil {
			s.Expectation.Groups = make([]lingauss.Sums, len(s.Step.At.Components))
		}
		s.Expectation.Merge(o.Expectation)
	}
}

// Merge adds the rows that o sums up. Both must belong to the same step.
func (s *Sums) Merge(ctx context.Context, o *Sums) (err error) {
	defer guard(&err)
	switch {
	case o == nil || o == s:
		return errors.New("ppca: sums cannot be merged with nil or with themselves")
	case s.state.Step.D == 0 || o.state.Step.D == 0:
		return errNoStep
	case o.state.Step.D != s.state.Step.D:
		return fmt.Errorf("ppca: cannot merge sums of %d features into sums of %d", o.state.Step.D, s.state.Step.D)
	case !s.state.Step.equal(o.state.Step):
		return errors.New("ppca: cannot merge sums of different models or steps")
	}
	if err := o.flush(ctx); err != nil {
		return err
	}
	if o.state.Moments == nil {
		s.state.Moments = nil
	} else if s.state.Moments != nil {
		be, workers := engine(s.Backend, s.Workers)
		if err := s.state.Moments.Merge(o.state.Moments, be, workers); err != nil {
			return err
		}
	}
	s.state.merge(&o.state)
	return nil
}

// MarshalBinary encodes the sums and their step exactly, with a version and a
// checksum.
func (s *Sums) MarshalBinary() (_ []byte, err error) {
	defer guard(&err)
	if s.state.Step.D == 0 {
		return nil, errNoStep
	}
	if err := s.flush(context.Background()); err != nil {
		return nil, err
	}
	if s.state.Sample != nil {
		s.state.Sample.Trim()
	}
	return encode("sums", &s.state)
}

// UnmarshalBinary replaces the sums and their step. It refuses data that is
// damaged or of another version, and then changes nothing.
func (s *Sums) UnmarshalBinary(data []byte) (err error) {
	defer guard(&err)
	var state sumsState
	if err := decode("sums", data, &state, state.valid); err != nil {
		return err
	}
	s.state, s.waiting, s.density = state, intake{}, nil
	return nil
}

func (s *sumsState) valid() bool {
	d, at := s.Step.D, s.Step.At
	switch {
	case d <= 0 || s.Columns == nil || !s.Columns.Valid(d) || s.Columns.Rows != s.Digest.Rows,
		s.Moments != nil && (d > widestMoments || !s.Moments.Valid(d)),
		s.Sample != nil && !s.Sample.Valid(d):
		return false
	case s.Expectation == nil:
		return at.Components == nil
	case checkGroupWeights(at.Weights, len(at.Components)) != nil:
		return false
	}
	for _, c := range at.Components {
		if !c.Shaped(d) {
			return false
		}
		if _, _, err := newComponent(c.Mean, c.W, c.Noise); err != nil {
			return false
		}
	}
	return s.Digest.Rows == 0 && s.Expectation.Groups == nil || s.Expectation.Valid(at, s.Step.Diagonal)
}
