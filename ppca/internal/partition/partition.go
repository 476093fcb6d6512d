// Package partition divides points into groups, in several ways, as starts for
// a mixture.
package partition

import (
	"cmp"
	"math"
	"math/rand/v2"
	"slices"

	"gonum.org/v1/gonum/blas"
	"gonum.org/v1/gonum/blas/blas64"
	"gonum.org/v1/gonum/floats"

	"github.com/goppca/goppca/backend"
	"github.com/goppca/goppca/internal/dense"
	"github.com/goppca/goppca/internal/vec"
)

// None is the label of a point that is in no group.
const None = -1

// Points are finite, centred rows with positive weights. They are safe for
// concurrent use.
type Points struct {
	x       blas64.General
	weights []float64
	norms   []float64 // squared
	be      backend.Backend
}

// New returns the rows of x as points, and keeps x and weights.
func New(be backend.Backend, x blas64.General, weights []float64) *Points {
	p := &Points{x: x, weights: weights, norms: make([]float64, x.Rows), be: be}
	for i := range p.norms {
		p.norms[i] = vec.Dot(dense.Row(x, i), dense.Row(x, i))
	}
	return p
}

// Random deals the points out evenly. All the groups then start alike, which
// lets EM part them by shape and not by place.
func (p *Points) Random(random *rand.Rand, groups int) []int {
	labels := random.Perm(p.x.Rows)
	for i := range labels {
		labels[i] %= groups
	}
	return labels
}

// Patches gives each group the size points nearest to a random one, so that it
// starts as a local tangent plane. Most points stay in none.
func (p *Points) Patches(random *rand.Rand, groups, size int) []int {
	labels, distances := slices.Repeat([]int{None}, p.x.Rows), make([]float64, p.x.Rows)
	free := random.Perm(p.x.Rows)
	for g := range groups {
		p.distancesTo(distances, free[random.IntN(len(free))])
		slices.SortFunc(free, func(a, b int) int { return cmp.Compare(distances[a], distances[b]) })
		for _, i := range free[:size] {
			labels[i] = g
		}
		free = free[size:]
	}
	return labels
}

// KMeans runs a few of Lloyd's iterations from spread-out centres.
func (p *Points) KMeans(random *rand.Rand, groups int) []int {
	const iterations = 10
	centres := p.spread(random, groups)
	labels, products := make([]int, p.x.Rows), dense.New(p.x.Rows, groups)
	for range iterations {
		if !p.assign(labels, centres, products) {
			break
		}
		totals := make([]float64, groups)
		for i, g := range labels {
			totals[g] += p.weights[i]
		}
		clear(centres.Data)
		for i, g := range labels {
			vec.Axpy(dense.Row(centres, g), p.weights[i]/totals[g], dense.Row(p.x, i))
		}
	}
	return labels
}

// assign labels each point with its nearest centre, and reports whether any
// label changed.
func (p *Points) assign(labels []int, centres, products blas64.General) (changed bool) {
	norms := New(p.be, centres, nil).norms
	p.be.Gemm(blas.NoTrans, blas.Trans, -2, p.x, centres, 0, products)
	for i, was := range labels {
		floats.Add(dense.Row(products, i), norms)
		labels[i] = floats.MinIdx(dense.Row(products, i))
		changed = changed || labels[i] != was
	}
	return changed
}

// spread picks centres by greedy k-means++ (Arthur and Vassilvitskii 2007).
func (p *Points) spread(random *rand.Rand, groups int) blas64.General {
	n, centres := p.x.Rows, dense.New(groups, p.x.Cols)
	nearest, trial, best := slices.Repeat([]float64{math.Inf(1)}, n), make([]float64, n), make([]float64, n)
	odds, trials := floats.CumSum(make([]float64, n), p.weights), 1
	for g := range groups {
		least := math.Inf(1)
		for range trials {
			pick, _ := slices.BinarySearch(odds, random.Float64()*odds[n-1])
			p.distancesTo(trial, pick)
			for i := range trial {
				trial[i] = min(trial[i], nearest[i])
			}
			if cost := vec.Dot(trial, p.weights); cost < least {
				least, trial, best = cost, best, trial
				copy(dense.Row(centres, g), dense.Row(p.x, pick))
			}
		}
		copy(nearest, best)
		floats.CumSum(odds, floats.MulTo(odds, nearest, p.weights))
		trials = 2 + int(math.Log(float64(groups)))
	}
	return centres
}

// distancesTo sets dst to the squared distance of each point from one of them.
func (p *Points) distancesTo(dst []float64, point int) {
	vec.MulVec(dst, p.x, dense.Row(p.x, point))
	for i, product := range dst {
		dst[i] = max(0, p.norms[i]+p.norms[point]-2*product)
	}
}
