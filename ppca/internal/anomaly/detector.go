package anomaly

import (
	"context"
	"fmt"
	"math"
	"sync"

	"github.com/goppca/goppca/backend"
	"github.com/goppca/goppca/internal/dense"
	"github.com/goppca/goppca/internal/vec"
	"github.com/goppca/goppca/ppca/internal/data"
	"github.com/goppca/goppca/ppca/internal/lingauss"
)

// A Verdict says how unusual a row is. In a mixture, all but LogProb refer to
// the row's likeliest group.
type Verdict struct {
	LogProb      float64
	Cells, Group int
	Distance     float64 // Mahalanobis, squared
	Moves        int     // of constants
	Score        float64 // on the curve's scale
	PValue       float64 // NaN without a curve
}

// A Detector applies a rule, which may be zero, to rows. It is safe for
// concurrent use.
type Detector struct {
	Density *lingauss.Density
	Rule    Rule
	Backend backend.Backend // runs on the calling goroutine

	judges sync.Pool
}

// A Judge is one goroutine's use of a detector. It holds the row of its last
// verdict, for T2, Causes and Block.
type Judge struct {
	Entered []float64 // room for the caller to transform a row in

	of *Detector

	in        *lingauss.Inspection // holds the row: a block of Each's, or single
	at, group int                  // the row's place in it, and its likeliest group

	single      lingauss.Inspection
	seen        []float64 // the row, if a constant moved
	reset, wide []float64 // room for it with the constants put back, and for a widened row
}

// Judge returns a judge, for the caller to release.
func (d *Detector) Judge() *Judge {
	j, ok := d.judges.Get().(*Judge)
	if !ok {
		j = new(Judge)
		j.serve(d)
	}
	return j
}

// serve turns j to a detector, and keeps its storage.
func (j *Judge) serve(d *Detector) {
	j.of = d
	j.single.Use(d.Backend, d.Density)
}

// Release gives j back to its detector.
func (j *Judge) Release() {
	j.single.Release()
	j.in, j.seen = nil, nil
	j.of.judges.Put(j)
}

// Each calls f, in parallel, with the verdict on each row of src.
func (d *Detector) Each(ctx context.Context, workers int, src data.Chunk, f func(i int, v Verdict, j *Judge)) error {
	judges := make([]*Judge, min(workers, src.N))
	err := d.Density.Inspect(ctx, d.Backend, workers, src, func(p *lingauss.Inspection, i int) {
		if judges[p.Worker] == nil {
			judges[p.Worker] = d.Judge()
		}
		j := judges[p.Worker]
		f(p.Start+i, j.verdict(p, i), j)
	})
	for _, j := range judges {
		if j != nil {
			j.Release()
		}
	}
	return err
}

// Row returns the verdict on one row. T2 and Causes need vec.WantInverse.
func (j *Judge) Row(row []float64, want vec.Want) (Verdict, error) {
	if d := j.of.Density.Groups[0].D; len(row) != d {
		return Verdict{}, fmt.Errorf("ppca: the row has %d values, but the model takes %d", len(row), d)
	}
	if err := j.condition(row, want); err != nil {
		return Verdict{}, err
	}
	return j.verdict(&j.single, 0), nil
}

// Widen returns row in double precision, valid until the next call.
func (j *Judge) Widen(row []float32) []float64 {
	wide := dense.Reuse(&j.wide, 1, len(row)).Data[:len(row)]
	for i, x := range row {
		wide[i] = float64(x)
	}
	return wide
}

// Block returns the block of the likeliest group, after Row.
func (j *Judge) Block() *lingauss.Block { return &j.in.Blocks[j.group] }

// T2 returns the part of the row's distance that lies along the loadings.
func (j *Judge) T2() float64 { return j.in.Groups[j.group].Hotelling(j.Block(), j.at) }

func (j *Judge) condition(row []float64, want vec.Want) error {
	j.single.Load(j.of.Backend, j.of.Density, data.Of(dense.Of(1, len(row), row)), 0, 1)
	return j.single.Condition(want)
}

// verdict judges row i of a conditioned block.
func (j *Judge) verdict(p *lingauss.Inspection, i int) Verdict {
	rule, v := &j.of.Rule, Verdict{LogProb: p.LogProb[i], PValue: math.NaN()}
	if j.seen = nil; len(rule.Constants) > 0 {
		row := p.Blocks[0].Row(i)
		if v.Moves = rule.moves(row); v.Moves > 0 {
			j.seen, j.reset = row, append(j.reset[:0], row...)
			for _, c := range rule.Constants {
				if c.moved(row[c.Feature]) {
					j.reset[c.Feature] = c.Value
				}
			}
			_ = j.condition(j.reset, vec.WantInverse) // it is nearer to the model than a row that passed
			p, i = &j.single, 0
		}
	}
	v.Group = p.Likeliest(i)
	j.in, j.at, j.group = p, i, v.Group
	b := &p.Blocks[v.Group]
	v.Cells, v.Distance = b.Observed(i), max(0, b.Distance[i])+float64(v.Moves)*rule.Jump
	if rule.Curve.scorer != nil {
		v.Score = rule.Curve.Score(v.Distance, v.Cells)
		v.PValue = rule.Curve.beyond(v.Score)
	}
	return v
}
