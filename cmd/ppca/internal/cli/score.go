package cli

import (
	"context"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/spf13/cobra"
	"gonum.org/v1/gonum/mat"

	"github.com/goppca/goppca/internal/table"
	"github.com/goppca/goppca/ppca"
)

func init() { register(scoreCommand) }

func scoreCommand(a *app) *cobra.Command {
	var (
		flags      applyFlags
		output     string
		statistics bool
		follow     followFlags
	)
	cmd := &cobra.Command{
		Use:   "score MODEL FILE...",
		Short: "Give each row's log-density, and flag anomalies",
		Long: `Give each row's labels and log_prob: the natural logarithm of the model's
density at the cells that the row has. Lower means less typical.

A model from ppca calibrate adds p_value, anomaly (true or false), the causes of
each anomaly, and the columns of --statistics.

With --half-life that model and its threshold follow the rows: each is judged,
and then learnt from. --state keeps what was learnt for the next run.`,
		Example: `  ppca score wine.json examples/wine.csv -o scores.csv
  tail -n +1 -f metrics.csv | ppca score plant.json - --half-life 2000 --state plant.state --keep-going`,
		Args: operands("MODEL", "FILE..."),
		RunE: func(cmd *cobra.Command, args []string) error {
			following := cmd.Flags().Changed("half-life")
			if follow.state != "" && !following {
				return usagef("--state goes with --half-life")
			}
			flags.reading.Compact = !following
			return a.apply(args, &flags, func(p application) error {
				if following {
					return p.follow(cmd.Context(), output, follow)
				}
				if _, calibrated := p.model.Calibration(); calibrated || statistics {
					return p.assess(cmd.Context(), output, p.model.Assess)
				}
				var result table.Block
				return p.write(cmd.Context(), output, p.labelsAnd(numberColumns("log_prob")...), func(b *table.Block) (*table.Block, error) {
					resultFor(&result, b, 1)
					return &result, p.model.LogProbTo(mat.NewVecDense(b.Rows, result.Values), b.View())
				})
			})
		},
	}
	cmd.Flags().BoolVar(&statistics, "statistics", false, "add cells, t2 and residual, even if the model is not calibrated")
	follow.add(cmd)
	a.outputFlag(cmd, &output)
	flags.addForRows(cmd)
	return cmd
}

// assess writes each row's statistics and, if the model is calibrated, its verdict.
func (p application) assess(ctx context.Context, output string, assess func(mat.Matrix) ([]ppca.Assessment, error)) error {
	columns := numberColumns("log_prob", "cells", "t2", "residual", "p_value")
	calibration, calibrated := p.model.Calibration()
	if labels := len(p.labelsAnd()); calibrated {
		columns = slices.Insert(columns[:4:4], 1, columns[4],
			table.Column{Name: "anomaly", Role: table.Label, Index: labels}, table.Column{Name: "causes", Role: table.Label, Index: labels + 1})
	} else {
		columns = columns[:4]
	}
	var (
		result          table.Block
		rows, anomalies int
	)
	names := p.model.Features()
	err := p.write(ctx, output, p.labelsAnd(columns...), func(b *table.Block) (*table.Block, error) {
		all, err := assess(b.View())
		if err != nil {
			return nil, err
		}
		numbers, verdicts, causes := resultFor(&result, b, 5), make([]string, b.Rows), make([]string, b.Rows)
		for i, a := range all {
			numbers.SetRow(i, []float64{a.LogProb, float64(a.Cells), a.T2, a.Residual, a.PValue})
			if verdicts[i] = strconv.FormatBool(a.Anomaly); a.Anomaly {
				causes[i], anomalies = causesText(a.Causes, names), anomalies+1
			}
		}
		result.Labels, rows = append(slices.Clip(b.Labels), verdicts, causes), rows+b.Rows-len(b.Faults)
		return &result, nil
	})
	if err == nil && calibrated {
		p.console.inform(fmt.Sprintf("%d of %d rows are anomalies; chance alone gives about %.3g", anomalies, rows, calibration.Alpha*float64(rows)))
	}
	return err
}

// causesText has no comma of its own, so that it seldom needs quoting in CSV.
func causesText(causes []ppca.Cause, names []string) string {
	parts := make([]string, len(causes))
	for i, c := range causes {
		seen, expected, z := causeFigures(c)
		parts[i] = fmt.Sprintf("%s (seen %s expected %s z %s)", names[c.Feature], seen, expected, z)
	}
	return strings.Join(parts, "; ")
}

// causeFigures formats a cause so that its values differ, however far from 0 they are.
func causeFigures(c ppca.Cause) (seen, expected, z string) {
	if z = fmt.Sprintf("%+.1f", c.Z); math.Abs(c.Z) >= 1e6 {
		z = fmt.Sprintf("%+.3g", c.Z)
	}
	digits := max(6, c.Digits())
	return strconv.FormatFloat(c.Seen, 'g', digits, 64), strconv.FormatFloat(c.Expected, 'g', digits, 64), z
}
