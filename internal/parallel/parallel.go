// Package parallel is the project's parallel loop.
package parallel

import (
	"runtime"
	"runtime/debug"
	"sync"
	"sync/atomic"
	"time"
)

// patience is how long Do polls for its last worker before it sleeps.
const patience = 50 * time.Microsecond

// Workers returns n, or GOMAXPROCS when n is not positive.
func Workers(n int) int {
	if n > 0 {
		return n
	}
	return runtime.GOMAXPROCS(0)
}

// Do runs f(0), …, f(workers-1) concurrently and waits for them all. f(0) runs
// on the calling goroutine, and a panic in any of them is raised again there,
// where the caller can recover it. They inherit its debug.SetPanicOnFault.
func Do(workers int, f func(worker int)) {
	if workers <= 1 {
		f(0)
		return
	}
	var (
		wg       sync.WaitGroup
		once     sync.Once
		cause    any
		finished atomic.Int64
	)
	panicOnFault := debug.SetPanicOnFault(false)
	debug.SetPanicOnFault(panicOnFault)
	run := func(worker int) {
		debug.SetPanicOnFault(panicOnFault)
		defer finished.Add(1)
		defer wg.Done()
		defer func() {
			if r := recover(); r != nil {
				once.Do(func() { cause = r })
			}
		}()
		f(worker)
	}
	wg.Add(workers)
	for w := 1; w < workers; w++ {
		go run(w)
	}
	// The scheduler holds back the newest goroutine from idle processors for
	// about 50 µs. This one takes that place.
	go func() {}()
	run(0)
	// Going to sleep and being woken costs more than a short wait.
	for start := time.Now(); finished.Load() < int64(workers) && time.Since(start) < patience; {
	}
	wg.Wait()
	if cause != nil {
		panic(cause)
	}
}

// Try is Do for work that can fail. It returns the error of the
// lowest-numbered worker that has one.
func Try(workers int, f func(worker int) error) error {
	if workers <= 1 {
		return f(0)
	}
	errs := make([]error, workers)
	Do(workers, func(w int) { errs[w] = f(w) })
	for _, err := range errs {
		if err != nil {
			return err
		}
	}
	return nil
}

// Span returns the given part of [0, n) cut into nearly equal parts. The cut
// depends on its arguments alone, which is what makes sums reproducible.
func Span(n, parts, part int) (lo, hi int) {
	size, extra := n/parts, n%parts
	return part*size + min(part, extra), (part+1)*size + min(part+1, extra)
}
