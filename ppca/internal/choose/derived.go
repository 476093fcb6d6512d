package choose

import (
	"context"

	"github.com/goppca/goppca/internal/dense"
	"github.com/goppca/goppca/ppca/internal/data"
	"github.com/goppca/goppca/ppca/internal/fitted"
	"github.com/goppca/goppca/ppca/internal/lingauss"
)

// A derivedTable has a dense row for each of the data's, made from its posterior under a model.
// As a data.Source, it makes them again for each pass.
type derivedTable struct {
	rows  data.Chunk
	model *fitted.Model
	fill  func(dst []float64, row int, p *lingauss.Inspection, i int)
}

// derivedCells, 8 MiB of them, is the size of a derivedTable's chunks.
const derivedCells = 1 << 20

// source returns t in memory, if whole is set or that takes no more room than the data
// or a few chunks, and otherwise t itself.
func (t derivedTable) source(ctx context.Context, whole bool) (data.Source, error) {
	if cells := float64(t.rows.N) * float64(t.rows.D); !whole && cells > max(4*derivedCells, t.rows.Bytes()/8) {
		return t, nil
	}
	return t.slice(ctx, 0, t.rows.N, new([]float64))
}

func (t derivedTable) slice(ctx context.Context, lo, hi int, buf *[]float64) (data.Chunk, error) {
	rows, cells := t.rows.Slice(lo, hi), dense.Reuse(buf, hi-lo, t.rows.D)
	err := t.model.Inspect(ctx, rows, func(p *lingauss.Inspection, i int) { t.fill(dense.Row(cells, p.Start+i), lo+p.Start+i, p, i) })
	c := data.Of(cells)
	c.Weights = rows.Weights
	return c, err
}

// Dims implements data.Source.
func (t derivedTable) Dims() (n, d int) { return t.rows.Dims() }

// Each implements data.Source.
func (t derivedTable) Each(ctx context.Context, f func(data.Chunk) error) error {
	var buf []float64
	return data.Walk(ctx, t.rows.N, 1, 1+derivedCells/t.rows.D, false, func(_ int, _, block data.Range) error {
		c, err := t.slice(ctx, block.Lo, block.Hi, &buf)
		if err != nil {
			return err
		}
		return f(c)
	})
}
