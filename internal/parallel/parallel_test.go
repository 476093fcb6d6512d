package parallel_test

import (
	"fmt"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/goppca/goppca/internal/parallel"
)

func TestSpansTileTheRange(t *testing.T) {
	for n := range 20 {
		for parts := 1; parts < 9; parts++ {
			end := 0
			for part := range parts {
				lo, hi := parallel.Span(n, parts, part)
				assert.Equal(t, end, lo)
				assert.Contains(t, []int{n / parts, n/parts + 1}, hi-lo)
				end = hi
			}
			assert.Equal(t, n, end)
		}
	}
}

func TestEveryTaskRunsOnce(t *testing.T) {
	for tasks := range 9 {
		for workers := 1; workers < 5; workers++ {
			runs := make([]int, tasks)
			parallel.Each(workers, tasks, func(i int) { runs[i]++ })
			parallel.WithPool(workers, func(p *parallel.Pool) {
				p.Run(tasks, func(i int) { runs[i] += 10 })
				p.Close()
				p.Run(tasks, func(i int) { runs[i] += 100 })
			})
			assert.Equal(t, slices.Repeat([]int{111}, tasks), runs)
		}
	}
}

func TestUsefulWorkersGrowWithTheRootOfTheWork(t *testing.T) {
	assert.Equal(t, 1, parallel.Useful(64, 0))
	assert.Equal(t, 1, parallel.Useful(1, 1e12))
	assert.Equal(t, 1, parallel.Useful(2, 4e6), "a second worker would save too little")
	assert.Equal(t, 4, parallel.Useful(64, 4e6), "three more save enough")
	assert.Equal(t, 49, parallel.Useful(64, 4e8))
	assert.Equal(t, 64, parallel.Useful(64, 1e12))
}

func TestPanicReachesTheCallerAfterAllHaveFinished(t *testing.T) {
	ran := make([]bool, 5)
	assert.PanicsWithValue(t, "in worker 3", func() {
		parallel.Do(5, func(w int) {
			if ran[w] = true; w == 3 {
				panic("in worker 3")
			}
		})
	})
	assert.NotContains(t, ran, false)
}

func TestTryReturnsTheFirstWorkersError(t *testing.T) {
	assert.EqualError(t, parallel.Try(8, func(w int) error {
		if w < 3 {
			return nil
		}
		return fmt.Errorf("worker %d", w)
	}), "worker 3")
}
