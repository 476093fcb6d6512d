// Study finds out when EM beats the closed forms. It measures the time and memory
// of each fitting method as the numbers of features and rows grow, at equal accuracy.
//
// It writes tables, plots and study.md to the -out directory, and prints the
// last. docs/study.md is the manual.
package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"math"
	"path/filepath"
	"time"

	"github.com/goppca/goppca/bench/internal/chart"
	"github.com/goppca/goppca/bench/internal/cli"
	"github.com/goppca/goppca/bench/internal/machine"
	"github.com/goppca/goppca/bench/internal/workload"
)

func main() { cli.Main((&study{share: machine.Share}).run) }

// A study is the settings of a run, and the points measured so far.
type study struct {
	base             workload.Workload // all but D
	minD, maxD, step int
	rounds           int
	withMap          bool
	tol              float64
	limit, budget    time.Duration
	share            func() float64 // measures the load, as machine.Share does

	sweeps []*sweep
}

func (s *study) run(ctx context.Context, args []string, stdout, stderr io.Writer) error {
	s.base.Name = "study"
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
	flags.DurationVar(&s.budget, "budget", 200*time.Millisecond, "`time` to spend repeating each fit, over all rounds")
	flags.IntVar(&s.rounds, "rounds", 5, "`number` of visits to each point")
	flags.BoolVar(&s.withMap, "map", true, "sweep n too, on the first backend")
	names := flags.String("backends", "all", "comma-separated `backends`")
	out := flags.String("out", "out/study", "`directory` for the results")
	if err := cli.Parse(flags, args, 0); err != nil {
		return err
	}
	backends, err := machine.Backends(*names)
	if err != nil {
		return err
	}
	if err := s.check(); err != nil {
		return err
	}
	s.withMap = s.withMap && s.base.Missing == 0

	for i := 0; i < len(backends) && err == nil; i++ {
		s.sweeps = append(s.sweeps, &sweep{backend: backends[i]})
		err = s.measure(ctx, s.sweeps[i], s.shapes(s.withMap && i == 0), stderr)
	}
	// An interrupt keeps the points measured so far.
	if err := errors.Join(err, cli.WriteCSV(filepath.Join(*out, "points.csv"), s.csv(false))); err != nil {
		return err
	}
	answer, details := s.report()
	figures := map[string]chart.Figure{"time.png": s.timeFigure(), "memory.png": s.figure("extra memory, MB", megabytes, 0)}
	if s.withMap {
		figures["map.png"], err = s.mapFigure(), cli.WriteCSV(filepath.Join(*out, "map.csv"), s.csv(true))
	}
	for name, figure := range figures {
		err = errors.Join(err, figure.Save(filepath.Join(*out, name)))
	}
	for name, text := range map[string]string{"study.md": answer + details, "answer.md": answer} {
		err = errors.Join(err, cli.WriteFile(filepath.Join(*out, name), []byte(text)))
	}
	_, printErr := io.WriteString(stdout, answer+details)
	return errors.Join(err, printErr)
}

// sizes returns the d of the sweep.
func (s *study) sizes() (sizes []int) {
	for d := s.minD; d <= s.maxD; d *= s.step {
		sizes = append(sizes, d)
	}
	return sizes
}

// mapStep is the least factor between the map's neighbouring n, and d.
const mapStep = 4

func (s *study) mapSizes() (sizes []int) {
	for _, d := range s.sizes() {
		if sizes == nil || d >= mapStep*sizes[len(sizes)-1] {
			sizes = append(sizes, d)
		}
	}
	return sizes
}

// mapRows returns the n of the map: two steps below the sweep's, and three above.
func (s *study) mapRows() (rows []int) {
	for power := -2.0; power <= 3; power++ {
		if n := int(float64(s.base.N) * math.Pow(mapStep, power)); n > s.base.K+1 && (power == 0 || s.onMap(n, s.minD)) {
			rows = append(rows, n)
		}
	}
	return rows
}

// onMap keeps the map's matrices a step smaller than the sweep's largest, so
// that it costs less than the sweep.
func (s *study) onMap(n, d int) bool { return mapStep*n*d <= s.base.N*s.maxD }

func (s *study) shapes(withMap bool) (shapes []shape) {
	for _, d := range s.sizes() {
		shapes = append(shapes, shape{s.base.N, d})
	}
	for _, n := range s.mapRows() {
		for _, d := range s.mapSizes() {
			if withMap && n != s.base.N && s.onMap(n, d) {
				shapes = append(shapes, shape{n, d})
			}
		}
	}
	return shapes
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
	case s.rounds < 3:
		return fmt.Errorf("-rounds is %d: an interval needs at least 3", s.rounds)
	case !(s.tol > 0) || s.limit <= 0:
		return errors.New("-tol and -cap must be positive")
	}
	return nil
}
