package search

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/goppca/goppca/ppca/internal/em"
)

func TestARaceLeadsUpToARunOverTheSameRows(t *testing.T) {
	steps := func(first int, values ...float64) (all []em.Step) {
		for i, value := range values {
			all = append(all, em.Step{Iteration: first + i, Value: value})
		}
		return all
	}
	race := steps(-2, -1100, -1000, -1000)
	assert.Equal(t, steps(-2, -1100, -1000.0005, -1000.0005, -999), joined(race, steps(0, -1000.0005, -999)), "a start in float32")
	assert.Equal(t, steps(0, -1010, -999), joined(race, steps(0, -1010, -999)), "other rows")
}
