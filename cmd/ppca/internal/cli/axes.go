package cli

import (
	"slices"
	"strconv"

	"github.com/spf13/cobra"
	"gonum.org/v1/gonum/mat"

	"github.com/goppca/goppca/internal/table"
	"github.com/goppca/goppca/ppca"
)

func init() { register(axesCommand) }

// A weighting is one of the d×k matrices that axes can give of a group.
type weighting struct {
	of     func(*ppca.Model, ppca.Rotation) (*mat.Dense, error)
	prefix string // of the columns, as in the results of transform
}

var weightings = map[string]weighting{
	"axes":     {func(m *ppca.Model, _ ppca.Rotation) (*mat.Dense, error) { return m.Axes(), nil }, "PC"},
	"loadings": {func(m *ppca.Model, _ ppca.Rotation) (*mat.Dense, error) { return m.Loadings(), nil }, "z"},
	"factors": {func(m *ppca.Model, r ppca.Rotation) (*mat.Dense, error) {
		factors, err := m.Rotate(r)
		if err != nil {
			return nil, err
		}
		return factors.Standardised, nil
	}, "F"},
}

func axesCommand(a *app) *cobra.Command {
	var (
		as       weighting
		rotation ppca.Rotation
		output   string
	)
	cmd := &cobra.Command{
		Use:        "axes MODEL",
		SuggestFor: []string{"loadings", "components", "weights"},
		Short:      "Give a model's axes or loadings as a table, by feature",
		Long: `Give a row for each feature of a model, with its name and its weight in each
component. A mixture has such rows for each group.

  axes       the principal axes, of length 1: PC1, PC2, ...
  loadings   W, in the input's units: z1, z2, ...
  factors    the standardised loadings after --rotate: F1, F2, ...

The columns go with those of the same names from transform.`,
		Example: `  ppca axes wine.json -o axes.csv
  ppca axes wine.json --as factors --rotate promax`,
		Args: operands("MODEL"),
		RunE: func(cmd *cobra.Command, args []string) error {
			if as.prefix != "F" && cmd.Flags().Changed("rotate") {
				return usagef("--rotate goes with --as factors")
			}
			m, err := a.loadModel(args[0], "")
			if err != nil {
				return err
			}
			a.noteOfPrunedAxes(m)
			return a.writeAxes(output, m, as, rotation)
		},
	}
	choiceFlag(cmd, &as, "as", "axes", weightings, "what to give: axes, loadings or factors")
	rotationFlag(cmd, &rotation)
	a.outputFlag(cmd, &output)
	return cmd
}

func (a *app) writeAxes(path string, m *ppca.Model, as weighting, rotation ppca.Rotation) error {
	d, k := m.Dims()
	all := table.Block{Rows: m.Groups() * d, Width: k, Labels: [][]string{slices.Repeat(m.Features(), m.Groups()), nil}}
	for g := range m.Groups() {
		all.Labels[1] = append(all.Labels[1], slices.Repeat([]string{strconv.Itoa(g + 1)}, d)...)
		if k == 0 {
			continue
		}
		group, err := m.Group(g)
		if err != nil {
			return err
		}
		weights, err := as.of(group, rotation)
		if err != nil {
			return err
		}
		all.Values = append(all.Values, weights.RawMatrix().Data...)
	}
	labels := []table.Column{{Name: "group", Role: table.Label, Index: 1}, {Name: "feature", Role: table.Label}}
	if m.Groups() == 1 {
		labels = labels[1:]
	}
	out, err := a.createTable(path, append(labels, numberColumns(series(as.prefix, k)...)...))
	if err != nil {
		return err
	}
	if k == 0 {
		a.console.notef("the model has no components (k = 0), so the table has only names")
	}
	if err := out.Write(&all); err != nil {
		return err
	}
	return a.finish(out)
}
