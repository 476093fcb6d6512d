// Package search finds the best maximum of a fit that needs EM. Every model has a
// plan, which is a first start and rounds of rivals, and one race runs each round.
package search

import (
	"context"
	"math/rand/v2"

	"github.com/goppca/goppca/backend"
	"github.com/goppca/goppca/ppca/internal/data"
	"github.com/goppca/goppca/ppca/internal/em"
	"github.com/goppca/goppca/ppca/internal/fitted"
	"github.com/goppca/goppca/ppca/internal/lingauss"
	"github.com/goppca/goppca/ppca/internal/normal"
)

// A Problem is a model to fit to some rows.
type Problem struct {
	fitted.Form
	Data    data.Source
	Columns *data.Marginals

	// Remote takes the E-steps in place of Data, which is then nil. There must be a Start.
	Remote func(want lingauss.Wanted) lingauss.EStep

	Prior    *lingauss.Prior // nil for maximum likelihood
	NoSpare  bool            // fit no more than K axes, so that the bound is theirs
	Textbook bool            // no acceleration
	Tol      float64
	MaxIter  int
	Starts   int // 0 leaves their number to the plan
	Start    *Start
	Seed     uint64
	Backend  backend.Backend
	Workers  int

	Progress func(best em.Outcome)  // after each reported iteration; may be nil
	Racing   func(left, starts int) // now and then during a race; may be nil

	// Spare is how many axes beyond K the outcomes may have. Solve sets it.
	Spare int

	floor []float64 // the least noise variances, or nil
}

// A Start takes the place of a plan's own.
type Start struct {
	lingauss.Mixture
	Floor []float64 // of the fit that it comes from, or nil
	Spare int       // of that fit

	// Unfinished says that it comes from a fit that was stopped, and so takes the
	// place of the first start alone.
	Unfinished bool
}

// The streams of random numbers that a Seed gives, apart from those of the starts.
const (
	escapeStream = iota + 1
	sampleStream
	probeStream // for the pattern of the holes, and for the direction of a split
)

// EStep returns the E-step over all the rows.
func (p *Problem) EStep(want lingauss.Wanted) lingauss.EStep {
	if p.Remote != nil {
		return p.Remote(want)
	}
	pass := &lingauss.Pass{Data: p.Data, Wanted: want, Columns: p.Columns, Backend: p.Backend, Workers: p.Workers}
	return pass.Expect
}

// LogLikelihood returns that of all the rows.
func (p *Problem) LogLikelihood(ctx context.Context, density *lingauss.Density) (float64, error) {
	e, err := p.EStep(lingauss.Wanted{Diagonal: p.Diagonal})(ctx, density)
	if err != nil {
		return 0, err
	}
	return e.LogLikelihood, nil
}

// Floor returns the least noise variances of the search as it stands, or nil.
func (p *Problem) Floor() []float64 { return p.floor }

func (p *Problem) objective() em.Objective {
	likelihood := em.Likelihood{
		EStep:   p.EStep(lingauss.Wanted{Diagonal: p.Diagonal, Observed: p.Prior != nil}),
		MStep:   lingauss.MStep{Prior: p.Prior, Floor: p.floor, Textbook: p.Textbook, Backend: p.Backend, Workers: p.Workers},
		Columns: p.Columns, Random: rand.New(rand.NewPCG(p.Seed, escapeStream)),
	}
	if p.Prior != nil {
		return &em.Evidence{Likelihood: likelihood}
	}
	return &likelihood
}

// runEM runs EM from start.
func (p *Problem) runEM(ctx context.Context, start lingauss.Mixture) (em.Outcome, error) {
	s := em.Settings{Columns: p.Columns, Tol: p.Tol, MaxIter: p.MaxIter, Textbook: p.Textbook, Progress: p.Progress, Workers: p.Workers, Private: p.Remote == nil}
	return em.Maximise(ctx, p.objective(), start, s)
}

// brief returns p for a run that is accelerated, unreported and short.
func (p Problem) brief(iterations int) *Problem {
	p.Progress, p.Textbook, p.MaxIter = nil, false, iterations
	return &p
}

// Scale returns what each feature is divided by before its noise is pooled, or nil.
func (p *Problem) Scale() []float64 {
	if !p.Scaled {
		return nil
	}
	return p.Columns.Scale()
}

// pool returns the isotropic noise that has the same mean as the variances.
func (p *Problem) pool(variances []float64) []float64 { return lingauss.Pool(variances, p.Scale()) }

func (p *Problem) features() int { return len(p.Columns.Seen) }

// rows returns the number of rows that are not empty.
func (p *Problem) rows() int { return p.Columns.Rows - p.Columns.Empty }

// missing returns the share of the cells of those rows that are holes.
func (p *Problem) missing() float64 {
	return max(0, 1-p.Columns.Cells()/(p.Columns.Weight*float64(p.features())))
}

// random returns the random numbers of start i.
func (p *Problem) random(i int) *rand.Rand {
	return rand.New(rand.NewPCG(normal.Mix(p.Seed), normal.Mix(uint64(i))))
}
