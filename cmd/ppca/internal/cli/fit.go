package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"strconv"

	"github.com/spf13/cobra"

	"github.com/goppca/goppca/internal/table"
	"github.com/goppca/goppca/ppca"
)

func init() { register(fitCommand) }

// fitFlags are the options of a command that fits a model.
type fitFlags struct {
	k       int
	auto    automatic
	options ppca.Options
	curves  transformFlags
	backend string
	reading table.Options
	long    longFitFlags
	observe func(ppca.Progress) // or nil

	unscaled    bool                   // --scale=false was given
	covariance  uint                   // if positive, the table is the covariance of this many rows
	calibration *ppca.CalibrateOptions // or nil for a plain fit
	aside       *setAside              // by --robust; nil in a command without it
}

func (f *fitFlags) add(cmd *cobra.Command) {
	cmd.Flags().VarP(componentsFlag{countOrAuto{&f.k, &f.auto.k}, &f.auto.share}, "components", "k", "fit `K` components; auto chooses, as ppca select does; 0.9 or 90% keeps that share of the variance")
	_ = cmd.MarkFlagRequired("components") // the flag exists
	f.addForm(cmd)
}

// addForm adds every flag but -k.
func (f *fitFlags) addForm(cmd *cobra.Command) {
	flags := cmd.Flags()
	flags.BoolFunc("scale", "standardise the features, so that their units do not matter (default with --noise diagonal)", func(text string) (err error) {
		f.options.Scale, err = strconv.ParseBool(text)
		f.unscaled = !f.options.Scale
		return err
	})
	choiceFlag(cmd, &f.options.Noise, "noise", "isotropic", byName(ppca.Isotropic, ppca.Diagonal),
		"noise model: isotropic (PPCA) or diagonal (factor analysis)")
	choiceFlag(cmd, &f.options.Prior, "prior", "auto", byName(ppca.PriorAuto, ppca.PriorNone),
		"auto keeps a fit with holes from overfitting, and widens error bars by the fit's own error; none is plain maximum likelihood")
	f.curves.add(cmd)
	f.options.Groups = 1
	flags.Var(countOrAuto{&f.options.Groups, &f.auto.groups}, "groups", "fit a mixture of `G` groups; auto chooses")
	flags.IntVar(&f.options.Starts, "starts", 0, "try `N` starts of a mixture, a factor analysis or a fit with holes (default: by their cost)")
	choiceFlag(cmd, &f.options.Method, "method", "auto",
		byName(ppca.MethodAuto, ppca.MethodSVD, ppca.MethodGram, ppca.MethodKrylov, ppca.MethodEM, ppca.MethodTextbookEM),
		"algorithm: auto, svd, gram, krylov, em or textbook-em")
	backendFlag(cmd, &f.backend)
	flags.Float64Var(&f.options.Tol, "tol", 0, "stop iterating within `TOL` of the maximum log-likelihood, per observed cell (default 1e-6)")
	flags.IntVar(&f.options.MaxIter, "max-iter", 0, "stop after `N` iterations (default 2000)")
	flags.Uint64Var(&f.options.Seed, "seed", 0, "start the random numbers from `N`")
	readingFlags(cmd, &f.reading)
}

func byName[T fmt.Stringer](values ...T) map[string]T {
	words := map[string]T{}
	for _, v := range values {
		words[v.String()] = v
	}
	return words
}

// check finds the faults that need no data, before any is read.
func (f *fitFlags) check() error {
	if f.k < 0 || f.options.MaxIter < 0 || f.options.Starts < 0 || !(f.options.Tol >= 0) || f.options.Groups < 1 {
		return usagef("-k, --starts, --max-iter and --tol cannot be negative, and --groups is at least 1")
	}
	_, err := newBackend(f.backend)
	return cmp.Or(err, f.checkRobust())
}

// fitFlagsLike returns the options that fit a model of the same form as m.
func fitFlagsLike(m *ppca.Model, backend string) *fitFlags {
	f := &fitFlags{backend: backend, options: ppca.Options{Noise: m.Noise(), Prior: m.Prior(), Groups: m.Groups(), Scale: m.Scale() != nil, Robust: m.Summary().Robust}}
	f.options.Transforms = m.Transforms()
	_, f.k = m.Dims()
	return f
}

