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
//
// On Linux's usual file systems the contents have no name until they are whole,
// so a killed process leaves nothing. Elsewhere it leaves a file .ppca-*.tmp.
type File struct {
	*os.File
	path    string // the destination, or "" when File is the destination itself
	temp    string // the name from which File is moved there
	unnamed bool   // File has yet to be given that name

	mu   sync.Mutex
	done bool
}

// Create starts a file that will replace path. It follows a symbolic link and
// keeps the permissions of the file that it replaces.
func Create(path string) (*File, error) { return create(path, createUnnamed) }

func create(path string, createUnnamed func(string, fs.FileMode) *os.File) (*File, error) {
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
	f := createUnnamed(path, mode)
	unnamed := f != nil
	if !unnamed {
		if f, err = os.OpenFile(temp, os.O_RDWR|os.O_CREATE|os.O_EXCL, mode); err != nil {
			return nil, &fs.PathError{Op: "create", Path: path, Err: errors.Unwrap(err)}
		}
	}
	if exists {
		_ = f.Chmod(mode) // undoes the umask, where the file system has permissions
	}
	return &File{File: f, path: path, temp: temp, unnamed: unnamed}, nil
}

// Write is that of [os.File], except that its errors name the destination.
func (f *File) Write(p []byte) (int, error) {
	n, err := f.File.Write(p)
	if failure, ok := errors.AsType[*fs.PathError](err); ok && f.path != "" {
		failure.Path = f.path
	}
	return n, err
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
	err := f.Sync()
	if err == nil && f.unnamed {
		err = link(f.File, f.temp)
	}
	if err = errors.Join(err, f.Close()); err == nil {
		err = os.Rename(f.temp, f.path)
	}
	if err != nil {
		os.Remove(f.temp)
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
