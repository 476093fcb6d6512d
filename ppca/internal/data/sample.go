package data

import (
	"cmp"
	"context"
	"maps"
	"math"
	"math/rand/v2"
	"slices"

	"gonum.org/v1/gonum/mat"

	"github.com/goppca/goppca/internal/dense"
)

// A Sampler keeps the rows of least priority. Rows of the same priority count as one,
// with their total weight. It does not depend on how the data is cut up, so samplers merge.
//
// Random priorities give a simple random sample; a uniform number over the weight
// gives a weighted one (Duffield, Lund and Thorup 2007); a hash gives distinct rows.
type Sampler struct {
	Size   int                // the most rows to keep, or 0 for any number
	Beyond uint64             // 0, or a priority from which rows are refused
	Rows   map[uint64]Sampled // by priority; until Trim, up to twice Size of them
}

// Sampled is a row of a Sampler.
type Sampled struct {
	Cells  []float64 // nil for a row that stays in memory
	Weight float64
	place  int // among the rows that were offered
}

// offer considers a row, and asks for its cells, unless cells is nil, if it is new.
func (s *Sampler) offer(priority uint64, place int, weight float64, cells func() []float64) {
	if s.Beyond != 0 && priority >= s.Beyond {
		return
	}
	if s.Rows == nil {
		s.Rows = map[uint64]Sampled{}
	}
	row, held := s.Rows[priority]
	if !held {
		if row.place = place; cells != nil {
			row.Cells = cells()
		}
	}
	row.Weight += weight
	if s.Rows[priority] = row; len(s.Rows) > 2*s.Size {
		s.Trim()
	}
}

// Trim drops the rows that are out of the sample.
func (s *Sampler) Trim() {
	if 0 < s.Size && s.Size < len(s.Rows) {
		s.Beyond = slices.Sorted(maps.Keys(s.Rows))[s.Size]
		maps.DeleteFunc(s.Rows, func(priority uint64, _ Sampled) bool { return priority >= s.Beyond })
	}
}

// inOrder returns the sample in the order of the data, and the places of its rows.
func (s *Sampler) inOrder() (rows []Sampled, places []int) {
	s.Trim()
	rows = slices.SortedFunc(maps.Values(s.Rows), func(a, b Sampled) int { return cmp.Compare(a.place, b.place) })
	for _, row := range rows {
		places = append(places, row.place)
	}
	return rows, places
}

// AtRandom returns size of the numbers below n, in order, or all if they are no more.
func AtRandom(n, size int, random *rand.Rand) []int {
	s := Sampler{Size: size}
	for i := range n {
		s.offer(random.Uint64(), i, 1, nil)
	}
	_, places := s.inOrder()
	return places
}

// Sample returns some rows of src, whose weights stand for them all: a view of a
// Chunk, and a copy of a stream. A row is taken with the probability rate × its
// weight, or for certain if that is over 1.
func Sample(ctx context.Context, src Source, rate float64, random *rand.Rand) (Chunk, error) {
	all, held := src.(Chunk)
	s, first := Sampler{Beyond: math.Float64bits(rate)}, 0 // positive numbers have the order of their bits
	err := src.Each(ctx, func(c Chunk) error {
		for i := range c.N {
			cells := func() []float64 { return c.row(i) }
			if held {
				cells = nil
			}
			s.offer(math.Float64bits(min(random.Float64()/c.Weight(i), math.MaxFloat64)), first+i, c.Weight(i), cells)
		}
		first += c.N
		return ctx.Err()
	})
	rows, places := s.inOrder()
	if _, d := src.Dims(); held {
		all = all.Pick(places)
	} else {
		all = Of(stacked(rows, d).RawMatrix())
	}
	all.Weights = make([]float64, len(rows))
	for i, row := range rows {
		all.Weights[i] = max(row.Weight, 1/rate)
	}
	return all, err
}

// row returns a copy of row i.
func (c Chunk) row(i int) []float64 {
	cells := dense.New(1, c.D)
	c.CopyTo(cells, i, 0)
	return cells.Data
}

func stacked(rows []Sampled, d int) *mat.Dense {
	cells, x := dense.New(len(rows), d), new(mat.Dense)
	for i, row := range rows {
		copy(dense.Row(cells, i), row.Cells)
	}
	x.SetRawMatrix(cells)
	return x
}

// Distinct returns a view of size distinct rows of c, or of all that there are.
func (c Chunk) Distinct(size int) Chunk {
	s := Sampler{Size: size}
	c.eachHash(func(i int, hash uint64) { s.offer(hash, i, 1, nil) })
	_, places := s.inOrder()
	return c.Pick(places)
}

// AddDistinct offers copies of the rows of c, with their hashes as priorities.
func (s *Sampler) AddDistinct(c Chunk) {
	c.eachHash(func(i int, hash uint64) { s.offer(hash, i, c.Weight(i), func() []float64 { return c.row(i) }) })
}

// Merge offers the rows of o.
func (s *Sampler) Merge(o *Sampler) {
	for priority, row := range o.Rows {
		s.offer(priority, row.place, row.Weight, func() []float64 { return row.Cells })
	}
}

// Matrix returns the copies, which have d features, in order of priority.
func (s *Sampler) Matrix(d int) (x *mat.Dense, weights []float64) {
	s.Trim()
	var rows []Sampled
	for _, priority := range slices.Sorted(maps.Keys(s.Rows)) {
		rows, weights = append(rows, s.Rows[priority]), append(weights, s.Rows[priority].Weight)
	}
	return stacked(rows, d), weights
}

// Valid reports whether s, which came from outside, holds distinct rows of d features.
func (s *Sampler) Valid(d int) bool {
	for priority, row := range s.Rows {
		if len(row.Cells) != d || hash(row.Cells) != priority || !(row.Weight > 0 && row.Weight <= math.MaxFloat64) {
			return false
		}
	}
	return s.Size > 0
}
