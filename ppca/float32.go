package ppca

import (
	"context"
	"errors"
	"fmt"
	"math"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"

	"github.com/goppca/goppca/internal/dense"
	"github.com/goppca/goppca/internal/vec"
	"github.com/goppca/goppca/matrix"
	"github.com/goppca/goppca/ppca/internal/data"
)

// Float32To writes the result of a verb in float32, and never holds more than a few
// rows of it in float64:
//
//	err := m.Float32To(dst, (*ppca.Model).ScoresTo, x)
//
// dst has the shape of the result, and may be x. The verb is called on blocks of
// rows from several goroutines. Scores may be worked out in float32, to about six digits.
// A result beyond the range of float32 is an error.
func (m *Model) Float32To(dst *matrix.View[float32], verb func(m *Model, dst *mat.Dense, x mat.Matrix) error, x mat.Matrix) error {
	return toFloat32(dst, verb, m.forFloat32(), m.workers, x)
}

// Float32To is as [Model.Float32To].
func (p *PCA) Float32To(dst *matrix.View[float32], verb func(p *PCA, dst *mat.Dense, x mat.Matrix) error, x mat.Matrix) error {
	serial := *p
	serial.encoder = func() *Model { return p.encoder().forFloat32() }
	serial.decoder = func() *Model { return p.decoder().forFloat32() }
	return toFloat32(dst, verb, &serial, p.encoder().workers, x)
}

// toFloat32 calls a verb of serial, which starts no goroutines, on blocks of x.
func toFloat32[M any](dst *matrix.View[float32], verb func(M, *mat.Dense, mat.Matrix) error, serial M, workers int, x mat.Matrix) (err error) {
	defer guard(&err)
	n, d, err := dimsOf(x)
	if err != nil {
		return err
	}
	if dst == nil || verb == nil {
		return errors.New("ppca: the destination or the verb is nil")
	}
	rows, cols := dst.Dims()
	const blockCells, leastRows = 1 << 16, 96 // of a result that stays in L2, and that repay a call
	size := max(blockCells/max(cols, 1), leastRows)
	results := make([]mat.Dense, min(workers, 1+n*(d+cols)/blockCells))
	return data.VisitAt(context.Background(), data.Wrap(x, nil, 0).ByRows(), len(results), size, func(w int, run data.Chunk, lo, hi, first int) error {
		out := &results[w]
		if r, _ := out.Dims(); r != hi-lo {
			out.Reset()
		}
		if err := verb(serial, out, run.Slice(lo, hi).Matrix()); err != nil {
			if cell, ok := errors.AsType[*CellError](err); ok {
				cell.Row += first
			}
			return err
		}
		if _, c := out.Dims(); rows != n || cols != c {
			return fmt.Errorf("ppca: the destination is %d×%d: want %d×%d", rows, cols, n, c)
		}
		raw := out.RawMatrix()
		inRange := vec.Dot(raw.Data, raw.Data) <= math.MaxFloat32*math.MaxFloat32
		for i := range raw.Rows {
			row := dense.Row(raw, i)
			if !inRange && floats.Norm(row, math.Inf(1)) > math.MaxFloat32 {
				return fmt.Errorf("ppca: row %d of the result is too large for float32", first+i)
			}
			vec.Narrow(dst.Row(first+i), row)
		}
		return nil
	})
}

// forFloat32 returns m as toFloat32 calls it.
func (m *Model) forFloat32() *Model {
	serial := m.onOneWorker()
	serial.singleResults = true
	return serial
}

// onOneWorker returns m without goroutines of its own. Unlike Using, it keeps what
// m has worked out.
func (m *Model) onOneWorker() *Model {
	serial := *m
	serial.workers = 1
	return &serial
}
