// Package cli gives the harness's commands one way to start and to stop.
package cli

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"os"
	"os/signal"
	"path/filepath"
	"syscall"
)

// ErrVerdict marks an error as a finding of a command that did its job, which
// exits with status 1. Any other error exits with status 2.
var ErrVerdict = errors.New("check failed")

// Main calls run with the process's arguments and a context that an interrupt
// cancels, and exits as its error says.
func Main(run func(ctx context.Context, args []string, stdout, stderr io.Writer) error) {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	context.AfterFunc(ctx, stop) // a second interrupt ends the process at once
	err := run(ctx, os.Args[1:], os.Stdout, os.Stderr)
	if err == nil || errors.Is(err, flag.ErrHelp) {
		return
	}
	fmt.Fprintf(os.Stderr, "%s: %v\n", filepath.Base(os.Args[0]), err)
	if errors.Is(err, ErrVerdict) {
		os.Exit(1)
	}
	os.Exit(2)
}

// Flags returns a flag set whose help starts with usage.
func Flags(usage string, stderr io.Writer) *flag.FlagSet {
	flags := flag.NewFlagSet("", flag.ContinueOnError)
	flags.SetOutput(stderr)
	flags.Usage = func() {
		fmt.Fprintf(stderr, "usage: %s\n\n", usage)
		flags.PrintDefaults()
	}
	return flags
}

// Parse parses args and checks that exactly want operands follow the flags.
func Parse(flags *flag.FlagSet, args []string, want int) error {
	if err := flags.Parse(args); err != nil {
		return err
	}
	if flags.NArg() != want {
		flags.Usage()
		return fmt.Errorf("want %d arguments after the flags, got %q", want, flags.Args())
	}
	return nil
}
