// Command ppca fits probabilistic PCA models to tables and applies them.
// docs/command.md is its manual.
package main

import (
	"context"
	"os"
	"os/signal"
	"syscall"

	"github.com/goppca/goppca/cmd/ppca/internal/cli"
)

func main() {
	signal.Ignore(syscall.SIGPIPE) // a closed pipe is then an error, after which Run cleans up
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	code := cli.Run(ctx, os.Args[1:], os.Stdin, os.Stdout, os.Stderr)
	stop()
	os.Exit(code)
}
