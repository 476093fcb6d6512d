package table

import (
	"os"
	"unsafe"

	"golang.org/x/sys/unix"
)

// mapFloats returns the n floats at offset in f without copying them, or nil if
// it cannot. Writing to them leaves the file alone. The mapping lasts as long as
// the process, since nothing tells when the last slice of it is gone.
func mapFloats(f *os.File, offset int64, n int) []float64 {
	if offset%8 != 0 {
		return nil
	}
	b, err := unix.Mmap(int(f.Fd()), 0, int(offset)+8*n, unix.PROT_READ|unix.PROT_WRITE, unix.MAP_PRIVATE|unix.MAP_NORESERVE)
	if err != nil {
		return nil
	}
	return unsafe.Slice((*float64)(unsafe.Pointer(&b[offset])), n)
}
