package narrow

import (
	"math"
	"math/rand/v2"
	"slices"
	"testing"
	"unsafe"

	"github.com/stretchr/testify/require"

	"github.com/goppca/goppca/internal/dense"
	"github.com/goppca/goppca/internal/isa"
	"github.com/goppca/goppca/internal/isa/isatest"
	"github.com/goppca/goppca/internal/vec"
)

// table returns rows whose last cell is the last readable one.
func table[T vec.Number](arena *isatest.Arena, n, d int, cell func(i, j int) T) [][]T {
	room := arena.Vector(n * d)
	size := 8 * len(room) / int(unsafe.Sizeof(T(0)))
	cells := unsafe.Slice((*T)(unsafe.Pointer(&room[0])), size)[size-n*d:]
	for at := range cells {
		cells[at] = cell(at/d, at%d)
	}
	return slices.Collect(slices.Chunk(cells, d))
}

func product[T vec.Number](rows [][]T, i, j int, shift float64) (sum float64) {
	for _, row := range rows {
		sum += (float64(row[i]) - shift) * (float64(row[j]) - shift)
	}
	return sum
}

func withIntegerDots(t *testing.T, f func(*testing.T)) {
	isatest.Each(t, func(t *testing.T) {
		if !isa.IntegerDots() {
			t.Skip("there are no integer dot products")
		}
		f(t)
	})
}

func TestBytesAreExact(t *testing.T) {
	withIntegerDots(t, func(t *testing.T) {
		random, arena := rand.New(rand.NewPCG(1, 1)), isatest.NewArena(t)
		var g Gram
		shapes := [][2]int{{1, 1}, {7, 15}, {9, 16}, {130, 33}, {5, 260}, {3, 1100}, {ByteRows(), 50}, {ByteRows(), 17}}
		for c, shape := range slices.Concat(shapes, shapes[:5], shapes[6:]) {
			n, d, flip := shape[0], shape[1], byte(c%2*128)
			levels := table(arena, n, d, func(_, j int) byte { return []byte{0, 255, byte(random.Int32())}[min(j, 2)] })
			sum, columns := dense.New(Padded(d), Padded(d)), dense.New(ByteSums, d)
			g.Expect(1, n*d)
			if c < len(shapes) {
				g.AddBytes(sum, columns, table(arena, n, d, func(i, j int) byte { return levels[i][j] ^ flip }), flip, 1+n%3)
			} else {
				g.AddByteColumns(sum, columns, table(arena, d, n, func(j, i int) byte { return levels[i][j] ^ flip }), flip, 1+n%3)
			}
			for i := range d {
				CentreBytes(sum, columns, i, slices.Repeat([]float64{5}, d), n)
				want := make([]float64, d-i)
				for j := range want {
					want[j] = product(levels, i, i+j, 5)
				}
				isatest.Same(t, want, dense.Row(sum, i)[i:d], shape, i)
			}
		}
	})
}

func TestByteMapKeepsNineDigits(t *testing.T) {
	withIntegerDots(t, func(t *testing.T) {
		random, arena := rand.New(rand.NewPCG(1, 5)), isatest.NewArena(t)
		var g Gram
		for c, shape := range [][3]int{{1, 1, 1}, {17, 65, 5}, {50, 200, 19}, {3, 2*ByteRows() + 7, 4}} {
			n, d, k, flip := shape[0], shape[1], shape[2], byte(c%2*128)
			rows := table(arena, n, d, func(i, _ int) byte { return []byte{255, byte(random.Int32())}[min(i, 1)] ^ flip })
			b, centre, got := dense.New(k, d), table(arena, 1, d, func(_, _ int) float64 { return 255 * random.Float64() })[0], dense.New(n, k)
			for at := range b.Data {
				b.Data[at] = []float64{1, -1, 0, 2*random.Float64() - 1}[min(at/d, 3)] // the first two make the largest sums
			}
			require.True(t, NewByteMap(b, centre).Apply(got, &g, slices.Clone(rows), flip))
			for at, image := range got.Data {
				want := 0.0
				for j, x := range dense.Row(b, at%k) {
					want += x * (float64(rows[at/k][j]^flip) - centre[j])
				}
				require.InDelta(t, want, image, 1e-9*255*math.Sqrt(float64(d)), "%v: entry %d", shape, at)
			}
		}
	})
}

