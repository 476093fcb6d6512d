package matrix

import (
	"encoding/json"
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestAViewIsNotLostInJSON(t *testing.T) {
	for _, view := range []any{View[float32]{}, &View[uint8]{}, Sparse{}, &Sparse{}} {
		_, err := json.Marshal(view)
		assert.ErrorIs(t, err, errJSON)
	}
}
