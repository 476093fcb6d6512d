package anomaly

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"slices"
	"sync/atomic"

	"github.com/goppca/goppca/ppca/internal/crossval"
	"github.com/goppca/goppca/ppca/internal/data"
	"github.com/goppca/goppca/ppca/internal/fitted"
)

// LeastRows is the fewest independent rows that say anything about a tail.
const LeastRows = 10

// ErrTrend is the error of rows that wander, and have not yet shown their range.
var ErrTrend = errors.New("ppca: the rows drift too slowly for their number to set a threshold for later ones: " +
	"give a longer stretch, or the changes from row to row of any feature that keeps growing")

// Settings control Calibrate.
type Settings struct {
	Alpha      float64
	Folds      int  // 0 for the default
	TimeSeries bool // even if the rows do not show it
	AnyOrder   bool // even if they do
	Warm       bool // start each fold's fit from the whole one
	Seed       uint64
}

// A Result is a rule, and how it was measured.
type Result struct {
	Rule
	Rows, Copies, Folds int
	TimeSeries          bool
	SerialCorrelation   float64
}

// Calibrate returns the rule for a fit to src, all of whose rows have a cell, from
// the distance of each row to a model that has seen neither it nor one like it.
func Calibrate(ctx context.Context, whole *fitted.Model, src data.Chunk, fit fitted.Fitter, s Settings) (r Result, err error) {
	p := &plan{Settings: s, whole: whole, src: src, fit: fit}
	if err := p.survey(ctx); err != nil {
		return r, err
	}
	sample, moved, err := p.distances(ctx)
	if err != nil {
		return r, err
	}
	copies := src.N - p.distinct
	r = Result{Rows: len(sample) + copies, Copies: copies, Folds: p.Folds, TimeSeries: p.TimeSeries}
	r.Curve = NewCurve(sample, src.D, p.TimeSeries)
	r.SerialCorrelation = r.Curve.SerialCorrelation(sample)
	threshold := r.Curve.Threshold(s.Alpha, src.D)
	if math.IsInf(threshold, 0) {
		return r, fmt.Errorf("ppca: %d rows cannot set a threshold for alpha = %g: use a larger alpha or more rows", len(sample), s.Alpha)
	}
	if r.Constants, err = findConstants(ctx, whole, src); r.Constants != nil {
		// If ordinary rows seldom move a constant, one move is enough.
		const decisive = 1e4 // times the threshold
		if r.Jump = usualJump(src); moved <= s.Alpha {
			r.Jump = max(r.Jump, decisive*threshold)
		}
	}
	return r, err
}

// usualJump is the squared z-score of the one row among these in which a feature
// has another value.
func usualJump(rows data.Chunk) float64 { return float64(rows.N) }

// A plan says which rows each fold holds out. Replicates go with their original.
type plan struct {
	Settings
	whole *fitted.Model
	src   data.Chunk
	fit   fitted.Fitter

	original []int // of each row
	place    []int // of each row's original, among the originals
	distinct int   // originals
	gap      int   // places on each side of a fold that its model does not see either
}

// survey finds how the rows depend on each other, and settles the folds.
func (p *plan) survey(ctx context.Context) error {
	const (
		many              = 1000  // rows, from which fewer folds lose next to nothing
		usualGap, wideGap = 20, 6 // parts of the rows: a fold of five still fits to 70%, or about half
		leastWorth        = 3     // rows; a random walk of any length is worth about 2
	)
	sketch, err := sketchOf(ctx, p.whole, p.src)
	if err != nil {
		return err
	}
	p.original, p.place = sketch.originals(), make([]int, p.src.N)
	keepChanceTies(p.src, p.original)
	var changes []int // the rows that do not just repeat the last
	for i, first := range p.original {
		if p.place[i] = p.place[first]; first == i {
			p.place[i] = p.distinct
			p.distinct++
		}
		if i == 0 || first != p.original[i-1] {
			changes = append(changes, i)
		}
	}
	if p.distinct < LeastRows {
		return fmt.Errorf("ppca: calibration needs at least %d rows that are not copies of each other, and there are %d", LeastRows, p.distinct)
	}
	memory, folds := 0, 10
	if !p.AnyOrder {
		memory = sketch.memory(changes)
	}
	if p.TimeSeries = p.TimeSeries || memory > 0; p.TimeSeries || p.distinct > many {
		folds = 5
	}
	if p.Folds = min(cmp.Or(p.Folds, folds), p.distinct); memory == 0 {
		return nil
	}
	worth := sketch.independent()
	if worth < leastWorth {
		return ErrTrend
	}
	// A sample understates how long its correlation lasts, but each row in a gap is
	// lost to the fit. So the gap is wide only where the slowest coordinate needs it.
	p.gap = min(2*memory, int(float64(p.distinct)/min(max(worth, wideGap), usualGap)))
	return nil
}

