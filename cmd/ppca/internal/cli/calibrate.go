package cli

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"math"

	"github.com/spf13/cobra"

	"github.com/goppca/goppca/ppca"
)

func init() { register(calibrateCommand) }

func calibrateCommand(a *app) *cobra.Command {
	var (
		opt    ppca.CalibrateOptions
		flags  = fitFlags{calibration: &opt}
		output string
		asJSON bool
	)
	cmd := &cobra.Command{
		Use:   "calibrate FILE... -k K -o MODEL",
		Short: "Fit a model to ordinary rows, with a threshold for anomalies",
		Long: `Fit a model as fit does, and set its anomaly threshold by cross-validation, so
that ppca score flags a share --alpha of rows like these. Give it ordinary rows
only. Copies of a row, and its neighbours if the rows are in time order, are held
out with it. It holds the table in memory.`,
		Example: `  ppca calibrate plant.csv -k 9 --scale --alpha 0.01 -o plant.json
  ppca score plant.json today.csv`,
		Args: operands("FILE..."),
		RunE: func(cmd *cobra.Command, args []string) error {
			switch {
			case !(opt.Alpha > 0 && opt.Alpha < 1):
				return usagef("--alpha must lie between 0 and 1, as in 0.01")
			case opt.Folds < 0 || opt.Folds == 1:
				return usagef("--folds is at least 2")
			case output == "":
				return usagef("-o needs the name of a file")
			}
			opt.AnyOrder = !opt.TimeSeries && cmd.Flags().Changed("time-series")
			m, err := a.fitAndSave(cmd.Context(), args, &flags, output)
			if errors.Is(err, ppca.ErrTrend) {
				return fmt.Errorf("%w; --drop leaves out a counter or a clock, and --time-series=false is for rows that are merely sorted", err)
			}
			if err != nil {
				return err
			}
			c, _ := m.Calibration()
			if a.warnOfCalibration(c, opt.TimeSeries); output != "-" {
				err = writeCalibration(a.stdout, summarise(m).withSetAside(&flags), c, asJSON)
			}
			return cmp.Or(checkConverged(m), err)
		},
	}
	f := cmd.Flags()
	f.StringVarP(&output, "output", "o", "", "save the model as JSON in `FILE`")
	_ = cmd.MarkFlagRequired("output") // the flag exists
	f.Float64Var(&opt.Alpha, "alpha", 0.01, "flag this `SHARE` of ordinary rows")
	f.BoolVar(&opt.TimeSeries, "time-series", false, "whether the rows are in time order, and so are held out in runs (default: detected)")
	f.IntVar(&opt.Folds, "folds", 0, "hold out `N` parts in turn (default 10, or 5 for a time series or over 1000 rows)")
	f.BoolVar(&asJSON, "json", false, "print the summary as JSON")
	flags.add(cmd)
	flags.addRobust(cmd)
	return cmd
}

func (a *app) warnOfCalibration(c ppca.Calibration, toldOfOrder bool) {
	if c.Alpha < c.Resolution {
		a.console.notef("%d rows measure false-alarm rates down to %.2g, so the threshold for %g is extrapolated; %.0f rows would measure it",
			c.Rows, c.Resolution, c.Alpha, math.Ceil(float64(c.Rows+1)*c.Resolution/c.Alpha-1e-6))
	}
	if c.TimeSeries && !toldOfOrder {
		a.console.inform("neighbouring rows are alike, so they were taken for a time series; if they are merely sorted, --time-series=false gives a tighter threshold")
	}
	if c.Copies > c.Rows/20 { // fewer may be chance
		a.console.inform(fmt.Sprintf("%d rows repeat another, or nearly, and were held out with it", c.Copies))
	}
}

func writeCalibration(w io.Writer, s *summary, c ppca.Calibration, asJSON bool) error {
	if asJSON {
		return writeJSON(w, struct {
			*summary
			Calibration ppca.Calibration `json:"calibration"`
		}{s, c})
	}
	if err := s.write(w, false); err != nil {
		return err
	}
	folds := "random"
	if c.TimeSeries {
		folds = "contiguous"
	}
	_, err := fmt.Fprintf(w, "\nA row is an anomaly at p ≤ %g: for a complete row, t2 + residual ≥ %.6g (%d rows in %d %s folds).\n", c.Alpha, c.Threshold, c.Rows, c.Folds, folds)
	return err
}
