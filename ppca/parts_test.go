package ppca_test

import (
	"context"
	"encoding"
	"encoding/binary"
	"hash/crc32"
	"math"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"

	"github.com/goppca/goppca/ppca"
)

func marshal(t testing.TB, part encoding.BinaryMarshaler) []byte {
	t.Helper()
	data, err := part.MarshalBinary()
	require.NoError(t, err)
	return data
}

// sent returns part as another process would receive it.
func sent[T any, P interface {
	*T
	encoding.BinaryMarshaler
	encoding.BinaryUnmarshaler
}](t testing.TB, part P) P {
	t.Helper()
	received := P(new(T))
	require.NoError(t, received.UnmarshalBinary(marshal(t, part)))
	return received
}

func momentsOf(t testing.TB, x mat.Matrix, weights []float64) *ppca.Moments {
	t.Helper()
	m := new(ppca.Moments)
	require.NoError(t, m.Add(t.Context(), x, weights))
	return m
}

func TestMomentsEqualTheRows(t *testing.T) {
	const n, d = 7000, 24
	for name, x := range map[string]*mat.Dense{
		"far away":        mapCells(planted(1, n, d, 3, 1), func(_, _ int, v float64) float64 { return v + 1e9 }),
		"ill-conditioned": planted(2, n, d, 3, 1e-6),
		// The condition worsens after the first batches have passed their test.
		"growing": mapCells(planted(3, n, d, 3, 1), func(i, j int, v float64) float64 { return v + float64(i/6000*(i%5)*(j+1))*1e5 }),
	} {
		t.Run(name, func(t *testing.T) {
			weights := someWeights(n)
			want := fit(t, x, 3, ppca.Options{Method: ppca.MethodSVD, Weights: weights})
			for _, size := range []int{1, 900, n} {
				added, merged := new(ppca.Moments), new(ppca.Moments)
				require.NoError(t, inBlocks(x, weights, size, func(x mat.Matrix, w []float64) error { return added.Add(t.Context(), x, w) }))
				require.NoError(t, inBlocks(x, weights, max(size, 333), func(x mat.Matrix, w []float64) error {
					return merged.Merge(t.Context(), sent(t, momentsOf(t, x, w)))
				}))
				for _, m := range []*ppca.Moments{added, merged, sent(t, added)} {
					got, err := m.Fit(t.Context(), 3, nil)
					require.NoError(t, err)
					requireSameClosedForm(t, want, got)
				}
			}
		})
	}
}

func TestMomentsKeepTheirRowsAfterAFault(t *testing.T) {
	ctx, b := t.Context(), axes(5, 3, 3, 2, 1)
	m := momentsOf(t, b, nil)
	for _, times := range []int{1, 4000} { // rows that wait, and rows that do not
		bad := axes(times, 3, 1, 1, 1)
		bad.Set(3, 1, nan)
		assert.ErrorIs(t, m.Add(ctx, bad, nil), ppca.ErrMissing)
		bad.Set(3, 1, math.Inf(1))
		assert.Equal(t, &ppca.CellError{Row: 3, Column: 1, Value: math.Inf(1)}, m.Add(ctx, bad, nil))
	}
	assert.ErrorContains(t, m.Add(ctx, axes(1, 4, 1), nil), "has 4 features")
	assert.ErrorContains(t, m.Merge(ctx, momentsOf(t, axes(1, 4, 1), nil)), "moments of 4 features into moments of 3")
	assert.ErrorContains(t, m.Merge(ctx, m), "themselves")
	assert.NoError(t, m.Merge(ctx, sent(t, new(ppca.Moments))))
	assert.Error(t, m.UnmarshalBinary([]byte("{}")))
	_, err := m.Fit(ctx, 1, &ppca.Options{Groups: 2})
	assert.ErrorContains(t, err, "mixture")

	for _, rows := range []int{30, 60} { // a fit does not end the moments
		got, err := m.Fit(ctx, 1, nil)
		require.NoError(t, err)
		assert.InEpsilon(t, 5.0/6, got.NoiseVariances()[0], 1e-12)
		assert.Equal(t, rows, m.Rows())
		require.NoError(t, m.Add(ctx, b, nil))
	}

	_, err = new(ppca.Moments).Fit(ctx, 1, nil)
	assert.ErrorContains(t, err, "no rows")
	assert.ErrorContains(t, new(ppca.Moments).Add(ctx, axes(1, 20000, 1), nil), "at most 16384 features")
}

// gatherFrom returns a gather function that deals blocks of x to three workers,
// of which the last gets none.
func gatherFrom(t testing.TB, x *mat.Dense, weights []float64, size int, passes *int) func(context.Context, *ppca.Sums) error {
	return func(ctx context.Context, total *ppca.Sums) error {
		*passes++
		workers, turn := []*ppca.Sums{sent(t, total), sent(t, total), sent(t, total)}, 0
		err := inBlocks(x, weights, size, func(x mat.Matrix, w []float64) error {
			turn++
			return workers[turn%2].Add(ctx, x, w)
		})
		for _, part := range workers {
			require.NoError(t, total.Merge(ctx, sent(t, part)))
		}
		return err
	}
}

