package lapack

import (
	"runtime"
	"sync/atomic"

	"github.com/goppca/goppca/internal/parallel"
)

// A pool shares out a long run of jobs of a few microseconds each. Waking a
// goroutine takes longer than that, so its members poll. Its leader takes any
// part that a member is late for, so a busy machine slows it but cannot stall it.
type pool struct {
	job    atomic.Pointer[job]
	closed atomic.Bool
}

type job struct {
	do    func(part int)
	taken []atomic.Bool
	done  atomic.Int64
}

// withPool runs lead with a pool of the given size, counting the leader.
func withPool(size int, lead func(*pool)) {
	c := new(pool)
	parallel.Do(min(size, runtime.GOMAXPROCS(0)), func(member int) {
		if member > 0 {
			c.help(member)
			return
		}
		defer c.close()
		lead(c)
	})
}

// close lets the other members go. The leader does any later job alone.
func (c *pool) close() { c.closed.Store(true) }

// run calls do(0), …, do(parts-1) and waits for them all.
func (c *pool) run(parts int, do func(part int)) {
	j := &job{do: do, taken: make([]atomic.Bool, parts)}
	c.job.Store(j)
	for part := range parts {
		j.take(part)
	}
	poll(func() bool { return j.done.Load() == int64(parts) })
}

// help does the same part of every job, whose data then stays in one cache.
func (c *pool) help(part int) {
	var last *job
	for {
		poll(func() bool { return c.job.Load() != last || c.closed.Load() })
		if c.closed.Load() {
			return
		}
		last = c.job.Load()
		last.take(part)
	}
}

func (j *job) take(part int) {
	if part < len(j.taken) && j.taken[part].CompareAndSwap(false, true) {
		defer j.done.Add(1)
		j.do(part)
	}
}

// poll waits for ready, and gives way to other goroutines while it does.
func poll(ready func() bool) {
	for i := 1; !ready(); i++ {
		if i%4096 == 0 {
			runtime.Gosched()
		}
	}
}
