package atomicfile

import (
	"io/fs"
	"os"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"
)

// createUnnamed opens a file in dir that has no name until link gives it
// one, and so vanishes with the process. It returns nil where that cannot be done.
func createUnnamed(dir string, mode fs.FileMode) *os.File {
	fd, err := unix.Open(dir, unix.O_TMPFILE|unix.O_RDWR|unix.O_CLOEXEC, uint32(mode))
	if err != nil {
		return nil
	}
	f := os.NewFile(uintptr(fd), dir)
	if _, err := os.Stat(procName(f)); err != nil {
		f.Close()
		return nil
	}
	return f
}

func link(f *os.File, name string) error {
	return os.NewSyscallError("link", unix.Linkat(unix.AT_FDCWD, procName(f), unix.AT_FDCWD, name, unix.AT_SYMLINK_FOLLOW))
}

func procName(f *os.File) string { return "/proc/self/fd/" + strconv.Itoa(int(f.Fd())) }

// copyAttributes gives f the access control list of old, in place of any from its
// folder, and the user's own extended attributes.
func copyAttributes(f, old *os.File) {
	const acl, mostBytes = "system.posix_acl_access", 1 << 16 // the kernel's limit on a value, and on the list
	to, from, buffer := int(f.Fd()), int(old.Fd()), make([]byte, mostBytes)
	_ = unix.Fremovexattr(to, acl)
	n, _ := unix.Flistxattr(from, buffer)
	for name := range strings.SplitSeq(string(buffer[:max(n, 0)]), "\x00") {
		if name == acl || strings.HasPrefix(name, "user.") {
			if n, err := unix.Fgetxattr(from, name, buffer); err == nil {
				_ = unix.Fsetxattr(to, name, buffer[:n], 0)
			}
		}
	}
}
