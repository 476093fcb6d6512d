package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"text/tabwriter"

	"github.com/spf13/cobra"
	"gonum.org/v1/gonum/mat"
	"gonum.org/v1/gonum/stat"
	"gonum.org/v1/gonum/stat/distuv"

	"github.com/goppca/goppca/ppca"
)

// A selfTest measures imputation on cells whose values are known.
type selfTest struct {
	wanted, heldOut, json bool
	share                 float64
	seed                  uint64
}

func (t *selfTest) add(cmd *cobra.Command) {
	f := cmd.Flags()
	f.BoolVar(&t.wanted, "self-test", false, "hide known cells and report how well they are recovered")
	f.Float64Var(&t.share, "hide", 0.1, "with --self-test, hide this `SHARE` of the known cells")
	f.BoolVar(&t.heldOut, "held-out", false, "with --self-test, use MODEL as it is, since it was fitted to other rows")
	f.BoolVar(&t.json, "json", false, "with --self-test, report as JSON")
}

func (t *selfTest) check(cmd *cobra.Command, hasModel bool) error {
	if t.heldOut && !hasModel {
		return usagef("--held-out needs a MODEL")
	}
	for _, name := range []string{"hide", "held-out", "json"} {
		if cmd.Flags().Changed(name) && !t.wanted {
			return usagef("--%s needs --self-test", name)
		}
	}
	if !(t.share > 0 && t.share < 1) {
		return usagef("--hide must lie between 0 and 1")
	}
	return nil
}

// A selfTestReport compares the model with filling in each column's mean.
type selfTestReport struct {
	Known int `json:"known"`
	comparison
	Columns []columnReport `json:"columns"` // that had a cell hidden
	Caveat  string         `json:"caveat"`
}

const selfTestCaveat = "The cells were hidden at random. This cannot judge cells that are missing because they are low, or high: their fills are biased."

type columnReport struct {
	Name string `json:"name"`
	comparison
}

type comparison struct {
	Hidden int `json:"hidden"`
	accuracy
	Baseline accuracy `json:"baseline"`
}

type accuracy struct {
	RMSE         float64 `json:"rmse"`
	Standardised float64 `json:"standardised_rmse"` // in standard deviations of each column
	Coverage     float64 `json:"coverage"`          // of the 95% intervals
}

const selfTestLevel = 0.95

var z95 = distuv.UnitNormal.Quantile((1 + selfTestLevel) / 2)

// add adds a cell's miss to sums that finish turns into the measures.
func (a *accuracy) add(miss, columnSD float64, covered bool) {
	a.RMSE += miss * miss
	if columnSD > 0 {
		a.Standardised += miss * miss / (columnSD * columnSD)
	}
	if covered {
		a.Coverage++
	}
}

func (c *comparison) finish() {
	n := float64(c.Hidden)
	for _, a := range []*accuracy{&c.accuracy, &c.Baseline} {
		*a = accuracy{math.Sqrt(a.RMSE / n), math.Sqrt(a.Standardised / n), a.Coverage / n}
	}
}

// A hiddenCell is a value taken out of the table.
type hiddenCell struct {
	row, column int
	value       float64
}

// run tests p's model, or without one the model that ppca impute would choose.
func (t *selfTest) run(ctx context.Context, p application, backend, path string) error {
	w, err := p.create(path)
	if err != nil {
		return err
	}
	data, err := p.readAll(ctx, p.table)
	if err != nil {
		return err
	}
	x := data.Matrix()
	// A mistyped cell would be most of its column's variance, and flatter every figure.
	suspects, err := ppca.Suspects(ctx, x)
	if err != nil {
		return data.locate(err)
	}
	p.noteSuspects(data, suspects)
	sound := mat.DenseCopyOf(x)
	for _, s := range suspects {
		sound.Set(s.Row, s.Column, math.NaN())
	}
	hidden, known := t.hide(sound)
	if len(hidden) == 0 {
		return errors.New("there are too few known cells to hide any")
	}
	for _, c := range hidden {
		x.Set(c.row, c.column, math.NaN())
	}
	m, err := t.refit(ctx, p, data, backend)
	if err != nil {
		return fmt.Errorf("fitting without the hidden cells: %w", err)
	}
	report, err := measure(m, x, sound, hidden)
	if err != nil {
		return data.locate(err)
	}
	if report.Known = known; t.json {
		err = writeJSON(w, report)
	} else {
		err = report.write(w)
	}
	if err := cmp.Or(err, p.finish()); err != nil || t.heldOut {
		return err
	}
	return checkConverged(m)
}

