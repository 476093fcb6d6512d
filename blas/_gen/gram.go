package main

import "github.com/mmcloughlin/avo/operand"

// These kernels multiply the panels of narrow.Gram. A panel is a vector wide, and each of
// its words holds one column's cells in one, two or four rows.

const wordTileParams = "panels, runs, k int, a, b *int32, bPanel int, c *float64, ldc int, alpha float64, partial *int32, ahead uintptr, pace int"

var gramKernels = []kernel{
	{"floatKernel", wordTileParams, `adds to a tile's height of rows of C alpha times the products of as many columns of a
with so many panels of b, which lie bPanel words apart. It sums each of the runs, of k
words, on its own; k is a multiple of 4. partial is scratch for 24 vectors. It prefetches
from ahead, pace bytes further for every two words of a tile.`, func(m *machine) { wordTiles(m, Float32) }},
	{"roundKernel", eightRowParams + ", dst *int32, step int", `takes eight slices of float64 from the given offset in bytes, for so many
groups of 16 columns. Less the shift, they go into each roundingState's sums, and times
its scale into eight words of the panels, which lie step bytes apart.`, func(m *machine) { round(m, 8) }},
	{"roundKernel32", eightRowParams + ", dst *int32, step int", "is roundKernel for slices of float32.", func(m *machine) { round(m, 4) }},
}

// The fields of narrow.roundingState, in bytes.
const (
	roundingShift = 128 * iota
	roundingScale
	roundingSum
	roundingSquares
	roundingDiagonal
	roundingBytes
)

func round(m *machine, size int) {
	dst := m.reg(m.arg("dst"))
	eightRows(m, size, roundingBytes, func(cells func(int) Addr, state Addr, off int) {
		for half := range 2 {
			m.scope(func() {
				state, fields, x := state.plus(off+half*m.bytes()), m.vectors(4), m.vec()
				shift, scale, sum, squares := fields[0], fields[1], fields[2], fields[3]
				for i, v := range fields {
					m.Load(v, state.plus(i*roundingScale), all)
				}
				for r := range 8 {
					if from := cells(r).plus(half * m.lanes * size); size == 4 {
						m.LoadWidened(x, from, Float32)
					} else {
						m.Load(x, from, all)
					}
					m.Arith(Sub, x, x, shift)
					m.Arith(Add, sum, sum, x)
					m.Arith(MulAdd, squares, x, x)
					m.Arith(Mul, x, x, scale)
					m.StoreNarrow(at(dst, r*m.bytes()+half*m.bytes()/2), x)
				}
				m.Store(state.plus(roundingSum), sum, all)
				m.Store(state.plus(roundingSquares), squares, all)
			})
		}
		m.Calc(Add, dst, m.arg("step"))
	})
}

// A wordTile is a tile of the product of panels whose cells are of one kind.
type wordTile struct {
	tile
	kind        Kind
	acc         [][]Vec
	ahead, pace Reg
}

// wordTiles walks tiles along a few rows of C, as outer does.
func wordTiles(m *machine, kind Kind) {
	m.toBytes("ldc")
	m.Calc(Shl, m.arg("bPanel"), Imm(2))
	ahead, pace := m.reg(m.arg("ahead")), m.reg(m.arg("pace"))
	oneTile := func(panels int) {
		t := wordTile{tile{m, m.panel, panels, all, true}, kind, make([][]Vec, m.panel), ahead, pace}
		for i := range t.acc {
			if t.acc[i] = m.zeros(t.width); kind == Uint8 {
				m.scope(func() {
					start := at(m.reg(m.arg("partial")), 4*i)
					for _, v := range t.acc[i] {
						m.Broadcast32(v, start)
					}
				})
			}
		}
		m.scope(t.fetchC)
		m.scope(func() {
			if a, b := m.row(m.arg("a")), m.rows(m.arg("b"), m.arg("bPanel"), panels); kind == Uint8 {
				t.multiplyWords(a, b)
			} else {
				t.multiplyRuns(a, b)
			}
		})
		m.scope(t.addToC)
		m.Calc(Add, m.arg("c"), Imm(t.rowBytes()))
		m.addTimes(m.arg("b"), panels, m.arg("bPanel"))
	}
	// In AVX2 integers need the other registers for their products. A tile of one panel
	// is slow, so four are taken as two and two.
	if panels := m.arg("panels"); kind.float || m.vecs > 16 {
		m.countdown(panels, tilePanels, tilePanels+2, func() { oneTile(tilePanels) })
		m.unless(panels, NE, Imm(tilePanels), func() {
			oneTile(tilePanels)
			m.Calc(Sub, panels, Imm(tilePanels))
		})
	}
	m.groups(m.arg("panels"), 2, oneTile)
}

// multiplyWords adds the products of k words to acc, and moves a and b past them.
func (t wordTile) multiplyWords(a, b rows) {
	const unroll = 4
	pair := t.twoWords
	switch {
	case t.kind == Uint8 && t.vecs == 16:
		pair = t.twoWordsAtOnce
	case t.kind == Uint8:
		signs := t.constant(0x8080808080808080)
		pair = func(a Addr, b func(j int) Addr) { t.twoWordsOfBytes(a, b, signs) }
	}
	t.countdown(t.reg(t.arg("k")), unroll, unroll, func() {
		for off := 0; off < unroll*t.bytes(); off += 2 * t.bytes() {
			t.scope(func() { pair(a.at(0).plus(off), func(j int) Addr { return b.at(j).plus(off) }) })
			t.Prefetch(at(t.ahead, 0))
			t.Calc(Add, t.ahead, t.pace)
		}
		t.advance(a, Imm(unroll*t.bytes()))
		t.advance(b, Imm(unroll*t.bytes()))
	})
}

