package spectrum

import (
	"context"
	"errors"
	"math"

	"gonum.org/v1/gonum/blas/blas64"
	"gonum.org/v1/gonum/floats"

	"github.com/goppca/goppca/internal/dense"
	"github.com/goppca/goppca/internal/vec"
	"github.com/goppca/goppca/ppca/internal/data"
)

// This file finds the marginals and the Gram matrix of a sparse table from its stored cells.

// errSparse ends the survey of a stream that begins with a sparse chunk.
var errSparse = errors.New("spectrum: the stream is sparse")

// eachSparse calls f with each chunk of a sparse table as t.chunk and t.sparse.
func (t *table) eachSparse(ctx context.Context, f func() error) error {
	if !t.stream {
		return f()
	}
	whole := t.sparse
	defer func() { t.chunk, t.sparse = data.Chunk{}, whole }()
	entries := 0
	err := t.src.Each(ctx, func(c data.Chunk) error {
		if t.chunk, t.sparse = c, c.Sparse(); t.sparse == nil {
			return errors.New("ppca: the data changed between passes: it began with a sparse block, and then with a dense one")
		}
		entries += t.sparse.Entries
		return f()
	})
	whole.Entries = entries
	return err
}

// sumSparse is the summer of a sparse table.
func (t *table) sumSparse(ctx context.Context) summer {
	return func(shift []float64, onChunk func(data.Chunk) error) (blas64.General, error) {
		total := dense.New(2, t.d)
		return total, t.eachSparse(ctx, func() error {
			if err := onChunk(t.chunk); err != nil {
				return err
			}
			columns, err := t.sparse.SumColumns(ctx, shift, t.unit, t.threads)
			if vec.Axpy(total.Data, 1, columns.Data); err != nil || floats.Sum(dense.Row(columns, 1)) < data.Largest*data.Largest {
				return err
			}
			missing, err := t.chunk.Check(0, t.chunk.N)
			if missing > 0 {
				return ErrMissing
			}
			return err
		})
	}
}

// denseGramCost and sparseGramCost are the seconds that a Gram matrix takes, by tiles and from
// stored cells. The second is infinite if there is no such way.
func (t *table) denseGramCost() float64 { return t.cells() * float64(t.size) / t.costs().flops }

func (t *table) sparseGramCost() float64 {
	const productCost = 1.5e-9 // seconds for a worker to add to a scattered place
	if t.sparse == nil || t.stream || t.locked.Rows > 0 || t.Rows > 0 && !t.nearOrigin() {
		return math.Inf(1)
	}
	return productCost * t.sparse.Products(t.wide) / float64(t.threads)
}

// nearOrigin reports whether centring each feature's products afterwards loses about a digit at most.
func (t *table) nearOrigin() bool {
	for j, v := range t.Variance {
		if mean := t.Mean[j]; mean*mean > data.SingleReach*v && (v > 0 || t.wide && !t.standard) {
			return false
		}
	}
	return true
}

// gramOfSparse is gram from the stored cells. It fails with errCoarse unless the table is nearOrigin.
func (t *table) gramOfSparse(ctx context.Context) (g blas64.General, _ error) {
	if err := t.describe(ctx); err != nil {
		return g, err
	}
	if !t.nearOrigin() {
		return g, errCoarse
	}
	g = dense.New(t.size, t.size)
	if err := t.sparse.Gram(ctx, g, t.wide, func(line int) float64 { return t.lineFactor(line) / t.mass() }, t.threads); err != nil {
		return g, err
	}
	if t.wide {
		t.scaleBothSides(g, t.rootWeights(t.unit))
		t.recentre(g)
		return g, nil
	}
	varies := make([]float64, t.d)
	for j, v := range t.Variance {
		if v > 0 {
			varies[j] = 1
		}
	}
	t.subtractOuter(g, t.Mean)
	t.scaleBothSides(g, varies)
	t.standardise(g)
	return g, nil
}
