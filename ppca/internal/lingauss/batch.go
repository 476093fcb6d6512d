package lingauss

import (
	"math"

	"gonum.org/v1/gonum/blas/blas64"
	"gonum.org/v1/gonum/floats"

	"github.com/goppca/goppca/backend"
	"github.com/goppca/goppca/internal/dense"
	"github.com/goppca/goppca/internal/vec"
	"github.com/goppca/goppca/ppca/internal/data"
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
func (b *Batch) Load(be backend.Backend, p *Density, run data.Chunk, lo, hi int) {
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
		copy(dense.Row(shares, g), b.Blocks[g].LogProb)
		floats.AddConst(math.Log(weight), dense.Row(shares, g))
	}
	b.logProb = grown(b.logProb, b.N)
	b.LogProb = b.logProb
	vec.Softmax(b.LogProb, shares)
	for i, holes := range b.Blocks[0].holes {
		if holes == b.Blocks[0].C.D {
			b.LogProb[i] = 0
		}
	}
	return nil
}

// sharesOf returns component g's responsibility for each row, or nil for ones.
func (b *Batch) sharesOf(g int) []float64 {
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
		b.Blocks[g].Signal(dst, b.sharesOf(g), float64(min(g, 1)))
	}
}

// Expected sets dst to the means of some holes of row i, over the groups. work is as long.
func (b *Batch) Expected(dst, work []float64, i int, holes []int32) {
	b.Blocks[0].Expected(dst, i, holes)
	if len(b.Blocks) > 1 {
		vec.Scale(dst, b.Share(0, i))
	}
	for g := 1; g < len(b.Blocks); g++ {
		if share := b.Share(g, i); share > 0 {
			b.Blocks[g].Expected(work, i, holes)
			vec.Axpy(dst, share, work)
		}
	}
}
