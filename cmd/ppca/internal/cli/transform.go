package cli

import (
	"errors"

	"github.com/spf13/cobra"
	"gonum.org/v1/gonum/mat"

	"github.com/goppca/goppca/internal/table"
	"github.com/goppca/goppca/ppca"
)

func init() { register(transformCommand) }

// A transformation is one of the things that transform can give.
type transformation struct {
	verb   func(m *ppca.Model, dst *mat.Dense, x mat.Matrix) error
	prefix string // of the k result columns, or "" where the results are features
}

var transformations = map[string]transformation{
	"scores":     {(*ppca.Model).ScoresTo, "PC"},
	"whitened":   {(*ppca.Model).WhitenedScoresTo, "PC"},
	"latent":     {(*ppca.Model).LatentTo, "z"},
	"factors":    {nil, "F"}, // the verb depends on the rotation
	"projection": {(*ppca.Model).ProjectTo, ""},
	"denoised":   {(*ppca.Model).DenoiseTo, ""},
}

func transformCommand(a *app) *cobra.Command {
	var (
		flags    applyFlags
		as       transformation
		rotation ppca.Rotation
		output   string
	)
	cmd := &cobra.Command{
		Use:   "transform MODEL FILE...",
		Short: "Give each row's scores, latent position or reconstruction",
		Long: `Give a row of results for each row of a table, with its labels.

  scores       classical principal component scores: PC1, PC2, ...
  whitened     the scores scaled to unit variance
  latent       the expected latent position: z1, z2, ...
  factors      the same after --rotate, as in the factors command: F1, F2, ...
  projection   the row rebuilt from its scores
  denoised     the expected signal, shrunk towards the mean

Columns are matched to the model by name. Rows may have missing values.`,
		Example: `  ppca transform wine.json examples/wine.csv
  ppca transform wine.json examples/wine.csv --as denoised -o clean.parquet`,
		Args: operands("MODEL", "FILE..."),
		RunE: func(cmd *cobra.Command, args []string) error {
			if as.verb != nil && cmd.Flags().Changed("rotate") {
				return usagef("--rotate goes with --as factors")
			}
			flags.reading.Compact = as.prefix != "" // other results are as wide as the table
			return a.apply(args, &flags, func(p application) (err error) {
				width, k := p.model.Dims()
				columns := p.table.Columns()
				if as.prefix != "" {
					a.noteOfPrunedAxes(p.model)
					width, columns = k, p.labelsAnd(numberColumns(series(as.prefix, k)...)...)
				}
				if width == 0 {
					return errors.New("the model has no components (k = 0), so rows have no scores")
				}
				if as.verb == nil {
					if as.verb, err = factorScores(p.model, rotation); err != nil {
						return err
					}
				}
				var result table.Block
				return p.write(cmd.Context(), output, columns, func(b *table.Block) (*table.Block, error) {
					return &result, as.verb(p.model, resultFor(&result, b, width), b.View())
				})
			})
		},
	}
	choiceFlag(cmd, &as, "as", "scores", transformations, "what to give: scores, whitened, latent, factors, projection or denoised")
	rotationFlag(cmd, &rotation)
	a.outputFlag(cmd, &output)
	flags.addForRows(cmd)
	return cmd
}
