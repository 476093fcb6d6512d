// Package cli is the ppca command. Each subcommand has a file of its own, which
// registers it in an init function.
package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"runtime"
	"runtime/debug"
	"strings"
	"sync/atomic"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/goppca/goppca/backend"
	"github.com/goppca/goppca/internal/table"
)

// Exit codes, as docs/command.md lists them.
const (
	exitFailure     = 1
	exitUsage       = 2
	exitUnconverged = 3
	exitInterrupted = 130
	exitClosedPipe  = 141
)

// commands makes the subcommands.
var commands []func(*app) *cobra.Command

func register(command func(*app) *cobra.Command) { commands = append(commands, command) }

// An app is what one run of the command shares among its parts.
type app struct {
	stdin   io.Reader
	stdout  io.Writer
	console *console
	files   files
	workers int
	writing table.WriteOptions

	// keep, once set, saves work that an interrupt must not lose.
	keep atomic.Pointer[func() error]

	foreign bool // the backend is C code, where a memory fault cannot be caught
	started bool // the arguments were understood
}

// A usageError is a fault in the arguments rather than in the data.
type usageError struct{ error }

func usagef(format string, args ...any) error { return usageError{fmt.Errorf(format, args...)} }

// Run runs the command with the given arguments and streams, and returns its
// exit code. Once ctx is cancelled it removes unfinished files and returns
// without waiting for the work, which may be blocked on a stream.
func Run(ctx context.Context, args []string, stdin io.Reader, stdout, stderr io.Writer) int {
	a := &app{stdin: stdin, stdout: stdout, console: newConsole(stderr)}
	defer a.files.abort()
	root := a.root()
	root.SetArgs(append([]string{}, args...)) // nil would mean the process's own
	root.SetOut(stdout)
	root.SetErr(stderr)

	done := make(chan int, 1)
	go func() {
		cmd, err := a.execute(ctx, root)
		if ctx.Err() == nil || err == nil {
			done <- a.exit(cmd, err)
		}
	}()
	select {
	case code := <-done:
		return code
	case <-ctx.Done():
		if keep := a.keep.Load(); keep != nil {
			if err := (*keep)(); err != nil {
				a.console.notef("%v", err)
			}
		}
		a.console.close("interrupted")
		return exitInterrupted
	}
}

// execute runs the command. If a mapped input changes meanwhile, that is the
// cause of whatever else went wrong, a memory fault included.
func (a *app) execute(ctx context.Context, root *cobra.Command) (cmd *cobra.Command, err error) {
	debug.SetPanicOnFault(true)
	defer a.files.mapped.Close()
	defer func() {
		if changed := a.files.mapped.Check(); changed != nil && !a.files.committed {
			_ = recover()
			cmd, err = root, changed
		}
	}()
	return root.ExecuteContextC(ctx)
}

// exit reports err and returns the exit code for it.
func (a *app) exit(cmd *cobra.Command, err error) int {
	a.console.clear()
	switch {
	case err == nil:
		return 0
	case isClosedPipe(err):
		return exitClosedPipe
	case !a.started || errors.As(err, new(usageError)):
		a.console.notef("%v\nRun '%s --help' for usage.", err, cmd.CommandPath())
		return exitUsage
	}
	a.console.notef("%s", strings.ReplaceAll(err.Error(), "ppca: ", ""))
	if errors.Is(err, errUnconverged) {
		return exitUnconverged
	}
	return exitFailure
}

func isClosedPipe(err error) bool {
	const brokenPipe, noData = syscall.Errno(109), syscall.Errno(232) // on Windows
	return errors.Is(err, syscall.EPIPE) || runtime.GOOS == "windows" && (errors.Is(err, brokenPipe) || errors.Is(err, noData))
}

func (a *app) root() *cobra.Command {
	root := &cobra.Command{
		Use:   "ppca",
		Short: "Probabilistic PCA for tables, with or without missing values",
		Long: `Probabilistic PCA for tables, with or without missing values.

A table has an observation in each row, as delimited text, .npy, .npz, Matrix
Market, Parquet or .xlsx, perhaps compressed, or a folder of those; - is standard
input. Results go to standard output or to -o FILE, and notes to standard error.

Exit codes: 0 success, 1 failure, 2 wrong usage, 3 the fit did not converge,
130 interrupted, 141 the output pipe was closed.`,
		Example: `  ppca fit examples/wine.csv -k 3 --id cultivar --scale -o wine.json
  ppca transform wine.json examples/wine.csv -o scores.csv`,
		Version:       version(),
		SilenceErrors: true,
		SilenceUsage:  true,
		PersistentPreRunE: func(cmd *cobra.Command, args []string) error {
			if a.workers < 0 {
				return errors.New("--workers cannot be negative")
			}
			err := errors.Join(cmd.ValidateRequiredFlags(), cmd.ValidateFlagGroups(), a.checkStreams(args))
			name := cmd.Flags().Lookup("backend")
			a.started, a.foreign = err == nil, name != nil && name.Value.String() == "openblas"
			return err
		},
	}
	root.SetVersionTemplate("ppca {{.Version}}\n{{backends}}")
	root.PersistentFlags().IntVar(&a.workers, "workers", 0, "use at most `N` threads (default: all cores)")
	root.PersistentFlags().BoolVarP(&a.console.quiet, "quiet", "q", false, "print only warnings and errors on standard error")
	for _, command := range commands {
		root.AddCommand(command(a))
	}
	return root
}

func init() { cobra.AddTemplateFunc("backends", describeBackends) }

func version() string {
	v := "(devel)"
	if info, ok := debug.ReadBuildInfo(); ok && info.Main.Version != "" {
		v = info.Main.Version
	}
	return fmt.Sprintf("%s, %s, %s/%s", v, runtime.Version(), runtime.GOOS, runtime.GOARCH)
}

func describeBackends() string {
	var text strings.Builder
	for _, name := range backendNames {
		line := "not built in; build with -tags openblas"
		if b, err := newBackend(name); err == nil {
			info := b.Info()
			line = info.Version
			if info.Kernel != "" {
				line = strings.TrimSpace("kernel " + info.Kernel + " " + line)
			}
			if name == backend.Default().Info().Name {
				line += " (default)"
			}
		}
		fmt.Fprintf(&text, "backend %-9s %s\n", name, line)
	}
	return text.String()
}

// operands checks for the named arguments, of which a last that ends in "..."
// may be repeated.
func operands(names ...string) cobra.PositionalArgs {
	return func(_ *cobra.Command, args []string) error {
		switch {
		case len(args) < len(names):
			return fmt.Errorf("%s is missing", strings.TrimSuffix(names[len(args)], "..."))
		case len(args) > len(names) && !strings.HasSuffix(names[len(names)-1], "..."):
			return fmt.Errorf("unexpected argument %q", args[len(names)])
		}
		return nil
	}
}
