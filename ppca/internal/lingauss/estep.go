package lingauss

import (
	"context"
	"math"
	"slices"

	"github.com/goppca/goppca/backend"
	"github.com/goppca/goppca/internal/narrow"
	"github.com/goppca/goppca/internal/parallel"
	"github.com/goppca/goppca/internal/vec"
	"github.com/goppca/goppca/ppca/internal/data"
)

// An Expectation is the result of an E-step over some rows.
type Expectation struct {
	LogLikelihood float64
	Groups        []Sums

	scatter residualSums
}

// Rounding returns a generous estimate of the error that float32 has left in
// LogLikelihood, or 0 if all was in float64.
func (e *Expectation) Rounding() (sum float64) {
	for g := range e.Groups {
		sum += e.Groups[g].rounding
	}
	return sum
}

// Merge adds f, made under the same Density, to e.
func (e *Expectation) Merge(f *Expectation) {
	e.merge(1, f)
	for g := range e.Groups {
		s := &e.Groups[g]
		if n := int(math.Sqrt(float64(len(s.Second)))); n > 0 {
			s.addCorrections(&f.Groups[g], len(s.Cross)/n, n-1)
		}
	}
}

func (e *Expectation) merge(workers int, others ...*Expectation) {
	sums := make([]*Sums, len(others))
	for g := range e.Groups {
		for i, f := range others {
			sums[i] = &f.Groups[g]
		}
		e.Groups[g].merge(workers, sums...)
	}
	for _, f := range others {
		e.LogLikelihood += f.LogLikelihood
		e.scatter.merge(&f.scatter)
	}
}

// An EStep takes the expectation over all the data. The result is valid until
// the next call.
type EStep func(ctx context.Context, p *Density) (*Expectation, error)

// Wanted says which sums an E-step gathers.
type Wanted struct {
	Diagonal bool // also each feature's squares, which diagonal noise needs
	Observed bool // over observed cells alone: no hole is latent
}

// A Request is what the loop asks of one E-step. An E-step may ignore it.
type Request struct {
	Float32   bool // will do for the O(k²) sums and the factorisations of rows with holes
	Residuals bool // for Expectation.Curvature
}

// A Pass takes E-steps over a source, and keeps its workspace between them.
type Pass struct {
	Data data.Source
	Wanted
	Columns *data.Marginals // of Data, or of data that it is a part of
	Backend backend.Backend
	Workers int

	workers          []passWorker
	plan             plan
	blockSize        int  // in rows
	wholeFeatures    bool // many features have no hole
	byFeatures       bool // see expectByFeatures
	posteriors       posteriors
	loadings, scores []float64
}

type passWorker struct {
	Expectation
	stackWorker
	kept         []observedCells // of each of its blocks
	batch        Batch
	strips       Block // the workspace of addByFeatures
	weights      []float64
	tile, scores []float64
	sparse       bool // it has met sparse rows
}

// commonShare is the largest share of a feature that may be missing for its
// holes to be treated as latent, which slows EM's convergence by that share.
const commonShare = 0.1

// Expect is an EStep.
func (s *Pass) Expect(ctx context.Context, p *Density) (*Expectation, error) {
	d, k := p.Dims()
	if s.workers == nil {
		s.prepare(d, k, len(p.Groups))
	}
	inPlace, accumulators := s.readsInPlace(p), len(s.workers)
	if inPlace && d > fusedWidth || s.byFeatures {
		accumulators = 1 // each worker owns a strip of it
	}
	parallel.Each(Share(min(s.Workers, accumulators), accumulators*len(p.Groups)*s.sumsSize(d, k)*parallel.MemoryCost/2), len(s.workers), func(w int) {
		e, features := &s.workers[w].Expectation, d
		if w >= accumulators {
			features = 0
		}
		e.LogLikelihood, e.Groups = 0, grown(e.Groups, len(p.Groups))
		e.scatter.reset()
		for g, c := range p.Groups {
			e.Groups[g].reset(s.Workers/accumulators, features, c.K, s.Diagonal, s.wholeFeatures)
		}
	})
	be := s.Backend.WithWorkers(max(1, s.Workers/len(s.workers)))
	if inPlace {
		return s.expectInPlace(ctx, be, p.Groups[0])
	}
	if s.stacks(p) {
		return s.expectStacked(ctx, be, p)
	}
	s.plan.format = s.format(p)
	expect := s.expectByRows
	if s.byFeatures {
		expect = s.expectByFeatures
	}
	if err := expect(ctx, be, p); err != nil {
		return nil, err
	}
	total := s.merge()
	// A row's error grows like the root of its length, and the rows' errors partly cancel.
	total.Groups[0].rounding *= 1 + math.Sqrt(float64(d)/float64(s.Columns.Rows))/2
	return total, nil
}

// expectByRows gathers the workers' sums for any data and model. It conditions on a block of rows at a time.
func (s *Pass) expectByRows(ctx context.Context, be backend.Backend, p *Density) error {
	keep := s.blockSize > 0 && s.plan.listed && s.keepsCells() // unless there is only one E-step
	if s.blockSize == 0 {
		s.blockSize = s.blockRows(p.Dims())
	}
	err := data.Visit(ctx, s.Data, len(s.workers), s.blockSize, func(w int, run data.Chunk, lo, hi int) error {
		worker := &s.workers[w]
		worker.batch.Load(be, p, run, lo, hi)
		worker.sparse = worker.sparse || run.IsSparse()
		plan := s.plan
		if keep {
			if lo/s.blockSize == len(worker.kept) {
				worker.kept = append(worker.kept, observedCells{})
			}
			plan.kept = &worker.kept[lo/s.blockSize]
		}
		return worker.add(run.Slice(lo, hi), plan, p.Residuals)
	})
	if s.plan.listed || slices.ContainsFunc(s.workers, func(w passWorker) bool { return w.sparse }) {
		parallel.Do(len(s.workers), func(w int) {
			for g := range s.workers[w].batch.Blocks {
				s.workers[w].batch.Blocks[g].flushCells(&s.workers[w].Groups[g])
				s.workers[w].batch.Blocks[g].flushStored(&s.workers[w].Groups[g])
			}
		})
	}
	return err
}

