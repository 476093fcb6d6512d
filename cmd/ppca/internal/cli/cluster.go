package cli

import (
	"errors"

	"github.com/spf13/cobra"
	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"

	"github.com/goppca/goppca/internal/table"
)

func init() { register(clusterCommand) }

func clusterCommand(a *app) *cobra.Command {
	var (
		flags  applyFlags
		output string
	)
	cmd := &cobra.Command{
		Use:   "cluster MODEL FILE...",
		Short: "Give each row's group in a mixture",
		Long: `Give each row's labels, its likeliest group, and its probability of being in
each: p1, p2, ... Groups are numbered from 1, largest first. Rows may have
missing values. The model comes from fit --groups.`,
		Example: `  ppca fit examples/wine.csv -k 2 --groups 3 --scale --drop cultivar -o groups.json
  ppca cluster groups.json examples/wine.csv`,
		Args: operands("MODEL", "FILE..."),
		RunE: func(cmd *cobra.Command, args []string) error {
			return a.apply(args, &flags, func(p application) error {
				groups := p.model.Groups()
				if groups == 1 {
					return errors.New("the model has one group; fit a mixture with --groups")
				}
				columns := p.labelsAnd(numberColumns(append([]string{"group"}, series("p", groups)...)...)...)
				var result table.Block
				return p.write(cmd.Context(), output, columns, func(b *table.Block) (*table.Block, error) {
					out := resultFor(&result, b, 1+groups)
					shares := out.Slice(0, b.Rows, 1, 1+groups).(*mat.Dense)
					err := p.model.ResponsibilitiesTo(shares, b.Matrix())
					for i := range b.Rows {
						out.Set(i, 0, float64(1+floats.MaxIdx(shares.RawRowView(i))))
					}
					return &result, err
				})
			})
		},
	}
	a.outputFlag(cmd, &output)
	flags.addForRows(cmd)
	return cmd
}
