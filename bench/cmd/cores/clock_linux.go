package main

import "golang.org/x/sys/unix"

// now returns the seconds of processor time that the calling thread has used,
// which other programs' load does not add to.
func now() float64 {
	var t unix.Timespec
	_ = unix.ClockGettime(unix.CLOCK_THREAD_CPUTIME_ID, &t) // fails only for a clock that does not exist
	return float64(t.Nano()) / 1e9
}
