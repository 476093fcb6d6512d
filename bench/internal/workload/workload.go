// Package workload makes the seeded matrices that the benchmarks run on.
//
// A synthetic row is
//
//	x = μ + Σⱼ √(d/j^Decay)·zⱼ·vⱼ + Noise·ε,   j = 1 … min(5k, d/2)
//
// with random orthonormal vⱼ, standard normal z and ε, and μ ~ N(0, 25). A
// workload gives the same matrix on any number of cores, and the same up to
// rounding on any processor.
package workload

import (
	"cmp"
	"fmt"
	"math"
	"math/rand/v2"

	"gonum.org/v1/gonum/blas"
	"gonum.org/v1/gonum/blas/blas64"
	"gonum.org/v1/gonum/mat"

	"github.com/goppca/goppca/backend"
	"github.com/goppca/goppca/internal/dense"
	"github.com/goppca/goppca/internal/parallel"
)

// A Workload describes an N×D matrix and the number of components to fit to it.
type Workload struct {
	Name    string
	N, D, K int
	Rank    int     // of the signal; 0 means min(5K, D/2)
	Decay   float64 // the signal's j-th variance is D/j^Decay
	Noise   float64 // standard deviation of the noise
	Missing float64 // chance that a cell is NaN
	Seed    uint64
	Storage string  // for Stored; empty means float64
	Density float64 // the share of the cells that Counts stores

	images bool // the rows are Fashion-MNIST's, not synthetic
}

// Shape returns the complete n×d workload with Decay and Noise 1.
func Shape(n, d, k int) Workload {
	return Workload{Name: fmt.Sprintf("%dx%dx%d", n, d, k), N: n, D: d, K: k, Decay: 1, Noise: 1}
}

// Label returns the shape as the keys of a benchmark name, such as
// "n=2000/d=64/k=10", followed by any setting that is not the usual one.
func (w Workload) Label() string {
	label := fmt.Sprintf("n=%d/d=%d/k=%d", w.N, w.D, w.K)
	if !w.images && (w.Decay != 1 || w.Noise != 1) {
		label += fmt.Sprintf("/decay=%g/sd=%g", w.Decay, w.Noise)
	}
	if w.Rank > 0 {
		label += fmt.Sprintf("/rank=%d", w.Rank)
	}
	if w.Missing > 0 {
		label += fmt.Sprintf("/missing=%g", w.Missing)
	}
	return label
}

// Matrix makes the workload's data. The error wraps [io/fs.ErrNotExist] when
// the data is Fashion-MNIST and that is not installed.
func (w Workload) Matrix() (*mat.Dense, error) {
	if w.N < 1 || w.D < 1 || w.K < 0 {
		return nil, fmt.Errorf("workload %s: n and d must be positive and k not negative", w.Name)
	}
	if !(w.Missing >= 0 && w.Missing < 1 && w.Noise >= 0 && w.Decay >= 0 && w.Rank >= 0) {
		return nil, fmt.Errorf("workload %s: the share missing must lie in [0, 1), and noise, decay and rank not be negative", w.Name)
	}
	x := mat.NewDense(w.N, w.D, nil)
	if w.Storage == Embeddings {
		w.embed(x.RawMatrix())
	} else if !w.images {
		w.synthesise(x.RawMatrix())
	} else if err := readImages(x.RawMatrix()); err != nil {
		return nil, err
	}
	if w.Missing > 0 {
		w.punchHoles(x.RawMatrix())
	}
	return x, nil
}

// Each use of randomness has its own stream, so that changing the share missing
// leaves the observed cells as they were.
const (
	meanStream = iota + 1
	axesStream
	rowStream
	holeStream
)

// eachBlock calls f in parallel on blocks of the rows of x, each with a
// generator that depends on the seed, the stream and the block alone.
func (w Workload) eachBlock(x blas64.General, stream uint64, f func(block blas64.General, rng *rand.Rand)) {
	const blockRows = 48
	blocks := (x.Rows + blockRows - 1) / blockRows
	workers := min(parallel.Workers(0), blocks)
	parallel.Do(workers, func(worker int) {
		lo, hi := parallel.Span(blocks, workers, worker)
		for b := lo; b < hi; b++ {
			// PCG streams from neighbouring seeds are related, so hash them first.
			seeds := rand.New(rand.NewPCG(w.Seed, stream<<56|uint64(b)))
			rng := rand.New(rand.NewPCG(seeds.Uint64(), seeds.Uint64()))
			f(dense.Rows(x, b*blockRows, min((b+1)*blockRows, x.Rows)), rng)
		}
	})
}

// normal returns an r×c matrix of independent N(0, sd²) entries.
func (w Workload) normal(r, c int, sd float64, stream uint64) blas64.General {
	a := dense.New(r, c)
	w.eachBlock(a, stream, func(block blas64.General, rng *rand.Rand) {
		for i := range block.Data {
			block.Data[i] = sd * rng.NormFloat64()
		}
	})
	return a
}

func (w Workload) synthesise(x blas64.General) {
	mean := w.normal(1, w.D, 5, meanStream).Data
	signal := w.signal()
	be := backend.Default().WithWorkers(1)
	w.eachBlock(x, rowStream, func(block blas64.General, rng *rand.Rand) {
		z := dense.New(block.Rows, signal.Rows)
		for i := range z.Data {
			z.Data[i] = rng.NormFloat64()
		}
		for i := range block.Rows {
			row := dense.Row(block, i)
			for j, mu := range mean {
				row[j] = mu + w.Noise*rng.NormFloat64()
			}
		}
		be.Gemm(blas.NoTrans, blas.NoTrans, 1, z, signal, 1, block)
	})
}

// signal returns the rows √(d/j^Decay)·vⱼ. A Gaussian G at least twice as wide
// as tall is well conditioned, so with GGᵀ = UᵀU the rows of U⁻ᵀG are
// orthonormal to working precision.
func (w Workload) signal() blas64.General {
	rank := min(cmp.Or(w.Rank, 5*w.K), w.D/2)
	signal := dense.New(rank, w.D)
	if rank == 0 {
		return signal
	}
	be := backend.Default()
	g := w.normal(rank, w.D, 1, axesStream)
	gram := mat.NewSymDense(rank, nil)
	be.Syrk(blas.NoTrans, 1, g, 0, gram.RawSymmetric())
	var chol mat.Cholesky
	var inverse mat.TriDense
	if !chol.Factorize(gram) || inverse.InverseTri(chol.RawU()) != nil {
		panic("workload: a Gaussian matrix lost rank")
	}
	var mix mat.Dense
	mix.Apply(func(_, j int, v float64) float64 {
		return v * math.Sqrt(float64(w.D)/math.Pow(float64(j+1), w.Decay))
	}, &inverse)
	be.Gemm(blas.Trans, blas.NoTrans, 1, mix.RawMatrix(), g, 0, signal)
	return signal
}

func (w Workload) punchHoles(x blas64.General) {
	w.eachBlock(x, holeStream, func(block blas64.General, rng *rand.Rand) {
		for i := range block.Data {
			if rng.Float64() < w.Missing {
				block.Data[i] = math.NaN()
			}
		}
	})
}
