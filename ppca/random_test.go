package ppca_test

import (
	"errors"
	"flag"
	"fmt"
	"math"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"

	"github.com/goppca/goppca/ppca"
)

var randomCases = flag.Uint64("cases", 200, "how many cases TestRandomCases runs")

// A randomCase is data in ordinary units, which the fit sees times unit.
type randomCase struct {
	n, d, k, rank                int
	noise, offset, spread, holes float64
	unit                         float64
	opt                          ppca.Options
}

func drawCase(seed uint64) (randomCase, *mat.Dense) {
	random := seeded(seed + 1<<32)
	pick := func(values ...float64) float64 { return values[random.IntN(len(values))] }
	c := randomCase{n: 1 + random.IntN(int(pick(6, 40, 200))), d: 1 + random.IntN(int(pick(4, 12, 40)))}
	c.k, c.rank = random.IntN(min(c.d, 8)), random.IntN(min(c.d, 8)+1)
	c.noise, c.offset = pick(0, 1e-6, 1e-3, 0.1, 1, 1), pick(0, 0, 1e3, 1e6)
	c.spread, c.holes = pick(0, 0, 1, 3), pick(0, 0, 0, 0.02, 0.3, 0.8)
	c.unit = math.Ldexp(1, int(pick(0, 1))*(random.IntN(665)-332)) // 1e-100 to 1e100
	c.opt = ppca.Options{Seed: seed, Method: methods[random.IntN(len(methods))]}
	if kind := random.IntN(8); c.holes > 0 || kind < 2 {
		c.opt.Method = ppca.MethodAuto
		// Many of these are ill-posed, and would spend a second on a full race.
		switch kind {
		case 0:
			c.opt.Noise, c.opt.Starts, c.opt.MaxIter = ppca.Diagonal, 2, 150
		case 1:
			c.opt.Groups, c.opt.Starts, c.opt.MaxIter = 2, 2, 150
		}
	}
	if seed%3 == 2 {
		c.opt.Prior = ppca.PriorNone
	}
	c.opt.Robust = seed%4 == 3 && c.opt.Groups == 0 && (c.opt.Method == ppca.MethodAuto || c.opt.Method == ppca.MethodEM)
	units := normals(random, 1, c.d)
	x := mapCells(planted(seed, c.n, c.d, c.rank, c.noise), func(_, j int, v float64) float64 {
		return (v + c.offset) * math.Pow(10, c.spread*math.Tanh(units.At(0, j)))
	})
	return c, punch(seed, x, c.holes)
}

// Over shape, rank, units, offset, conditioning and holes, a fit is right or
// gives a typed error. Run many more with -args -cases 10000.
func TestRandomCases(t *testing.T) {
	outcomes, cases := map[string]int{}, *randomCases
	if testing.Short() {
		cases /= 10
	}
	for seed := range cases {
		c, x := drawCase(seed)
		scaled := mapCells(x, func(_, _ int, v float64) float64 { return v * c.unit })
		for _, be := range backends() {
			t.Run(fmt.Sprintf("%d/%s", seed, be.Info().Name), func(t *testing.T) {
				t.Logf("%+v", c)
				c.opt.Backend = be
				outcomes[c.check(t, x, scaled)]++
			})
		}
	}
	// Six in ten are right; many of the rest have no noise, or hardly any rows.
	total := outcomes["right"] + outcomes["unconverged"] + outcomes["degenerate"] + outcomes["column error"]
	if t.Log(outcomes); total >= 20*len(backends()) { // not a few picked with -run
		require.GreaterOrEqual(t, 5*outcomes["right"], 2*total, outcomes)
		require.LessOrEqual(t, 10*outcomes["unconverged"], total, outcomes)
	}
}

// stored returns x in one of the kinds of storage that hold any float64.
func (c randomCase) stored(x *mat.Dense) mat.Matrix {
	switch c.opt.Seed % 5 {
	case 0:
		return rowsView[float64](x)
	case 1:
		return sparseView[float64, int32](x, false)
	case 2:
		return sparseView[float64, int](x.T(), true).T()
	}
	return x
}

