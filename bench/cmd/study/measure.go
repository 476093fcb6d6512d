package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"math"
	"math/rand/v2"
	"slices"
	"time"

	"gonum.org/v1/gonum/mat"

	"github.com/goppca/goppca/backend"
	"github.com/goppca/goppca/bench/internal/accuracy"
	"github.com/goppca/goppca/bench/internal/machine"
	"github.com/goppca/goppca/ppca"
)

type status string

const (
	measured   status = "ok"
	capped     status = "capped"     // the first fit ran over the cap
	skipped    status = "skipped"    // smaller d showed that it would
	inaccurate status = "inaccurate" // no tolerance brought it near enough to the maximum
)

// A shape is the size of one problem.
type shape struct{ n, d int }

// A point is one method on one problem. Its figures count only when its status is measured.
type point struct {
	shape
	method method
	status status

	tol, shortfall float64
	ran            method // auto chooses a method, and krylov may hand over to gram
	iterations     int
	times, peaks   []float64 // seconds and extra bytes, for each round

	seconds, memory interval
}

// A sweep is the points of one backend.
type sweep struct {
	backend backend.Backend
	points  []*point  // for each n, by increasing d
	shares  []float64 // of the processors, that this process could get between rounds
}

func (w *sweep) name() string { return w.backend.Info().Name }

func (w *sweep) where(keep func(*point) bool) []*point {
	return slices.DeleteFunc(slices.Clone(w.points), func(p *point) bool { return !keep(p) })
}

// series returns the points of one method at one n, by increasing d.
func (w *sweep) series(n int, m method) []*point {
	return w.where(func(p *point) bool { return p.n == n && p.method == m })
}

func (w *sweep) at(size shape) []*point {
	return w.where(func(p *point) bool { return p.shape == size })
}

// point returns the point of a method at a shape that has it.
func (w *sweep) point(size shape, m method) *point {
	return w.where(func(p *point) bool { return p.shape == size && p.method == m })[0]
}

// measure visits every problem once a round, and runs its methods in a random
// order. A spell of load thus falls on one round of many points, not on every
// round of a few.
func (s *study) measure(ctx context.Context, w *sweep, shapes []shape, log io.Writer) error {
	defer s.summarise(w)
	for round := range s.rounds {
		w.shares = append(w.shares, s.share())
		for _, size := range shapes {
			fmt.Fprintf(log, "%s, round %d of %d: %d × %d\n", w.name(), round+1, s.rounds, size.n, size.d)
			if round == 0 {
				s.addPoints(w, size)
			}
			if err := s.visit(ctx, w, size); err != nil {
				return fmt.Errorf("%d × %d on %s: %w", size.n, size.d, w.name(), err)
			}
		}
	}
	w.shares = append(w.shares, s.share())
	return nil
}

func (s *study) addPoints(w *sweep, size shape) {
	methods := s.methods()
	if size.n != s.base.N {
		methods = mapped
	}
	for _, m := range methods {
		p := &point{shape: size, method: m}
		if s.overCap(w.series(size.n, m), size.d) || m == covariance && beyondCovariance(w.backend, size.d, s.limit) {
			p.status = skipped
		}
		w.points = append(w.points, p)
	}
}

// overCap reports whether a fit at d would run over the cap, because the last
// two did, or the last time grown in proportion to d is well over it.
func (s *study) overCap(series []*point, d int) bool {
	if len(series) == 0 {
		return false
	}
	switch last := series[len(series)-1]; last.status {
	case capped:
		return len(series) > 1 && series[len(series)-2].status == capped
	case measured:
		const wellOver = 1.25
		return last.times[0]*float64(d)/float64(last.d) > wellOver*s.limit.Seconds()
	default:
		return last.status == skipped
	}
}

