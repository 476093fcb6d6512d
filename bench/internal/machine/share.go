package machine

import (
	"runtime"
	"sync/atomic"
	"time"

	"github.com/goppca/goppca/internal/parallel"
)

// Share returns the part of its processors' time that this process can get just
// now: nearly 1 on an idle machine. It keeps every processor reading the clock,
// and counts the gaps, so it sees other processes, a container's quota and a
// hypervisor alike.
func Share() float64 {
	const (
		settle = 120 * time.Millisecond // OpenBLAS's workers spin for 100 ms after a call
		span   = 100 * time.Millisecond // many time slices, and one period of a container's quota
		gap    = 200 * time.Microsecond // longer than an interrupt, and shorter than a time slice
	)
	time.Sleep(settle)
	var ran atomic.Int64
	workers, start := runtime.GOMAXPROCS(0), time.Now()
	parallel.Do(workers, func(int) {
		var own time.Duration
		for last := time.Since(start); last < span; {
			now := time.Since(start)
			if now-last < gap {
				own += now - last
			}
			last = now
		}
		ran.Add(int64(own))
	})
	if ran.Load() == 0 { // the clock's own tick is longer than a gap
		return 1
	}
	return min(1, float64(ran.Load())/float64(workers)/float64(span))
}
