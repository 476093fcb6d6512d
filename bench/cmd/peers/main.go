// Peers times goppca beside other libraries on the same matrices, and prints a
// Markdown table for each suite and backend.
//
//	peers [-suites fit,holes] [-workloads tall,3000x500x20] [-backends simd,openblas]
//
// A peer that is not installed leaves its columns empty.
package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"strings"
	"time"

	"gonum.org/v1/gonum/mat"

	"github.com/goppca/goppca/backend"
	"github.com/goppca/goppca/bench/internal/cli"
	"github.com/goppca/goppca/bench/internal/machine"
	"github.com/goppca/goppca/bench/internal/markdown"
	"github.com/goppca/goppca/bench/internal/workload"
)

func main() { cli.Main(run) }

// settings are what the flags say about every job.
type settings struct {
	workloads       string
	backends        []backend.Backend
	budget          time.Duration
	python, rscript string
	log             io.Writer
}

// A job is one workload, ready for either side of a suite.
type job struct {
	*settings
	workload.Workload
	workload.Cells
	x       *mat.Dense // the view, if it is float64
	backend backend.Backend
}

func run(ctx context.Context, args []string, stdout, stderr io.Writer) error {
	s := &settings{log: stderr}
	flags := cli.Flags("peers [flags]\n\nSuites:\n"+suiteHelp(), stderr)
	suiteList := flags.String("suites", "fit", "comma-separated `suites`, or all")
	backendList := flags.String("backends", "simd", "comma-separated `backends`, or all")
	flags.StringVar(&s.workloads, "workloads", "", "comma-separated `workloads` in place of each suite's own: complete, missing, grid, unseen, hard, float32, bytes, sparse,\na member such as tall, or NxDxK, each with any of :rank= :decay= :noise= :missing= :seed= :storage= :density=")
	flags.DurationVar(&s.budget, "budget", 500*time.Millisecond, "`time` to spend repeating each measurement")
	flags.StringVar(&s.python, "python", cmp.Or(os.Getenv("PYTHON"), "python3"), "a `python` with scikit-learn; PYTHON sets the default")
	flags.StringVar(&s.rscript, "rscript", "Rscript", "an `Rscript` with pcaMethods")
	streamMB := flags.Int("stream", 512, "`megabytes` read to measure the memory limit")
	if err := cli.Parse(flags, args, 0); err != nil {
		return err
	}
	chosen, err := selectSuites(*suiteList)
	if err != nil {
		return err
	}
	if s.backends, err = machine.Backends(*backendList); err != nil {
		return err
	}
	sets := make([][]workload.Workload, len(chosen))
	for i, suite := range chosen {
		if sets[i], err = workload.Select(cmp.Or(s.workloads, suite.workloads)); err != nil {
			return err
		}
	}

	if core := os.Getenv("OPENBLAS_CORETYPE"); core != "" {
		fmt.Fprintf(stderr, "OPENBLAS_CORETYPE holds the peers to %s, which may not be their fastest\n", core)
	}
	limits := machine.MeasureLimits(s.budget, *streamMB<<20)
	for i, suite := range chosen {
		rows, err := s.measure(ctx, suite, sets[i])
		if err != nil {
			return fmt.Errorf("%s: %w", suite.name, err)
		}
		for _, be := range s.backends {
			if name := be.Info().Name; rows[name] != nil {
				fmt.Fprintf(stdout, "**%s, on %s**\n\n%s\n", markdown.Escape(suite.title), name, table(rows[name], limits))
			}
		}
	}
	_, err = fmt.Fprintf(stdout, "Measured on %s; limits %.0f GFLOPS and %.0f GB/s.\n",
		markdown.Escape(machine.Describe()), limits.Flops/1e9, limits.Bytes/1e9)
	return err
}

// measure runs a suite and returns its rows by backend.
func (s *settings) measure(ctx context.Context, suite suite, set []workload.Workload) (map[string][]row, error) {
	rows := map[string][]row{}
	for _, w := range set {
		if !suite.takes(w) {
			fmt.Fprintf(s.log, "%s: skipping %s, which does not suit it\n", suite.name, w.Name)
			continue
		}
		cells, err := w.Stored()
		if errors.Is(err, fs.ErrNotExist) {
			fmt.Fprintf(s.log, "%s: skipping: %v\n", suite.name, err)
			continue
		} else if err != nil {
			return nil, err
		}
		x, _ := cells.View.(*mat.Dense)
		if err := (job{settings: s, Workload: w, Cells: cells, x: x}).compare(ctx, suite, rows); err != nil {
			return nil, fmt.Errorf("%s: %w", w.Name, err)
		}
	}
	return rows, nil
}

// compare times both sides on each backend, and adds the outcome to rows.
func (j job) compare(ctx context.Context, suite suite, rows map[string][]row) error {
	var peers []result
	for i, be := range j.backends {
		j.backend = be
		ours, err := suite.ours(ctx, j)
		if err != nil {
			return err
		}
		if suite.peer != nil && (i == 0 || suite.peerIsUs) {
			peers, err = suite.peer(ctx, j)
			if errors.Is(err, errNotInstalled) {
				fmt.Fprintf(j.log, "%s: %v\n", suite.name, err)
			} else if err != nil {
				return err
			}
		}
		r, err := j.judge(ctx, ours, peers)
		if err != nil {
			return err
		}
		rows[be.Info().Name] = append(rows[be.Info().Name], r)
		fmt.Fprintf(j.log, "%s: %s on %s: %s\n", suite.name, j.Name, be.Info().Name, progress(ours, peers))
	}
	return nil
}

func progress(ours result, peers []result) string {
	var times []string
	for _, r := range append([]result{ours}, peers...) {
		times = append(times, strings.TrimSpace(r.solver+" "+milliseconds(r.seconds)))
	}
	return strings.Join(times, ", ")
}
