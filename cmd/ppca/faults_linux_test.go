package main

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"
)

// TestMain turns the test binary into the command when it is called ppca, and
// into one that can write only 100 bytes to a file when it is called ppca-full.
func TestMain(m *testing.M) {
	switch os.Args[0] {
	case "ppca-full":
		if err := syscall.Setrlimit(syscall.RLIMIT_FSIZE, &syscall.Rlimit{Cur: 100, Max: 100}); err != nil {
			panic(err)
		}
		fallthrough
	case "ppca":
		main()
	}
	m.Run()
}

// command prepares a line to run in dir, with wine.csv standing for the example.
func command(t *testing.T, dir, line string) *exec.Cmd {
	self, err := os.Executable()
	require.NoError(t, err)
	wine, err := filepath.Abs("../../examples/wine.csv")
	require.NoError(t, err)
	cmd := exec.CommandContext(t.Context(), self)
	cmd.Dir, cmd.Args, cmd.Env = dir, nil, append(os.Environ(), "GORACE=atexit_sleep_ms=0")
	for word := range strings.FieldsSeq(line) {
		cmd.Args = append(cmd.Args, strings.Replace(word, "wine.csv", wine, 1))
	}
	return cmd
}

// oldFiles makes a folder with a model and earlier results, and returns a check
// that it is still the same.
func oldFiles(t *testing.T) (dir string, unchanged func(line string)) {
	dir = t.TempDir()
	require.NoError(t, command(t, dir, "ppca fit wine.csv -k 2 --drop cultivar --scale -o model.json").Run())
	for _, name := range []string{"old.json", "old.csv", "old.csv.gz", "old.npy", "old.parquet", "old.html"} {
		require.NoError(t, os.WriteFile(filepath.Join(dir, name), []byte("old"), 0o600))
	}
	contents := func() map[string]string {
		entries, err := os.ReadDir(dir)
		require.NoError(t, err)
		all := map[string]string{}
		for _, e := range entries {
			data, err := os.ReadFile(filepath.Join(dir, e.Name()))
			require.NoError(t, err)
			all[e.Name()] = fmt.Sprintf("%d bytes: %.20q", len(data), data)
		}
		return all
	}
	before := contents()
	return dir, func(line string) { assert.Equal(t, before, contents(), line) }
}

// A limit on the size of files fails a write part of the way through, as a full
// disk does, and needs no privileges.
func TestAFullDiskLosesNothing(t *testing.T) {
	dir, unchanged := oldFiles(t)
	for _, line := range []string{
		"fit wine.csv -k 2 -o old.json",
		"fit wine.csv -k 2 -o new.json",
		"fit wine.csv -k 2 --method em --checkpoint-every 1ns -o old.json",
		"calibrate wine.csv -k 2 --alpha 0.05 -o old.json",
		"transform model.json wine.csv -o old.csv",
		"transform model.json wine.csv -o old.csv.gz",
		"transform model.json wine.csv -o old.npy",
		"score model.json wine.csv -o old.parquet",
		"impute model.json wine.csv -o old.csv --sd new.csv",
		"report model.json wine.csv -o old.html",
		"sample model.json -n 20000 -o old.csv",
	} {
		cmd := command(t, dir, "ppca-full "+line)
		out, _ := cmd.CombinedOutput()
		assert.Equal(t, 1, cmd.ProcessState.ExitCode(), line)
		assert.Regexp(t, `(old|new)\.[a-z.]+: file too large`, string(out), line)
		unchanged(line)
	}
}

func TestAFullStandardOutputIsAFailure(t *testing.T) {
	dir, _ := oldFiles(t)
	full, err := os.OpenFile("/dev/full", os.O_WRONLY, 0)
	require.NoError(t, err)
	defer full.Close()
	for _, line := range []string{
		"fit wine.csv -k 2", "fit wine.csv -k 2 --json", "select wine.csv", "factors model.json",
		"diagnose model.json wine.csv", "score model.json wine.csv", "sample model.json -n 1",
	} {
		var notes strings.Builder
		cmd := command(t, dir, "ppca "+line)
		cmd.Stdout, cmd.Stderr = full, &notes
		assert.Error(t, cmd.Run(), line)
		assert.Contains(t, notes.String(), "no space left on device", line)
	}
}

// isWriting reports whether a process has an open file in dir with over 1 MB in it.
func isWriting(pid int, dir string) bool {
	open, _ := filepath.Glob(fmt.Sprintf("/proc/%d/fd/*", pid))
	for _, fd := range open {
		target, _ := os.Readlink(fd)
		if info, err := os.Stat(fd); err == nil && filepath.Dir(target) == dir && info.Size() > 1e6 {
			return true
		}
	}
	return false
}

func TestASignalWhileSavingLosesNothing(t *testing.T) {
	dir, unchanged := oldFiles(t)
	dir, err := filepath.EvalSymlinks(dir)
	require.NoError(t, err)
	for _, signal := range []syscall.Signal{syscall.SIGINT, syscall.SIGTERM, syscall.SIGKILL} {
		if signal == syscall.SIGKILL {
			fd, err := unix.Open(dir, unix.O_TMPFILE|unix.O_RDWR, 0o600)
			if err != nil {
				t.Skip("this file system has no unnamed files, so a kill leaves a temporary one")
			}
			unix.Close(fd)
		}
		cmd := command(t, dir, "ppca sample model.json -n 2000000000 -o old.csv")
		require.NoError(t, cmd.Start())
		require.Eventually(t, func() bool { return isWriting(cmd.Process.Pid, dir) }, time.Minute, time.Millisecond)
		require.NoError(t, cmd.Process.Signal(signal))
		assert.Error(t, cmd.Wait())
		unchanged(signal.String())
	}
}
