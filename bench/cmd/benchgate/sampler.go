package main

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"os/exec"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/goppca/goppca/bench/internal/results"
	"github.com/goppca/goppca/bench/internal/revision"
)

var sideNames = [2]string{"old", "new"}

// A sampler runs two revisions' benchmarks in pairs.
type sampler struct {
	*gate
	plan
	log io.Writer

	all      []*metric
	shared   []*benchmark // those that both sides have
	compared int          // the metrics of shared
	failures []string
	output   [2][]byte
}

// A benchmark is the metrics under one name in one package.
type benchmark struct {
	suite   *revision.Suite
	name    string
	metrics []*metric
	rounds  int
	spent   time.Duration // on rounds of its own
	doubt   float64
}

// compare gives every benchmark the planned rounds, a package at a time so that
// they share its set-up. Then it runs those in doubt singly, which puts the two
// runs of a pair as close in time as they can be.
func (s *sampler) compare(ctx context.Context, suites []*revision.Suite) (*report, error) {
	err := s.discover(ctx, suites)
	for round := 2; round <= s.rounds && err == nil && s.failures == nil && s.shared != nil; round++ {
		fmt.Fprintf(s.log, "round %d of %d\n", round, s.rounds)
		for _, suite := range suites {
			own := slices.DeleteFunc(slices.Clone(s.shared), func(b *benchmark) bool { return b.suite != suite })
			if err == nil && len(own) > 0 {
				err = s.round(ctx, s.bench, own...)
			}
		}
	}
	if err == nil {
		err = s.resolve(ctx)
	}
	return s.judge(s.all, s.failures, func(m *metric) comparison {
		c, _ := s.sequential(m, s.compared)
		return c
	}), err
}

// discover runs the first round, which tells what benchmarks each side has.
func (s *sampler) discover(ctx context.Context, suites []*revision.Suite) error {
	fmt.Fprintf(s.log, "round 1 of %d\n", s.rounds)
	var keys []results.Key
	for _, suite := range suites {
		files, err := s.pair(ctx, suite, s.bench)
		if err != nil {
			return err
		}
		metrics, err := s.metrics(files[0], files[1])
		if err != nil {
			return err
		}
		s.all, keys = append(s.all, metrics...), slices.Concat(keys, files[0].Keys, files[1].Keys)
		named := map[string]*benchmark{}
		for _, m := range metrics {
			if m.old == nil || m.new == nil {
				continue
			}
			if named[m.Name] == nil {
				named[m.Name] = &benchmark{suite: suite, name: m.Name, rounds: 1, doubt: 1}
				s.shared = append(s.shared, named[m.Name])
			}
			m.old, m.new = []float64{median(m.old)}, []float64{median(m.new)}
			named[m.Name].metrics = append(named[m.Name].metrics, m)
			s.compared++
		}
	}
	if len(keys) == 0 || s.failures != nil {
		return nil
	}
	return s.checkUnits(keys)
}

// resolve adds rounds while any benchmark is in doubt. Each gets time in
// proportion to its doubt, so that a short budget goes to the likely regressions.
func (s *sampler) resolve(ctx context.Context) error {
	const reportEvery = 15 * time.Second
	start, reported := time.Now(), time.Time{}
	for s.failures == nil {
		open := slices.DeleteFunc(slices.Clone(s.shared), func(b *benchmark) bool { return b.doubt == 0 || b.rounds >= s.maxRounds })
		if len(open) == 0 || time.Since(start) >= s.budget {
			break
		}
		if time.Since(reported) >= reportEvery {
			fmt.Fprintf(s.log, "more rounds for %d in doubt\n", len(open))
			reported = time.Now()
		}
		b := slices.MinFunc(open, func(a, b *benchmark) int { return cmp.Compare(a.spent.Seconds()/a.doubt, b.spent.Seconds()/b.doubt) })
		begin := time.Now()
		if err := s.round(ctx, only(b.name), b); err != nil {
			return err
		}
		b.spent += time.Since(begin)
	}
	return nil
}

