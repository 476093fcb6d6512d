package main

import (
	"math"
	"math/rand/v2"
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestSignTestByHand(t *testing.T) {
	assert.InDelta(t, 4.0/15, signTest([]float64{1, 2, 3, 0}, 0), 1e-12)   // 2∫8q³ = 15/4; a tie counts for nothing
	assert.InDelta(t, 10.0/13, signTest([]float64{1, 2, 3, -1}, 0), 1e-12) // 2∫16q³(1-q) = 13/10
	assert.Equal(t, 1.0, signTest([]float64{-1, -2}, 0))
	assert.Equal(t, 1.0, signTest(make([]float64, 5000), 1))
}

// Half the runs here are slowed, by up to three times, and the load drifts from pair to pair.
func TestSequentialVerdictsUnderLoad(t *testing.T) {
	const count, trials, mostRounds = 50, 20, 400
	g, rng := &gate{threshold: 10, alpha: 0.05}, rand.New(rand.NewPCG(1, 2))
	regressions := func(slowdown float64, benchmarks int) (n int) {
		for range benchmarks {
			m, c := &metric{better: -1}, comparison{}
			for doubt := 1.0; len(m.old) < 10 || doubt > 0 && len(m.old) < mostRounds; c, doubt = g.sequential(m, count) {
				load := math.Exp(rng.NormFloat64())
				noise := func() float64 { return load * (1 + 0.02*rng.NormFloat64()) * max(1, 4*rng.Float64()-1) }
				m.old, m.new = append(m.old, noise()), append(m.new, slowdown*noise())
			}
			if c.verdict.fails() {
				n++
			}
		}
		return n
	}
	assert.LessOrEqual(t, regressions(1, trials*count), 1)
	assert.GreaterOrEqual(t, regressions(1.15, trials), trials-1)
}

func TestASlowdownThatCouldNotBeConfirmedFails(t *testing.T) {
	g := &gate{threshold: 10, alpha: 0.05}
	c, _ := g.sequential(&metric{old: []float64{1, 1, 1}, new: []float64{2, 2, 2}, better: -1}, 1)
	assert.Equal(t, fewSamples, c.verdict)
}
