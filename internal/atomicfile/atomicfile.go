// Package atomicfile writes files that appear whole or not at all.
package atomicfile

import (
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"sync"
)

// A File collects its contents beside its destination, which is untouched
// until Commit. A device, a pipe or an open descriptor such as /dev/stdout cannot
// be replaced, and is written directly.
//
// On Linux's usual file systems the contents have no name until they are whole,
// so a killed process leaves nothing. Elsewhere it leaves a file .ppca-*.tmp.
type File struct {
	file    *os.File
	name    string // as the caller gave it
	target  string // what name resolves to, or "" when file is the destination itself
	temp    string // the name from which file is moved there
	unnamed bool   // file has yet to be given that name

	mu   sync.Mutex
	done bool
}

// Create starts a file that will replace path. It follows symbolic links, even to
// a file that does not exist yet, and keeps who may use the file that it replaces.
// On a named pipe it waits for a reader.
func Create(path string) (*File, error) { return create(path, createUnnamed) }

func create(path string, createUnnamed func(string, fs.FileMode) *os.File) (_ *File, err error) {
	f := &File{name: path}
	if target, replaced := Target(path); !replaced {
		f.file, err = openDirect(target)
	} else {
		err = f.stage(target, createUnnamed)
	}
	if err != nil {
		return nil, f.failure("create", err)
	}
	return f, nil
}

// stage opens the file that will replace target.
func (f *File) stage(target string, createUnnamed func(string, fs.FileMode) *os.File) error {
	mode := fs.FileMode(0o666)
	old, err := os.OpenFile(f.name, os.O_WRONLY, 0) // the system says whether it may be written
	if err == nil {
		defer old.Close()
		mode = 0o600 // until it has the old file's group
	} else if !errors.Is(err, fs.ErrNotExist) || os.IsPathSeparator(target[len(target)-1]) {
		return err
	}
	dir, _ := filepath.Split(target)
	f.target, f.temp = target, dir+".ppca-"+rand.Text()[:12]+".tmp"
	f.file = createUnnamed(dir+".", mode)
	if f.unnamed = f.file != nil; !f.unnamed {
		if f.file, err = os.OpenFile(f.temp, os.O_RDWR|os.O_CREATE|os.O_EXCL, mode); err != nil {
			return err
		}
	}
	if old != nil {
		copyAccess(f.file, old)
	}
	return nil
}

// failure returns err, unless it is nil, under the name that the caller knows.
func (f *File) failure(op string, err error) error {
	if err == nil {
		return nil
	}
	if inner, ok := errors.AsType[*fs.PathError](err); ok {
		err = inner.Err
	}
	return &fs.PathError{Op: op, Path: f.name, Err: err}
}

// Write implements [io.Writer].
func (f *File) Write(p []byte) (int, error) {
	n, err := f.file.Write(p)
	return n, f.failure("write", err)
}

// WriteAt implements [io.WriterAt]. A destination that is written directly gives
// [errors.ErrUnsupported], since what it already holds is not this file's.
func (f *File) WriteAt(p []byte, offset int64) (int, error) {
	if f.target == "" {
		return 0, f.failure("seek", errors.ErrUnsupported)
	}
	n, err := f.file.WriteAt(p, offset)
	return n, f.failure("write", err)
}

// Sync writes the contents to the disk. Commit does so too; a caller with several
// files syncs them all first, so that a full disk replaces none.
func (f *File) Sync() error {
	if f.target == "" {
		return nil
	}
	return f.failure("write", f.file.Sync())
}

// Commit puts the file in its place. If it is whole but cannot go there, the error
// says where it was left.
func (f *File) Commit() error {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.done {
		return os.ErrClosed
	}
	f.done = true
	err := f.Sync()
	if err == nil && f.unnamed {
		err = f.failure("write", link(f.file, f.temp))
	}
	if err = errors.Join(err, f.failure("write", f.file.Close())); f.target == "" {
		return err
	} else if err != nil {
		os.Remove(f.temp)
		return err
	}
	if err := os.Rename(f.temp, f.target); err != nil {
		return fmt.Errorf("%w; the result is in %s", f.failure("replace", errors.Unwrap(err)), f.temp)
	}
	// The new name must outlast a power cut too. Not every system syncs a folder.
	if dir, err := os.Open(filepath.Dir(f.target)); err == nil {
		_ = dir.Sync()
		dir.Close()
	}
	return nil
}

// Abort discards the file, unless it has been committed. It may be called from
// any goroutine, at any time.
func (f *File) Abort() {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.done {
		return
	}
	f.done = true
	f.file.Close()
	if f.target != "" {
		os.Remove(f.temp)
	}
}

// Write replaces path with what write produces, unless write fails.
func Write(path string, write func(io.Writer) error) error {
	f, err := Create(path)
	if err != nil {
		return err
	}
	defer f.Abort()
	if err := write(f); err != nil {
		return err
	}
	return f.Commit()
}
