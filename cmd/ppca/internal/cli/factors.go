package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"text/tabwriter"

	"github.com/spf13/cobra"
	"gonum.org/v1/gonum/mat"

	"github.com/goppca/goppca/ppca"
)

func init() { register(factorsCommand) }

func rotationFlag(cmd *cobra.Command, r *ppca.Rotation) {
	choiceFlag(cmd, r, "rotate", "varimax", byName(ppca.Unrotated, ppca.Varimax, ppca.Quartimax, ppca.Promax),
		"rotation of the factors: varimax, quartimax, promax or none")
}

func factorsCommand(a *app) *cobra.Command {
	var (
		flags      applyFlags
		rotation   ppca.Rotation
		group      int
		covariance uint
		asJSON     bool
	)
	cmd := &cobra.Command{
		Use:   "factors MODEL [FILE...]",
		Short: "Give rotated loadings, communalities and the test of fit",
		Long: `Give a model's standardised loadings after a rotation, and the share of each
feature's variance that the factors explain (communality) and leave (uniqueness).
It suits factor analysis (fit --noise diagonal) and PPCA alike. ppca axes
--as factors writes the loadings as a table.

Given the table that the model was fitted to, it also tests whether that many
factors are enough.`,
		Example: `  ppca fit examples/wine.csv -k 3 --noise diagonal --drop cultivar -o factors.json
  ppca factors factors.json examples/wine.csv
  ppca factors factors.json --rotate promax --json`,
		Args: func(cmd *cobra.Command, args []string) error { return operands("MODEL")(cmd, args[:min(1, len(args))]) },
		RunE: func(cmd *cobra.Command, args []string) error {
			report := func(p application) error {
				r, err := p.describeFactors(group, rotation)
				if err == nil && p.table != nil {
					r.Test, err = p.testFit(cmd.Context(), covariance)
				}
				if err != nil {
					return err
				}
				return r.write(a.stdout, asJSON)
			}
			if len(args) > 1 {
				flags.reading.Compact = true
				return a.apply(args, &flags, report)
			}
			m, err := a.loadModel(args[0], flags.backend)
			if err != nil {
				return err
			}
			return report(application{app: a, model: m})
		},
	}
	rotationFlag(cmd, &rotation)
	cmd.Flags().IntVar(&group, "group", 0, "describe group `G` of a mixture, counted from 1")
	cmd.Flags().BoolVar(&asJSON, "json", false, "print the result as JSON")
	covarianceFlag(cmd, &covariance)
	flags.add(cmd)
	return cmd
}

// A factorReport is what the factors command prints.
type factorReport struct {
	Rotation      string          `json:"rotation"`
	Names         []string        `json:"feature_names"`
	Loadings      [][]float64     `json:"loadings"`
	Standardised  [][]float64     `json:"standardised_loadings"`
	Correlations  [][]float64     `json:"factor_correlations"`
	Communalities []float64       `json:"communalities"`
	Uniquenesses  []float64       `json:"uniquenesses"`
	AtFloor       []string        `json:"at_floor"`
	Test          *ppca.ChiSquare `json:"chi_square,omitempty"`
}

// describeFactors describes the model or one of its groups.
func (p application) describeFactors(group int, rotation ppca.Rotation) (*factorReport, error) {
	if groups := p.model.Groups(); group < 0 || group > groups || group == 0 && groups > 1 {
		return nil, usagef("choose one of the model's groups with --group, from 1 to %d", groups)
	}
	m, err := p.model.Group(max(group, 1) - 1)
	if err != nil {
		return nil, err
	}
	factors, err := m.Rotate(rotation)
	if err != nil {
		return nil, err
	}
	r := &factorReport{
		Rotation: rotation.String(), Names: m.Features(), Communalities: m.Communalities(), AtFloor: namesAtFloor(m),
		Loadings: rowsOf(factors.Loadings), Standardised: rowsOf(factors.Standardised), Correlations: rowsOf(factors.Correlations),
	}
	for _, communality := range r.Communalities {
		r.Uniquenesses = append(r.Uniquenesses, 1-communality)
	}
	return r, nil
}

