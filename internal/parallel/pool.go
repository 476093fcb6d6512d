package parallel

import (
	"runtime"
	"sync/atomic"
)

// A Pool shares out a long run of jobs of a few microseconds each. Waking a
// goroutine takes longer than that, so its members poll. Its leader takes any
// part that a member is late for, so a busy machine slows it but cannot stall it.
type Pool struct {
	job    atomic.Pointer[job]
	closed atomic.Bool
}

type job struct {
	do    func(part int)
	taken []atomic.Bool
	done  atomic.Int64
}

// WithPool runs lead with a pool of the given size, counting the leader.
func WithPool(size int, lead func(*Pool)) {
	p := new(Pool)
	if Simulator != nil {
		lead(p)
		return
	}
	Do(min(size, runtime.GOMAXPROCS(0)), func(member int) {
		if member > 0 {
			p.help(member)
			return
		}
		defer p.Close()
		lead(p)
	})
}

// Close lets the other members go. The leader does any later job alone.
func (p *Pool) Close() { p.closed.Store(true) }

// Run calls do(0), …, do(parts-1) and waits for them all.
func (p *Pool) Run(parts int, do func(part int)) {
	if Simulator != nil && parts > 1 && !p.closed.Load() {
		Simulator(Loop{Workers: parts, Tasks: parts, Do: do, Polled: true})
		return
	}
	j := &job{do: do, taken: make([]atomic.Bool, parts)}
	p.job.Store(j)
	for part := range parts {
		j.take(part)
	}
	poll(func() bool { return j.done.Load() == int64(parts) })
}

// help does the same part of every job, whose data then stays in one cache.
func (p *Pool) help(part int) {
	var last *job
	for {
		poll(func() bool { return p.job.Load() != last || p.closed.Load() })
		if p.closed.Load() {
			return
		}
		last = p.job.Load()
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
