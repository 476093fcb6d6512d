//go:build unix

package cli

import (
	"fmt"

	"golang.org/x/sys/unix"
)

// changeStamp returns a file's inode and the time of its last change, which
// unlike the time of modification cannot be copied or set back.
func changeStamp(path string) string {
	var s unix.Stat_t
	err := unix.Stat(path, &s)
	return fmt.Sprint(s.Ino, s.Ctim, err)
}