func (t wordTile) twoWords(a Addr, b func(j int) Addr) {
	t.eachWord(a, func(v Vec, j, off int) { t.Load(v, b(j).plus(off), all) })
}

// twoWordsOfBytes takes 128 from the bytes of b, since one operand must be signed.
func (t wordTile) twoWordsOfBytes(a Addr, b func(j int) Addr, signs Vec) {
	x, _ := t.x86()
	t.eachWord(a, func(v Vec, j, off int) { t.do(x.c.VPXORD, b(j).plus(off), signs, v) })
}

// eachWord adds the outer products of two words of a with the vectors that load gives.
func (t wordTile) eachWord(a Addr, load func(v Vec, j, off int)) {
	row, x := t.vectors(t.width), t.vec()
	for off := 0; off < 2*t.bytes(); off += t.bytes() {
		for j, v := range row {
			load(v, j, off)
		}
		for i, acc := range t.acc {
			if t.Broadcast32(x, a.plus(off+4*i)); !t.kind.float {
				t.scope(func() { t.addDots(acc, x, row, t.kind == Uint8) })
				continue
			}
			for j, v := range row {
				t.Arith(MulAdd32, acc[j], x, v)
			}
		}
	}
}

// twoWordsAtOnce adds (a₀ + b₁)·(a₁ + b₀), which is the product plus a₀·a₁ and b₀·b₁
// (Winograd 1968). It trades a multiplication for an addition, for which there are more ports.
func (t wordTile) twoWordsAtOnce(a Addr, b func(j int) Addr) {
	target, _ := t.x86()
	c, words, xs, sums := target.c, t.vectors(2*t.width), t.vectors(2), t.vectors(2)
	for i, acc := range t.acc {
		for j, v := range acc {
			for w, x := range xs {
				if j == 0 {
					t.Broadcast32(x, a.plus(w*t.bytes()+4*i))
				}
				if i == 0 {
					t.Load(words[2*j+w], b(j).plus((1-w)*t.bytes()), all)
				}
				t.do(c.VPADDW, words[2*j+w], x, sums[w])
			}
			t.do(c.VPMADDWD, sums[1], sums[0], sums[0])
			t.do(c.VPADDD, sums[0], v, v)
		}
	}
}

// multiplyRuns leaves in acc, as float32, the sum of the runs' products.
func (t wordTile) multiplyRuns(a, b rows) {
	partial := t.reg(t.arg("partial"))
	sums := func(i, j int) Addr { return at(partial, (i*t.width+j)*t.bytes()) }
	for i, row := range t.acc {
		t.storeAll(sums(i, 0), row, all)
	}
	run := t.runOfIntegers
	if t.kind.float {
		run = t.runOfFloats
	}
	t.countdown(t.reg(t.arg("runs")), 1, 1, func() { run(a, b, sums) })
	for i, row := range t.acc {
		t.loadAll(row, sums(i, 0), all)
	}
}

func (t wordTile) runOfFloats(a, b rows, sums func(i, j int) Addr) {
	t.scope(func() { t.multiplyWords(a, b) })
	spare := t.vec()
	for i, row := range t.acc {
		for j, v := range row {
			t.AddLoaded(Add32, v, sums(i, j), spare)
			t.Store(sums(i, j), v, all)
			t.Zero(v)
		}
	}
}

func (t wordTile) runOfIntegers(a, b rows, sums func(i, j int) Addr) {
	target, _ := t.x86()
	c := target.c
	eachEntry := func(f func(x, y Vec, i, j int)) { // of one word
		t.scope(func() {
			ys, x := t.vectors(t.width), t.vec()
			for j, y := range ys {
				t.Load(y, b.at(j), all)
			}
			for i := range t.acc {
				t.Broadcast32(x, a.at(0).plus(4*i))
				for j, y := range ys {
					f(x, y, i, j)
				}
			}
		})
		t.advance(a, Imm(t.bytes()))
		t.advance(b, Imm(t.bytes()))
	}
	eachEntry(func(x, y Vec, i, j int) { t.do(c.VPADDD, x, y, t.acc[i][j]) })
	t.scope(func() { t.multiplyWords(a, b) })
	eachEntry(func(x, y Vec, i, j int) {
		v := t.acc[i][j]
		t.do(c.VCVTDQ2PS, v, v)
		t.do(c.VMULPS, y, v, v)
		t.do(c.VFMADD213PS, sums(i, j), x, v)
		t.Store(sums(i, j), v, all)
	})
}

// addToC adds alpha·acc to C.
func (t wordTile) addToC() {
	c, alpha, wide, old := t.rows(t.arg("c"), t.arg("ldc"), t.height), t.splat(t.arg("alpha")), t.vec(), t.vec()
	widen := t.Widen
	if t.kind == Uint8 {
		widen = t.widenIntegers
	}
	for i, row := range t.acc {
		for j := range 2 * t.width {
			to := c.at(i).plus(j * t.bytes())
			widen(wide, row[j/2], j%2)
			t.Load(old, to, all)
			t.Arith(MulAdd, old, wide, alpha)
			t.Store(to, old, all)
		}
	}
}

// widenIntegers is Widen for int32 lanes.
func (m *machine) widenIntegers(dst, src Vec, half int) {
	x, wide := m.x86()
	from := x.part(src, m.lanes/2)
	if half == 1 {
		if from = x.part(dst, m.lanes/2); wide {
			m.do(x.c.VEXTRACTI64X4, 1, src, from)
		} else {
			x.c.VEXTRACTI128(operand.U8(1), x.vec(src), from)
		}
	}
	m.do(x.c.VCVTDQ2PD, from, dst)
}
