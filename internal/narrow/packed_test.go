package narrow

import (
	"fmt"
	"math"
	"math/rand/v2"
	"testing"

	"github.com/stretchr/testify/require"
	"gonum.org/v1/gonum/blas/blas64"
	"gonum.org/v1/gonum/floats"

	"github.com/goppca/goppca/internal/dense"
	"github.com/goppca/goppca/internal/isa"
	"github.com/goppca/goppca/internal/isa/isatest"
	"github.com/goppca/goppca/internal/vec"
)

func multiplied(x, v blas64.General, bits int) blas64.General {
	var o Operand
	o.Reset(v.Rows, v.Cols)
	for first := 0; first < v.Rows; first += Vectors {
		o.Set(v, first, bits)
	}
	p := new(Packer).Pack(x, bits)
	sums := vec.ReuseTable[float32](new([]float64), v.Rows+Vectors, v.Cols)
	p.Multiply(sums, &o, p.Peak(), &p)
	z := dense.New(v.Rows, v.Cols)
	for i := range v.Rows {
		vec.Widen(dense.Row(z, i), sums.Row(i)[:v.Cols])
	}
	vec.Scale(z.Data, p.Peak()*p.Peak())
	return z
}

func TestPackedProductsKeepTheirDigits(t *testing.T) {
	isatest.Each(t, func(t *testing.T) {
		if !isa.IntegerDots() {
			t.Skip("no integer dot products")
		}
		arena, rng := isatest.NewArena(t), rand.New(rand.NewPCG(1, 2))
		for c, shape := range [][2]int{{1, 1}, {2, 7}, {8, 16}, {9, 33}, {15, 50}, {7, 95}, {64, 600}, {24, 1100}, {64, 530}} {
			for bits, tolerance := range map[int]float64{12: 1.5e-3, 16: 3e-4} {
				x, v, scale := arena.Matrix(shape[0], shape[1], 1), dense.New(1+c, shape[1]), math.Pow10(40*(c%3-1))
				for j := range v.Cols {
					for i := range x.Rows {
						if dense.Row(x, i)[j] = scale * rng.NormFloat64() * float64((i+1)%3); c == 8 {
							dense.Row(x, i)[j] = -scale // so that every sum is as large as it can be
						}
					}
					for i := range v.Rows {
						dense.Row(v, i)[j] = (rng.Float64() - float64(i%2)/2) / math.Sqrt(float64(v.Cols))
					}
				}
				z := multiplied(x, v, bits)
				want := make([]float64, len(z.Data))
				for i := range v.Rows {
					for line := range x.Rows {
						vec.Axpy(want[i*v.Cols:][:v.Cols], vec.Dot(dense.Row(v, i), dense.Row(x, line)), dense.Row(x, line))
					}
				}
				require.Less(t, floats.Distance(want, z.Data, 2)/floats.Norm(want, 2), tolerance, "%v in %d bits", shape, bits)
			}
		}
	})
}

func TestPackedErrorsAreUnbiasedAndAsExpected(t *testing.T) {
	if !isa.IntegerDots() {
		t.Skip("no integer dot products")
	}
	x, rng := dense.New(GroupLines, 4000), rand.New(rand.NewPCG(1, 2))
	for at := range x.Data {
		x.Data[at] = rng.NormFloat64()
	}
	for _, bits := range []int{12, 16} {
		p, squares := new(Packer).Pack(x, bits), 0.0
		for line := range x.Rows {
			sum := 0.0
			for j, want := range dense.Row(x, line) {
				cell := func(row int) int16 { return int16(p.words[row*p.stride+j] >> (line % 2 * 16)) }
				got := cell(0)<<12 + cell(1)<<8 + cell(2)<<4
				if line/2 < bits/4 {
					got = cell(line / 2)
				}
				off := float64(got)*p.steps[line] - want
				sum, squares = sum+off, squares+off*off
			}
			require.Less(t, sum*sum, 12*p.Rounding/GroupLines, "line %d in %d bits", line, bits)
		}
		require.InEpsilon(t, p.Rounding, squares, 0.03)
	}
}

func BenchmarkPackedMultiply(b *testing.B) {
	for _, bits := range []int{12, 16} {
		for _, blocks := range []int{1, 400} {
			b.Run(fmt.Sprintf("bits=%d/blocks=%d", bits, blocks), func(b *testing.B) {
				if !isa.IntegerDots() {
					b.Skip("no integer dot products")
				}
				x, all := isatest.NewArena(b).Matrix(24, 4000, 0), make([]Packed, blocks)
				for i := range all {
					all[i] = new(Packer).Pack(x, bits)
				}
				var v Operand
				v.Reset(Vectors, x.Cols)
				v.Set(x, 0, bits)
				z := vec.ReuseTable[float32](new([]float64), Vectors, x.Cols)
				for i := 0; b.Loop(); i++ {
					all[i%blocks].Multiply(z, &v, 8, &all[(i+1)%blocks])
				}
				b.ReportMetric(float64(b.N)*4*Vectors*float64(x.Rows*x.Cols)/b.Elapsed().Seconds()/1e9, "GOPS")
			})
		}
	}
}
