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

func (t *selfTest) check(cmd *cobra.Command) error {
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
	Hidden int `json:"hidden"`
	Known  int `json:"known"`
	accuracy
	Baseline accuracy `json:"baseline"`
}

type accuracy struct {
	RMSE         float64 `json:"rmse"`
	Standardised float64 `json:"standardised_rmse"` // in standard deviations of each column
	Coverage     float64 `json:"coverage"`          // of the 95% intervals
}

var z95 = distuv.UnitNormal.Quantile(0.975)

// add adds a cell's miss to sums that finish turns into the measures.
func (a *accuracy) add(miss, sd, columnSD float64) {
	a.RMSE += miss * miss
	if columnSD > 0 {
		a.Standardised += miss * miss / (columnSD * columnSD)
	}
	if math.Abs(miss) <= z95*sd {
		a.Coverage++
	}
}

func (a *accuracy) finish(cells int) {
	n := float64(cells)
	*a = accuracy{math.Sqrt(a.RMSE / n), math.Sqrt(a.Standardised / n), a.Coverage / n}
}

// A hiddenCell is a value taken out of the table.
type hiddenCell struct {
	row, column int
	value       float64
}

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
	hidden, known := t.hide(x)
	if len(hidden) == 0 {
		return errors.New("there are too few known cells to hide any")
	}
	m := p.model
	if !t.heldOut { // MODEL has seen the hidden cells, and would flatter itself
		if m, err = p.fit(ctx, data, fitFlagsLike(m, backend)); err != nil {
			return fmt.Errorf("fitting without the hidden cells: %w", err)
		}
	}
	report, err := measure(m, x, hidden)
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

func measure(m *ppca.Model, x *mat.Dense, hidden []hiddenCell) (selfTestReport, error) {
	report := selfTestReport{Hidden: len(hidden)}
	var filled, sd mat.Dense
	if err := m.ImputeTo(&filled, &sd, x); err != nil {
		return report, err
	}
	n, d := x.Dims()
	mean, spread, column := make([]float64, d), make([]float64, d), make([]float64, n)
	for j := range d {
		mean[j], spread[j] = stat.PopMeanStdDev(slices.DeleteFunc(mat.Col(column, j, x), math.IsNaN), nil)
	}
	for _, c := range hidden {
		i, j := c.row, c.column
		report.add(filled.At(i, j)-c.value, sd.At(i, j), spread[j])
		report.Baseline.add(mean[j]-c.value, spread[j], spread[j])
	}
	report.finish(len(hidden))
	report.Baseline.finish(len(hidden))
	return report, nil
}

func (r selfTestReport) write(w io.Writer) error {
	line := func(name string, a accuracy) string {
		return fmt.Sprintf("%-12s %12.5g %18.4f %19.1f%%\n", name, a.RMSE, a.Standardised, 100*a.Coverage)
	}
	_, err := fmt.Fprintf(w, "Hid %d of %d known cells.\n\n%-12s %12s %18s %20s\n%s%s", r.Hidden, r.Known,
		"", "RMSE", "Standardised RMSE", "95% coverage", line("Model", r.accuracy), line("Column mean", r.Baseline))
	return err
}
