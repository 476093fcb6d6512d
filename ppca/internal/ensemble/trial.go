package ensemble

import (
	"context"
	"math"
	"slices"
	"sync/atomic"

	"gonum.org/v1/gonum/blas/blas64"

	"github.com/goppca/goppca/internal/dense"
	"github.com/goppca/goppca/internal/parallel"
	"github.com/goppca/goppca/internal/vec"
	"github.com/goppca/goppca/ppca/internal/transform"
)

// A trial scores candidates on the held-out cells, under one choice of transforms.
type trial struct {
	*search
	maps  []transform.Map
	folds []*table

	// For each held-out cell, fold after fold: its transformed value, and the
	// reciprocal of its column's standard deviation.
	truth, weights []float64

	normal bool         // the rows are known to have short tails
	pool   []*candidate // all that have been tried
}

// A candidate is a way to fit a table, and what came of it on the folds.
type candidate struct {
	kind     Kind
	strength float64    // of its prior, or 0 if it has none to choose
	base     *candidate // whose fit of the same table it builds on, or nil
	fit      func(j job, base *fit) (*fit, error)

	fits   []*fit    // of each fold
	errors []float64 // of each held-out cell, in standard deviations of its column
	loss   float64   // their mean square
}

func (s *search) newTrial(maps []transform.Map) *trial {
	t := &trial{search: s, maps: maps, folds: make([]*table, len(s.held))}
	whole := newTable(dense.Clone(s.rows), maps, nil, s.spread)
	_ = each(len(t.folds), s.Workers, func(f, _, _ int) error { // which cannot fail
		t.folds[f] = newTable(dense.Clone(s.rows), maps, s.held[f], whole.scale)
		return nil
	})
	for _, c := range slices.Concat(s.held...) {
		t.truth, t.weights = append(t.truth, maps[c.column].Apply(c.value)), append(t.weights, 1/whole.scale[c.column])
	}
	return t
}

// each calls f(i, worker, workers) for i < n, in parallel, and shares the workers out.
func each(n, workers int, f func(i, worker, workers int) error) error {
	var next atomic.Int64
	errs := make([]error, n)
	parallel.Do(max(1, min(n, workers)), func(worker int) {
		for i := int(next.Add(1)) - 1; i < n; i = int(next.Add(1)) - 1 {
			errs[i] = f(i, worker, max(1, workers/n))
		}
	})
	for _, err := range errs {
		if err != nil {
			return err
		}
	}
	return nil
}

// run fits c to a table.
func (s *search) run(ctx context.Context, c *candidate, t *table, base, from *fit, use, workers int) (*fit, error) {
	f, err := c.fit(job{table: t, ctx: ctx, be: s.Backend.WithWorkers(1), workers: workers, seed: stream(s.Seed, use).Uint64(), from: from, strength: c.strength}, base)
	if err != nil {
		return nil, err
	}
	f.units = t.units
	return f, ctx.Err()
}

// try fits c to each fold, from the fits of an earlier candidate unless that is nil.
func (t *trial) try(ctx context.Context, c, earlier *candidate) error {
	of := func(c *candidate, fold int) *fit {
		if c == nil {
			return nil
		}
		return c.fits[fold]
	}
	c.fits = make([]*fit, len(t.folds))
	err := each(len(t.folds), t.Workers, func(f, _, workers int) (err error) {
		c.fits[f], err = t.run(ctx, c, t.folds[f], of(c.base, f), of(earlier, f), t.tried*len(t.folds)+f, workers)
		return err
	})
	if err != nil {
		return err
	}
	if c.errors, _, err = t.predict(ctx, []*candidate{c}, false); err != nil {
		return err
	}
	vec.Axpy(c.errors, -1, t.truth)
	vec.Mul(c.errors, c.errors, t.weights)
	c.loss = vec.Dot(c.errors, c.errors) / float64(len(c.errors))
	t.pool = append(t.pool, c)
	t.progress()
	return nil
}

// predict returns the mean of each held-out cell under the average of the candidates,
// and its standard deviation if spread is true.
func (t *trial) predict(ctx context.Context, picks []*candidate, spread bool) (means, sds []float64, err error) {
	type task struct {
		*block
		fold    *table
		members []member
		wide    blas64.General
		first   int
	}
	var tasks []task
	first := 0
	for f, fold := range t.folds {
		var members []member
		for p, c := range picks {
			if slices.Index(picks, c) == p {
				members = append(members, c.fits[f].weighted(share(picks, c)))
			}
		}
		for b := range fold.blocks {
			tasks = append(tasks, task{&fold.blocks[b], fold, members, picks[0].fits[f].deviations, first})
		}
		first += len(fold.held)
	}
	means, sds = make([]float64, first), make([]float64, first)
	return means, sds, each(len(tasks), t.Workers, func(i, worker, _ int) error {
		b := tasks[i]
		if err := ctx.Err(); err != nil {
			return err
		}
		mean, variance, err := t.spaces[worker].predict(t.Backend.WithWorkers(1), b.members, &b.Sorted, spread)
		if err != nil {
			return err
		}
		for at, place := range b.places {
			at += b.block.first
			j := b.fold.held[at].column
			if b.wide.Rows > 0 {
				mean[place] += dense.Row(b.wide, j)[b.fold.held[at].row]
			}
			means[b.first+at], sds[b.first+at] = b.fold.mean[j]+b.fold.scale[j]*mean[place], b.fold.scale[j]*math.Sqrt(variance[place])
		}
		return nil
	})
}

