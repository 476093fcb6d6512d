//go:build !unix

package atomicfile

import "os"

func openDirect(target string) (*os.File, error) { return os.OpenFile(target, os.O_WRONLY, 0) }

// copyAccess leaves f with the access that its folder gives.
func copyAccess(_, _ *os.File) {}
