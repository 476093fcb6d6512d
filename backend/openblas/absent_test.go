//go:build !(cgo && openblas)

package openblas

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestNewNamesTheTagAndPackages(t *testing.T) {
	be, err := New()
	assert.Nil(t, be)
	assert.ErrorContains(t, err, "-tags openblas")
	assert.ErrorContains(t, err, "libopenblas-dev liblapacke-dev")
}
