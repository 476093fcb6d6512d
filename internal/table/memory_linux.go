package table

import (
	"os"

	"golang.org/x/sys/unix"
)

// mapFile returns the first size bytes of f without copying them, or nil if it
// cannot. Writing to them leaves the file alone.
func mapFile(f *os.File, size int) (data []byte, unmap func()) {
	data, err := unix.Mmap(int(f.Fd()), 0, size, unix.PROT_READ|unix.PROT_WRITE, unix.MAP_PRIVATE|unix.MAP_NORESERVE)
	if err != nil {
		return nil, nil
	}
	return data, func() { _ = unix.Munmap(data) } // fails only on what was never mapped
}

// preferHugePages spares a large new array most of its page faults.
func preferHugePages(x []byte) {
	if len(x) >= 16*blockCells { // the runtime starts such an array on a page
		_ = unix.Madvise(x, unix.MADV_HUGEPAGE) // advice only
	}
}
