package ensemble

import (
	"context"
	"errors"
	"slices"

	"gonum.org/v1/gonum/blas/blas64"

	"github.com/goppca/goppca/backend"
	"github.com/goppca/goppca/internal/dense"
	"github.com/goppca/goppca/ppca/internal/data"
	"github.com/goppca/goppca/ppca/internal/fitted"
)

// Settings control [Choose].
type Settings struct {
	Fitter   fitted.Fitter
	Backend  backend.Backend
	Workers  int
	Seed     uint64
	Progress func(tried int) // may be nil
}

// A search is what its trials share.
type search struct {
	Settings
	*survey
	shape
	rows   blas64.General // the sample of the table on which candidates are tried
	held   [][]cell       // of each fold
	spaces []Workspace    // one for each worker
	tried  int
}

func (s *search) progress() {
	if s.tried++; s.Progress != nil {
		s.Progress(s.tried)
	}
}

// Choose returns the model that best predicts held-out cells of x, fitted to them too.
func Choose(ctx context.Context, x data.Chunk, settings Settings) (_ *Result, err error) {
	s := &search{Settings: settings, spaces: make([]Workspace, settings.Workers)}
	if s.survey, err = newSurvey(ctx, x, s.Workers); err != nil {
		return nil, err
	}
	if j := slices.Index(s.seen, 0); j >= 0 {
		return nil, &data.ColumnError{Column: j, Cause: "has no observed value"}
	}
	s.shape = shape{x.N, x.D, 0.1 + 0.9*float64(s.holes)/float64(x.N)/float64(x.D)}
	order := stream(s.Seed, -1).Perm(x.N)
	s.rows = s.sample(x, order, min(s.rowsFor(trialPass), mostSampled(x)))
	folds := 1
	if s.affordsFull() {
		folds = int(trialPass / shape{s.rows.Rows, s.d, s.missing}.passCost())
	}
	if s.held = holdOut(s.rows, folds, stream(s.Seed, -2)); len(s.held) == 0 {
		return nil, errors.New("ppca: no feature has three observed cells, so there are none to hold out and choose a model by")
	}

	t, first, err := s.chooseTransforms(ctx)
	if err != nil {
		return nil, err
	}
	t, first, screen, err := t.screened(ctx, first)
	if err != nil {
		return nil, err
	}
	if err := t.widen(ctx, first); err != nil {
		return nil, err
	}
	chosen, a, err := t.orMeans(ctx, t.stack())
	if err != nil {
		return nil, err
	}
	if chosen != t { // the features say nothing of each other
		screen = nil
	}
	v, rows := newSieve(s.Backend, s.fences, screen), s.sample(x, order, min(s.rowsFor(finalPass), mostSampled(x)))
	found, err := v.find(ctx, data.Of(rows), chosen.maps, s.Workers)
	if err != nil {
		return nil, err
	}
	blank(rows, found)
	r, err := chosen.refit(ctx, a, rows)
	if err != nil {
		return nil, err
	}
	r.Missing, r.Screen = s.holes, screen
	if r.Suspects, err = v.find(ctx, x, chosen.maps, s.Workers); err != nil {
		return nil, err
	}
	return r, chosen.calibrate(ctx, r, a.picks)
}

// mostSampled returns how many rows of x may be copied as float64: as many as take its own
// size, so that sparse and narrow data is not widened whole, unless that leaves few.
func mostSampled(x data.Chunk) int {
	const fewCells, fewRows = 1 << 23, 400 // 64 MiB; twice the most axes of a component
	return max(fewRows, max(fewCells, int(x.Bytes()/8))/x.D)
}

// axes takes the wide fits out of the pool, since they cannot be members. If the average has
// a use for one, it tries the axes of the best in their place.
func (t *trial) axes(ctx context.Context, wide *candidate) error {
	isWide := func(c *candidate) bool { return c.kind == Wide }
	wanted := slices.ContainsFunc(t.stack().picks, isWide)
	if t.pool = slices.DeleteFunc(t.pool, isWide); !wanted {
		return nil
	}
	k := min(t.mostAxes(), t.rows.Rows-1)
	return t.try(ctx, &candidate{kind: Wide, base: wide, fit: func(j job, base *fit) (*fit, error) { return j.axes(base, k) }}, nil)
}

func means() *candidate {
	return &candidate{kind: Means, fit: func(j job, _ *fit) (*fit, error) { return j.means() }}
}

