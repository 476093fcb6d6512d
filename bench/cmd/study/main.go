// Study measures how the time and memory of each fitting method grow with the
// number of features, at equal accuracy.
//
// It writes points.csv, time.png, memory.png and study.md to the -out directory,
// and prints the last: exponents, crossovers, and how MethodAuto chose.
package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"path/filepath"
	"time"

	"github.com/goppca/goppca/backend"
	"github.com/goppca/goppca/bench/internal/cli"
	"github.com/goppca/goppca/bench/internal/machine"
	"github.com/goppca/goppca/bench/internal/workload"
)

func main() { cli.Main(run) }

// A study is the settings of a run, and the points measured so far.
type study struct {
	base             workload.Workload // all but D
	minD, maxD, step int
	backends         []backend.Backend
	tol              float64
	limit, budget    time.Duration

	points []point
}

func run(ctx context.Context, args []string, stdout, stderr io.Writer) error {
	s := &study{base: workload.Workload{Name: "study"}}
	flags := cli.Flags("study [flags]", stderr)
	flags.IntVar(&s.base.N, "n", 1000, "`rows`")
	flags.IntVar(&s.base.K, "k", 10, "`components`")
	flags.Float64Var(&s.base.Noise, "noise", 1, "standard `deviation` of the noise")
	flags.Float64Var(&s.base.Decay, "decay", 1, "the signal's j-th variance is d/j^`power`")
	flags.Float64Var(&s.base.Missing, "missing", 0, "`share` of cells missing, which rules out the closed form")
	flags.Uint64Var(&s.base.Seed, "seed", 0, "`seed` of the data")
	flags.IntVar(&s.minD, "min-d", 16, "fewest `features`")
	flags.IntVar(&s.maxD, "max-d", 65536, "most `features`")
	flags.IntVar(&s.step, "step", 2, "`factor` between one d and the next")
	flags.Float64Var(&s.tol, "tol", 1e-6, "largest `shortfall` accepted, in log-likelihood per observed cell")
	flags.DurationVar(&s.limit, "cap", 3*time.Second, "longest `time` for one fit")
	flags.DurationVar(&s.budget, "budget", 200*time.Millisecond, "`time` to spend repeating each fit")
	backends := flags.String("backends", "all", "comma-separated `backends`")
	out := flags.String("out", "out/study", "`directory` for the results")
	err := cli.Parse(flags, args, 0)
	if err != nil {
		return err
	}
	if s.backends, err = machine.Backends(*backends); err != nil {
		return err
	}
	if err := s.check(); err != nil {
		return err
	}

	// The table is saved as it grows, so that an interrupt loses one d at most.
	for d := s.minD; d <= s.maxD; d *= s.step {
		if err := s.measureAll(ctx, d, stderr); err != nil {
			return err
		}
		if err := cli.WriteCSV(filepath.Join(*out, "points.csv"), s.csv()); err != nil {
			return err
		}
	}
	if err := s.plot(*out); err != nil {
		return err
	}
	report := s.report()
	if err := cli.WriteFile(filepath.Join(*out, "study.md"), []byte(report)); err != nil {
		return err
	}
	_, err = io.WriteString(stdout, report)
	return err
}

func (s *study) check() error {
	const mostCells = 1 << 32
	switch {
	case s.base.K < 1 || s.base.K >= s.minD || s.base.K+1 >= s.base.N:
		return fmt.Errorf("-k is %d: it must be at least 1, below -min-d (%d), and below -n (%d) less 1", s.base.K, s.minD, s.base.N)
	case s.maxD < s.minD || s.step < 2 || s.step > 1<<16:
		return errors.New("-max-d must be at least -min-d, and -step from 2 to 65536")
	case float64(s.base.N)*float64(s.maxD) > mostCells:
		return fmt.Errorf("-n times -max-d is over %d cells (32 GiB)", int64(mostCells))
	case !(s.tol > 0) || s.limit <= 0:
		return errors.New("-tol and -cap must be positive")
	}
	return nil
}
