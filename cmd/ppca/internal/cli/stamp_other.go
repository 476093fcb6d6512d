//go:build !unix

package cli

func changeStamp(string) string { return "" }
