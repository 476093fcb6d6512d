package em

import (
	"math"
	"math/rand/v2"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"
	"gonum.org/v1/gonum/stat/distmv"

	"github.com/goppca/goppca/backend"
	"github.com/goppca/goppca/internal/dense"
	"github.com/goppca/goppca/ppca/internal/lingauss"
)

// Along any move, the value changes as gonum's densities and the prior do, at the rate
// that the gradient states, and an EM step gains.
func TestShrunkIsThePosteriorDensity(t *testing.T) {
	t.Run("short rows", func(t *testing.T) { testShrunk(t, 150, 6, false, 1e-9) })
	t.Run("several panels", func(t *testing.T) { testShrunk(t, 20, 110, false, 1e-9) })
	t.Run("float32", func(t *testing.T) { testShrunk(t, 20, 110, true, 1e-5) })
}

func testShrunk(t *testing.T, n, d int, rough bool, tolerance float64) {
	random, be, x := rand.New(rand.NewPCG(1, 1)), backend.Default(), dense.New(n, d)
	for at := range x.Data {
		if x.Data[at] = random.NormFloat64() + float64(at/d%3); random.Float64() < 0.45 && at%d > 0 {
			x.Data[at] = math.NaN()
		}
	}
	var rows lingauss.Sorted
	rows.Sort(x, nil)
	prior := lingauss.Shrinkage{Rows: 3, Mean: make([]float64, d), Covariance: dense.Identity(d)}

	for _, freedom := range []float64{0, 5} {
		exact := func(c lingauss.Component) (sum float64) {
			covariance := mat.NewSymDense(d, c.Covariance(be).Data)
			for i := range n {
				var seen []int
				var cells, mean []float64
				for j, cell := range dense.Row(x, i) {
					if !math.IsNaN(cell) {
						seen, cells, mean = append(seen, j), append(cells, cell), append(mean, c.Mean[j])
					}
				}
				var part mat.SymDense
				if part.SubsetSym(covariance, seen); freedom > 0 {
					law, _ := distmv.NewStudentsT(mean, &part, freedom, nil)
					sum += law.LogProb(cells)
				} else {
					law, _ := distmv.NewNormal(mean, &part, nil)
					sum += law.LogProb(cells)
				}
			}
			var inverse mat.Dense
			require.NoError(t, inverse.Inverse(covariance))
			logDet, _ := mat.LogDet(covariance)
			mean := mat.NewVecDense(d, c.Mean)
			return sum - (prior.Rows*(logDet+mat.Trace(&inverse))+mat.Inner(mean, &inverse, mean))/2
		}
		o := &Shrunk{Rows: &rows, Prior: prior, Freedom: freedom, Rough: rough, Backend: be, Workers: 2}
		at, next := new(Point), new(Point)
		require.NoError(t, o.Evaluate(t.Context(), at, lingauss.Single(lingauss.Factored(be, prior.Mean, prior.Covariance))))
		for range 3 {
			const nudge = 1e-7
			nudged := o.Move(at, floats.ScaleTo(make([]float64, len(at.Step)), nudge, at.Step))
			assert.InEpsilon(t, exact(nudged.Components[0])-exact(at.Components[0]), nudge*at.Slope, 1e-4)
			require.NoError(t, o.Evaluate(t.Context(), next, lingauss.Single(o.Next)))
			assert.InEpsilon(t, exact(next.Components[0])-exact(at.Components[0]), next.Value-at.Value, tolerance)
			assert.Greater(t, next.Value, at.Value)
			at, next = next, at
		}
	}
}
