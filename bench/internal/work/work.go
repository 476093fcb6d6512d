// Package work counts the arithmetic and memory traffic of a job, so that its
// time can be set against the machine's limits.
package work

import (
	"context"
	"errors"
	"slices"
	"time"

	"gonum.org/v1/gonum/mat"

	"github.com/goppca/goppca/bench/internal/workload"
	"github.com/goppca/goppca/ppca"
)

// A Count is floating-point operations, and bytes to or from main memory.
type Count struct{ Flops, Bytes float64 }

// Times returns the count of n such jobs.
func (c Count) Times(n int) Count { return Count{c.Flops * float64(n), c.Bytes * float64(n)} }

func sizes(w workload.Workload) (n, d, k float64) { return float64(w.N), float64(w.D), float64(w.K) }

// Product is the least that applying a model takes: the data times a d×k matrix.
func Product(w workload.Workload) Count {
	n, d, k := sizes(w)
	return Count{2 * n * d * k, 8 * n * d}
}

// Iteration is the least that one EM iteration takes: one read of the data and
// two products with its observed cells. With holes each row also has a k×k
// matrix to sum up, invert and share out, over the fewer of its observed and
// missing cells.
func Iteration(w workload.Workload) Count {
	n, d, k := sizes(w)
	c := Count{4 * n * d * k * (1 - w.Missing), 8 * n * d}
	if w.Missing > 0 {
		c.Flops += n * k * k * (2*d*min(w.Missing, 1-w.Missing) + k)
	}
	return c
}

// Fit fits x, the matrix of w, and counts what the route it took had to do. An
// iterative fit counts as its iterations, and a closed form as what it asked of
// opt.Backend.
func Fit(ctx context.Context, w workload.Workload, x mat.Matrix, opt ppca.Options) (*ppca.Model, Count, error) {
	var asked tally
	opt.Backend = asked.wrap(opt.Backend)
	m, err := ppca.Fit(ctx, x, w.K, &opt)
	if err != nil {
		return nil, Count{}, err
	}
	s := m.Summary()
	if s.Method == ppca.MethodEM || s.Method == ppca.MethodTextbookEM {
		return m, Iteration(w).Times(s.Iterations * max(opt.Groups, 1)), nil
	}
	n, d, _ := sizes(w)
	reads := 1
	flops, half := float64(asked.flops.Load()), n*d*min(n, d)/2
	if askedForGram := float64(asked.gram.Load()) > half; !askedForGram && s.Method == ppca.MethodGram {
		flops += half // it was formed in a lower precision, which the backend does not see
	} else if !askedForGram {
		reads = max(s.Iterations, 1)
	}
	return m, Count{flops, 8 * n * d * float64(reads)}, nil
}

// Started returns opt with a Start one iteration into EM, for IterationTime. A
// mixture then has no starts left to race.
func Started(ctx context.Context, x mat.Matrix, k int, opt ppca.Options) (_ ppca.Options, err error) {
	opt.Method, opt.MaxIter = ppca.MethodEM, 1
	opt.Start, err = ppca.Fit(ctx, x, k, &opt)
	return opt, err
}

// IterationTime runs a few EM iterations with options from Started, and returns
// the median seconds between two reports of progress.
func IterationTime(ctx context.Context, x mat.Matrix, k int, opt ppca.Options) (float64, error) {
	var gaps []float64
	var last time.Time
	opt.Tol, opt.MaxIter = 1e-100, 6
	opt.Progress = func(ppca.Progress) {
		if !last.IsZero() {
			gaps = append(gaps, time.Since(last).Seconds())
		}
		last = time.Now()
	}
	if _, err := ppca.Fit(ctx, x, k, &opt); err != nil {
		return 0, err
	}
	if gaps == nil {
		return 0, errors.New("the fit converged before an iteration could be timed")
	}
	slices.Sort(gaps)
	return gaps[len(gaps)/2], nil
}