func (c randomCase) check(t *testing.T, x, scaled *mat.Dense) (outcome string) {
	plain := c.opt.Noise == ppca.Isotropic && c.opt.Groups == 0
	m, err := ppca.Fit(t.Context(), c.stored(scaled), c.k, &c.opt)
	if err == nil {
		x, scaled = bulkOf(m, x), bulkOf(m, scaled)
	}
	complete := !floats.HasNaN(x.RawMatrix().Data)
	if err != nil {
		require.False(t, c.wellPosed(x), "the data determines the model, but: %v", err)
	}
	if column, ok := errors.AsType[*ppca.ColumnError](err); ok {
		cells := withoutNaN(mat.Col(nil, column.Column, x))
		lost := c.opt.Robust && strings.Contains(column.Cause, "set aside") // the few cells of an ill-posed column
		require.True(t, lost || len(cells) == 0 || c.opt.Noise == ppca.Diagonal && floats.Min(cells) == floats.Max(cells), err)
		return "column error"
	}
	if err != nil {
		require.ErrorIs(t, err, ppca.ErrDegenerate)
		if plain && complete && c.n > c.k+1 {
			// The residual must be no more than rounding explains.
			noise, _, _ := exactFit(t, x, c.k)
			require.Less(t, math.Sqrt(noise), 1e-12*floats.Norm(x.RawMatrix().Data, math.Inf(1))+1e-300)
		}
		return "degenerate"
	}
	for name, a := range allVerbs(t, m, scaled) {
		require.Less(t, floats.Norm(a.RawMatrix().Data, math.Inf(1)), math.MaxFloat64, name)
		require.False(t, floats.HasNaN(a.RawMatrix().Data), name)
	}
	s := m.Summary()
	cells := float64(s.Rows*c.d - s.Missing)
	got := s.LogLikelihood + cells*math.Log(c.unit)

	// The mean is stored to one ulp, which bounds what any likelihood can match.
	rounding := 0.0
	for j, noise := range m.NoiseVariances() {
		rounding = max(rounding, 0x1p-52*floats.Norm(withoutNaN(mat.Col(nil, j, scaled)), math.Inf(1))/math.Sqrt(noise))
	}
	require.InDelta(t, s.LogLikelihood, floats.Sum(logProbs(t, m, scaled)), (1e-8+rounding)*cells)
	switch {
	case !s.Converged:
		require.False(t, plain && complete)
		return "unconverged"
	case plain && complete:
		_, _, want := exactFit(t, x, c.k)
		require.InDelta(t, want, got, (1e-6+rounding)*cells)
	case rounding < 1e-12 && wellConditioned(t, m):
		require.InDelta(t, c.denseMixture(t, m, x), got, 1e-6*cells)
	}
	return "right"
}

// wellPosed reports whether the likelihood surely has a maximum: the noise is well
// above rounding, and every column has ample cells in rows too full to fit exactly.
func (c randomCase) wellPosed(x *mat.Dense) bool {
	if c.noise < 1e-3 {
		return false
	}
	enough := 4 * (c.k + 2) * max(1, c.opt.Groups)
	cells := make([]int, c.d)
	for i := range c.n {
		if row := x.RawRowView(i); len(withoutNaN(row)) >= min(c.d, 2*(c.k+1)) {
			for j, v := range row {
				if !math.IsNaN(v) {
					cells[j]++
				}
			}
		}
	}
	return slices.Min(cells) >= enough
}

// wellConditioned reports whether a dense covariance can be the oracle for m.
func wellConditioned(t *testing.T, m *ppca.Model) bool {
	for g := range m.Groups() {
		group, err := m.Group(g)
		require.NoError(t, err)
		signal := signalCovariance(group)
		for j, noise := range group.NoiseVariances() {
			if signal.At(j, j) > 1e8*noise {
				return false
			}
		}
	}
	return true
}

func withoutNaN(x []float64) (kept []float64) {
	for _, v := range x {
		if !math.IsNaN(v) {
			kept = append(kept, v)
		}
	}
	return kept
}

// denseMixture is the log-likelihood of x under m, brought to ordinary units.
func (c randomCase) denseMixture(t *testing.T, m *ppca.Model, x *mat.Dense) (sum float64) {
	terms := mat.NewDense(c.n, m.Groups(), nil)
	for g, weight := range m.GroupWeights() {
		group, err := m.Group(g)
		require.NoError(t, err)
		mean, w, noise := group.Mean(), group.Loadings(), group.NoiseVariances()
		floats.Scale(1/c.unit, mean)
		floats.Scale(1/c.unit, w.RawMatrix().Data)
		floats.Scale(1/c.unit/c.unit, noise)
		// gonum refuses a covariance of very unequal units, so each feature gets its noise's.
		sd := make([]float64, c.d)
		for j := range sd {
			sd[j] = math.Sqrt(noise[j])
		}
		divide := func(j, _ int, v float64) float64 { return v / sd[j] }
		if c.k > 0 {
			w.Apply(divide, w)
		}
		group, err = ppca.New(floats.DivTo(mean, mean, sd), w, 1)
		require.NoError(t, err)
		for i := range c.n {
			row, term := floats.DivTo(make([]float64, c.d), x.RawRowView(i), sd), math.Log(weight)
			for j, cell := range row {
				if !math.IsNaN(cell) {
					term -= math.Log(sd[j])
				}
			}
			terms.Set(i, g, term+condition(t, group, row).logProb)
		}
	}
	for i := range c.n {
		sum += floats.LogSumExp(terms.RawRowView(i))
	}
	return sum
}