// testFit tests the model on the table, which must look like that of its fit.
// If covariance is positive, the table is the covariance of that many rows.
func (p application) testFit(ctx context.Context, covariance uint) (*ppca.ChiSquare, error) {
	data, err := p.readAll(ctx, p.table)
	if err != nil {
		return nil, err
	}
	if s := p.model.Summary(); s.RowsSetAside+s.CellsSetAside > 0 {
		return nil, errors.New("the test of fit needs the table that the model was fitted to, and --robust set part of this one aside; name no table to get the loadings alone")
	}
	if fitted, n := p.model.Summary().Rows, cmp.Or(int(covariance), data.Rows); fitted > 0 && fitted != n {
		return nil, fmt.Errorf("the test of fit needs the %d rows that the model was fitted to, or --covariance %[1]d for their covariance, and it was given %d", fitted, n)
	}
	var test ppca.ChiSquare
	if covariance == 0 {
		test, err = p.model.ChiSquare(ctx, data.View(), nil)
	} else if cov, fault := data.symmetric(); fault != nil {
		err = fault
	} else {
		test, err = p.model.ChiSquareCovariance(ctx, cov, float64(covariance))
	}
	if err != nil {
		return nil, fmt.Errorf("%w; name no table to get the loadings alone", data.locate(err))
	}
	return &test, nil
}

func rowsOf(a mat.Matrix) [][]float64 {
	n, _ := a.Dims()
	rows := make([][]float64, n)
	for i := range rows {
		rows[i] = mat.Row(nil, i, a)
	}
	return rows
}

func namesAtFloor(m *ppca.Model) []string {
	names, all := []string{}, m.Features()
	for _, j := range m.AtFloor() {
		names = append(names, all[j])
	}
	return names
}

func (r *factorReport) write(w io.Writer, asJSON bool) error {
	if asJSON {
		return writeJSON(w, r)
	}
	var text strings.Builder
	t := tabwriter.NewWriter(&text, 0, 0, 2, ' ', 0)
	factors := series("F", len(r.Correlations))
	heading := " " + strings.Join(factors, "\t ")
	fmt.Fprintf(t, "Standardised loadings, rotation %s\n\nFeature\t%s\tCommunality\tUniqueness\n", r.Rotation, heading)
	for j, name := range shown(r.Names) {
		fmt.Fprintf(t, "%s%s\t%.3f\t%.3f", name, cells(r.Standardised[j]), r.Communalities[j], r.Uniquenesses[j])
		if slices.Contains(r.AtFloor, r.Names[j]) {
			fmt.Fprint(t, " (at its floor)")
		}
		fmt.Fprintln(t)
	}
	if r.Rotation == ppca.Promax.String() {
		fmt.Fprintf(t, "\nCorrelations\t%s\n", heading)
		for i, row := range r.Correlations {
			fmt.Fprintf(t, "%s%s\n", factors[i], cells(row))
		}
	}
	if r.Test != nil {
		fmt.Fprintf(t, "\nTest that k = %d is enough: χ² = %.2f on %d degrees of freedom, p = %.3g\n",
			len(factors), r.Test.Statistic, r.Test.DegreesOfFreedom, r.Test.PValue)
	}
	t.Flush()
	_, err := io.WriteString(w, text.String())
	return err
}

func cells(row []float64) string {
	var text strings.Builder
	for _, x := range row {
		fmt.Fprintf(&text, "\t% .3f", x)
	}
	return text.String()
}

// factorScores returns the verb that gives each row's expected rotated factors.
func factorScores(m *ppca.Model, rotation ppca.Rotation) (func(*ppca.Model, *mat.Dense, mat.Matrix) error, error) {
	if m.Groups() > 1 {
		return nil, usagef("each group of a mixture has its own factors; use --as latent")
	}
	factors, err := m.Rotate(rotation)
	return func(m *ppca.Model, dst *mat.Dense, x mat.Matrix) error {
		var latent mat.Dense
		err := m.LatentTo(&latent, x)
		if err == nil {
			dst.Mul(&latent, factors.FromLatent)
		}
		return err
	}, err
}

// warnOfFloor says where a fit's noise ended at its floor.
func (a *app) warnOfFloor(m *ppca.Model) {
	const listed = 10
	switch names := namesAtFloor(m); {
	case len(names) == 0:
	case m.Noise() == ppca.Isotropic:
		a.console.notef("a group's noise is at its floor: its rows are few, repeated or exactly in a plane; look for outliers, or use fewer groups")
	default:
		a.console.notef("the noise of %d of the columns is at its floor (a Heywood case), so the model takes them as exact: %q; look for repeated columns, or try a smaller -k",
			len(names), names[:min(len(names), listed)])
	}
}
