// Cores measures how the library's work would be shared among more cores than
// the machine has, and projects the speed-up.
//
//	cores [-routes fit,score] [-workloads tall,3000x500x20] [-workers 16,64] [-sites]
//
// It runs each job with that many workers, but one after another on one thread,
// and times every worker's part of every parallel loop. docs/harness.md explains
// the columns.
package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"os"
	"runtime/pprof"
	"slices"
	"strconv"
	"strings"

	"github.com/goppca/goppca/bench/internal/cli"
	"github.com/goppca/goppca/bench/internal/machine"
	"github.com/goppca/goppca/bench/internal/markdown"
	"github.com/goppca/goppca/bench/internal/workload"
)

func main() { cli.Main(run) }

type settings struct {
	workers []int
	runs    int
	sites   bool
	log     io.Writer
}

func run(ctx context.Context, args []string, stdout, stderr io.Writer) error {
	s := settings{workers: []int{16, 64}, log: stderr}
	var names []string
	for _, r := range routes {
		names = append(names, r.name)
	}
	flags := cli.Flags("cores [flags]", stderr)
	chosen := flags.String("routes", strings.Join(names, ","), "comma-separated `routes`")
	list := flags.String("workloads", "", "comma-separated `workloads` in place of each route's own")
	profile := flags.String("cpuprofile", "", "write a profile to this `file`, with the label workers on the jobs' samples")
	flags.Func("workers", "comma-separated `counts` of workers (default 16,64)", s.setWorkers)
	flags.IntVar(&s.runs, "runs", 3, "`number` of runs, of which each task's median counts")
	flags.BoolVar(&s.sites, "sites", false, "list the loops that would take longest")
	if err := cli.Parse(flags, args, 0); err != nil {
		return err
	}
	if s.runs < 1 {
		return errors.New("-runs must be at least 1")
	}
	if *profile != "" {
		f, err := os.Create(*profile)
		if err != nil {
			return err
		}
		defer f.Close()
		if err := pprof.StartCPUProfile(f); err != nil {
			return err
		}
		defer pprof.StopCPUProfile()
	}

	var rows [][]string
	for name := range strings.SplitSeq(*chosen, ",") {
		i := slices.Index(names, name)
		if i < 0 {
			return fmt.Errorf("unknown route %q: want some of %s", name, strings.Join(names, ", "))
		}
		set, err := workload.Select(cmp.Or(*list, routes[i].workloads))
		if err != nil {
			return err
		}
		for _, w := range set {
			switch row, err := s.measure(ctx, routes[i], w); {
			case errors.Is(err, fs.ErrNotExist):
				fmt.Fprintln(stderr, "skipping:", err)
			case err != nil:
				return fmt.Errorf("%s of %s: %w", name, w.Name, err)
			default:
				rows = append(rows, row)
			}
		}
	}
	header := []string{"route", "workload", "one worker"}
	for _, workers := range s.workers {
		header = append(header, fmt.Sprint(workers, ": serial"), "balance", "work", "projected")
	}
	_, err := fmt.Fprintf(stdout, "%s\nMeasured on %s.\n", markdown.Table(header, rows), markdown.Escape(machine.Describe()))
	return err
}

func (s *settings) setWorkers(list string) error {
	s.workers = nil
	for text := range strings.SplitSeq(list, ",") {
		count, err := strconv.Atoi(text)
		if err != nil || count < 2 || count > 1024 {
			return errors.New("want numbers from 2 to 1024")
		}
		s.workers = append(s.workers, count)
	}
	return nil
}

// measure returns a row of the table.
func (s settings) measure(ctx context.Context, r route, w workload.Workload) (row []string, err error) {
	x, err := w.Matrix()
	if err != nil {
		return nil, err
	}
	var alone float64
	for _, workers := range append([]int{1}, s.workers...) {
		do, err := r.prepare(ctx, x, w.K, workers)
		if err != nil {
			return nil, err
		}
		var t *task
		var method string
		pprof.Do(ctx, pprof.Labels("workers", fmt.Sprint("w", workers)), func(context.Context) {
			t, err = record(s.runs, now, func() (err error) {
				method, err = do()
				return err
			})
		})
		if err != nil {
			return nil, err
		}
		c := t.cost(0)
		if workers == 1 {
			name := r.name
			if name == "fit" {
				name += ", by " + method
			}
			alone, row = c.work, []string{name, w.Name, markdown.Number(1000*c.work, " ms")}
			continue
		}
		balance := "-"
		if len(t.loops) > 0 {
			balance = fmt.Sprintf("%.0f%%", 100*(c.work-t.serial())/float64(workers)/(c.span-t.serial()))
		}
		row = append(row, fmt.Sprintf("%.1f%%", 100*t.serial()/c.work), balance,
			fmt.Sprintf("%.2f×", c.work/alone), fmt.Sprintf("%.1f×", alone/t.cost(1).span))
		if s.sites {
			fmt.Fprintf(s.log, "%s of %s with %d workers:\n%s\n", r.name, w.Name, workers, sites(t))
		}
	}
	return row, nil
}

// sites tabulates the job's outermost loops by where they start, longest first.
func sites(t *task) string {
	const serial, shown = "outside any loop", 8
	costs, counts := map[string]cost{serial: {t.serial(), t.serial()}}, map[string]int{}
	for _, l := range t.loops {
		costs[l.site] = costs[l.site].plus(l.cost(1))
		counts[l.site]++
	}
	order := slices.SortedFunc(maps.Keys(costs), func(a, b string) int { return cmp.Compare(costs[b].span, costs[a].span) })
	var rows [][]string
	for _, site := range order[:min(shown, len(order))] {
		c := costs[site]
		rows = append(rows, []string{site, strconv.Itoa(counts[site]), markdown.Number(1000*c.work, " ms"), markdown.Number(1000*c.span, " ms")})
	}
	return markdown.Table([]string{"site", "loops", "work", "projected"}, rows)
}