func TestLevelsAreFoundAndChecked(t *testing.T) {
	withIntegerDots(t, func(t *testing.T) {
		const n = 53
		for name, value := range map[string]func(u float64) float64{
			"whole": func(u float64) float64 { return u }, "shares": func(u float64) float64 { return u / 255 },
			"signed": func(u float64) float64 { return u - 128 }, "standardised": func(u float64) float64 { return (u/255 - 0.286) / 0.353 },
		} {
			cells, want := isatest.NewArena(t).Vector(n), make([]byte, n)
			for j := range cells {
				want[j] = []byte{0, 1, 255, byte(j * j)}[min(j, 3)]
				cells[j] = value(float64(want[j]))
			}
			l, ok := GuessLevels(cells)
			require.True(t, ok, name)
			got := make([]byte, n)
			require.LessOrEqual(t, l.Round(got, cells), OffLevel*n, name)
			require.Equal(t, want, got, name)
			for j := range cells {
				for _, stray := range []float64{value(-1), value(256), value(7 + 1e-9), value(1 << 32), math.NaN(), math.Inf(1)} {
					off := slices.Clone(cells)
					off[j] = stray
					require.False(t, l.Round(got, off) <= OffLevel*n, "%s: %g in place %d", name, stray, j)
				}
			}
		}
		for _, sample := range [][]float64{{3, 3}, {0, 1, 256}, {0, 1, math.Sqrt2}, {0, 1, math.NaN()}, {0, math.Inf(1)}, {0, 1e-200}} {
			_, ok := GuessLevels(sample)
			require.False(t, ok, sample)
		}
	})
}

// The errors must be as large as AddQuantised says, neither more nor much less.
func TestQuantisingErrsAsItReports(t *testing.T) { withIntegerDots(t, checkQuantising) }

func checkQuantising(t *testing.T) {
	random, arena := rand.New(rand.NewPCG(1, 2)), isatest.NewArena(t)
	const n, d, shift = 3001, 53, 3
	scratch := dense.New(Padded(d), Padded(d))
	for name, cell := range map[string]func(i, j int) float64{
		"normal":      func(_, _ int) float64 { return random.NormFloat64() },
		"skewed":      func(_, j int) float64 { return math.Exp(2*random.NormFloat64()) * float64(1+j*j) },
		"two signs":   func(_, _ int) float64 { return float64(2*random.IntN(2) - 1) },
		"mostly zero": func(_, _ int) float64 { return max(random.NormFloat64()-1, 0) },
		"periodic":    func(i, j int) float64 { return math.Sin(float64(i%8*j + j + 1)) },
	} {
		random = rand.New(rand.NewPCG(1, 2)) // the names come in any order
		for _, run := range []int{16, 40, LongestRun} {
			rows := table(arena, n, d, func(i, j int) float32 { return float32(shift + cell(i, j)) })
			sum, columns := dense.New(Padded(d), Padded(d)), dense.New(ColumnSums, d)
			q, g := &Quantiser{slices.Repeat([]float32{shift}, d), run}, new(Gram)
			for i := 0; i < n; i += q.Rows() {
				require.True(t, g.AddQuantised(sum, columns, slices.Clone(rows[i:min(i+q.Rows(), n)]), q, uint64(i), 2))
			}
			variances, ratio := dense.New(d, d), 0.0 // of the errors that rounding j makes in entry (i, j)
			for own := range slices.Chunk(rows, run) {
				alone := dense.New(ColumnSums, d)
				require.True(t, g.AddQuantised(scratch, alone, own, q, 0, 1))
				for i, squares := range dense.Row(alone, Squares) {
					vec.Axpy(dense.Row(variances, i), squares/float64(run), dense.Row(alone, Errors))
				}
			}
			for i := range d {
				require.InEpsilon(t, product(rows, i, i, shift), dense.Row(columns, Squares)[i], 1e-6)
				for j := i + 1; j < d; j++ {
					off := dense.Row(sum, i)[j] - product(rows, i, j, shift)
					ratio += off * off / (dense.Row(variances, i)[j] + dense.Row(variances, j)[i]) / (d * (d - 1) / 2)
				}
			}
			require.InDelta(t, 1, ratio, 0.2, "%s in runs of %d", name, run)
			for _, wild := range []float64{math.NaN(), math.Inf(-1), 1e20} {
				rows[2][d-1] = float32(wild)
				require.False(t, g.AddQuantised(sum, dense.New(ColumnSums, d), slices.Clone(rows[:5]), q, 0, 1))
			}
		}
	}
}

