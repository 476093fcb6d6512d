package cli

import (
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"
	"text/tabwriter"

	"github.com/spf13/cobra"

	"github.com/goppca/goppca/ppca"
)

func init() { register(selectCommand) }

var criterionTitles = map[ppca.Criterion]string{
	ppca.CriterionEvidence:   "Laplace evidence",
	ppca.CriterionBIC:        "BIC",
	ppca.CriterionLikelihood: "held-out likelihood",
	ppca.CriterionCells:      "held-out cell RMSE",
	ppca.CriterionVariance:   "share of variance",
	ppca.CriterionParallel:   "parallel analysis",
	ppca.CriterionGap:        "eigenvalue gap",
	ppca.CriterionRelevance:  "relevance",
}

func selectCommand(a *app) *cobra.Command {
	var (
		flags  = fitFlags{auto: automatic{k: true}}
		opt    = ppca.SelectOptions{All: true}
		maxK   int
		asJSON bool
	)
	cmd := &cobra.Command{
		Use:   "select FILE...",
		Short: "Choose the number of components, and of groups",
		Long: `Score each k by every criterion that applies, and choose by the one that suits
the data, as -k auto does. The choice can be 0. With --groups auto it chooses
the number of groups as well. It holds the table in memory.`,
		Example: `  ppca select examples/wine.csv --id cultivar --noise diagonal
  ppca select examples/digits.csv --id digit --share 0.95
  ppca select examples/wine.csv --id cultivar --scale --groups auto --json`,
		Args: operands("FILE..."),
		RunE: func(cmd *cobra.Command, args []string) error {
			if cmd.Flags().Changed("max-k") {
				opt.MaxK = &maxK
			}
			if err := checkSelect(cmd, &flags, &opt); err != nil {
				return err
			}
			flags.reading.Compact = true
			r, err := a.open(args, flags.reading)
			if err != nil {
				return err
			}
			defer r.Close()
			data, err := a.readAll(cmd.Context(), r)
			if err != nil {
				return err
			}
			s, err := a.choose(cmd.Context(), data, &flags, opt)
			if err != nil {
				return err
			}
			a.warnOfUnits(data, &flags)
			if asJSON {
				return writeJSON(a.stdout, s)
			}
			return writeSelection(a.stdout, s)
		},
	}
	f := cmd.Flags()
	choiceFlag(cmd, &opt.Criterion, "criterion", "auto", byName(append(slices.Collect(maps.Keys(criterionTitles)), ppca.CriterionAuto)...),
		"choose by: auto, evidence, bic, likelihood, cells, variance, parallel, gap or relevance")
	f.Float64Var(&opt.Share, "share", 0.9, "choose the least k that explains this `SHARE` of the variance")
	f.IntVar(&opt.MinK, "min-k", 0, "start at `K` components")
	f.IntVar(&maxK, "max-k", 0, "stop at `K` components (default: past the best)")
	f.IntVar(&opt.MaxGroups, "max-groups", 0, fmt.Sprintf("choose among up to `G` groups (default %d with --groups auto)", mostGroups))
	f.IntVar(&opt.Folds, "folds", 5, "hold out `N` parts in turn")
	f.BoolVar(&opt.TimeSeries, "time-series", false, "hold out runs of consecutive rows")
	f.BoolVar(&asJSON, "json", false, "print the selection as JSON")
	flags.addForm(cmd)
	flags.addRobust(cmd)
	return cmd
}

// checkSelect finds the faults that need no data. --share alone picks its criterion.
func checkSelect(cmd *cobra.Command, flags *fitFlags, opt *ppca.SelectOptions) error {
	switch {
	case !(opt.Share > 0 && opt.Share < 1):
		return usagef("--share must lie between 0 and 1, as in 0.9")
	case opt.Folds < 2 || opt.MaxGroups < 0:
		return usagef("--folds is at least 2, and --max-groups cannot be negative")
	case opt.MinK < 0 || opt.MaxK != nil && *opt.MaxK < opt.MinK:
		return usagef("--min-k cannot be negative, nor --max-k below it")
	case cmd.Flags().Changed("share") && opt.Criterion == ppca.CriterionAuto:
		opt.Criterion = ppca.CriterionVariance
	}
	return flags.check()
}

// writeSelection prints the candidates up to a little past the last choice.
func writeSelection(w io.Writer, s *ppca.Selection) error {
	const past = 5
	scored := map[ppca.Criterion]ppca.Score{}
	for _, c := range s.Candidates {
		maps.Copy(scored, c.Scores)
	}
	criteria := slices.Sorted(maps.Keys(scored))
	mixed := s.Candidates[len(s.Candidates)-1].Groups > 1
	var text strings.Builder
	t := tabwriter.NewWriter(&text, 0, 0, 2, ' ', 0)
	if mixed {
		fmt.Fprint(t, "groups\t")
	}
	fmt.Fprint(t, "k")
	for _, by := range criteria {
		fmt.Fprintf(t, "\t%s", criterionTitles[by])
	}
	last := slices.Max(slices.Collect(maps.Values(s.Choices))) + past
	for i, c := range s.Candidates {
		if fmt.Fprintln(t); mixed {
			fmt.Fprintf(t, "%d\t", c.Groups)
		} else if i > last {
			fmt.Fprintf(t, "… %d", s.Candidates[len(s.Candidates)-1].K)
			break
		}
		fmt.Fprint(t, c.K)
		for _, by := range criteria {
			fmt.Fprintf(t, "\t%s", scoreText(c, by))
			if at, ok := s.Choices[by]; ok && at == i {
				fmt.Fprint(t, " *")
			}
		}
	}
	fmt.Fprintf(t, "\n\nEach criterion's choice has a *.\nChoice: %s, by %s.\n", shape(s.K, s.Groups), criterionTitles[s.Criterion])
	t.Flush()
	_, err := io.WriteString(w, text.String())
	return err
}

func scoreText(c ppca.Candidate, by ppca.Criterion) string {
	switch score, ok := c.Scores[by]; {
	case !ok:
		return "-"
	case by == ppca.CriterionVariance:
		return fmt.Sprintf("%.1f%%", 100*score.Value)
	case by == ppca.CriterionEvidence || by == ppca.CriterionBIC || by == ppca.CriterionRelevance:
		return fmt.Sprintf("%.1f", score.Value)
	case by != ppca.CriterionLikelihood && by != ppca.CriterionCells:
		return fmt.Sprintf("%.2f", score.Value)
	default:
		return fmt.Sprintf("%.6g ± %.3g", score.Value, score.SE)
	}
}
