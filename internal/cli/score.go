package cli

import (
	"github.com/spf13/cobra"
	"gonum.org/v1/gonum/mat"

	"github.com/goppca/goppca/internal/table"
)

func init() { register(scoreCommand) }

func scoreCommand(a *app) *cobra.Command {
	var (
		flags  applyFlags
		output string
	)
	cmd := &cobra.Command{
		Use:   "score MODEL FILE...",
		Short: "Give each row's log-density under a model",
		Long: `Give each row's labels and log_prob: the natural logarithm of the model's
density at the cells that the row has. Lower means less typical.`,
		Example: `  ppca score wine.json examples/wine.csv -o scores.csv`,
		Args:    operands("MODEL", "FILE..."),
		RunE: func(cmd *cobra.Command, args []string) error {
			return a.apply(args, &flags, func(p application) error {
				var result table.Block
				return p.write(cmd.Context(), output, p.labelsAnd(numberColumns("log_prob")...), func(b *table.Block) (*table.Block, error) {
					resultFor(&result, b, 1)
					return &result, p.model.LogProbTo(mat.NewVecDense(b.Rows, result.Values), b.Matrix())
				})
			})
		},
	}
	outputFlag(cmd, &output)
	flags.add(cmd)
	return cmd
}