func TestRoundedProductsErrAsReported(t *testing.T) {
	isatest.Each(t, func(t *testing.T) {
		if isa.Current() == isa.None {
			t.Skip("there is no kernel")
		}
		for _, shape := range [][2]int{{1, 1}, {33, 16}, {70, 37}, {530, 50}, {9, 270}} {
			checkRounding[float64](t, shape[0], shape[1])
			checkRounding[float32](t, shape[0], shape[1])
		}
	})
}

func checkRounding[T vec.Float](t *testing.T, n, d int) {
	const shift = 3
	random := rand.New(rand.NewPCG(1, 4))
	rows := table(isatest.NewArena(t), n, d, func(_, _ int) T { return T(shift + random.NormFloat64()) })
	sum, columns, r := dense.New(Padded(d), Padded(d)), dense.New(ColumnSums, d), NewRounder(slices.Repeat([]float64{shift}, d), 1)
	AddRounded(new(Gram), sum, columns, slices.Clone(rows), r, 2, 1+n%3)
	for i, inverse := range r.Inverses() {
		squares, total, worst := product(rows, i, i, shift), 0.0, 0.0
		for _, row := range rows {
			total += float64(row[i]) - shift
		}
		for j := i; j < d; j++ {
			worst = max(worst, math.Abs(dense.Row(sum, i)[j]*inverse*r.Inverses()[j]-product(rows, i, j, shift)))
		}
		require.Less(t, worst, 1e-6*float64(n))
		require.InDelta(t, total, dense.Row(columns, Sums)[i], 1e-12)
		require.InEpsilon(t, squares, dense.Row(columns, Squares)[i], 1e-14)
		require.InDelta(t, math.Abs(dense.Row(sum, i)[i]*inverse*inverse-squares), math.Sqrt(dense.Row(columns, Errors)[i]), 1e-14*squares)
	}
}

func TestTileProducts(t *testing.T) {
	isatest.Each(t, func(t *testing.T) {
		if isa.Current() == isa.None {
			t.Skip("there is no kernel")
		}
		random, arena := rand.New(rand.NewPCG(1, 3)), isatest.NewArena(t)
		whole := func(_, _ int) float32 { return float32(random.IntN(9) - 4) }
		var tile Tile
		for _, shape := range [][3]int{{1, 1, 1}, {9, 17, 16}, {16, 32, 20}, {5, 530, 70}, {23, 15, 100}, {70, 500, 50}} {
			n, d := shape[0], shape[1]
			rows, shift := table(arena, n, d+2, whole), table(arena, 1, d, whole)[0]
			if tile.Reset(n, d); n == 16 { // whole panels, which need no copy
				require.True(t, tile.Borrow(unsafe.Slice(&rows[0][2], n*(d+2)-2), n, d, d+2))
				clear(shift)
			}
			for i := 0; i < n && n != 16; i++ {
				if i%2 == 0 {
					SetRow(&tile, i, rows[i][2:], shift)
				} else {
					wide := table(arena, 2, d, func(r, j int) float64 { return 1e12 + float64([][]float32{rows[i][2:], shift}[r][j]) })
					SetRow(&tile, i, wide[0], wide[1])
				}
			}
			for _, transposed := range []bool{false, true} {
				b := vec.ReuseTable[float32](new([]float64), max(n, d), shape[2])
				copy(b.Data, table(arena, 1, len(b.Data), whole)[0])
				m := map[bool]int{false: n, true: d}[transposed]
				got := arena.Matrix(Padded(m), b.Cols, 0)
				want := dense.Clone(dense.Rows(got, 0, m))
				if !transposed {
					dense.Clear(want)
				}
				for at := range n * d {
					i, p := at/d, at%d
					x := rows[i][2+p] - shift[p]
					if transposed {
						i, p = p, i
					}
					for j, y := range b.Row(p) {
						dense.Row(want, i)[j] += float64(x * y)
					}
				}
				tile.Expect(1, 4*n*d)
				tile.Multiply(got, transposed, b, shape[2], transposed)
				for i := range m {
					isatest.Same(t, dense.Row(want, i)[:shape[2]], dense.Row(got, i)[:shape[2]], shape, transposed)
				}
			}
		}
	})
}
