package cli

import (
	"cmp"
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"
	"text/tabwriter"
	"unicode"

	"github.com/spf13/cobra"

	"github.com/goppca/goppca/cmd/ppca/internal/report"
	"github.com/goppca/goppca/internal/table"
	"github.com/goppca/goppca/ppca"
)

func init() { register(diagnoseCommand) }

func diagnoseCommand(a *app) *cobra.Command {
	var (
		flags  applyFlags
		checks diagnoseFlags
		asJSON bool
	)
	cmd := &cobra.Command{
		Use:   "diagnose MODEL FILE...",
		Short: "Say whether a model is right for a table, and what to do if not",
		Long: `Check a model's assumptions on the rows that it was fitted to, or on new ones,
and give a verdict with the next step. It holds the table in memory. The exit
code is 0 whatever the verdict; in --json that is "passed".`,
		Example: `  ppca diagnose wine.json examples/wine.csv --batch cultivar`,
		Args:    operands("MODEL", "FILE..."),
		RunE: func(cmd *cobra.Command, args []string) error {
			if err := checks.check(); err != nil {
				return err
			}
			flags.reading.Compact = true
			return a.apply(args, &flags, func(p application) error {
				label, err := p.labelNamed("--batch", checks.batch)
				if err != nil {
					return err
				}
				data, err := a.readAll(cmd.Context(), p.table)
				if err != nil {
					return err
				}
				if label >= 0 {
					checks.options.Batch = data.Labels[label]
				}
				d, err := p.model.Diagnose(cmd.Context(), data.View(), &checks.options)
				if err != nil {
					return data.locate(err)
				}
				report.AddFlags(d, p.model)
				return diagnosis{d, p.model.Features()}.write(a.stdout, asJSON)
			})
		},
	}
	checks.add(cmd)
	cmd.Flags().BoolVar(&asJSON, "json", false, "print the diagnosis as JSON")
	flags.add(cmd)
	return cmd
}

// diagnoseFlags are the options of a command that checks a model.
type diagnoseFlags struct {
	options ppca.DiagnoseOptions
	batch   string
}

func (d *diagnoseFlags) add(cmd *cobra.Command) {
	f := cmd.Flags()
	f.StringVar(&d.batch, "batch", "", "look for differences between the labels in `COLUMN`, by name or number")
	f.Float64Var(&d.options.Alpha, "alpha", 0.01, "let data that the model suits fail with at most this `CHANCE`")
	choiceFlag(cmd, &d.options.Prior, "prior", "auto", byName(ppca.PriorAuto, ppca.PriorNone),
		"refit rows with holes by variational Bayes (auto) or maximum likelihood (none)")
	f.Uint64Var(&d.options.Seed, "seed", 0, "start the random numbers from `N`")
}

func (d *diagnoseFlags) check() error {
	if !(d.options.Alpha > 0 && d.options.Alpha < 1) {
		return usagef("--alpha must lie between 0 and 1, as in 0.01")
	}
	return nil
}

// labelNamed returns which of the table's labels a flag names, or −1 for "".
func (p application) labelNamed(flag, name string) (int, error) {
	if name == "" {
		return -1, nil
	}
	columns := p.table.Columns()
	at := slices.IndexFunc(columns, func(c table.Column) bool { return c.Name == name })
	if number, err := strconv.Atoi(name); at < 0 && err == nil && number <= len(columns) {
		at = number - 1
	}
	switch {
	case at < 0:
		return 0, usagef("%s: the table has no column %q", flag, name)
	case columns[at].Role == table.Feature:
		return 0, usagef("%s: %q is a feature of the model; fit again with --id %[2]q", flag, columns[at].Name)
	case columns[at].Role == table.LeftOut:
		return 0, usagef("%s: column %q is left out; do not --drop it", flag, columns[at].Name)
	}
	return columns[at].Index, nil
}

// A diagnosis is the library's, with the names that its numbers stand for.
type diagnosis struct {
	*ppca.Diagnosis
	Names []string `json:"feature_names"`
}