// format returns Float32 if that is allowed, is accurate enough to steer by, and saves time.
func (s *Pass) format(p *Density) vec.Format {
	const (
		fewest     = 4       // axes, whose moments fill more than a cache line
		leastTerms = 1 << 24 // in the sums of an E-step: a few tenths of a millisecond
		rarest     = 1e-3    // the share of the rows that have a feature, whose moment may be a difference of sums over all
	)
	c := p.Groups[0]
	if p.Float32 && s.Columns.Missing > 0 && len(p.Groups) == 1 && c.wellConditioned && narrow.Serves(s.Backend) && c.K >= fewest &&
		s.Columns.Rows*c.D*vec.Packed(c.K+1) >= leastTerms && slices.Min(s.Columns.Seen) >= rarest*s.Columns.Weight {
		return vec.Float32
	}
	return vec.Float64
}

// missing returns the share of the cells that are holes.
func (s *Pass) missing() float64 {
	return float64(s.Columns.Missing) / float64(s.Columns.Rows) / float64(len(s.Columns.Seen))
}

// longLists is the share of the features from which a mask is faster than a list of them.
const longLists = 1.0 / 8

// blockRows is BlockRows, or more where the holes are likely to be summed through a mask,
// or no tile need stay in the cache.
func (s *Pass) blockRows(d, k int) int {
	if missing := s.missing(); s.Columns.Sparse() && missing == 0 || min(missing, 1-missing) > longLists || s.listsCells() && d <= tileWidth(d) {
		return max(BlockRows(d, k)&^63, maskedRows)
	}
	return BlockRows(d, k)
}

// merge adds up the workers' sums, in order.
func (s *Pass) merge() *Expectation {
	total, others := &s.workers[0].Expectation, make([]*Expectation, len(s.workers)-1)
	for w := range others {
		others[w] = &s.workers[w+1].Expectation
		for g := range others[w].Groups {
			if part := &others[w].Groups[g]; part.Heavy != nil || part.single != nil {
				total.Groups[g].others = append(total.Groups[g].others, part)
			}
		}
	}
	total.merge(s.Workers, others...)
	return total
}

// sumsSize is about the count of numbers in one component's Sums.
func (s *Pass) sumsSize(d, k int) int {
	if s.Columns.Missing > 0 {
		return d * (k + 2 + momentWidth(k))
	}
	return d * (k + 2)
}

// prepare chooses the number of accumulators. Together they stay under a
// share of the data or a fixed allowance, whatever the number of workers, and
// each gets enough rows to outweigh its merging.
func (s *Pass) prepare(d, k, groups int) {
	const (
		allowance = 32 << 20 // numbers
		dataShare = 8        // the data's size over that of the accumulators
		leastRows = 16
		centring  = 8    // what it costs to centre a cell, in axes
		rounding  = 1e-9 // in a sum of weights
		many      = 4    // one feature in so many repays a record of those that have a hole
	)
	n, size := s.Columns.Rows, s.sumsSize(d, k)
	workers := Share(s.Workers, groups*n*(2*s.Columns.RowCost()*(k+centring)+size/d*ScalarCost))
	accumulators := min(n/leastRows, max(2, max(allowance, n*s.Columns.RowCost()/dataShare)/(groups*size)))
	// A second read of the data costs less than idle workers, or sums of their own for a block or less.
	if s.byFeatures = s.canSumByFeatures(d, groups) && workers > 1 && (workers > accumulators || n <= workers*maskedRows); !s.byFeatures {
		workers = min(workers, accumulators)
	}
	s.workers = make([]passWorker, max(1, workers))

	s.plan = plan{common: make([]bool, d), listed: s.listsCells(), fewHoles: s.Columns.Missing-s.Columns.Empty*d < d}
	whole := 0
	for j, seen := range s.Columns.Seen {
		s.plan.common[j] = !s.Observed && !s.byFeatures && seen >= (1-commonShare)*s.Columns.Weight
		if seen >= (1-rounding)*s.Columns.Weight {
			whole++
		}
	}
	s.wholeFeatures = many*whole >= d
}

func (w *passWorker) add(block data.Chunk, p plan, residuals bool) error {
	b := &w.batch
	for g := range b.Blocks {
		b.Blocks[g].plan = p
	}
	if err := b.Condition(vec.WantMoment); err != nil {
		return err
	}
	if residuals {
		w.scatter.add(&b.Blocks[0], block)
	}
	sum := 0.0
	for i, logProb := range b.LogProb {
		sum += block.Weight(i) * logProb
	}
	w.LogLikelihood += sum

	for g := range b.Blocks {
		var weights []float64
		if block.Weights != nil || len(b.Blocks) > 1 || b.Blocks[g].missing > 0 {
			w.weights = grown(w.weights, b.N)
			weights = w.weights
			for i := range weights {
				weights[i] = block.Weight(i) * b.Share(g, i)
			}
		}
		b.Blocks[g].accumulate(&w.Groups[g], weights)
	}
	return nil
}
