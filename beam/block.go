package ppcabeam

import (
	"errors"
	"fmt"
	"reflect"

	"github.com/apache/beam/sdks/v2/go/pkg/beam"
	"gonum.org/v1/gonum/mat"

	"github.com/goppca/goppca/ppca"
)

func init() { beam.RegisterType(reflect.TypeFor[Block]()) }

// A Block is one or more rows. Blocks of a megabyte or so are the most efficient.
type Block struct {
	Width   int
	Values  []float64 // Width for each row, row by row; NaN is a missing value
	Weights []float64 // one for each row, or none for ones

	Shard string // where the rows came from, for errors and scores
	First int    // the position there of the first row, counted from 0
}

// use calls f on the rows of b, and says where they came from if it fails.
func (b Block) use(f func(x mat.Matrix, weights []float64) error) error {
	if b.Width < 1 || len(b.Values) == 0 || len(b.Values)%b.Width != 0 {
		return fmt.Errorf("%s: a block of width %d has %d values", b.Shard, b.Width, len(b.Values))
	}
	if len(b.Weights) == 0 {
		b.Weights = nil
	}
	err := f(mat.NewDense(len(b.Values)/b.Width, b.Width, b.Values), b.Weights)
	if cell, ok := errors.AsType[*ppca.CellError](err); ok {
		return fmt.Errorf("%s: row %d, feature %d: %v is too large to compute with", b.Shard, b.First+cell.Row+1, cell.Column+1, cell.Value)
	} else if err != nil {
		return fmt.Errorf("%s: the block from row %d: %w", b.Shard, b.First+1, err)
	}
	return nil
}
