package workload

import (
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"sort"

	"gonum.org/v1/gonum/blas/blas64"
	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"

	"github.com/goppca/goppca/internal/dense"
	"github.com/goppca/goppca/internal/vec"
	"github.com/goppca/goppca/matrix"
)

// The values of Workload.Storage.
const (
	Float32    = "float32"    // the usual rows, rounded
	Bytes      = "uint8"      // the usual rows, on a scale from 0 to 255
	Embeddings = "embeddings" // float32 unit vectors round a common direction, with eigenvalues ∝ 1/(j + 10)
	Counts     = "counts"     // CSR float32: log-normalised counts from a mix of topics
)

func stored(name, storage string, n, d, k int, density float64) Workload {
	w := Shape(n, d, k)
	w.Name, w.Storage, w.Density = name, storage, density
	return w
}

// storedSets returns the sets of workloads that are not float64.
func storedSets() map[string][]Workload {
	return map[string][]Workload{
		"float32": {
			stored("embeddings-384", Embeddings, 100000, 384, 64, 0),
			stored("embeddings", Embeddings, 200000, 768, 128, 0),
			stored("embeddings-1536", Embeddings, 40000, 1536, 128, 0),
			stored("embeddings-3072", Embeddings, 20000, 3072, 100, 0),
			stored("mid32", Float32, 20000, 2000, 20, 0),
		},
		"bytes": {
			{Name: "pixels", N: 60000, D: 784, K: 50, Storage: Bytes, images: true},
			stored("patches", Bytes, 400000, 192, 16, 0),
			stored("faces", Bytes, 2000, 12288, 50, 0),
		},
		"sparse": {
			stored("genes", Counts, 50000, 2000, 50, 0.057),
			stored("cells", Counts, 50000, 20000, 50, 0.054),
			stored("text", Counts, 100000, 50000, 50, 0.002),
		},
	}
}

// Cells are a workload's data in its own storage.
type Cells struct {
	View   mat.Matrix        // a view of Arrays
	Arrays []any             // the cells by rows; or indptr and indices in int32, and values
	Bytes  int               // their size
	Widen  func() mat.Matrix // returns a copy in float64
}

// Stored is Matrix for any Storage.
func (w Workload) Stored() (c Cells, err error) {
	if w.Storage == Counts {
		return w.counts()
	}
	x, err := w.Matrix()
	if err != nil {
		return c, err
	}
	switch cells := x.RawMatrix().Data; w.Storage {
	case "":
		return Cells{x, []any{cells}, 8 * len(cells), func() mat.Matrix { return x }}, nil
	case Float32, Embeddings:
		return denseCells(w, vec.Narrowed(cells), 4)
	case Bytes:
		least, span, bytes := floats.Min(cells), floats.Max(cells)-floats.Min(cells), make([]uint8, len(cells))
		for i, v := range cells {
			bytes[i] = uint8(math.Round(255 * (v - least) / span))
		}
		return denseCells(w, bytes, 1)
	}
	return c, fmt.Errorf("workload %s: the storage is %q: want %s, %s, %s or %s", w.Name, w.Storage, Float32, Bytes, Embeddings, Counts)
}

func denseCells[T matrix.Element](w Workload, cells []T, size int) (Cells, error) {
	view, err := matrix.Dense(w.N, w.D, cells)
	return Cells{view, []any{cells}, size * len(cells), func() mat.Matrix {
		x := mat.NewDense(w.N, w.D, nil)
		vec.Widen(x.RawMatrix().Data, cells)
		return x
	}}, err
}

// embed fills x with Embeddings. A few reflections turn the axes from the features.
func (w Workload) embed(x blas64.General) {
	const reflections = 16
	sd, mirrors := make([]float64, w.D), w.normal(reflections, w.D, 1, axesStream)
	for j, place := range rand.New(rand.NewPCG(w.Seed, axesStream)).Perm(w.D) {
		sd[place] = math.Pow(float64(j+11), -w.Decay/2)
	}
	common := w.normal(1, w.D, floats.Norm(sd, 2)/math.Sqrt(float64(w.D)), meanStream).Data
	w.eachBlock(x, rowStream, func(block blas64.General, rng *rand.Rand) {
		for i := range block.Rows {
			row := dense.Row(block, i)
			for j := range row {
				row[j] = common[j] + sd[j]*rng.NormFloat64()
			}
			for r := range reflections {
				v := dense.Row(mirrors, r)
				vec.Axpy(row, -2*vec.Dot(row, v)/vec.Dot(v, v), v)
			}
			vec.Scale(row, 1/math.Sqrt(vec.Dot(row, row)))
		}
	})
}

// counts draws each row's words from a few topics, until it has its share of the
// features. The topics' sizes and the features' frequencies follow Zipf's law, and
// each topic bends the frequencies by a log-normal factor.
func (w Workload) counts() (Cells, error) {
	const topics, topicsInRow, bend = 80, 3, 1.5
	if !(w.Density > 0 && w.Density <= 0.25) || w.N < 1 || w.D < 1 {
		return Cells{}, fmt.Errorf("workload %s: n and d must be positive, and the density in (0, 0.25]", w.Name)
	}
	rng := rand.New(rand.NewPCG(w.Seed, rowStream))
	rank, sizes, words := rng.Perm(w.D), make([]float64, topics), make([][]int32, topics)
	for t := range words {
		chances := make([]float64, w.D)
		for j := range chances {
			chances[j] = math.Exp(bend*rng.NormFloat64()) / float64(rank[j]+10)
		}
		sizes[t], words[t] = 1/float64(t+5), make([]int32, 8*w.D) // an urn
		floats.CumSum(chances, chances)
		for i, j := 0, 0; i < len(words[t]); i++ {
			for chances[j] < (float64(i)+0.5)/float64(len(words[t]))*chances[w.D-1] {
				j++
			}
			words[t][i] = int32(j)
		}
	}
	floats.CumSum(sizes, sizes)
	indptr, indices, values, seen := []int32{0}, []int32{}, []float32{}, make([]float64, w.D)
	for range w.N {
		var own [topicsInRow][]int32
		for t := range own {
			own[t] = words[sort.SearchFloat64s(sizes, rng.Float64()*sizes[topics-1])]
		}
		start, drawn := len(indices), 0.0
		for wanted := int(w.Density * float64(w.D) * (0.5 + rng.Float64())); len(indices)-start < wanted; drawn++ {
			urn := own[min(rng.IntN(2*topicsInRow), topicsInRow-1)]
			j := urn[rng.IntN(len(urn))]
			if seen[j]++; seen[j] == 1 {
				indices = append(indices, j)
			}
		}
		slices.Sort(indices[start:])
		for _, j := range indices[start:] {
			values, seen[j] = append(values, float32(math.Log1p(seen[j]*w.Density*float64(w.D)/drawn))), 0
		}
		indptr = append(indptr, int32(len(indices)))
	}
	view, err := matrix.CSR(w.N, w.D, indptr, indices, values)
	return Cells{view, []any{indptr, indices, values}, 4*len(indptr) + 8*len(values), func() mat.Matrix {
		wide := make([]float64, len(values))
		vec.Widen(wide, values)
		x, _ := matrix.CSR(w.N, w.D, indptr, indices, wide) // the indices have passed
		return x
	}}, err
}