func fitCluster(t testing.TB, x *mat.Dense, size, k int, opt ppca.Options) (m *ppca.Model, passes int, err error) {
	gather := gatherFrom(t, x, opt.Weights, size, &passes)
	opt.Weights = nil
	m, err = ppca.FitCluster(t.Context(), gather, x.RawMatrix().Cols, k, &opt)
	return m, passes, err
}

func TestClusterTakesOnePassOverCompleteData(t *testing.T) {
	x := mapCells(planted(1, 400, 12, 2, 0.01), func(_, _ int, v float64) float64 { return v + 1e9 })
	x.SetRow(8, slices.Repeat([]float64{nan}, 12))
	for _, size := range []int{1, 150} {
		got, passes, err := fitCluster(t, x, size, 2, ppca.Options{Scale: true})
		require.NoError(t, err)
		assert.Equal(t, 1, passes)
		requireSameClosedForm(t, fit(t, x, 2, ppca.Options{Scale: true, Method: ppca.MethodSVD}), got)
	}
}

func TestClusterWithHoles(t *testing.T) {
	const n = 9000 // more than the sample that it starts from
	x := punch(5, twoGroups(4, n, 6), 0.15)
	for name, opt := range iterativeFits(n) {
		t.Run(name, func(t *testing.T) {
			got, passes, err := fitCluster(t, x, 1700, 2, opt)
			require.NoError(t, err)
			assert.Equal(t, got.Summary().Iterations+4+opt.Groups, passes) // a mixture's start is probed first
			requireSameMaximum(t, x, opt.Weights, fit(t, x, 2, opt), got)
		})
	}
}

func TestClusterWithFeaturesThatTheSampleMisses(t *testing.T) {
	const n, common = 20000, 5
	x := mapCells(planted(6, n, 25, 1, 1), func(i, j int, v float64) float64 {
		if j >= common && i/4 != j {
			return nan
		}
		return v
	})
	got, _, err := fitCluster(t, x, 9000, 1, ppca.Options{})
	require.NoError(t, err)
	requireSameMaximum(t, x, nil, fit(t, x, 1, ppca.Options{}), got)
}

func TestClusterSendsLittleOfItsData(t *testing.T) {
	const n, d = 140000, 3
	distinct := punch(1, planted(1, n, d, 1, 1), 0.05)
	repeated := mapCells(distinct, func(i, j int, _ float64) float64 { return distinct.At(i%40, j) })
	for x, before := range map[*mat.Dense]int{distinct: 4, repeated: 5} {
		passes, offered := 0, 0
		gather := gatherFrom(t, x, nil, n/2, &passes)
		m, err := ppca.FitCluster(t.Context(), func(ctx context.Context, s *ppca.Sums) error {
			part := sent(t, s)
			require.NoError(t, part.Add(ctx, distinct.Slice(0, 1000, 0, d), nil))
			if passes == 1 {
				offered = len(marshal(t, part))
			}
			return gather(ctx, s)
		}, d, 1, &ppca.Options{MaxIter: 1})
		require.NoError(t, err)
		assert.Equal(t, m.Summary().Iterations+before, passes)
		assert.Less(t, offered, 1000*d*8*2/3)
	}
}

func TestClusterFaults(t *testing.T) {
	x := punch(1, planted(1, 50, 4, 1, 1), 0.1)
	_, _, err := fitCluster(t, x, 9, 1, ppca.Options{Method: ppca.MethodGram})
	assert.ErrorIs(t, err, ppca.ErrMissing)
	_, _, err = fitCluster(t, axes(1, 10, 3, 1), 1, 2, ppca.Options{Method: ppca.MethodEM})
	assert.ErrorIs(t, err, ppca.ErrDegenerate)

	passes := 0
	once, twice := gatherFrom(t, x, nil, 9, &passes), gatherFrom(t, x, nil, 9, new(int))
	_, err = ppca.FitCluster(t.Context(), func(ctx context.Context, s *ppca.Sums) error {
		if passes == 2 {
			require.NoError(t, s.Add(ctx, x.Slice(0, 1, 0, 4), nil))
			return twice(ctx, s)
		}
		return once(ctx, s)
	}, 4, 1, nil)
	assert.ErrorContains(t, err, "changed between passes")

	var stale []byte
	_, err = ppca.FitCluster(t.Context(), func(ctx context.Context, s *ppca.Sums) error {
		if stale == nil {
			require.NoError(t, once(ctx, s))
			stale = marshal(t, s)
		}
		return s.UnmarshalBinary(stale)
	}, 4, 1, nil)
	assert.ErrorContains(t, err, "pass 2 was given the sums of another step")
}