// printable keeps control characters in the user's text from the terminal.
func printable(text string) string {
	return strings.Map(func(r rune) rune {
		if unicode.IsControl(r) {
			return unicode.ReplacementChar
		}
		return r
	}, text)
}

func (d diagnosis) name(j int) string { return printable(d.Names[j]) }

func (d diagnosis) write(w io.Writer, asJSON bool) error {
	if asJSON {
		return writeJSON(w, d)
	}
	var text strings.Builder
	t := tabwriter.NewWriter(&text, 0, 0, 2, ' ', 0)
	fmt.Fprintf(t, "%s\n\n", printable(d.Verdict))
	for _, c := range d.Checks {
		if c.Passed {
			fmt.Fprintf(t, "ok\t%s\t%s\n", c.Name, c.Finding)
		} else {
			fmt.Fprintf(t, "FAILED\t%s\t%s\n\t\t%s\n", c.Name, printable(c.Finding), c.Advice)
		}
	}
	if d.Tested > 0 && d.Tested < d.Rows {
		fmt.Fprintf(t, "\nThe model's shape was tested on a sample of %d of the %d rows.\n", d.Tested, d.Rows)
	}
	if c := d.Comparison; c != nil {
		fmt.Fprintf(t, "\nHeld-out log-likelihood per row: PPCA %.6g, factor analysis %.6g (difference %+.3g ± %.2g).\n", c.Isotropic, c.Diagonal, c.Diagonal-c.Isotropic, c.SE)
	}
	d.writeFeatures(t)
	d.writeLists(t)
	t.Flush()
	_, err := io.WriteString(w, text.String())
	return err
}

// writeFeatures lists the features from the noisiest, and of many only the ends.
func (d diagnosis) writeFeatures(t io.Writer) {
	const ends = 8
	var order []int
	for j, f := range d.Features {
		if f.Cells > 0 {
			order = append(order, j)
		}
	}
	slices.SortStableFunc(order, func(a, b int) int { return cmp.Compare(d.Features[b].Ratio, d.Features[a].Ratio) })
	fmt.Fprint(t, "\nFeature\tResidual variance\tOver the model's\n")
	for rank, j := range order {
		switch f := d.Features[j]; {
		case rank < ends || rank >= len(order)-ends:
			fmt.Fprintf(t, "%s\t%.4g\t%.3g", d.name(j), f.Variance, f.Ratio)
			if f.Flagged {
				fmt.Fprint(t, " !")
			}
			fmt.Fprintln(t)
		case rank == ends:
			fmt.Fprintf(t, "… %d more\t\t\n", len(order)-2*ends)
		}
	}
}

func (d diagnosis) writeLists(t io.Writer) {
	const shown, shownBatches = 5, 20
	if len(d.Correlations) > 0 {
		fmt.Fprintf(t, "\nResidual correlation, among %d features\tr\tp\n", d.Searched)
	}
	for _, c := range d.Correlations[:min(len(d.Correlations), shown)] {
		fmt.Fprintf(t, "%s, %s\t%+.2f\t%.2g\n", d.name(c.A), d.name(c.B), c.R, c.PValue)
	}
	fmt.Fprint(t, "\nLargest residual\tSeen\tExpected\tz\n")
	for _, r := range d.Largest[:min(len(d.Largest), shown)] {
		seen, expected, z := causeFigures(r.Cause)
		fmt.Fprintf(t, "row %d, %s\t%s\t%s\t%s\n", r.Row+1, d.name(r.Feature), seen, expected, z)
	}
	if len(d.Batches) > 0 {
		fmt.Fprint(t, "\nBatch\tRows\tResidual variance over the model's\tMost shifted feature\n")
	}
	for _, b := range d.Batches[:min(len(d.Batches), shownBatches)] {
		fmt.Fprintf(t, "%s\t%d\t%.3g\t%s (mean z %+.2f)\n", printable(b.Label), b.Rows, b.Ratio, d.name(b.Feature), b.Shift)
	}
	if more := len(d.Batches) - shownBatches; more > 0 {
		fmt.Fprintf(t, "… %d more in --json\n", more)
	}
}
