package fitted

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestParameters(t *testing.T) {
	// Tipping and Bishop count 1, 19, 36 and 52 for the covariance at d = 18.
	for k, want := range []int{1, 19, 36, 52} {
		assert.Equal(t, 18+want, Form{K: k, Groups: 1}.Parameters(18))
	}
	assert.Equal(t, 6+21-4, Form{K: 2, Groups: 1, Diagonal: true}.Parameters(6), "two factors of six leave four degrees of freedom")
	assert.Equal(t, 6+21, Form{K: 5, Groups: 1, Diagonal: true}.Parameters(6))
	assert.Equal(t, 3*(12+24)+2, Form{K: 2, Groups: 3}.Parameters(12))
}
