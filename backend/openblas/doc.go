// Package openblas is the backend on OpenBLAS and LAPACKE, and the only cgo in
// the project. It is compiled in by the build tag openblas:
//
//	apt-get install libopenblas-dev liblapacke-dev
//	go build -tags openblas
//
// To link another build, put its directory in CGO_LDFLAGS with -L.
//
// OpenBLAS's own threads collapse under concurrent callers, so New sets its
// thread count, which is process-wide, to one. The backend spreads products
// over goroutines instead.
package openblas

import "errors"

// ErrNotBuilt is the error of [New] in a program built without OpenBLAS. Any other
// means that the library is there and cannot be used.
var ErrNotBuilt = errors.New("openblas: this program was built without OpenBLAS: " +
	"install it (Debian: libopenblas-dev liblapacke-dev) and rebuild with cgo and -tags openblas")
