// Package atomicfile writes files that appear whole or not at all.
package atomicfile

import (
	"crypto/rand"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"sync"
)

// A File collects its contents beside its destination, which is untouched
// until Commit. A device or a pipe cannot be replaced, and is written directly.
type File struct {
	*os.File
	path string // the destination, or "" when File is the destination itself

	mu   sync.Mutex
	done bool
}

// Create starts a file that will replace path. It follows a symbolic link and
// keeps the permissions of the file that it replaces.
func Create(path string) (*File, error) {
	old, err := os.Stat(path)
	exists := err == nil
	if exists {
		f, err := os.OpenFile(path, os.O_WRONLY, 0) // refuses a directory or a read-only file
		if err != nil {
			return nil, err
		}
		if !old.Mode().IsRegular() {
			return &File{File: f}, nil
		}
		f.Close()
		if path, err = filepath.EvalSymlinks(path); err != nil {
			return nil, err
		}
	}
	mode := fs.FileMode(0o666)
	if exists {
		mode = old.Mode().Perm()
	}
	temp := filepath.Join(filepath.Dir(path), ".ppca-"+rand.Text()[:12]+".tmp")
	f, err := os.OpenFile(temp, os.O_RDWR|os.O_CREATE|os.O_EXCL, mode)
	if err != nil {
		return nil, &fs.PathError{Op: "create", Path: path, Err: errors.Unwrap(err)}
	}
	if exists {
		_ = f.Chmod(mode) // undoes the umask, where the file system has permissions
	}
	return &File{File: f, path: path}, nil
}

// Commit puts the file in its place, or removes it if that fails.
func (f *File) Commit() error {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.done {
		return os.ErrClosed
	}
	f.done = true
	if f.path == "" {
		return f.Close()
	}
	err := errors.Join(f.Sync(), f.Close())
	if err == nil {
		err = os.Rename(f.Name(), f.path)
	}
	if err != nil {
		os.Remove(f.Name())
	}
	return err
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
	f.Close()
	if f.path != "" {
		os.Remove(f.Name())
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
