package table

import (
	"fmt"
	"os"
)

// Mappings owns the files that serve as the storage of blocks. Such a block
// shows any later change to its file, and faults if the file is truncated. So
// the owner runs under debug.SetPanicOnFault, and calls Check before it trusts a
// result or explains a failure. The zero value is ready for use.
type Mappings struct{ files []mapping }

type mapping struct {
	path  string
	info  os.FileInfo
	unmap func()
}

// bytes returns the rest of f, which is n bytes from offset, or nil if they cannot
// be mapped.
func (m *Mappings) bytes(f *os.File, offset int64, n int) []byte {
	info, err := f.Stat()
	if m == nil || err != nil || offset%8 != 0 || info.Size() != offset+int64(n) {
		return nil
	}
	data, unmap := mapFile(f, int(info.Size()))
	if data == nil {
		return nil
	}
	m.files = append(m.files, mapping{f.Name(), info, unmap})
	return data[offset:]
}

// Check returns an error if a file has been written to since it was mapped.
func (m *Mappings) Check() error {
	for _, f := range m.files {
		now, err := os.Stat(f.path)
		if err == nil && os.SameFile(now, f.info) && (now.Size() != f.info.Size() || !now.ModTime().Equal(f.info.ModTime())) {
			return fmt.Errorf("%s changed while it was in use; run the command again once the file is complete", f.path)
		}
	}
	return nil
}

// Close releases the files. Their blocks must not be used again.
func (m *Mappings) Close() {
	for _, f := range m.files {
		f.unmap()
	}
	m.files = nil
}
