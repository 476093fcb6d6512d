package lingauss

import (
	"math"

	"gonum.org/v1/gonum/blas/blas64"

	"github.com/goppca/goppca/backend"
	"github.com/goppca/goppca/internal/dense"
	"github.com/goppca/goppca/internal/vec"
	"github.com/goppca/goppca/ppca/internal/rows"
)

// A Batch is a Block for each component of a mixture, on the same rows. The
// zero value is ready to use.
type Batch struct {
	N       int
	Blocks  []Block
	LogProb []float64 // of each row under the mixture

	weights         []float64
	shares, logProb []float64
}

// Load points b at rows [lo, hi) of run. be runs on the calling goroutine.
func (b *Batch) Load(be backend.Backend, p *Density, run rows.Chunk, lo, hi int) {
	b.N, b.weights, b.Blocks = hi-lo, p.Weights, grown(b.Blocks, len(p.Groups))
	for g, c := range p.Groups {
		b.Blocks[g].Load(be, c, run, lo, hi)
	}
}

// Release drops b's hold on the data.
func (b *Batch) Release() {
	for g := range b.Blocks {
		b.Blocks[g].Release()
	}
}

// Condition conditions every block, and finds the responsibilities.
func (b *Batch) Condition(want vec.Want) error {
	for g := range b.Blocks {
		if err := b.Blocks[g].Condition(want); err != nil {
			return err
		}
	}
	if len(b.Blocks) == 1 {
		b.LogProb = b.Blocks[0].LogProb
		return nil
	}

	shares := dense.Reuse(&b.shares, len(b.Blocks), b.N)
	for g, weight := range b.weights {
		logWeight := math.Log(weight)
		for i, logProb := range b.Blocks[g].LogProb {
			dense.Row(shares, g)[i] = logWeight + logProb
		}
	}
	b.logProb = grown(b.logProb, b.N)
	b.LogProb = b.logProb
	for i := range b.N {
		b.LogProb[i] = softmax(shares, i)
		if b.Blocks[0].Observed(i) == 0 {
			b.LogProb[i] = 0
		}
	}
	return nil
}

// softmax turns column i of a from logs into shares, and returns the log of
// their former sum.
func softmax(a blas64.General, i int) float64 {
	// Shares below e^negligible would only put slow subnormal numbers in the sums.
	const negligible = -200
	column := a.Data[i:]
	top, sum := math.Inf(-1), 0.0
	for g := range a.Rows {
		if x := column[g*a.Stride]; x > top {
			top = x
		}
	}
	for g := range a.Rows {
		share := 0.0
		if x := column[g*a.Stride] - top; x == 0 {
			share = 1
		} else if x > negligible {
			share = math.Exp(x)
		}
		column[g*a.Stride] = share
		sum += share
	}
	for g, by := 0, 1/sum; g < a.Rows; g++ {
		column[g*a.Stride] *= by
	}
	return top + math.Log(sum)
}

// Shares returns component g's responsibility for each row, or nil for ones.
func (b *Batch) Shares(g int) []float64 {
	if len(b.Blocks) == 1 {
		return nil
	}
	return b.shares[g*b.N:][:b.N]
}

// Share returns component g's responsibility for row i.
func (b *Batch) Share(g, i int) float64 {
	if len(b.Blocks) == 1 {
		return 1
	}
	return b.shares[g*b.N+i]
}

// Likeliest returns the component with the most responsibility for row i.
func (b *Batch) Likeliest(i int) int {
	best := 0
	for g := 1; g < len(b.Blocks); g++ {
		if b.Share(g, i) > b.Share(best, i) {
			best = g
		}
	}
	return best
}

// Signal sets the N×d dst to the posterior means of the noise-free rows.
func (b *Batch) Signal(dst blas64.General) {
	for g := range b.Blocks {
		b.Blocks[g].Signal(dst, b.Shares(g), float64(min(g, 1)))
	}
}

// Expected returns the posterior mean of cell j in row i under one component.
func (b *Block) Expected(i, j int) float64 {
	return b.C.Mean[j] + b.C.SD[j]*vec.Dot(b.Mean(i), dense.Row(b.C.byFeature(), j))
}
