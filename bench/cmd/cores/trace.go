package main

import (
	"errors"
	"fmt"
	"path"
	"runtime"
	"slices"
	"strings"

	"github.com/goppca/goppca/internal/parallel"
)

// A task is a stretch of one goroutine's work: its own seconds, outside the
// loops that it starts, and those loops. A whole job is a task too.
type task struct {
	own   []float64 // one for each run
	loops []*loop
}

// A loop is the record of a parallel.Loop.
type loop struct {
	site    string
	workers int
	polled  bool
	tasks   []*task
}

// A recorder runs a job's loops one task after another on one thread, and times each.
type recorder struct {
	clock    func() float64
	last     float64
	run      int
	task     *task
	started  int // loops of the task, in this run
	diverged bool
}

// record runs job several times, and returns its tasks with a time for each run.
func record(runs int, clock func() float64, job func() error) (*task, error) {
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	r, root := &recorder{clock: clock}, new(task)
	parallel.Simulator = r.loop
	defer func() { parallel.Simulator = nil }()
	var err error
	for ; r.run < runs && err == nil; r.run++ {
		r.time(root, func() { err = job() })
	}
	if err == nil && r.diverged {
		err = errors.New("the job's loops differ from run to run")
	}
	return root, err
}

func (r *recorder) time(t *task, f func()) {
	t.own = append(t.own, 0)
	r.task, r.started, r.last = t, 0, r.clock()
	f()
	r.charge()
	r.diverged = r.diverged || r.started != len(t.loops)
}

// charge gives the running task the time since it started or went on.
func (r *recorder) charge() { r.task.own[len(r.task.own)-1] += r.clock() - r.last }

func (r *recorder) loop(l parallel.Loop) {
	r.charge()
	parent, i := r.task, r.started
	if i == len(parent.loops) {
		parent.loops = append(parent.loops, &loop{site: callSite(), workers: l.Workers, polled: l.Polled})
		r.diverged = r.diverged || r.run > 0
	}
	seen := parent.loops[i]
	for j := range l.Tasks {
		if j == len(seen.tasks) {
			seen.tasks = append(seen.tasks, new(task))
		}
		r.time(seen.tasks[j], func() { l.Do(j) })
	}
	r.task, r.started, r.last = parent, i+1, r.clock()
}

// callSite names the two functions that lead to the loop being started.
func callSite() string {
	var callers [8]uintptr
	const skipped = 3 // runtime.Callers, callSite and recorder.loop
	frames := runtime.CallersFrames(callers[:runtime.Callers(skipped, callers[:])])
	var names []string
	for more := true; more && len(names) < 2; {
		var frame runtime.Frame
		if frame, more = frames.Next(); !strings.Contains(frame.Function, "/parallel.") {
			names = append(names, fmt.Sprintf("%s:%d", path.Base(frame.Function), frame.Line))
		}
	}
	return strings.Join(names, " from ")
}

// Assumed costs of sharing work out, in seconds. They cannot be measured without the cores.
const (
	firstWake = 70e-6 // to wake a sleeping thread, and to wait for it
	nextWake  = 5e-6  // between one worker's start and the next's: Go wakes threads one by one
	pollDelay = 1e-6  // to hand a job to workers that poll, and to see them finish
)

// A cost is processor seconds in all (work), and seconds from start to end with
// a core for each worker (span).
type cost struct{ work, span float64 }

func (c cost) plus(d cost) cost { return cost{c.work + d.work, c.span + d.span} }

// serial returns the median of the task's own seconds, so that an interrupt in
// one run does not pass for imbalance.
func (t *task) serial() float64 { return slices.Sorted(slices.Values(t.own))[(len(t.own)-1)/2] }

// cost adds up a task, with the delays of sharing work out multiplied by delays.
func (t *task) cost(delays float64) cost {
	c := cost{t.serial(), t.serial()}
	for _, l := range t.loops {
		c = c.plus(l.cost(delays))
	}
	return c
}

// cost gives each task to the worker that is free first, or where there is a
// task for each worker, to its own.
func (l *loop) cost(delays float64) (total cost) {
	free := make([]float64, l.workers)
	for w := range free {
		if l.polled {
			free[w] = delays * pollDelay
		} else if w > 0 {
			free[w] = delays * (firstWake + nextWake*float64(w-1))
		}
	}
	for w, t := range l.tasks {
		if len(l.tasks) > l.workers {
			w = slices.Index(free, slices.Min(free))
		}
		c := t.cost(delays)
		free[w], total.work = free[w]+c.span, total.work+c.work
	}
	total.span = slices.Max(free)
	return total
}
