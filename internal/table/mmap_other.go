//go:build !linux

package table

import "os"

func mapFloats(*os.File, int64, int) []float64 { return nil }
