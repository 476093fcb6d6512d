//go:build !(cgo && openblas)

package openblas

import (
	"errors"

	"github.com/goppca/goppca/backend"
)

// New returns the OpenBLAS backend, or an error if, as here, the program was
// built without it.
func New() (backend.Backend, error) {
	return nil, errors.New("openblas: this program was built without OpenBLAS: " +
		"install it (Debian: libopenblas-dev liblapacke-dev) and rebuild with cgo and -tags openblas")
}
