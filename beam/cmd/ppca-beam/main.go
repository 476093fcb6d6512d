// Command ppca-beam fits a model to sharded files on an Apache Beam runner.
// docs/beam.md is its manual.
package main

import (
	"bytes"
	"cmp"
	"context"
	"encoding/csv"
	"errors"
	"flag"
	"fmt"
	"io"
	"os"
	"os/signal"
	"runtime"
	"slices"
	"strings"
	"syscall"

	"github.com/apache/beam/sdks/v2/go/pkg/beam"
	"github.com/apache/beam/sdks/v2/go/pkg/beam/io/filesystem"
	"github.com/apache/beam/sdks/v2/go/pkg/beam/log"
	"github.com/apache/beam/sdks/v2/go/pkg/beam/options/jobopts"
	"github.com/apache/beam/sdks/v2/go/pkg/beam/runners"
	"github.com/apache/beam/sdks/v2/go/pkg/beam/x/beamx"

	ppcabeam "github.com/goppca/goppca/beam"
	"github.com/goppca/goppca/internal/atomicfile"
	"github.com/goppca/goppca/ppca"
)

// A job is what the flags ask for.
type job struct {
	input, output, scratch string
	k                      int
	options                ppca.Options
	reading                ppcabeam.Reading
}

func (j *job) declare(f *flag.FlagSet) {
	f.StringVar(&j.input, "input", "", "fit the files that match `GLOB`")
	f.IntVar(&j.k, "k", -1, "fit `K` components")
	f.StringVar(&j.output, "output", "", "save the model as JSON in `FILE`")
	f.StringVar(&j.scratch, "scratch", "", "pass each job's sums through this `FOLDER`, which the workers must share (default: a temporary one, for workers on this machine)")
	f.BoolVar(&j.options.Scale, "scale", false, "standardise the features")
	f.TextVar(&j.options.Noise, "noise", ppca.Isotropic, "noise `MODEL`: isotropic (PPCA) or diagonal (factor analysis)")
	f.TextVar(&j.options.Prior, "prior", ppca.PriorAuto, "`PRIOR` for data with holes: auto (variational Bayes) or none (maximum likelihood)")
	f.IntVar(&j.options.Groups, "groups", 1, "fit a mixture of `G` groups")
	f.TextVar(&j.options.Method, "method", ppca.MethodAuto, "`ALGORITHM`: auto, svd, gram or em")
	f.Float64Var(&j.options.Tol, "tol", 0, "stop within `TOL` of the maximum log-likelihood, per observed cell (default 1e-6)")
	f.IntVar(&j.options.MaxIter, "max-iter", 0, "stop after `N` iterations (default 2000)")
	f.Uint64Var(&j.options.Seed, "seed", 0, "start the random numbers from `N`")
	columns := func(to *[]string) func(string) error {
		return func(list string) error {
			names, err := csv.NewReader(strings.NewReader(list)).Read() // so that a name in quotes may hold a comma
			*to = append(*to, names...)
			return err
		}
	}
	f.Func("drop", "leave out these `COLUMNS`, by name, number, range or pattern", columns(&j.reading.Drop))
	f.Func("keep", "treat these `COLUMNS` as features, even if they look like labels", columns(&j.reading.Keep))
	f.Func("na", "read `TEXT` as a missing value too; may be repeated", func(text string) error {
		j.reading.NA = append(j.reading.NA, text)
		return nil
	})
}

func main() {
	var j job
	j.declare(flag.CommandLine)
	flag.StringVar(&log.LogLevel, "log-level", "warn", "show Beam's messages from this `LEVEL` up: debug, info, warn or error")
	flag.Parse()
	beam.Init() // a worker does not return from this
	if j.input == "" || j.output == "" || j.k < 0 || flag.NArg() > 0 {
		fmt.Fprintln(os.Stderr, "usage: ppca-beam --input 'GLOB' --k K --output MODEL [FLAGS]\nQuote the glob, so that the shell leaves it alone. --help lists the flags.")
		os.Exit(2)
	}
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	err := j.run(ctx, os.Stderr)
	stop()
	if err != nil {
		fmt.Fprintln(os.Stderr, "ppca-beam:", err)
		if errors.Is(err, errUnconverged) {
			os.Exit(3)
		}
		os.Exit(1)
	}
}

