// Package script runs a peer that is written in another language.
package script

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
)

// ErrNotInstalled is wrapped by the error of a script that lacks its interpreter or library.
var ErrNotInstalled = errors.New("peer not installed (see make bench-peers-setup)")

// Run runs a script in a scratch directory, with x in the file "x", and returns what it
// writes to "out". Both hold little-endian float64 values. Exit status 3 is ErrNotInstalled.
func Run(ctx context.Context, interpreter string, source []byte, x []float64, args ...string) ([]float64, error) {
	const notInstalled = 3
	program, err := exec.LookPath(interpreter)
	if err == nil {
		program, err = filepath.Abs(program)
	}
	if err != nil {
		return nil, fmt.Errorf("%w: %w", ErrNotInstalled, err)
	}
	dir, err := os.MkdirTemp("", "peer")
	if err != nil {
		return nil, err
	}
	defer os.RemoveAll(dir)
	cells, err := binary.Append(nil, binary.LittleEndian, x)
	if err = errors.Join(err, os.WriteFile(filepath.Join(dir, "script"), source, 0o600), os.WriteFile(filepath.Join(dir, "x"), cells, 0o600)); err != nil {
		return nil, err
	}
	cmd := exec.CommandContext(ctx, program, append([]string{"script"}, args...)...)
	cmd.Dir = dir
	if text, err := cmd.CombinedOutput(); cmd.ProcessState.ExitCode() == notInstalled {
		return nil, fmt.Errorf("%w: %s lacks the library", ErrNotInstalled, interpreter)
	} else if err != nil {
		return nil, fmt.Errorf("%s: %w\n%s", interpreter, err, text)
	}
	raw, err := os.ReadFile(filepath.Join(dir, "out"))
	if err != nil {
		return nil, err
	}
	out := make([]float64, len(raw)/8)
	_, err = binary.Decode(raw, binary.LittleEndian, out)
	return out, err
}
