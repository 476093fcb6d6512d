//go:build cgo && openblas

package openblas

/*
#cgo LDFLAGS: -llapacke -lopenblas

void openblas_set_num_threads(int);
int openblas_get_parallel(void);
char *openblas_get_config(void);
char *openblas_get_corename(void);
*/
import "C"

import (
	"errors"
	"slices"
	"strings"
	"sync"

	"github.com/goppca/goppca/backend"
)

// maxCallers is the most threads that OpenBLAS has buffers for. More crash it.
const maxCallers = 64

var (
	info    backend.Info
	callers chan struct{} // holds a token for each call in progress
)

func enter() { callers <- struct{}{} }
func leave() { <-callers }

// load prepares the library for concurrent callers, and describes it.
var load = sync.OnceValue(func() error {
	config := strings.Fields(C.GoString(C.openblas_get_config()))
	if slices.Contains(config, "USE64BITINT") {
		return errors.New("openblas: the linked library has 64-bit integers: link a build with 32-bit ones")
	}
	C.openblas_set_num_threads(1)

	// The serial build need not be thread-safe, and the OpenMP build starts
	// threads for each new caller whatever the count.
	const pthreads = 1
	if C.openblas_get_parallel() == pthreads {
		callers = make(chan struct{}, maxCallers)
	} else {
		callers = make(chan struct{}, 1)
	}

	info = backend.Info{Name: "openblas", Kernel: C.GoString(C.openblas_get_corename()), GemmRate: 55, EigenRate: 20}
	if len(config) > 1 {
		info.Version = config[1]
	}
	if slices.Contains([]string{"skylakex", "cooperlake", "sapphirerapids"}, strings.ToLower(info.Kernel)) {
		info.GemmRate, info.EigenRate = 100, 30 // the cores with AVX-512
	}
	return nil
})
