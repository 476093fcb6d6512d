package main

import (
	"io"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/goppca/goppca/internal/parallel"
)

func TestWorkAndSpanOfNestedLoops(t *testing.T) {
	clock, run := 0.0, 0
	root, err := record(3, func() float64 { return clock }, func() error {
		if run++; run == 2 {
			clock += 1000 // an interrupt
		}
		clock++
		parallel.Do(2, func(w int) { // worker 1 takes 2 + 10, and worker 0 only 2
			if clock += 2; w == 1 {
				parallel.Do(3, func(int) { clock += 10 })
			}
		})
		clock += 2
		parallel.Each(2, 4, func(i int) { clock += []float64{5, 2, 2, 2}[i] }) // 5 beside 2 + 2 + 2
		parallel.WithPool(4, func(p *parallel.Pool) {
			clock++
			p.Run(4, func(int) { clock += 3 })
		})
		return nil
	})
	require.NoError(t, err)
	assert.InDelta(t, 4, root.serial(), 0)
	assert.Equal(t, cost{work: 4 + 34 + 11 + 12, span: 4 + 12 + 6 + 3}, root.cost(0))
	assert.InDelta(t, 25+3*firstWake+nextWake+pollDelay, root.cost(1).span, 1e-12)
	assert.Contains(t, sites(root), "TestWorkAndSpanOfNestedLoops")
	assert.Nil(t, parallel.Simulator)
}

func TestRunsThatDifferAreRefused(t *testing.T) {
	for _, loops := range [][]int{{1, 2}, {2, 1}} {
		_, err := record(2, now, func() error {
			for range loops[0] {
				parallel.Do(2, func(int) {})
			}
			loops = loops[1:]
			return nil
		})
		assert.ErrorContains(t, err, "differ from run to run")
	}
}

func TestEveryRouteHasARow(t *testing.T) {
	var out strings.Builder
	require.NoError(t, run(t.Context(), []string{"-workloads", "400x24x3", "-workers", "4", "-runs", "2"}, &out, io.Discard))
	assert.Equal(t, len(routes), strings.Count(out.String(), "400x24x3"))
	assert.ErrorContains(t, run(t.Context(), []string{"-routes", "x"}, &out, io.Discard), "unknown route")
}
