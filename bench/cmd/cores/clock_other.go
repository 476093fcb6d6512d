//go:build !linux

package main

import "time"

var epoch = time.Now()

// now returns seconds by the wall clock, so the machine must be idle.
func now() float64 { return time.Since(epoch).Seconds() }
