//go:build unix

package atomicfile

import (
	"os"
	"strconv"
	"syscall"

	"golang.org/x/sys/unix"
)

// openDirect opens a destination that is not replaced. One of this process's own
// descriptors is duplicated, so that writing goes on from where the shell left it.
func openDirect(target string) (*os.File, error) {
	match := descriptorName.FindStringSubmatch(target)
	if match == nil {
		return os.OpenFile(target, os.O_WRONLY, 0)
	}
	if self, _ := os.Readlink("/proc/self"); match[1] != "" && match[1] != self {
		return os.OpenFile(target, os.O_WRONLY|os.O_APPEND, 0)
	}
	fd, _ := strconv.Atoi(match[2]) // at worst too large to be open
	flags, errFlags := unix.FcntlInt(uintptr(fd), unix.F_GETFD, 0)
	status, errStatus := unix.FcntlInt(uintptr(fd), unix.F_GETFL, 0)
	// One that closes on exec was not inherited: it is an input, or another output.
	if errFlags != nil || errStatus != nil || flags&unix.FD_CLOEXEC != 0 || status&unix.O_ACCMODE == unix.O_RDONLY {
		return nil, unix.EBADF
	}
	fd, err := unix.FcntlInt(uintptr(fd), unix.F_DUPFD_CLOEXEC, 0)
	if err != nil {
		return nil, err
	}
	return os.NewFile(uintptr(fd), target), nil
}

// copyAccess gives f the owner, group and permissions of old, as far as the user
// and the file system allow. Only root can give a file away. If the group cannot
// be kept either, the new group gets no more than everyone had.
func copyAccess(f, old *os.File) {
	info, err := old.Stat()
	if err != nil {
		return
	}
	mode, owner := info.Mode().Perm(), info.Sys().(*syscall.Stat_t)
	if f.Chown(-1, int(owner.Gid)) == nil {
		copyAttributes(f, old)
	} else {
		mode &= 0o707 | mode<<3
	}
	_ = f.Chmod(mode)
	_ = f.Chown(int(owner.Uid), -1)
}
