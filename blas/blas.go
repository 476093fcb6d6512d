// Package blas provides vectorised, threaded matrix products without cgo.
//
// It follows BLIS (Van Zee and van de Geijn, 2015): one loop nest cuts a product
// into blocks that fit the caches, and a small assembly kernel for AVX-512, AVX2
// or NEON, chosen at run time, multiplies them. Where there is no kernel, or
// under the build tag noasm, gonum does the work.
//
// To speed up all the gonum code of an application, call
//
//	blas64.Use(blas.Implementation{})
package blas

//go:generate go run -C _gen .

import (
	"gonum.org/v1/gonum/blas"
	"gonum.org/v1/gonum/blas/blas64"
	"gonum.org/v1/gonum/blas/gonum"

	"github.com/goppca/goppca/internal/isa"
)

// Implementation is gonum's BLAS with a faster Dgemm and Dsyrk. It is safe for
// concurrent use, and the same call with the same kernel and number of workers
// gives the same bits. Invalid arguments panic, as they do in gonum.
type Implementation struct {
	gonum.Implementation

	// Workers bounds the goroutines of one product, and 0 means GOMAXPROCS. With
	// 1, a product runs on the calling goroutine and does not allocate once its
	// buffers exist. It has no effect where Kernel returns "none".
	Workers int
}

// Kernel names the instruction set in use: "avx512", "avx2", "neon" or "none".
// It is the fastest that the processor has, unless the environment variable
// GOPPCA_KERNEL names another.
func Kernel() string { return isa.Current().String() }

// Dgemm computes
//
//	C = alpha·op(A)·op(B) + beta·C
//
// where op(A) is m×k and op(B) is k×n. When beta is 0, C is not read.
func (impl Implementation) Dgemm(tA, tB blas.Transpose, m, n, k int, alpha float64, a []float64, lda int, b []float64, ldb int, beta float64, c []float64, ldc int) {
	impl.gemm(tA, tB, m, n, k, alpha, a, lda, b, ldb, beta, c, ldc, nil)
}

// DgemmAhead is Dgemm with a hint that the caller reads ahead next. A product
// that runs on one goroutine prefetches it at an even pace, so that a pass over
// blocks of a large matrix overlaps memory traffic with arithmetic.
func (impl Implementation) DgemmAhead(tA, tB blas.Transpose, m, n, k int, alpha float64, a []float64, lda int, b []float64, ldb int, beta float64, c []float64, ldc int, ahead blas64.General) {
	impl.gemm(tA, tB, m, n, k, alpha, a, lda, b, ldb, beta, c, ldc, &ahead)
}

func (impl Implementation) gemm(tA, tB blas.Transpose, m, n, k int, alpha float64, a []float64, lda int, b []float64, ldb int, beta float64, c []float64, ldc int, ahead *blas64.General) {
	p := &product{set: isa.Current(), part: blas.All, m: m, n: n, k: k, alpha: alpha}
	p.a.set("a", tA, m, k, a, lda)
	p.b.set("b", tB, k, n, b, ldb)
	p.b.transpose()
	p.c.set("c", blas.NoTrans, m, n, c, ldc)
	switch {
	case !p.start(beta):
	case p.set == isa.None:
		impl.Implementation.Dgemm(tA, tB, m, n, k, alpha, a, lda, b, ldb, 1, c, ldc)
	default:
		p.run(impl.Workers, ahead)
	}
}

// GemmPairs sets c to op(a)·op(b), on the calling goroutine and with the hint of DgemmAhead,
// for matrices in which each word holds two float32 values. The first halves of the words
// make one product and the second halves another. Kernel must not be "none".
func GemmPairs(tA, tB blas.Transpose, a, b, c, ahead blas64.General) {
	p := &product{set: isa.Current(), part: blas.All, pairs: true, m: c.Rows, n: c.Cols, k: a.Cols, alpha: 1}
	if tA != blas.NoTrans {
		p.k = a.Rows
	}
	if p.set == isa.None {
		panic("blas: GemmPairs needs a kernel")
	}
	p.a.set("a", tA, p.m, p.k, a.Data, a.Stride)
	p.b.set("b", tB, p.k, p.n, b.Data, b.Stride)
	p.b.transpose()
	p.c.set("c", blas.NoTrans, p.m, p.n, c.Data, c.Stride)
	if p.start(0) {
		p.serial(&ahead)
	}
}

// Dsyrk computes the triangle ul of the n×n matrix
//
//	C = alpha·A·Aᵀ + beta·C   (t is blas.NoTrans, A is n×k)
//	C = alpha·Aᵀ·A + beta·C   (t is blas.Trans, A is k×n)
//
// When beta is 0, C is not read.
func (impl Implementation) Dsyrk(ul blas.Uplo, t blas.Transpose, n, k int, alpha float64, a []float64, lda int, beta float64, c []float64, ldc int) {
	impl.syrk(false, ul, t, n, k, alpha, a, lda, beta, c, ldc, nil)
}

// DsyrkAhead is Dsyrk with the hint of DgemmAhead.
func (impl Implementation) DsyrkAhead(ul blas.Uplo, t blas.Transpose, n, k int, alpha float64, a []float64, lda int, beta float64, c []float64, ldc int, ahead blas64.General) {
	impl.syrk(false, ul, t, n, k, alpha, a, lda, beta, c, ldc, &ahead)
}

// Dsyrk32 is DsyrkAhead at up to twice the speed and in single precision. It
// rounds A to float32, sums at most 512 products at a time in float32, and adds
// those sums to C in float64. The caller keeps them within the range of float32.
func (impl Implementation) Dsyrk32(ul blas.Uplo, t blas.Transpose, n, k int, alpha float64, a []float64, lda int, beta float64, c []float64, ldc int, ahead blas64.General) {
	impl.syrk(true, ul, t, n, k, alpha, a, lda, beta, c, ldc, &ahead)
}

func (impl Implementation) syrk(single bool, ul blas.Uplo, t blas.Transpose, n, k int, alpha float64, a []float64, lda int, beta float64, c []float64, ldc int, ahead *blas64.General) {
	if ul != blas.Upper && ul != blas.Lower {
		panic("blas: illegal triangle")
	}
	p := &product{set: isa.Current(), part: ul, single: single, m: n, n: n, k: k, alpha: alpha}
	p.a.set("a", t, n, k, a, lda)
	p.b.set("a", t, n, k, a, lda)
	p.c.set("c", blas.NoTrans, n, n, c, ldc)
	switch {
	case !p.start(beta):
	case p.set == isa.None:
		impl.Implementation.Dsyrk(ul, t, n, k, alpha, a, lda, 1, c, ldc)
	default:
		p.run(impl.Workers, ahead)
	}
}
