package main

import (
	"cmp"
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/goppca/goppca/bench/internal/cli"
	"github.com/goppca/goppca/bench/internal/revision"
)

// A plan is what the flags of "benchgate run" ask for.
type plan struct {
	base, tags, bench, benchtime string
	packages, testFlags          []string
	rounds, maxRounds            int
	budget                       time.Duration
	out, history                 string
}

func (p *plan) parse(flags *flag.FlagSet, args []string) error {
	flags.StringVar(&p.base, "base", "", "the git `revision` to compare the working tree with (default HEAD; with -history, the latest commit recorded)")
	flags.StringVar(&p.bench, "bench", ".", "run the benchmarks that this `regexp` matches, as for go test")
	flags.StringVar(&p.benchtime, "benchtime", "100ms", "the `length` of each sample, as for go test")
	flags.StringVar(&p.tags, "tags", "", "build `tags`, as for go test")
	flags.IntVar(&p.rounds, "rounds", 10, "the `number` of rounds that every benchmark gets")
	flags.IntVar(&p.maxRounds, "max-rounds", 400, "the `number` of rounds that a benchmark in doubt may get")
	flags.DurationVar(&p.budget, "budget", 10*time.Minute, "the longest `time` to spend on benchmarks in doubt")
	flags.StringVar(&p.out, "out", "", "keep the runs' output as old.txt and new.txt in this `directory`")
	flags.StringVar(&p.history, "history", "", "record the ratios of the times in this CSV `file`, for benchhistory")
	if i := slices.Index(args, "-args"); i >= 0 {
		args, p.testFlags = args[:i], args[i+1:]
	}
	for { // as with go test, flags may follow the packages
		if err := flags.Parse(args); err != nil {
			return err
		}
		if flags.NArg() == 0 {
			break
		}
		p.packages, args = append(p.packages, flags.Arg(0)), flags.Args()[1:]
	}
	if p.packages == nil {
		p.packages = []string{"./..."}
	}
	if p.rounds < 1 || p.maxRounds < p.rounds {
		return fmt.Errorf("-rounds is %d: want from 1 to -max-rounds (%d)", p.rounds, p.maxRounds)
	}
	return nil
}

// compareRevisions builds the base and the working tree, and judges their runs.
func (g *gate) compareRevisions(ctx context.Context, flags *flag.FlagSet, args []string, log io.Writer) (*report, error) {
	var p plan
	if err := p.parse(flags, args); err != nil {
		return nil, err
	}
	repo, err := revision.Open(ctx)
	if err != nil {
		return nil, err
	}
	commit, usualBase := "", "HEAD"
	if p.history != "" {
		if !slices.Contains(g.units, "sec/op") {
			return nil, errors.New("-history records times, so -units must include sec/op")
		}
		if commit, usualBase, err = placeInHistory(ctx, repo, p.history); err != nil {
			return nil, err
		}
	}
	p.base = cmp.Or(p.base, usualBase)
	base, err := repo.Resolve(ctx, p.base)
	if err != nil {
		return nil, err
	}
	if commit == revision.Short(base) {
		return nil, fmt.Errorf("-history has nothing to record: the working tree's code is that of %s", p.base)
	}
	scratch, err := os.MkdirTemp("", "benchgate-")
	if err != nil {
		return nil, err
	}
	defer os.RemoveAll(scratch)
	fmt.Fprintf(log, "building %s (%s) and the working tree\n", p.base, revision.Short(base))
	suites, err := repo.Build(ctx, base, scratch, p.tags, p.packages)
	if err != nil {
		return nil, err
	}

	s := &sampler{gate: g, plan: p, log: log}
	r, err := s.compare(ctx, suites)
	if ctx.Err() != nil {
		return nil, errors.New("interrupted")
	} else if err != nil {
		return nil, err
	}
	if len(r.Findings) == 0 && r.Pass {
		return nil, fmt.Errorf("no benchmark in %s matches %q", strings.Join(p.packages, " "), p.bench)
	}
	if p.history != "" && s.failures == nil {
		err = s.record(r, p.history, commit, revision.Short(base))
	}
	if p.out != "" {
		for side, name := range sideNames {
			err = errors.Join(err, cli.WriteFile(filepath.Join(p.out, name+".txt"), s.output[side]))
		}
	}
	return r, err
}