// visit gives one round to the points of one problem. The data is made afresh,
// since all the problems together would not fit in memory.
func (s *study) visit(ctx context.Context, w *sweep, size shape) error {
	points := slices.DeleteFunc(w.at(size), func(p *point) bool { return p.status != "" && p.status != measured })
	if len(points) == 0 {
		return nil
	}
	problem := s.base
	problem.N, problem.D = size.n, size.d
	x, err := problem.Matrix()
	if err != nil {
		return err
	}
	var maximum float64
	if points[0].status == "" {
		if maximum, err = s.maximum(ctx, x); err != nil {
			return err
		}
	}
	for _, i := range rand.Perm(len(points)) {
		if p := points[i]; p.status == "" {
			err = s.qualify(ctx, p, w.backend, x, maximum)
		} else {
			_, err = s.sample(ctx, p, w.backend, x, math.MaxInt64)
		}
		if err != nil {
			return fmt.Errorf("%s: %w", points[i].method, err)
		}
	}
	return nil
}

// maximum returns the highest log-likelihood per cell: that of a direct route,
// or with holes of a far tighter tolerance.
func (s *study) maximum(ctx context.Context, x *mat.Dense) (float64, error) {
	reference := gram
	if s.base.Missing > 0 {
		reference = em
	}
	m, err := reference.fit(ctx, backend.Default(), x, s.base.K, s.tol/1000)
	if err != nil {
		return 0, err
	}
	return accuracy.PerCell(m, x)
}

// qualify takes the first sample of p, and settles its status. A method that
// stops short of the maximum is given a tighter tolerance until it does not.
func (s *study) qualify(ctx context.Context, p *point, be backend.Backend, x *mat.Dense, maximum float64) error {
	for _, tighter := range []float64{1, 1e-2, 1e-4} {
		p.tol, p.times, p.peaks = s.tol*tighter, nil, nil
		m, err := s.sample(ctx, p, be, x, s.limit)
		switch {
		case errors.Is(err, context.DeadlineExceeded):
			p.status = capped
			return nil
		case errors.Is(err, ppca.ErrDegenerate): // the reference could fit this data
			p.status, p.shortfall = inaccurate, math.Inf(1)
			return nil
		case err != nil:
			return err
		}
		reached, err := accuracy.PerCell(m, x)
		if err != nil {
			return err
		}
		if p.ran, p.iterations = p.method, m.Summary().Iterations; p.method != covariance {
			p.ran = method(m.Summary().Method.String())
		}
		if p.shortfall = max(maximum-reached, 0); p.shortfall <= s.tol {
			p.status = measured
			return nil
		}
	}
	p.status = inaccurate
	return nil
}

// sample adds a round to p: the memory of one fit, which must end within limit,
// and the best time of the fits in a round's share of the budget.
func (s *study) sample(ctx context.Context, p *point, be backend.Backend, x *mat.Dense, limit time.Duration) (m *ppca.Model, err error) {
	// The first fit pays to fault its memory in, which is lost in a fit this long.
	const long = 500 * time.Millisecond
	best := time.Duration(math.MaxInt64)
	fit := func(ctx context.Context) (err error) {
		start := time.Now()
		m, err = p.method.fit(ctx, be, x, s.base.K, p.tol)
		best = min(best, time.Since(start))
		return cmp.Or(err, ctx.Err())
	}
	peak, err := machine.ExtraMemory(func() error {
		ctx, cancel := context.WithTimeout(ctx, limit)
		defer cancel()
		return fit(ctx)
	})
	budget := s.budget / time.Duration(s.rounds)
	for start := time.Now(); err == nil && best < max(long, budget) && time.Since(start) < budget; {
		err = fit(ctx)
	}
	if err == nil {
		p.times, p.peaks = append(p.times, best.Seconds()), append(p.peaks, peak)
	}
	return m, err
}

// share is the part of the processors that the sweep usually had.
func (w *sweep) share() float64 { return spread(w.shares).mid }

// summarise turns rounds into intervals. A steady load slows every round alike,
// so each time may also be too long by the share of the processors that it took.
func (s *study) summarise(w *sweep) {
	for _, p := range w.points {
		switch p.status {
		case measured:
			p.seconds, p.memory = spread(p.times), spread(p.peaks)
		case capped, skipped:
			p.seconds = interval{s.limit.Seconds(), math.Inf(1), math.Inf(1)}
		default:
			p.seconds = interval{0, math.Inf(1), math.Inf(1)}
		}
		p.seconds.low *= w.share()
	}
}
