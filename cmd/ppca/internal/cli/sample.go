package cli

import (
	"cmp"
	"context"
	"math"

	"github.com/spf13/cobra"

	"github.com/goppca/goppca/internal/table"
	"github.com/goppca/goppca/ppca"
)

func init() { register(sampleCommand) }

// blockCells is the size of the blocks of rows that a command makes up itself.
const blockCells = 1 << 18

func sampleCommand(a *app) *cobra.Command {
	var (
		n               int
		noise           float64
		opt             ppca.SampleOptions
		output, backend string
	)
	cmd := &cobra.Command{
		Use:   "sample MODEL -n N",
		Short: "Draw new rows from a model",
		Long:  `Draw new rows from a model. The same seed gives the same rows.`,
		Example: `  ppca sample wine.json -n 1000 -o synthetic.csv
  ppca sample wine.json -n 5 --seed 7 --noise-scale 0`,
		Args: operands("MODEL"),
		RunE: func(cmd *cobra.Command, args []string) error {
			if n < 0 || !(noise >= 0) || math.IsInf(noise, 0) {
				return usagef("-n and --noise-scale must be finite and not negative")
			}
			m, err := a.loadModel(args[0], backend)
			if err != nil {
				return err
			}
			opt.Noise = &noise
			return a.sample(cmd.Context(), m, n, opt, output)
		},
	}
	cmd.Flags().IntVarP(&n, "rows", "n", 0, "draw `N` rows")
	_ = cmd.MarkFlagRequired("rows") // the flag exists
	cmd.Flags().Uint64Var(&opt.Seed, "seed", 0, "start the random numbers from `N`")
	cmd.Flags().Float64Var(&noise, "noise-scale", 1, "multiply the noise by `FACTOR`; 0 gives the signal alone")
	a.outputFlag(cmd, &output)
	backendFlag(cmd, &backend)
	return cmd
}

func (a *app) sample(ctx context.Context, m *ppca.Model, n int, opt ppca.SampleOptions, path string) error {
	out, err := a.createTable(path, numberColumns(m.Features()...))
	if err != nil {
		return err
	}
	d, _ := m.Dims()
	var b table.Block
	for opt.FirstRow < n {
		rows := min(n-opt.FirstRow, max(1, blockCells/d))
		if err := m.SampleTo(resultFor(&b, &table.Block{Rows: rows}, d), rows, &opt); err != nil {
			return err
		}
		if err := cmp.Or(ctx.Err(), out.Write(&b)); err != nil {
			return err
		}
		opt.FirstRow += rows
		a.console.progressf("%d of %d rows drawn", opt.FirstRow, n)
	}
	return a.finish(out)
}
