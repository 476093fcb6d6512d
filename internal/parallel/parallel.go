// Package parallel holds the project's parallel loops.
package parallel

import (
	"math"
	"runtime"
	"runtime/debug"
	"sync"
	"sync/atomic"
	"time"
)

// patience is how long Do polls for its last worker before it sleeps.
const patience = 50 * time.Microsecond

// A Loop is a number of tasks, each taken in turn by the first worker that is free.
type Loop struct {
	Workers, Tasks int
	Do             func(task int)
	Polled         bool // the workers are those of a Pool, and so already awake
}

// Simulator is given each loop to run in place of the goroutines, if it is set. It
// lets bench/cmd/cores measure a job for more cores than the machine has.
var Simulator func(Loop)

// Workers returns n, or GOMAXPROCS when n is not positive.
func Workers(n int) int {
	if n > 0 {
		return n
	}
	return runtime.GOMAXPROCS(0)
}

// Amounts of work, in vectorised multiply-adds, of which a core does some 30 billion a second.
const (
	// MemoryCost is the work of fetching a number that is not in the cache.
	MemoryCost = 32

	firstWake = 2 << 20   // the 70 µs that it takes to wake a sleeping thread, and to wait for it
	nextWake  = 160 << 10 // the 5 µs between one thread's waking and the next's
)

// Useful returns how many of the workers finish so many vectorised multiply-adds
// soonest. Go wakes threads one after another, so p of them take about
// work/p + firstWake + p·nextWake.
func Useful(workers int, work float64) int {
	if work < firstWake {
		return 1
	}
	p := math.Floor(min(float64(Workers(workers)), math.Sqrt(work/nextWake)))
	if work-work/p < firstWake {
		return 1
	}
	return int(p)
}

// Do runs f(0), …, f(workers-1) concurrently and waits for them all. f(0) runs
// on the calling goroutine, and a panic in any of them is raised again there,
// where the caller can recover it. They inherit its debug.SetPanicOnFault.
func Do(workers int, f func(worker int)) {
	if workers <= 1 {
		f(0)
		return
	}
	if Simulator != nil {
		Simulator(Loop{Workers: workers, Tasks: workers, Do: f})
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

// Each runs f(0), …, f(tasks-1) on at most so many goroutines, which take the
// next task as they come free. It suits tasks of unequal length, longest first.
func Each(workers, tasks int, f func(task int)) {
	if workers = min(workers, tasks); Simulator != nil && workers > 1 {
		Simulator(Loop{Workers: workers, Tasks: tasks, Do: f})
		return
	}
	var taken atomic.Int64
	Do(workers, func(int) {
		for i := taken.Add(1); i <= int64(tasks); i = taken.Add(1) {
			f(int(i - 1))
		}
	})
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
