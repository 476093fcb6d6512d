package backendtest

import (
	"fmt"
	"math"
	"testing"

	"gonum.org/v1/gonum/blas"
	"gonum.org/v1/gonum/blas/blas64"

	"github.com/goppca/goppca/backend"
	"github.com/goppca/goppca/internal/dense"
)

type (
	gemmFunc func(tA, tB blas.Transpose, alpha float64, a, b blas64.General, beta float64, c blas64.General)
	syrkFunc func(t blas.Transpose, alpha float64, a blas64.General, beta float64, c blas64.Symmetric)

	factors struct{ alpha, beta float64 }
)

var (
	transposes = []blas.Transpose{blas.NoTrans, blas.Trans}
	triangles  = []blas.Uplo{blas.Upper, blas.Lower}
	scalars    = []factors{{1, 0}, {-1, 1}, {0.5, -2}, {0, 0}}
)

// The error allowed for each term of a sum of products of standard normals.
const (
	doublePrecision = 1e-14
	singlePrecision = 5e-6
)

// A product is A·Bᵀ.
type product struct{ a, b, want blas64.General }

func (g generator) product(m, n, k int) product {
	a, b := g.normal(m, k), g.normal(n, k)
	return product{a, b, rowProducts(a, b)}
}

func (g generator) gram(n, k int) product {
	a := g.normal(n, k)
	return product{a, a, rowProducts(a, a)}
}

func (p product) checkGemm(t *testing.T, gemm gemmFunc, tA, tB blas.Transpose, f factors) {
	t.Helper()
	a, b := stored(tA, p.a), stored(tB, dense.Transposed(p.b))
	if err := p.check(blas.All, f, doublePrecision, func(c blas64.General) { gemm(tA, tB, f.alpha, a, b, f.beta, c) }); err != nil {
		t.Fatalf("Gemm(%c, %c): %v", tA, tB, err)
	}
}

func (p product) checkSyrk(t *testing.T, syrk syrkFunc, trans blas.Transpose, uplo blas.Uplo, f factors, precision float64) {
	t.Helper()
	a := stored(trans, p.a)
	if err := p.check(uplo, f, precision, func(c blas64.General) { syrk(trans, f.alpha, a, f.beta, triangle(c, uplo)) }); err != nil {
		t.Fatalf("Syrk(%c, %c): %v", trans, uplo, err)
	}
}

// check tests that multiply updates the given part of C and touches nothing else.
func (p product) check(part blas.Uplo, f factors, precision float64, multiply func(c blas64.General)) error {
	m, n, k := p.a.Rows, p.b.Rows, p.a.Cols
	before := func(i, j int) float64 { return float64((i+2*j)%5 - 2) }
	c := matrix(m, n, func(i, j int) float64 {
		if f.beta == 0 && inside(part, i, j) {
			return math.NaN()
		}
		return before(i, j)
	})
	multiply(c)
	for i := range m {
		for j, got := range dense.Row(c, i) {
			want := before(i, j)
			if inside(part, i, j) {
				want = f.alpha*at(p.want, i, j) + f.beta*want
			}
			if !within(got-want, precision*float64(k)) {
				return fmt.Errorf("m=%d n=%d k=%d %+v: C[%d][%d] is %v, want %v", m, n, k, f, i, j, got, want)
			}
		}
	}
	if !gapsIntact(c) {
		return fmt.Errorf("m=%d n=%d k=%d %+v: wrote between the rows of C", m, n, k, f)
	}
	return nil
}

// within is false for NaN.
func within(x, tolerance float64) bool { return math.Abs(x) <= tolerance }

func testGemm(t *testing.T, be backend.Backend) {
	g := newGenerator()
	ahead := g.normal(9, 40)
	hinted := func(tA, tB blas.Transpose, alpha float64, a, b blas64.General, beta float64, c blas64.General) {
		backend.GemmAhead(be, tA, tB, alpha, a, b, beta, c, ahead)
	}
	shapes := [][3]int{{65, 200, 9}, {130, 25, 270}, {17, 49, 64}}
	sizes := []int{0, 1, 2, 9, 25}
	for _, m := range sizes {
		for _, n := range sizes {
			for _, k := range sizes {
				shapes = append(shapes, [3]int{m, n, k})
			}
		}
	}
	for _, s := range shapes {
		p := g.product(s[0], s[1], s[2])
		for _, tA := range transposes {
			for _, tB := range transposes {
				for _, f := range scalars {
					p.checkGemm(t, be.Gemm, tA, tB, f)
				}
				p.checkGemm(t, hinted, tA, tB, scalars[2])
			}
		}
	}
}

func testSyrk(t *testing.T, be backend.Backend) {
	g := newGenerator()
	ahead := g.normal(9, 40)
	hinted := func(trans blas.Transpose, alpha float64, a blas64.General, beta float64, c blas64.Symmetric) {
		backend.SyrkAhead(be, trans, alpha, a, beta, c, ahead)
	}
	rough, hasRough := be.(backend.RoughSyrker)
	single := func(trans blas.Transpose, alpha float64, a blas64.General, beta float64, c blas64.Symmetric) {
		rough.Syrk32(trans, alpha, a, beta, c, ahead)
	}
	shapes := [][2]int{{200, 9}, {35, 1100}}
	for _, n := range []int{0, 1, 2, 9, 25, 65} {
		for _, k := range []int{0, 1, 7, 33} {
			shapes = append(shapes, [2]int{n, k})
		}
	}
	for _, s := range shapes {
		p := g.gram(s[0], s[1])
		for _, trans := range transposes {
			for _, uplo := range triangles {
				for _, f := range scalars {
					p.checkSyrk(t, be.Syrk, trans, uplo, f, doublePrecision)
					if hasRough {
						p.checkSyrk(t, single, trans, uplo, f, singlePrecision)
					}
				}
				p.checkSyrk(t, hinted, trans, uplo, scalars[2], doublePrecision)
			}
		}
	}
}
