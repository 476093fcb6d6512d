package table

import "golang.org/x/sys/unix"

// adviseHugePages asks for large pages behind a large new buffer. Faulting it
// in 4 KB at a time would cost more than filling it.
func adviseHugePages(b []byte) {
	if len(b) >= 4<<20 {
		_ = unix.Madvise(b, unix.MADV_HUGEPAGE) // only advice
	}
}
