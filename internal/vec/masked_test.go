package vec_test

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"gonum.org/v1/gonum/blas/blas64"

	"github.com/goppca/goppca/internal/dense"
	"github.com/goppca/goppca/internal/isa/isatest"
	"github.com/goppca/goppca/internal/vec"
)

// randomise fills m, past its columns too.
func randomise(m *vec.Mask, rows, cols int) {
	rng := rand.New(rand.NewPCG(uint64(rows), uint64(cols)))
	m.Reshape(rows, cols)
	for w := range m.Words {
		m.Words[w] = rng.Uint64()
	}
}

func bit(m *vec.Mask, i, j int) bool { return m.Row(i)[j/64]>>(j%64)&1 == 1 }

func TestMaskTranspose(t *testing.T) {
	var m, turned vec.Mask
	for _, shape := range [][2]int{{0, 3}, {1, 1}, {64, 64}, {130, 7}, {65, 200}} {
		randomise(&m, shape[0], shape[1])
		turned.Transpose(&m)
		require.Equal(t, shape, [2]int{turned.Cols, turned.Rows})
		for at := range m.Rows * m.Cols {
			if i, j := at/m.Cols, at%m.Cols; bit(&m, i, j) != bit(&turned, j, i) {
				t.Fatal(shape, i, j)
			}
		}
	}
}

func TestAddMasked(t *testing.T) {
	shapes := [][3]int{{0, 5, 8}, {2, 5, 0}, {330, 9, 8}, {3, 130, 200}}
	for inner := range 70 {
		shapes = append(shapes, [3]int{1 + inner%5, inner, 8 + 8*(inner%3)})
	}
	isatest.Each(t, func(t *testing.T) {
		ar := isatest.NewArena(t)
		var m vec.Mask
		for _, s := range shapes {
			ar.Reset()
			randomise(&m, s[0], s[1])
			c, b := ar.Matrix(s[0], s[2], 1), ar.Matrix(s[1], s[2], 3)
			want := slices.Clone(c.Data)
			eachEntry(b, func(j, col int, v float64) {
				for i := range c.Rows {
					if bit(&m, i, j) {
						want[i*c.Stride+col] += v
					}
				}
			})
			vec.Float64.AddMasked(c, &m, b)
			isatest.Same(t, want, c.Data, s)
			if start := ar.Vector(c.Cols); m.Cols > 0 {
				eachEntry(c, func(i, j int, _ float64) { want[i*c.Stride+j] = start[j] })
				vec.Float64.AddMasked(blas64.General{Rows: c.Rows, Cols: c.Cols, Stride: c.Stride, Data: want}, &m, b)
				vec.Float64.SetMasked(c, start, &m, b)
				isatest.Same(t, want, c.Data, s)
			}
		}
		assert.Panics(t, func() { vec.Float64.AddMasked(dense.New(m.Rows, 8), &m, dense.New(m.Cols+1, 8)) })
	})
}

func BenchmarkAddMasked(b *testing.B) {
	for _, s := range [][3]int{{128, 200, 1328}, {200, 128, 1328}, {256, 200, 72}, {128, 5000, 72}, {5000, 128, 72}} {
		b.Run(fmt.Sprintf("m=%d/k=%d/n=%d", s[0], s[1], s[2]), func(b *testing.B) {
			var m vec.Mask
			randomise(&m, s[0], s[1])
			matrix := func(rows int) blas64.General {
				stride := vec.OddStride(s[2])
				return blas64.General{Rows: rows, Cols: s[2], Stride: stride, Data: vec.Aligned(new([]float64), rows*stride)}
			}
			c, table := matrix(s[0]), matrix(s[1])
			for b.Loop() {
				vec.Float64.AddMasked(c, &m, table)
			}
			b.ReportMetric(float64(b.N*s[0]*s[1]*s[2])/float64(b.Elapsed()), "Gterms/s")
		})
	}
}