func fitCommand(a *app) *cobra.Command {
	var (
		flags  fitFlags
		output string
		asJSON bool
	)
	cmd := &cobra.Command{
		Use:   "fit FILE... -k K",
		Short: "Fit a model to a table, and summarise it",
		Long: `Fit a model with K components, and summarise it. A complete table is fitted by
maximum likelihood. Missing values need no preparation: a table with holes is
fitted under a prior, which drops the components that it cannot support.

Several files are read as one table. A table of over 512 MiB of numbers is
streamed. A long fit with -o keeps a checkpoint beside the model, and the same
command resumes from it.

Columns of text, dates and identifiers are not features; standard error lists
them. Leave out others, such as a numeric class, with --drop; --keep makes a
column a feature after all.`,
		Example: `  ppca fit examples/digits.csv -k 10 --drop digit
  ppca fit examples/wine.csv -k 3 --drop cultivar --scale -o wine.json
  ppca fit sensors.csv.gz -k 4 --na -200 --noise diagonal --json`,
		Args: operands("FILE..."),
		RunE: func(cmd *cobra.Command, args []string) error {
			m, err := a.fitAndSave(cmd.Context(), args, &flags, output)
			if err != nil {
				return err
			}
			if output != "-" {
				err = summarise(m).withSetAside(&flags).write(a.stdout, asJSON)
			}
			return cmp.Or(checkConverged(m), err)
		},
	}
	cmd.Flags().StringVarP(&output, "output", "o", "", "save the model as JSON in `FILE`")
	cmd.Flags().BoolVar(&asJSON, "json", false, "print the summary as JSON")
	flags.add(cmd)
	flags.addRobust(cmd)
	flags.long.add(cmd)
	covarianceFlag(cmd, &flags.covariance)
	return cmd
}

// fitAndSave fits the table at paths, and saves the model unless output is "".
func (a *app) fitAndSave(ctx context.Context, paths []string, flags *fitFlags, output string) (*ppca.Model, error) {
	if err := flags.check(); err != nil {
		return nil, err
	}
	job, err := a.openFit(paths, *flags)
	if err != nil {
		return nil, flags.curves.explain(err)
	}
	defer job.close()
	var w io.Writer
	if output != "" { // now, so that a bad path does not waste a long fit
		if w, err = a.create(output); err != nil {
			return nil, err
		}
	}
	m, err := job.run(ctx, output)
	if err != nil {
		return nil, flags.curves.explain(err)
	}
	m = m.WithMissingMarks(flags.reading.NA)
	a.warnOfSpareFactors(m)
	a.warnOfFloor(m)
	a.warnOfExtrapolation(m)
	if w != nil {
		err = a.saveModel(w, m)
	}
	if err == nil {
		job.checkpoint.remove()
	}
	return m, err
}

// fitOptions returns the library's options, with progress on the console.
func (a *app) fitOptions(flags *fitFlags, features []string) (_ *ppca.Options, err error) {
	opt := flags.options
	if flags.curves.given() {
		if opt.Transforms, err = flags.curves.of(features); err != nil {
			return nil, err
		}
	}
	opt.Workers = a.workers
	if opt.Noise == ppca.Diagonal && !flags.unscaled {
		opt.Scale = true // the density does not depend on the units, so neither should its axes and shares
	}
	opt.Progress = func(p ppca.Progress) {
		a.console.progressf("iteration %d, log-likelihood %.10g", p.Iteration, p.LogLikelihood)
		if flags.observe != nil {
			flags.observe(p)
		}
	}
	opt.Racing = func(left, starts int) { a.console.progressf("racing %d starts, of which %d are left", starts, left) }
	opt.Backend, err = newBackend(flags.backend)
	return &opt, err
}

// fit fits a model that knows the names of its features.
func (a *app) fit(ctx context.Context, data dataset, flags *fitFlags) (*ppca.Model, error) {
	if err := a.settle(ctx, flags, func() (dataset, error) { return data, nil }); err != nil {
		return nil, err
	}
	opt, err := a.fitOptions(flags, data.features)
	if err != nil {
		return nil, err
	}
	var m *ppca.Model
	if c := flags.calibration; c != nil {
		c.Options = *opt
		m, err = ppca.Calibrate(ctx, data.View(), flags.k, c)
	} else {
		m, err = ppca.Fit(ctx, data.View(), flags.k, opt)
	}
	if a.console.clear(); err != nil {
		return nil, data.locate(err)
	}
	if err := a.noteOutliers(ctx, m, data, flags); err != nil {
		return nil, err
	}
	return m.WithFeatures(data.features)
}

var errUnconverged = errors.New("the fit did not converge")

func checkConverged(m *ppca.Model) error {
	if s := m.Summary(); !s.Converged {
		return fmt.Errorf("%w in %d iterations; the results are those of the last; raise --max-iter or lower -k", errUnconverged, s.RaceIterations+s.Iterations)
	}
	return nil
}

// warnOfExtrapolation says when maximum likelihood has overfitted a table with holes.
func (a *app) warnOfExtrapolation(m *ppca.Model) {
	if n := m.Summary().Extrapolated; n > 0 {
		a.console.notef("the model is extrapolating: it expects the holes of %d of the features far outside their observed cells; fit it without --prior none", n)
	}
}

// warnOfSpareFactors says when a factor analysis is past Ledermann's bound, where
// it has more parameters than the covariance has entries.
func (a *app) warnOfSpareFactors(m *ppca.Model) {
	if d, k := m.Dims(); m.Noise() == ppca.Diagonal && (d-k)*(d-k) < d+k {
		a.console.notef("%d features cannot determine a factor analysis with k = %d: other loadings and noise fit as well, so do not interpret these", d, k)
	}
}
