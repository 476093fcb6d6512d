//go:build !(cgo && openblas)

package openblas

import "github.com/goppca/goppca/backend"

// New returns the OpenBLAS backend, or [ErrNotBuilt] if, as here, the program was
// built without it.
func New() (backend.Backend, error) {
	return nil, ErrNotBuilt
}