// share returns the weight of c among the picks.
func share(picks []*candidate, c *candidate) float64 {
	count := 0
	for _, pick := range picks {
		if pick == c {
			count++
		}
	}
	return float64(count) / float64(len(picks))
}

// tune returns the best strength of prior for a candidate that has been tried: a weaker
// one if that gains, and otherwise a stronger.
func (t *trial) tune(ctx context.Context, c *candidate) (*candidate, error) {
	const ratio = 3 // of one strength to the next
	best, err := t.descend(ctx, c, 1.0/ratio)
	if err != nil || best != c {
		return best, err
	}
	return t.descend(ctx, c, ratio)
}

// descend multiplies the strength by factor while the loss falls, and starts each
// candidate from the fits of the last. It returns the best.
func (t *trial) descend(ctx context.Context, best *candidate, factor float64) (*candidate, error) {
	const (
		weakest = 1e-9 // beyond which a covariance is too near singular
		gain    = 1e-3 // the least share of the loss that is worth another step
	)
	for path := []*candidate{best}; best.strength*factor > weakest && best.strength*factor < 2*t.strongest(); {
		c := best.at(best.strength * factor)
		if err := t.try(ctx, c, best); err != nil || !(c.loss < best.loss) {
			return best, err
		}
		if path = append(path, c); len(path) > 2 { // too far from the best to be picked, and its fits are large
			t.pool = slices.DeleteFunc(t.pool, func(c *candidate) bool { return c == path[0] })
			path = slices.Delete(path, 0, 1)
		}
		if c.loss > (1-gain)*best.loss {
			return c, nil
		}
		best = c
	}
	return best, nil
}

// shrunk returns the candidate with a full covariance and the strongest prior at the target.
func (t *trial) shrunk(kind Kind, target blas64.General) *candidate {
	return &candidate{kind: kind, strength: t.strongest(), fit: func(j job, _ *fit) (*fit, error) { return j.shrunk(target) }}
}

// at returns a candidate like c, not yet tried, whose prior has the given strength.
func (c *candidate) at(strength float64) *candidate {
	return &candidate{kind: c.kind, strength: strength, base: c.base, fit: c.fit}
}

// longTailed returns c for rows that follow Student's t, so that the far ones do not
// decide the covariance.
func (c *candidate) longTailed() *candidate {
	const freedom = 8
	long := c.at(c.strength)
	long.fit = func(j job, base *fit) (*fit, error) {
		j.freedom = freedom
		return c.fit(j, base)
	}
	return long
}

// An average is some candidates, each as often as its weight asks.
type average struct {
	picks []*candidate
	loss  float64

	// members are those to fit. A mixture may be there more than once, since each of
	// its fits has another partition, and their average varies less.
	members []*candidate
}

// stack picks candidates, with replacement, each to lower the loss of the average the
// most (Caruana et al. 2004). It has no more members than the table affords.
func (t *trial) stack() (a average) {
	const rounds, entry = 5, 0.002 // picks, and the share of the loss that a further member must save
	sum, squares := make([]float64, len(t.truth)), 0.0
	components, partitions := t.mostFull(), t.mostPartitions()
	affordable := func(c *candidate) bool {
		return c.kind == Means || len(c.fits[0].groups) <= components && (c.kind != Local || partitions > 0)
	}
	for range rounds {
		var best *candidate
		least, next := math.Inf(1), 0.0
		for _, c := range t.pool {
			total := squares + 2*vec.Dot(sum, c.errors) + c.loss*float64(len(sum))
			score, known := total, slices.Contains(a.picks, c)
			if !known {
				score *= 1 + entry
			}
			if (known || affordable(c)) && (score < least || best == nil) {
				best, least, next = c, score, total
			}
		}
		if !slices.Contains(a.picks, best) || best.kind == Local && affordable(best) {
			if a.members, components = append(a.members, best), components-len(best.fits[0].groups); best.kind == Local {
				partitions--
			}
		}
		a.picks, squares = append(a.picks, best), next
		vec.Axpy(sum, 1, best.errors)
	}
	a.loss = squares / float64(rounds*rounds*len(sum))
	return a
}
