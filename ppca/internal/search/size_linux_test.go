package search

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/goppca/goppca/ppca/internal/data"
	"github.com/goppca/goppca/ppca/internal/fitted"
)

func TestAFitTooLargeForMemoryIsRefused(t *testing.T) {
	p := Problem{Form: fitted.Form{K: 5, Groups: 1}, Columns: &data.Marginals{Rows: 150, Missing: 1, Seen: make([]float64, 1e5)}}
	assert.NoError(t, p.CheckSize())
	p.Groups = 1e7
	assert.ErrorContains(t, p.CheckSize(), "GB of memory, and this process can have")
}