// orMeans returns a, unless its gain on independent features may be chance. It
// then returns those, with no curves, so that each fill is its column's mean.
func (t *trial) orMeans(ctx context.Context, a average) (*trial, average, error) {
	baseline := t.pool[slices.IndexFunc(t.pool, func(c *candidate) bool { return c.kind == Means })]
	losses, baselines := make([]float64, len(t.truth)), make([]float64, len(t.truth))
	for i := range losses {
		miss := 0.0
		for _, c := range a.picks {
			miss += c.errors[i] / float64(len(a.picks))
		}
		losses[i], baselines[i] = huber(miss), huber(baseline.errors[i])
	}
	if t.d > 1 && clearlyLess(losses, baselines) {
		return t, a, nil
	}
	t = t.newTrial(t.options[straight])
	if err := t.try(ctx, means(), nil); err != nil {
		return nil, a, err
	}
	return t, t.stack(), nil
}

// bayes returns the factor analysis whose passes have at most the given cost.
func (t *trial) bayes(pass float64) *candidate {
	k := shape{t.rows.Rows, t.d, t.missing}.bayesAxes(pass)
	return &candidate{kind: Bayes, fit: func(j job, _ *fit) (*fit, error) { return j.bayes(t.Fitter, k) }}
}

// worthwhile is the least share of the loss for which a search goes on in some direction.
const worthwhile = 0.01

// widen tries the other families that the table may have a use for.
func (t *trial) widen(ctx context.Context, first *candidate) error {
	const (
		nearlySquare = 3  // features a row, up to which a Ridge may beat a Wide
		fewRows      = 10 // rows a feature, below which a few axes may beat a full covariance
	)
	n := t.rows.Rows
	if err := t.try(ctx, means(), nil); err != nil {
		return err
	}
	if first.kind != Bayes && n < fewRows*t.d {
		pass := trialPass
		if first.kind == Wide { // a pass costs a quarter of its own, since there are more of them
			pass = max(pass, shape{t.d, n, t.missing}.passCost()/4)
		}
		if err := t.try(ctx, t.bayes(pass), nil); err != nil && !errors.Is(err, fitted.ErrDegenerate) {
			return err
		}
	}
	if first.kind == Wide {
		if err := t.axes(ctx, first); err != nil {
			return err
		}
	}
	if !t.affordsFull() {
		return nil
	}
	var base *candidate
	var paths []*candidate
	if first.kind == Ridge {
		base = first
	} else if t.d <= nearlySquare*n {
		paths = append(paths, t.shrunk(Ridge, dense.Identity(t.d)))
	}
	if t.folds[0].smooth() {
		paths = append(paths, t.shrunk(Smooth, matern(t.d, false)), t.shrunk(Smooth, matern(t.d, true)))
	}
	for _, c := range paths {
		err := t.try(ctx, c, base)
		if err == nil {
			c, err = t.tune(ctx, c)
		}
		if err != nil {
			return err
		}
		if base == nil || c.loss < base.loss {
			base = c
		} else if c.kind == Smooth && c.loss > 1.2*base.loss {
			break // a smoother curve would do worse still
		}
	}
	if base == nil {
		return nil
	}
	if !t.normal {
		long := base.longTailed()
		if err := t.try(ctx, long, base); err != nil {
			return err
		}
		if long.loss < (1-worthwhile)*base.loss {
			base = long
		}
	}
	return t.localise(ctx, base)
}

// localise tries mixtures that are shrunk towards base, for as long as they help.
func (t *trial) localise(ctx context.Context, base *candidate) error {
	const (
		usual, most = 8, 32 // groups
		smallest    = 6     // rows a group
		factor      = 3     // between one strength and the next
	)
	limit := min(most, t.rows.Rows/smallest, t.mostFull()/2)
	if limit < 2 || t.rows.Rows < t.d {
		return nil
	}
	try := func(groups int, strength float64) (*candidate, error) {
		c := &candidate{kind: Local, strength: strength, base: base, fit: func(j job, base *fit) (*fit, error) { return j.local(base, groups) }}
		return c, t.try(ctx, c, nil)
	}
	before := t.stack().loss
	groups, strength := min(usual, limit), float64(t.d)
	best, err := try(groups, strength)
	if err != nil || t.stack().loss > (1-worthwhile)*before {
		return err
	}
	// move goes on in one direction while that is worthwhile, and reports whether it was.
	move := func(next func() (int, float64)) (moved bool, _ error) {
		for range 3 {
			g, s := next()
			if g == groups && s == strength {
				break
			}
			c, err := try(g, s)
			if err != nil || !(c.loss < best.loss) {
				return moved, err
			}
			gain := 1 - c.loss/best.loss
			if best, groups, strength, moved = c, g, s, true; gain < worthwhile {
				break
			}
		}
		return moved, nil
	}
	for _, ways := range [][2]func() (int, float64){
		{func() (int, float64) { return groups, strength / factor }, func() (int, float64) { return groups, strength * factor }},
		{func() (int, float64) { return min(2*groups, limit), strength }, func() (int, float64) { return max(2, groups/2), strength }},
	} {
		moved, err := move(ways[0])
		if err == nil && !moved {
			_, err = move(ways[1])
		}
		if err != nil {
			return err
		}
	}
	return nil
}
