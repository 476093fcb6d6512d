package diagnose

import (
	"cmp"
	"context"
	"math"
	"math/rand/v2"
	"slices"

	"gonum.org/v1/gonum/blas"
	"gonum.org/v1/gonum/blas/blas64"
	"gonum.org/v1/gonum/mat"

	"github.com/goppca/goppca/internal/dense"
	"github.com/goppca/goppca/internal/parallel"
	"github.com/goppca/goppca/ppca/internal/anomaly"
	"github.com/goppca/goppca/ppca/internal/data"
	"github.com/goppca/goppca/ppca/internal/spectrum"
)

// A Pair is two features and the correlation of their noise.
type Pair struct {
	A, B int // A < B
	R    float64
	P    float64 // of so strong a correlation among all pairs
}

const (
	candidates = 64   // pairs that pass the screening
	pairBudget = 5e11 // multiply-adds, a pair's scan counting as 64 more
)

// Pairs returns the most significantly correlated pairs, and how many features
// it searched: all, or the noisiest that the budget allows.
func (r *Residuals) Pairs(ctx context.Context) (pairs []Pair, searched int, err error) {
	features := r.noisiest(int(math.Sqrt(2 * pairBudget / float64(r.Noise.Rows+64))))
	screened, err := r.screen(ctx, r.unitColumns(features))
	for _, pair := range screened {
		a, b := features[pair.A], features[pair.B]
		if pair, ok := r.pair(min(a, b), max(a, b)); ok {
			pairs = append(pairs, pair)
		}
	}
	slices.SortFunc(pairs, func(a, b Pair) int { return cmp.Or(cmp.Compare(a.P, b.P), byStrength(a, b)) })
	return pairs, len(features), err
}

func byStrength(a, b Pair) int {
	return cmp.Or(cmp.Compare(math.Abs(b.R), math.Abs(a.R)), cmp.Compare(a.A, b.A), cmp.Compare(a.B, b.B))
}

func strongest(pairs []Pair) []Pair {
	slices.SortFunc(pairs, byStrength)
	return pairs[:min(len(pairs), candidates)]
}

// screen returns the pairs of rows of a with the largest inner products, which
// it forms one tile at a time.
func (r *Residuals) screen(ctx context.Context, a blas64.General) ([]Pair, error) {
	const side = 192
	be, workers := r.Backend.WithWorkers(1), min(r.Workers, 1+a.Rows/side)
	found := make([][]Pair, workers)
	err := parallel.Try(workers, func(w int) error {
		var buf []float64
		threshold := 0.0
		for i0 := w * side; i0 < a.Rows && ctx.Err() == nil; i0 += workers * side {
			left := dense.Rows(a, i0, min(i0+side, a.Rows))
			for j0 := i0; j0 < a.Rows; j0 += side {
				tile := dense.Reuse(&buf, left.Rows, min(side, a.Rows-j0))
				be.Gemm(blas.NoTrans, blas.Trans, 1, left, dense.Rows(a, j0, j0+tile.Cols), 0, tile)
				if found[w] = appendAbove(found[w], tile, i0, j0, threshold); len(found[w]) > 2*candidates {
					found[w] = strongest(found[w])
					threshold = math.Abs(found[w][candidates-1].R)
				}
			}
		}
		return ctx.Err()
	})
	return strongest(slices.Concat(found...)), err
}

// appendAbove appends the entries over the diagonal that exceed threshold in magnitude,
// of the tile whose corner is (i0, j0).
func appendAbove(pairs []Pair, tile blas64.General, i0, j0 int, threshold float64) []Pair {
	for at, x := range tile.Data {
		if math.Abs(x) > threshold {
			if i, j := i0+at/tile.Cols, j0+at%tile.Cols; i < j {
				pairs = append(pairs, Pair{A: i, B: j, R: x})
			}
		}
	}
	return pairs
}

// pair tests two features on the rows that have both.
func (r *Residuals) pair(a, b int) (_ Pair, ok bool) {
	var n, xx, yy, xy, xxyy float64
	for i := range r.Noise.Rows {
		if x, y := dense.Row(r.Noise, i)[a], dense.Row(r.Noise, i)[b]; !math.IsNaN(x + y) {
			n, xx, yy, xy, xxyy = n+1, xx+x*x, yy+y*y, xy+x*y, xxyy+x*x*y*y
		}
	}
	dof := n - r.Spent - 1
	if dof < leastFreedom || !(xx*yy > 0) {
		return Pair{}, false
	}
	corr := max(-1, min(xy/math.Sqrt(xx*yy), 1))
	// Rows that are noisy throughout make chance correlations larger.
	dof /= max(1, n*xxyy/(xx*yy)/(1+2*corr*corr))
	d := float64(r.Noise.Cols)
	return Pair{a, b, corr, min(1, d*(d-1)/2*anomaly.F(dof*corr*corr/(1-corr*corr), 1, dof))}, true
}

// Structure describes the leading eigenvalue of the noise's correlation matrix.
type Structure struct {
	Share  float64 // of the trace
	Excess float64 // the eigenvalue over what chance gives
	Gain   float64 // in log-likelihood per row, from one more axis
	P      float64
}

// Structure looks for a direction in which the noise varies too much. Chance is
// measured by flipping the signs of cells at random, which keeps the pattern of
// holes and of noisy rows (Hong, Sheng and Dobriban 2020).
func (r *Residuals) Structure(ctx context.Context) (Structure, error) {
	const flips = 4
	n, d := float64(r.Noise.Rows), float64(r.Noise.Cols)
	if n-r.Spent < leastFreedom || min(n, d) < 3 {
		return Structure{Excess: 1, P: 1}, nil
	}
	a := r.unitColumns(r.noisiest(r.Noise.Cols))
	rows := data.Wrap(mat.NewDense(a.Rows, a.Cols, a.Data).T(), nil, 0)
	random := rand.New(rand.NewPCG(r.Seed, 1))
	var seen, chance float64
	for round := range flips + 1 {
		s, err := spectrum.Leading(ctx, rows, spectrum.Settings{K: 1, Rough: true, Backend: r.Backend, Workers: r.Workers, Seed: r.Seed})
		if err != nil || len(s.Values) == 0 {
			return Structure{Excess: 1, P: 1}, err
		}
		if share := s.Values[0] / (s.Values[0] + s.Residual); round == 0 {
			seen = share
		} else {
			chance += share / flips
		}
		for at := range a.Data {
			a.Data[at] *= float64(int(random.Uint32()&2) - 1)
		}
	}
	// The fit packed the same variance into fewer rows.
	free := n - r.Spent
	edge := func(n float64) float64 { return math.Pow(1+math.Sqrt(d/n), 2) }
	s := Structure{Share: seen, Excess: seen / chance * edge(n-1) / edge(free)}
	s.Gain = -(math.Log(seen*d) + (d-1)*math.Log(max(1-seen, 1e-16)*d/(d-1))) / 2

	// In units of spread the eigenvalue follows the Tracy–Widom law (Johnstone
	// 2001), whose deviation is 1.27. The rest is for its skew and for the flips.
	spread := math.Cbrt(1/math.Sqrt(free)+1/math.Sqrt(d)) / (math.Sqrt(free) + math.Sqrt(d))
	s.P = anomaly.Normal((s.Excess - 1) / (1.7 * spread))
	return s, nil
}
