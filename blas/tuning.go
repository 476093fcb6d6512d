package blas

import "github.com/goppca/goppca/internal/isa"

// A tuning holds the block sizes of one instruction set, in float64 values.
type tuning struct {
	panel int // rows of the kernels' tile, which is three times as wide; set in _gen
	depth int // terms summed at a time, so that a panel of A stays in L1
	block int // size of a block that stays in L2
}

var tunings = [...]tuning{
	isa.AVX512: {panel: 8, depth: 384, block: 60 << 10},
	isa.AVX2:   {panel: 4, depth: 256, block: 24 << 10},
	isa.NEON:   {panel: 4, depth: 256, block: 32 << 10},
}

const (
	tilePanels = 3    // width of a tile, in panels
	slabRows   = 2048 // rows of A packed at a time
	depth32    = 512  // the most terms summed in float32
	dotsBlock  = 4096 // values of B that the dot-product route keeps in L1
)