var errUnconverged = errors.New("the fit did not converge; the model is that of the last iteration")

func (j job) run(ctx context.Context, notes io.Writer) error {
	shards, err := ppcabeam.Find(ctx, j.input, j.reading)
	if err != nil {
		return err
	}
	if slices.ContainsFunc(shards.Paths, func(path string) bool { return sameFile(path, j.output) }) {
		return fmt.Errorf("%s is an input, and will not be overwritten", j.output)
	}
	out, err := create(ctx, j.output) // now, so that a bad path does not waste a long fit
	if err != nil {
		return err
	}
	defer out.Abort()
	if j.scratch == "" && !workersAreLocal() {
		return errors.New("--scratch must name a folder that the runner's workers share with this machine")
	}
	temporary, remove, err := ownTempDir()
	if err != nil {
		return err
	}
	defer remove()
	j.scratch = cmp.Or(j.scratch, temporary)

	m, err := j.fit(ctx, shards, notes)
	if err != nil {
		return err
	}
	if err := m.Save(out); err != nil {
		return err
	}
	if err := out.Commit(); err != nil || m.Summary().Converged {
		return err
	}
	return errUnconverged
}

func (j job) fit(ctx context.Context, shards ppcabeam.Shards, notes io.Writer) (*ppca.Model, error) {
	j.options.Progress = func(p ppca.Progress) {
		fmt.Fprintf(notes, "ppca-beam: iteration %d, log-likelihood %.10g\n", p.Iteration, p.LogLikelihood)
	}
	driver := ppcabeam.Driver{
		Rows:    func(s beam.Scope) beam.PCollection { return ppcabeam.Read(s, shards) },
		Run:     beamx.Run,
		Scratch: j.scratch,
	}
	m, err := driver.Fit(ctx, len(shards.Features), j.k, &j.options)
	if column, ok := errors.AsType[*ppca.ColumnError](err); ok {
		return nil, fmt.Errorf("column %q %s; --drop leaves it out", shards.Features[column.Column], column.Cause)
	} else if err != nil {
		return nil, err
	}
	s := m.Summary()
	fmt.Fprintf(notes, "ppca-beam: fitted %d rows × %d features from %d files, %d missing, by %v; log-likelihood %.10g\n",
		s.Rows, len(shards.Features), len(shards.Paths), s.Missing, s.Method, s.LogLikelihood)
	return m.WithMissingMarks(j.reading.NA).WithFeatures(shards.Features)
}

// ownTempDir gives the process a temporary folder of its own, until remove is
// called. Beam leaves a file in os.TempDir for every job.
func ownTempDir() (dir string, remove func(), err error) {
	if dir, err = os.MkdirTemp("", "ppca-beam-"); err != nil {
		return "", nil, err
	}
	variable, shared := "TMPDIR", os.TempDir()
	if runtime.GOOS == "windows" {
		variable = "TMP"
	}
	return dir, func() {
		os.Setenv(variable, shared)
		os.RemoveAll(dir)
	}, os.Setenv(variable, dir)
}

func workersAreLocal() bool {
	prism := slices.Contains([]string{"", "prism", "PrismRunner"}, *runners.Runner)
	return jobopts.IsLoopback() || prism && *jobopts.Endpoint == "" && *jobopts.EnvironmentType == ""
}

func sameFile(p, q string) bool {
	a, errA := os.Stat(p)
	b, errB := os.Stat(q)
	return p == q || errA == nil && errB == nil && os.SameFile(a, b)
}

// An output appears whole, at Commit, or not at all.
type output interface {
	io.Writer
	Commit() error
	Abort()
}

func create(ctx context.Context, path string) (output, error) {
	if !strings.Contains(path, "://") {
		return atomicfile.Create(path)
	}
	fs, err := filesystem.New(ctx, path)
	return &object{ctx: ctx, fs: fs, path: path}, err
}

// An object is an output in a store, such as GCS, whose writes are atomic.
type object struct {
	bytes.Buffer
	ctx  context.Context
	fs   filesystem.Interface
	path string
}

func (o *object) Commit() error { return filesystem.Write(o.ctx, o.fs, o.path, o.Bytes()) }
func (o *object) Abort()        { o.fs.Close() }