func sumsOf(t testing.TB, m *ppca.Model, x mat.Matrix) *ppca.Sums {
	t.Helper()
	s := m.NewSums()
	require.NoError(t, s.Add(t.Context(), x, nil))
	return s
}

func TestUpdateClimbsToTheMaximum(t *testing.T) {
	const n, d = 400, 8
	x := punch(7, twoGroups(7, n, d), 0.1)
	for name, opt := range iterativeFits(n) {
		t.Run(name, func(t *testing.T) {
			opt.Weights, opt.Scale = nil, false
			want := fit(t, x, 1, opt).Summary().LogLikelihood
			m := fit(t, x.Slice(0, 100, 0, d), 1, opt)
			reached := floats.Sum(logProbs(t, m, x))
			for step := 0; reached < want-0.01; step++ {
				require.Less(t, step, 200)
				s := sumsOf(t, m, x.Slice(0, 150, 0, d))
				require.NoError(t, s.Merge(t.Context(), sent(t, sumsOf(t, m, x.Slice(150, n, 0, d)))))
				require.Equal(t, n, s.Rows())
				var err error
				m, err = m.Update(t.Context(), s)
				require.NoError(t, err)
				before := reached
				reached = floats.Sum(logProbs(t, m, x))
				require.Greater(t, reached, before)
			}
			assert.Positive(t, m.Summary().Iterations)
		})
	}
}

func TestMismatchedSums(t *testing.T) {
	ctx, x := t.Context(), planted(1, 50, 4, 1, 1)
	m := fit(t, x, 1, ppca.Options{})
	s := sumsOf(t, m, x)
	for _, other := range []*ppca.Model{
		fit(t, x, 2, ppca.Options{}), fit(t, x.Slice(1, 50, 0, 4), 1, ppca.Options{}), fit(t, x.Slice(0, 50, 0, 3), 1, ppca.Options{}),
	} {
		assert.ErrorContains(t, s.Merge(ctx, other.NewSums()), "cannot merge")
		_, err := other.Update(ctx, s)
		assert.ErrorContains(t, err, "not made under this model")
	}
	assert.ErrorContains(t, new(ppca.Sums).Add(ctx, x, nil), "no step")
	assert.ErrorContains(t, s.Merge(ctx, new(ppca.Sums)), "no step")
	assert.Equal(t, 50, s.Rows())
	_, err := m.Update(ctx, m.NewSums())
	assert.ErrorContains(t, err, "no rows")
}

func TestDamagedParts(t *testing.T) {
	x := planted(1, 50, 4, 1, 1)
	moments, sums := marshal(t, momentsOf(t, x, nil)), marshal(t, sumsOf(t, fit(t, x, 1, ppca.Options{}), x))
	assert.ErrorContains(t, new(ppca.Sums).UnmarshalBinary(moments), "another kind")
	for _, c := range []struct {
		data []byte
		part encoding.BinaryUnmarshaler
	}{{moments, new(ppca.Moments)}, {sums, new(ppca.Sums)}} {
		for i := range c.data {
			flipped := slices.Clone(c.data)
			flipped[i] ^= 2
			require.Error(t, c.part.UnmarshalBinary(flipped))
			require.Error(t, c.part.UnmarshalBinary(c.data[:i]))
			if i == slices.Index(c.data, '\n')+1 {
				flipped[i] = 9
				assert.ErrorContains(t, c.part.UnmarshalBinary(flipped), "version 9, and this release reads up to version")
			}
		}
	}
}

// FuzzParts gets past the checksum, to the checks of shapes and values.
func FuzzParts(f *testing.F) {
	x := planted(1, 9, 3, 1, 1)
	model := fit(f, x, 1, ppca.Options{})
	for _, data := range [][]byte{marshal(f, momentsOf(f, x, nil)), marshal(f, sumsOf(f, model, punch(1, x, 0.2)))} {
		f.Add(data[:len(data)-crc32.Size])
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		data = binary.BigEndian.AppendUint32(slices.Clone(data), crc32.ChecksumIEEE(data))
		var errs [2]error
		if m := new(ppca.Moments); m.UnmarshalBinary(data) == nil {
			errs[0] = m.Merge(t.Context(), momentsOf(t, x, nil))
			_, errs[1] = m.Fit(t.Context(), 1, nil)
		}
		if s := new(ppca.Sums); s.UnmarshalBinary(data) == nil {
			errs[0] = s.Add(t.Context(), x, nil)
			_, errs[1] = model.Update(t.Context(), s)
		}
		for _, err := range errs {
			if err != nil {
				require.NotContains(t, err.Error(), "panic")
			}
		}
	})
}
