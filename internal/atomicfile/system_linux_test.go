package atomicfile

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"
)

func TestOwnerAndGroupSurvive(t *testing.T) {
	path := filepath.Join(t.TempDir(), "f")
	require.NoError(t, os.WriteFile(path, nil, 0o600))
	require.NoError(t, os.Chmod(path, 0o664))
	if err := os.Chown(path, 1234, 5678); err != nil {
		t.Skip("only root can give a file away")
	}
	require.NoError(t, Write(path, writing("new", nil)))
	var info unix.Stat_t
	require.NoError(t, unix.Stat(path, &info))
	assert.Equal(t, []uint32{1234, 5678, 0o664}, []uint32{info.Uid, info.Gid, info.Mode & 0o777})
}

func TestAnAccessListSurvives(t *testing.T) {
	// user::rw-, user:1234:r--, group::---, mask::r--, other::---. Without the list,
	// the mask would let the file's group read it.
	const name, list = "system.posix_acl_access", "\x02\x00\x00\x00" +
		"\x01\x00\x06\x00\xff\xff\xff\xff" + "\x02\x00\x04\x00\xd2\x04\x00\x00" + "\x04\x00\x00\x00\xff\xff\xff\xff" +
		"\x10\x00\x04\x00\xff\xff\xff\xff" + "\x20\x00\x00\x00\xff\xff\xff\xff"
	path := filepath.Join(t.TempDir(), "f")
	require.NoError(t, os.WriteFile(path, nil, 0o600))
	if err := unix.Setxattr(path, name, []byte(list), 0); err != nil {
		t.Skip("this file system has no access control lists: ", err)
	}
	require.NoError(t, Write(path, writing("new", nil)))
	got := make([]byte, len(list))
	_, err := unix.Getxattr(path, name, got)
	require.NoError(t, err)
	assert.Equal(t, list, string(got))
}

func TestADescriptorIsWrittenFromWhereItStands(t *testing.T) {
	path := filepath.Join(t.TempDir(), "log")
	open := func(flags int) int {
		fd, err := unix.Open(path, unix.O_CREAT|flags, 0o600)
		require.NoError(t, err)
		t.Cleanup(func() { unix.Close(fd) })
		return fd
	}
	fd := open(unix.O_WRONLY)
	for _, name := range []string{"/dev/fd/%d", "/proc/self/fd/%d"} {
		_, err := unix.Write(fd, []byte("shell "))
		require.NoError(t, err)
		f, err := Create(fmt.Sprintf(name, fd))
		require.NoError(t, err)
		_, err = f.WriteAt([]byte("over"), 0)
		require.ErrorIs(t, err, errors.ErrUnsupported)
		require.NoError(t, errors.Join(writing("ours ", nil)(f), f.Commit()))
	}
	for _, flags := range []int{unix.O_RDONLY, unix.O_WRONLY | unix.O_CLOEXEC} {
		_, err := Create(fmt.Sprint("/dev/fd/", open(flags)))
		assert.ErrorIs(t, err, unix.EBADF)
	}
	requireOnly(t, path, "shell ours shell ours ", 1)
}
