//go:build linux || darwin

package isatest

import (
	"os"
	"syscall"
	"testing"
	"unsafe"
)

// guarded returns at least n values that are followed by an unreadable page.
func guarded(tb testing.TB, n int) []float64 {
	check := func(err error) {
		if err != nil {
			tb.Fatal(err)
		}
	}
	page := os.Getpagesize()
	size := (8*n/page + 1) * page
	mem, err := syscall.Mmap(-1, 0, size+page, syscall.PROT_READ|syscall.PROT_WRITE, syscall.MAP_ANON|syscall.MAP_PRIVATE)
	check(err)
	tb.Cleanup(func() { check(syscall.Munmap(mem)) })
	check(syscall.Mprotect(mem[size:], syscall.PROT_NONE))
	return unsafe.Slice((*float64)(unsafe.Pointer(&mem[0])), size/8)
}
