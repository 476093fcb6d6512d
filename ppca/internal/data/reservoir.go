package data

import (
	"maps"
	"math"
	"slices"

	"gonum.org/v1/gonum/mat"
)

// A Reservoir is the Size distinct rows with the least hashes, each with the total
// weight of its copies. It does not depend on how the data is ordered or cut up.
type Reservoir struct {
	Size   int
	Rows   map[uint64]Sampled // by hash; until Trim, up to twice Size of them
	Beyond uint64             // 0, or a hash from which rows are refused
}

// Sampled is a row of a Reservoir.
type Sampled struct {
	Cells  []float64
	Weight float64
}

// Add offers the rows of c.
func (s *Reservoir) Add(c Chunk) {
	c.eachRow(func(i int, row []float64) { s.offer(hash(row), Sampled{row, c.Weight(i)}) })
}

// Merge offers the rows of o.
func (s *Reservoir) Merge(o *Reservoir) {
	for h, row := range o.Rows {
		s.offer(h, row)
	}
}

func (s *Reservoir) offer(h uint64, row Sampled) {
	if s.Beyond != 0 && h >= s.Beyond {
		return
	}
	if s.Rows == nil {
		s.Rows = map[uint64]Sampled{}
	}
	held, ok := s.Rows[h]
	if !ok {
		held.Cells = slices.Clone(row.Cells)
	}
	held.Weight += row.Weight
	if s.Rows[h] = held; len(s.Rows) > 2*s.Size {
		s.Trim()
	}
}

// Trim drops the rows that are out of the sample.
func (s *Reservoir) Trim() {
	if len(s.Rows) > s.Size {
		s.Beyond = slices.Sorted(maps.Keys(s.Rows))[s.Size]
		maps.DeleteFunc(s.Rows, func(h uint64, _ Sampled) bool { return h >= s.Beyond })
	}
}

// Matrix returns a copy of the sample, which is not empty and has d features.
func (s *Reservoir) Matrix(d int) (x *mat.Dense, weights []float64) {
	s.Trim()
	x = mat.NewDense(len(s.Rows), d, nil)
	for i, h := range slices.Sorted(maps.Keys(s.Rows)) {
		x.SetRow(i, s.Rows[h].Cells)
		weights = append(weights, s.Rows[h].Weight)
	}
	return x, weights
}

// Valid reports whether s, which came from outside, is a reservoir of d features.
func (s *Reservoir) Valid(d int) bool {
	for h, row := range s.Rows {
		if len(row.Cells) != d || hash(row.Cells) != h || !(row.Weight > 0 && row.Weight <= math.MaxFloat64) {
			return false
		}
	}
	return s.Size > 0
}