// refit returns a model that has not seen the hidden cells, as one that had would flatter itself.
func (t *selfTest) refit(ctx context.Context, p application, data dataset, backend string) (*ppca.Model, error) {
	switch {
	case t.heldOut:
		return p.model, nil
	case p.model != nil && !p.model.Summary().Imputer:
		return p.fit(ctx, data, fitFlagsLike(p.model, backend))
	}
	imputer, err := p.fitImputer(ctx, data, backend, t.seed)
	if err != nil {
		return nil, err
	}
	return imputer.Model, nil
}

// hide blanks finite cells of x at random, leaving each column at least two. It
// returns them and the number of cells that were known.
func (t *selfTest) hide(x *mat.Dense) (hidden []hiddenCell, known int) {
	n, d := x.Dims()
	left := make([]int, d)
	for i := range n {
		for j, v := range x.RawRowView(i) {
			if !math.IsNaN(v) {
				left[j]++
				known++
			}
		}
	}
	rng := rand.New(rand.NewPCG(t.seed, 0))
	for i := range n {
		for j, v := range x.RawRowView(i) {
			if rng.Float64() < t.share && !math.IsNaN(v) && !math.IsInf(v, 0) && left[j] > 2 {
				hidden = append(hidden, hiddenCell{i, j, v})
				x.Set(i, j, math.NaN())
				left[j]--
			}
		}
	}
	return hidden, known
}

// measure fills the hidden cells of x. The columns' means and spreads are those of sound.
func measure(m *ppca.Model, x, sound *mat.Dense, hidden []hiddenCell) (selfTestReport, error) {
	report := selfTestReport{Caveat: selfTestCaveat}
	var filled, lower, upper mat.Dense
	if err := cmp.Or(m.ImputeTo(&filled, nil, x), m.IntervalsTo(&lower, &upper, x, selfTestLevel)); err != nil {
		return report, err
	}
	n, d := x.Dims()
	mean, spread, column := make([]float64, d), make([]float64, d), make([]float64, n)
	columns := make([]columnReport, d)
	for j, name := range m.Features() {
		mean[j], spread[j] = stat.PopMeanStdDev(slices.DeleteFunc(mat.Col(column, j, sound), math.IsNaN), nil)
		columns[j].Name = name
	}
	for _, c := range hidden {
		i, j := c.row, c.column
		for _, sums := range []*comparison{&report.comparison, &columns[j].comparison} {
			sums.Hidden++
			sums.add(filled.At(i, j)-c.value, spread[j], lower.At(i, j) <= c.value && c.value <= upper.At(i, j))
			sums.Baseline.add(mean[j]-c.value, spread[j], math.Abs(mean[j]-c.value) <= z95*spread[j])
		}
	}
	report.finish()
	report.Columns = slices.DeleteFunc(columns, func(c columnReport) bool { return c.Hidden == 0 })
	for j := range report.Columns {
		report.Columns[j].finish()
	}
	return report, nil
}

func (r selfTestReport) write(w io.Writer) error {
	const most = 100 // columns
	var text strings.Builder
	line := func(name string, a accuracy) {
		fmt.Fprintf(&text, "%-12s %12.5g %18.4f %19.1f%%\n", name, a.RMSE, a.Standardised, 100*a.Coverage)
	}
	fmt.Fprintf(&text, "Hid %d of %d known cells.\n\n%-12s %12s %18s %20s\n", r.Hidden, r.Known, "", "RMSE", "Standardised RMSE", "95% coverage")
	line("Model", r.accuracy)
	line("Column mean", r.Baseline)

	columns, names := slices.Clone(r.Columns), []string(nil)
	if len(columns) > most {
		fmt.Fprintf(&text, "\nThe worst %d of %d columns; --json gives them all.\n", most, len(columns))
		slices.SortStableFunc(columns, func(a, b columnReport) int { return cmp.Compare(b.Standardised, a.Standardised) })
		columns = columns[:most]
	}
	for _, c := range columns {
		names = append(names, c.Name)
	}
	t := tabwriter.NewWriter(&text, 0, 0, 2, ' ', 0)
	fmt.Fprint(t, "\nColumn\tHidden\tRMSE\tOf its mean\tStandardised RMSE\t95% coverage\n")
	for j, name := range shown(names) {
		c := columns[j]
		fmt.Fprintf(t, "%s\t%d\t%.5g\t%.5g\t%.4f\t%.1f%%\n", name, c.Hidden, c.RMSE, c.Baseline.RMSE, c.Standardised, 100*c.Coverage)
	}
	t.Flush()
	_, err := fmt.Fprintf(w, "%s\n%s\n", &text, r.Caveat)
	return err
}