var procsSuffix = regexp.MustCompile(`-\d+$`)

// only returns the -test.bench pattern for one benchmark. A last "-N" may be
// GOMAXPROCS, or part of the name.
func only(name string) string {
	quoted := procsSuffix.ReplaceAllString(regexp.QuoteMeta("Benchmark"+name), "($0)?")
	return "^" + strings.ReplaceAll(quoted, "/", "$/^") + "$"
}

// round adds a pair of samples to benchmarks of one package, which pattern selects.
func (s *sampler) round(ctx context.Context, pattern string, benchmarks ...*benchmark) error {
	files, err := s.pair(ctx, benchmarks[0].suite, pattern)
	if err != nil {
		return err
	}
	for _, b := range benchmarks {
		b.rounds, b.doubt = b.rounds+1, 0
		for _, m := range b.metrics {
			if before, after := samples(files[0], m.Key), samples(files[1], m.Key); before != nil && after != nil {
				m.old, m.new = append(m.old, median(before)), append(m.new, median(after))
			}
			_, doubt := s.sequential(m, s.compared)
			b.doubt = max(b.doubt, doubt)
		}
	}
	return nil
}

// samples returns the values of key. A benchmark that runs alone lacks the
// configuration lines that others printed, so its name is enough if unambiguous.
func samples(f *results.File, key results.Key) []float64 {
	if values := f.Samples[key]; values != nil {
		return values
	}
	named := slices.DeleteFunc(slices.Clone(f.Keys), func(k results.Key) bool { return k.Name != key.Name || k.Unit != key.Unit })
	if len(named) != 1 {
		return nil
	}
	return f.Samples[named[0]]
}

// pair runs both sides once. Their order is random, so that no rhythm of the
// machine's load can favour one.
func (s *sampler) pair(ctx context.Context, suite *revision.Suite, pattern string) (files [2]*results.File, err error) {
	for _, side := range rand.Perm(2) {
		if files[side], err = s.once(ctx, suite, side, pattern); err != nil {
			break
		}
	}
	return files, err
}

// gluedResult matches a result that follows what a benchmark printed without a newline.
var gluedResult = regexp.MustCompile(`(?m)^(.*?)(Benchmark\S*\s*\t\s*\d+\t)`)

func (s *sampler) once(ctx context.Context, suite *revision.Suite, side int, pattern string) (*results.File, error) {
	binary := suite.Sides[side]
	if binary.Path == "" {
		return &results.File{}, nil
	}
	// With -test.v a result is printed in one piece, whatever the benchmark prints.
	flags := []string{"-test.run=^$", "-test.v", "-test.benchmem", "-test.bench=" + pattern, "-test.benchtime=" + s.benchtime}
	cmd := exec.CommandContext(ctx, binary.Path, append(flags, s.testFlags...)...)
	var stdout, stderr bytes.Buffer
	cmd.Dir, cmd.Stdout, cmd.Stderr = binary.Dir, &stdout, &stderr
	cmd.WaitDelay = time.Second // for children of the benchmark that keep its output open
	runErr := cmd.Run()
	if ctx.Err() != nil {
		return nil, ctx.Err()
	}
	label := fmt.Sprintf("%s (%s)", suite.Package, sideNames[side])
	if cause, _, usage := strings.Cut(stderr.String(), "\nUsage of "); runErr != nil && usage {
		return nil, fmt.Errorf("%s: %s", label, cause)
	}
	text := gluedResult.ReplaceAll(stdout.Bytes(), []byte("$1\n$2"))
	s.output[side] = append(s.output[side], text...)
	f, err := results.Parse(label, text, s.ignore)
	if err != nil {
		return nil, err
	}
	if runErr != nil && !errors.Is(runErr, exec.ErrWaitDelay) {
		fmt.Fprintf(s.log, "%s%s", &stdout, &stderr)
		f.Failures = append(f.Failures, fmt.Sprintf("%s: %v", label, runErr))
	}
	s.failures = append(s.failures, f.Failures...)
	return f, nil
}
