package machine

import (
	"fmt"
	"math"
	"os"
	"runtime"
	"runtime/debug"
	"time"
)

// patience is the time after which fewer than three calls will do.
const patience = 2 * time.Second

// Best calls f until it has spent the budget, and three times unless f is slow.
// It returns the shortest time in seconds. The peers' scripts do the same.
func Best(budget time.Duration, f func() error) (float64, error) {
	best, begin := math.Inf(1), time.Now()
	for calls := 1; ; calls++ {
		start := time.Now()
		if err := f(); err != nil {
			return 0, err
		}
		best = min(best, time.Since(start).Seconds())
		if spent := time.Since(begin); spent >= budget && (calls >= 3 || spent >= patience) {
			return best, nil
		}
	}
}

// ExtraMemory calls f and returns how many bytes the process's resident memory
// rose at its peak, which counts C allocations and uncollected garbage too. It
// is NaN except on Linux.
func ExtraMemory(f func() error) (float64, error) {
	runtime.GC() // with the next collection, this empties every sync.Pool
	debug.FreeOSMemory()
	const resetPeak = "5" // see proc_pid_clear_refs(5)
	if os.WriteFile("/proc/self/clear_refs", []byte(resetPeak), 0) != nil {
		return math.NaN(), f()
	}
	before := peakResident()
	err := f()
	return max(peakResident()-before, 0), err
}

func peakResident() float64 {
	var kib float64
	if _, err := fmt.Sscan(procField("/proc/self/status", "VmHWM"), &kib); err != nil {
		return math.NaN()
	}
	return 1024 * kib
}
