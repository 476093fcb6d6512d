package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"math"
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
	capped     status = "capped"     // one fit ran over the cap
	skipped    status = "skipped"    // smaller d showed that it would
	inaccurate status = "inaccurate" // no tolerance brought it near enough to the maximum
)

// A point is one method on one backend at one d. Its figures count only when
// its status is measured.
type point struct {
	backend string
	method  ppca.Method
	d       int
	status  status

	seconds, memory, shortfall float64
	summary                    ppca.Summary
}

var closedForms = []ppca.Method{ppca.MethodSVD, ppca.MethodGram, ppca.MethodKrylov}

func (s *study) methods() []ppca.Method {
	iterative := []ppca.Method{ppca.MethodEM, ppca.MethodTextbookEM, ppca.MethodAuto}
	if s.base.Missing > 0 {
		return iterative
	}
	return slices.Concat(closedForms, iterative)
}

// series returns the points of one method on one backend, by increasing d.
func (s *study) series(backend string, method ppca.Method) []point {
	return slices.DeleteFunc(slices.Clone(s.points), func(p point) bool { return p.backend != backend || p.method != method })
}

// measureAll adds the points at d.
func (s *study) measureAll(ctx context.Context, d int, log io.Writer) (err error) {
	var x *mat.Dense
	var maximum float64
	for _, be := range s.backends {
		for _, method := range s.methods() {
			p := point{backend: be.Info().Name, method: method, d: d, status: skipped}
			if !s.hopeless(s.series(p.backend, method)) {
				if x == nil {
					if x, maximum, err = s.problem(ctx, d); err != nil {
						return fmt.Errorf("d=%d: %w", d, err)
					}
				}
				if err := s.measure(ctx, &p, be, x, maximum); err != nil {
					return fmt.Errorf("d=%d, %s on %s: %w", d, method, p.backend, err)
				}
				fmt.Fprintf(log, "d=%-6d %-8s %-11s %s %.3g s\n", d, p.backend, method, p.status, p.seconds)
			}
			s.points = append(s.points, p)
		}
	}
	return nil
}

// hopeless reports whether the next d would run over the cap, because the last
// two did, or the last time grown in proportion to d does.
func (s *study) hopeless(series []point) bool {
	if len(series) == 0 {
		return false
	}
	last := series[len(series)-1]
	if last.status == capped {
		return len(series) > 1 && series[len(series)-2].status == capped
	}
	return last.status == skipped || last.seconds*float64(s.step) > 1.25*s.limit.Seconds()
}

// problem returns the data at d and its maximum log-likelihood per cell.
func (s *study) problem(ctx context.Context, d int) (x *mat.Dense, maximum float64, err error) {
	w := s.base
	w.D = d
	if x, err = w.Matrix(); err != nil {
		return nil, 0, err
	}
	// The reference is a direct route, or with holes a far tighter tolerance.
	opt := &ppca.Options{Method: ppca.MethodGram}
	if w.Missing > 0 {
		opt = &ppca.Options{Tol: s.tol / 1000}
	}
	m, err := ppca.Fit(ctx, x, w.K, opt)
	if err != nil {
		return nil, 0, err
	}
	maximum, err = accuracy.PerCell(m, x)
	return x, maximum, err
}

// measure fills in p. A method that stops short of the maximum is given a
// tighter tolerance until it does not, and is timed with that.
func (s *study) measure(ctx context.Context, p *point, be backend.Backend, x *mat.Dense, maximum float64) error {
	opt := &ppca.Options{Method: p.method, Backend: be, MaxIter: math.MaxInt32}
	var m *ppca.Model
	fit := func() (err error) {
		ctx, cancel := context.WithTimeout(ctx, s.limit)
		defer cancel()
		start := time.Now()
		m, err = ppca.Fit(ctx, x, s.base.K, opt)
		p.seconds = time.Since(start).Seconds()
		return err
	}
	for _, tighter := range []float64{1, 1e-2, 1e-4} {
		opt.Tol = s.tol * tighter
		var err error
		if p.memory, err = machine.ExtraMemory(fit); errors.Is(err, context.DeadlineExceeded) {
			p.status = capped
			return nil
		} else if err != nil {
			return err
		}
		reached, err := accuracy.PerCell(m, x)
		if err != nil {
			return err
		}
		if p.summary, p.shortfall = m.Summary(), max(maximum-reached, 0); p.shortfall <= s.tol {
			p.status = measured
			return s.repeat(p, fit)
		}
	}
	p.status = inaccurate
	return nil
}

// repeat improves on the first time of a fit, unless that was long enough to trust.
func (s *study) repeat(p *point, fit func() error) error {
	const trusted = 0.5 // seconds
	first := p.seconds
	if first > max(trusted, s.budget.Seconds()) {
		return nil
	}
	best, err := machine.Best(s.budget, fit)
	if errors.Is(err, context.DeadlineExceeded) {
		best, err = first, nil
	}
	p.seconds = min(first, best)
	return err
}
