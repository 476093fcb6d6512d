package lingauss

import (
	"context"
	"math"
	"sync"

	"gonum.org/v1/gonum/floats"

	"github.com/goppca/goppca/backend"
	"github.com/goppca/goppca/internal/dense"
	"github.com/goppca/goppca/internal/vec"
	"github.com/goppca/goppca/ppca/internal/data"
)

// An Inspection is one goroutine's conditioned block of rows, with an Inspector
// for each component.
type Inspection struct {
	*Batch
	Groups []*Inspector
	Worker int // less than the workers given to Inspect
	Start  int // the position of the block in the data

	misses, logs []float64
}

// Use readies p, which may be zero, for the blocks of a density.
func (p *Inspection) Use(be backend.Backend, density *Density) {
	if p.Groups = p.Groups[:0]; p.Batch == nil {
		p.Batch = new(Batch)
	}
	for _, c := range density.Groups {
		p.Groups = append(p.Groups, NewInspector(be, c))
	}
}

var batches = sync.Pool{New: func() any { return new(Batch) }}

// Inspect calls f, in parallel, for each row of src, as row i of a block. be
// runs on the calling goroutine.
func (p *Density) Inspect(ctx context.Context, be backend.Backend, workers int, src data.Chunk, f func(p *Inspection, i int)) error {
	d, k := p.Dims()
	all := make([]Inspection, Share(min(workers, src.N), len(p.Groups)*src.N*(d+32)*(k+64)))
	for worker := range all {
		in := &all[worker]
		in.Batch, in.Worker = batches.Get().(*Batch), worker
		defer batches.Put(in.Batch)
		defer in.Release()
		in.Use(be, p)
	}
	return data.VisitAt(ctx, src, len(all), BlockRows(d, k), func(worker int, run data.Chunk, lo, hi, first int) error {
		in := &all[worker]
		in.Start = first
		in.Load(be, p, run, lo, hi)
		if err := in.Condition(vec.WantInverse); err != nil {
			return err
		}
		for i := range in.N {
			f(in, i)
		}
		return nil
	})
}

// Misses returns each cell of row i less its mean given the row's other cells,
// with NaN in the holes. The groups, which have the given prior weights, are
// weighed without the cell too.
func (p *Inspection) Misses(i int, weights []float64) []float64 {
	if len(weights) == 1 {
		z, sd := p.Groups[0].Conditionals(&p.Blocks[0], i)
		return floats.MulTo(z, z, sd)
	}
	d := p.Blocks[0].C.D
	misses, logs := dense.Reuse(&p.misses, d, len(weights)), dense.Reuse(&p.logs, d, len(weights))
	var z, sd []float64
	for g, weight := range weights {
		z, sd = p.Groups[g].Conditionals(&p.Blocks[g], i)
		joint := math.Log(weight) + p.Blocks[g].LogProb[i]
		for j := range z {
			dense.Row(misses, j)[g], dense.Row(logs, j)[g] = z[j]*sd[j], joint+z[j]*z[j]/2+math.Log(sd[j])
		}
	}
	for j := range z {
		if math.IsNaN(z[j]) {
			continue
		}
		total := floats.LogSumExp(dense.Row(logs, j))
		z[j] = 0
		for g, log := range dense.Row(logs, j) {
			z[j] += math.Exp(log-total) * dense.Row(misses, j)[g]
		}
	}
	return z
}
