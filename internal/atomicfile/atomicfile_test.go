package atomicfile

import (
	"io"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func writing(text string, err error) func(io.Writer) error {
	return func(w io.Writer) error {
		_, _ = io.WriteString(w, text)
		return err
	}
}

func requireOnly(t *testing.T, path, want string, entries int) {
	got, err := os.ReadFile(path)
	require.NoError(t, err)
	assert.Equal(t, want, string(got))
	all, err := os.ReadDir(filepath.Dir(path))
	require.NoError(t, err)
	assert.Len(t, all, entries)
}

func TestFailureLeavesTheOldFile(t *testing.T) {
	path := filepath.Join(t.TempDir(), "f")
	require.NoError(t, Write(path, writing("old", nil)))
	require.ErrorIs(t, Write(path, writing("half", io.ErrShortWrite)), io.ErrShortWrite)
	requireOnly(t, path, "old", 1)

	f, err := Create(path)
	require.NoError(t, err)
	f.Abort()
	require.Error(t, f.Commit())
	requireOnly(t, path, "old", 1)
}

func TestWithoutUnnamedFiles(t *testing.T) {
	path := filepath.Join(t.TempDir(), "f")
	start := func(text string) *File {
		f, err := create(path, func(string, os.FileMode) *os.File { return nil })
		require.NoError(t, err)
		require.NoError(t, writing(text, nil)(f))
		return f
	}
	require.NoError(t, start("old").Commit())
	f := start("half")
	requireOnly(t, path, "old", 2)
	f.Abort()
	requireOnly(t, path, "old", 1)
	_, err := f.Write([]byte("late"))
	assert.ErrorContains(t, err, filepath.Base(path)+": file already closed")
}

func TestLinksAndPermissionsSurvive(t *testing.T) {
	if runtime.GOOS == "windows" {
		t.Skip("needs Unix permissions and links")
	}
	dir := t.TempDir()
	path, link := filepath.Join(dir, "f"), filepath.Join(dir, "link")
	require.NoError(t, os.WriteFile(path, nil, 0o600))
	require.NoError(t, os.Symlink(path, link))
	require.NoError(t, Write(link, writing("new", nil)))
	requireOnly(t, path, "new", 2)
	info, err := os.Stat(path)
	require.NoError(t, err)
	assert.Equal(t, os.FileMode(0o600), info.Mode().Perm())
}

func TestErrorsNameTheDestination(t *testing.T) {
	dir := t.TempDir()
	for _, path := range []string{dir, filepath.Join(dir, "absent", "f"), filepath.Join(dir, "absent") + "/", dir + "/absent/../f", ""} {
		_, err := Create(path)
		assert.ErrorContains(t, err, path+":")
	}
}

func TestLinksLeadWhereTheSystemTakesThem(t *testing.T) {
	if runtime.GOOS == "windows" {
		t.Skip("needs Unix links")
	}
	t.Chdir(t.TempDir())
	require.NoError(t, os.MkdirAll("far/deep", 0o700))
	require.NoError(t, os.Mkdir("far/only", 0o700))
	for link, to := range map[string]string{"link": "far/deep", "dangling": "link/next", "far/deep/next": "../only/a", "loop": "loop"} {
		require.NoError(t, os.Symlink(to, link))
	}
	require.NoError(t, Write("dangling", writing("a", nil)))
	requireOnly(t, "far/only/a", "a", 1)
	require.NoError(t, Write("link/../only/b", writing("b", nil)))
	requireOnly(t, "far/only/b", "b", 2)
	_, err := Create("loop")
	assert.ErrorContains(t, err, "loop: too many levels")
	for _, link := range []string{"dangling", "loop"} {
		_, err := os.Readlink(link)
		assert.NoError(t, err)
	}
}

func TestAResultThatCannotTakeItsPlaceIsKept(t *testing.T) {
	path := filepath.Join(t.TempDir(), "f")
	err := Write(path, func(w io.Writer) error { return writing("work", os.Mkdir(path, 0o700))(w) })
	require.ErrorContains(t, err, "replace "+path)
	_, kept, _ := strings.Cut(err.Error(), "the result is in ")
	requireOnly(t, kept, "work", 2)
}
