//go:build !linux

package table

import "os"

func mapFile(*os.File, int) (data []byte, unmap func()) { return nil, nil }

func preferHugePages([]byte) {}