// distances returns the held-out distance of each original, in the order of the
// rows and with the weight of all its replicates, and the share of them in which
// a constant moves.
func (p *plan) distances(ctx context.Context) (sample []Distance, moved float64, err error) {
	sample = make([]Distance, p.distinct)
	folds, of := crossval.Deal(p.distinct, p.Folds, p.TimeSeries, p.Seed), make([]int, p.src.N)
	for i, place := range p.place {
		of[i] = folds[place]
		sample[place].Weight += p.src.Weight(i)
	}
	var moves atomic.Int64
	err = crossval.EachFold(p.src, of, p.whole.Workers, func(s crossval.Split, workers int) error {
		return p.holdOut(ctx, s, workers, func(i int, distance float64, v Verdict) {
			if p.original[i] == i {
				sample[p.place[i]].Value, sample[p.place[i]].Cells = distance, v.Cells
				moves.Add(int64(min(v.Moves, 1)))
			}
		})
	})
	if err != nil {
		return nil, 0, err
	}
	if sample = slices.DeleteFunc(sample, func(d Distance) bool { return d.Cells == 0 }); len(sample) < LeastRows {
		return nil, 0, fmt.Errorf("ppca: calibration needs at least %d rows that share features with other rows, and there are %d", LeastRows, len(sample))
	}
	return sample, float64(moves.Load()) / float64(len(sample)), nil
}

// holdOut calls f, in parallel, with the distance of each test row, less what is
// due to the fold's model having had fewer rows than the whole.
func (p *plan) holdOut(ctx context.Context, s crossval.Split, workers int, f func(i int, distance float64, v Verdict)) (err error) {
	whole := p.whole
	if p.gap > 0 {
		first, last := p.place[s.Held[0]], 0
		for _, i := range s.Held {
			last = max(last, p.place[i])
		}
		s.Train = p.src.Filter(func(i int) bool { return p.place[i] < first-p.gap || p.place[i] > last+p.gap })
	}
	if whole.Missing > 0 || whole.Diagonal {
		if s, err = s.Fittable(ctx, whole.Diagonal, workers); err != nil {
			return err
		}
	}
	r := fitted.Request{Form: whole.Form, Workers: workers}
	// The groups of a series follow its slow swings, so their start would tell of the fold.
	if p.Warm && (whole.Groups == 1 || !p.TimeSeries) {
		r.Start = whole
	}
	part, err := s.Fit(ctx, p.fit, r)
	if err != nil {
		return err
	}
	d := Detector{Density: part.Density, Rule: Rule{Jump: usualJump(p.src)}, Backend: part.Backend.WithWorkers(1)}
	if d.Rule.Constants, err = findConstants(ctx, part, s.Train); err != nil {
		return err
	}
	share := float64(s.Train.N) / float64(p.src.N)
	return d.Each(ctx, workers, s.Test, func(i int, v Verdict, _ *Judge) {
		n := whole.RowsPerFeature(part.Params.Weights[v.Group])
		f(s.Held[i], v.Distance*whole.Optimism(n)/whole.Optimism(share*n), v)
	})
}
