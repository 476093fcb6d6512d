package main

import (
	"bufio"
	"bytes"
	"io"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/klauspost/compress/zstd"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func contentsOf(t *testing.T, dir, name string) string {
	data, err := os.ReadFile(filepath.Join(dir, name))
	require.NoError(t, err)
	return string(data)
}

// appending opens a file as the shell's >> does.
func appending(t *testing.T, dir, name string) *os.File {
	f, err := os.OpenFile(filepath.Join(dir, name), os.O_WRONLY|os.O_APPEND, 0)
	require.NoError(t, err)
	t.Cleanup(func() { f.Close() })
	return f
}

func TestADescriptorIsAppendedTo(t *testing.T) {
	dir, _ := oldFiles(t)
	rows, err := command(t, dir, "ppca sample model.json -n 2").Output()
	require.NoError(t, err)
	log := appending(t, dir, "old.csv")
	for _, name := range []string{"/dev/stdout", "/dev/stderr", "/dev/fd/3"} {
		cmd := command(t, dir, "ppca sample model.json -n 2 -o "+name)
		cmd.Stdout, cmd.Stderr, cmd.ExtraFiles = log, log, []*os.File{log}
		require.NoError(t, cmd.Run(), name)
	}
	assert.Equal(t, "old"+strings.Repeat(string(rows), 3), contentsOf(t, dir, "old.csv"))
}

func TestARedirectionThatWouldLoseAResultIsRefused(t *testing.T) {
	dir, unchanged := oldFiles(t)
	for line, redirected := range map[string]string{
		"impute model.json wine.csv --sd old.csv":     "old.csv",
		"impute model.json wine.csv --sd /dev/stdout": "old.csv",
		"fit wine.csv -k 1 -o old.json":               "old.json",
		"fit old.csv -k 1":                            "old.csv",
		"factors model.json":                          "model.json",
	} {
		cmd := command(t, dir, "ppca "+line)
		cmd.Stdout = appending(t, dir, redirected)
		_ = cmd.Run()
		assert.Equal(t, 2, cmd.ProcessState.ExitCode(), line)
		unchanged(line)
	}
	assert.NoError(t, command(t, dir, "ppca impute model.json wine.csv --sd /dev/null").Run())

	require.NoError(t, os.Symlink("new.csv", filepath.Join(dir, "link.csv")))
	out, _ := command(t, dir, "ppca impute model.json wine.csv -o link.csv --sd new.csv").CombinedOutput()
	assert.Contains(t, string(out), "two outputs")
}

func TestANameDoesNotPromiseAnotherFormat(t *testing.T) {
	dir, unchanged := oldFiles(t)
	for _, line := range []string{"sample model.json -n 2 -o x.csv.xz", "sample model.json -n 2 -o x.h5", "fit wine.csv -k 1 -o x.json.gz"} {
		assert.EqualError(t, command(t, dir, "ppca "+line).Run(), "exit status 2", line)
		unchanged(line)
	}
	for _, name := range []string{"x.tsv", "x.tsv.zst"} {
		require.NoError(t, command(t, dir, "ppca sample model.json -n 2 -o "+name).Run())
	}
	z, err := zstd.NewReader(strings.NewReader(contentsOf(t, dir, "x.tsv.zst")))
	require.NoError(t, err)
	defer z.Close()
	plain, err := io.ReadAll(z)
	require.NoError(t, err)
	assert.Equal(t, contentsOf(t, dir, "x.tsv"), string(plain))
}

func TestANamedPipeTakesEveryFormat(t *testing.T) {
	dir, _ := oldFiles(t)
	for _, ext := range []string{".npy", ".parquet", ".csv.gz"} {
		pipe := filepath.Join(dir, "pipe"+ext)
		require.NoError(t, syscall.Mkfifo(pipe, 0o600))
		require.NoError(t, command(t, dir, "ppca sample model.json -n 2000 -o file"+ext).Run())
		read := make(chan []byte, 1)
		go func() {
			data, _ := os.ReadFile(pipe)
			read <- data
		}()
		require.NoError(t, command(t, dir, "ppca sample model.json -n 2000 -o pipe"+ext).Run())
		assert.True(t, bytes.Equal([]byte(contentsOf(t, dir, "file"+ext)), <-read), ext)
	}
}

func TestWaitingForAReaderCanBeInterrupted(t *testing.T) {
	dir, _ := oldFiles(t)
	require.NoError(t, syscall.Mkfifo(filepath.Join(dir, "pipe"), 0o600))
	// The note on the first output comes just before the second is opened.
	cmd := command(t, dir, "ppca impute model.json wine.csv -o old.npy --sd pipe")
	notes, err := cmd.StderrPipe()
	require.NoError(t, err)
	require.NoError(t, cmd.Start())
	defer time.AfterFunc(time.Minute, func() { _ = cmd.Process.Kill() }).Stop()
	require.True(t, bufio.NewScanner(notes).Scan())
	time.Sleep(50 * time.Millisecond)
	require.NoError(t, cmd.Process.Signal(os.Interrupt))
	assert.EqualError(t, cmd.Wait(), "exit status 130")
	assert.Equal(t, "old", contentsOf(t, dir, "old.npy"))
}
