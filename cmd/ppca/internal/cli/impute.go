package cli

import (
	"cmp"
	"context"
	"errors"
	"io"
	"math/rand/v2"
	"slices"

	"github.com/spf13/cobra"
	"gonum.org/v1/gonum/mat"

	"github.com/goppca/goppca/internal/table"
	"github.com/goppca/goppca/ppca"
)

func init() { register(imputeCommand) }

// imputeOutputs are the paths of the tables that ppca impute writes; "" for none but filled.
type imputeOutputs struct {
	filled, sd, lower, upper string
	level                    float64
}

func imputeCommand(a *app) *cobra.Command {
	var (
		flags     applyFlags
		out       imputeOutputs
		modelPath string
		draws     int
		test      selfTest
	)
	cmd := &cobra.Command{
		Use:   "impute [MODEL] FILE...",
		Short: "Fill a table's missing values, with error bars",
		Long: `Fill each missing value with its expectation given the rest of its row. The
table comes back as it came, with its other cells, labels and orientation.

Without a MODEL, it chooses and fits a model itself, and says how
well that did on held-out cells. --save keeps it, to be the MODEL for new rows.

--sd writes a second table with each cell's standard deviation, 0 where it was
observed. --lower and --upper write the limits of its interval, which is not
symmetric in a skewed column. --draws gives each row several times over, with
random plausible values, for multiple imputation.

--self-test fills nothing. It hides some known cells, fits a model in the same
way to the rest, and reports how well that recovers them.`,
		Example: `  ppca impute survey.csv -o filled.csv
  ppca impute survey.csv -o filled.csv --lower low.csv --upper high.csv --save model.json
  ppca impute model.json survey.csv -o filled.csv --sd errors.csv
  ppca impute survey.csv --draws 20 -o draws.csv
  ppca impute survey.csv --self-test`,
		Args: operands("FILE..."),
		RunE: func(cmd *cobra.Command, args []string) error {
			hasModel := startsWithModel(args)
			if err := cmp.Or(test.check(cmd, hasModel), out.check(cmd, modelPath)); err != nil {
				return err
			}
			if cmd.Flags().Changed("draws") && (draws < 1 || draws > maxDraws) {
				return usagef("--draws must be from 1 to %d", maxDraws)
			}
			flags.reading.Verbatim = !test.wanted && draws == 0
			ctx := cmd.Context()
			run := func(p application) error {
				switch {
				case test.wanted:
					return test.run(ctx, p, flags.backend, out.filled)
				case draws > 0:
					return p.drawImputations(ctx, out.filled, draws, test.seed)
				default:
					return p.impute(ctx, out)
				}
			}
			switch {
			case hasModel && len(args) == 1:
				return usagef("FILE is missing: %s is a model", args[0])
			case hasModel && modelPath != "":
				return usagef("--save is for a model that ppca impute chooses itself")
			case hasModel:
				return a.apply(args, &flags, run)
			case !test.wanted:
				return a.imputeAlone(ctx, args, modelPath, &flags, test.seed, run)
			}
			job, err := a.openAlone(args, &flags)
			if err != nil {
				return err
			}
			defer job.close()
			return run(application{app: a, table: job.table})
		},
	}
	a.outputFlag(cmd, &out.filled)
	f := cmd.Flags()
	f.StringVar(&out.sd, "sd", "", "write standard deviations to `FILE`")
	f.StringVar(&out.lower, "lower", "", "write the lower limits of the intervals to `FILE`")
	f.StringVar(&out.upper, "upper", "", "write their upper limits to `FILE`")
	f.Float64Var(&out.level, "level", 0.95, "give --lower and --upper this `CHANCE` of holding the value")
	f.StringVar(&modelPath, "save", "", "save the model that was chosen as JSON in `FILE`")
	f.IntVar(&draws, "draws", 0, "give `M` random completions of each row")
	f.Uint64Var(&test.seed, "seed", 0, "start the random numbers from `N`")
	test.add(cmd)
	flags.addForRows(cmd)
	for _, name := range []string{"sd", "lower", "upper", "keep-going"} {
		cmd.MarkFlagsMutuallyExclusive(name, "draws", "self-test")
	}
	cmd.MarkFlagsMutuallyExclusive("save", "self-test")
	return cmd
}

func (o *imputeOutputs) check(cmd *cobra.Command, modelPath string) error {
	switch all := []string{cmp.Or(o.filled, "-"), o.sd, o.lower, o.upper, modelPath}; {
	case len(slices.DeleteFunc(all, func(path string) bool { return path != "-" })) > 1:
		return usagef("two tables cannot share standard output; give -o")
	case !(o.level > 0 && o.level < 1):
		return usagef("--level must lie between 0 and 1")
	case cmd.Flags().Changed("level") && o.lower == "" && o.upper == "":
		return usagef("--level needs --lower or --upper")
	}
	return nil
}

func (p application) impute(ctx context.Context, out imputeOutputs) error {
	var (
		filled, spread, lower, upper table.Block
		tables                       []table.Writer
		results                      []*table.Block
	)
	for _, o := range []struct {
		path  string
		block *table.Block
	}{{out.filled, &filled}, {out.sd, &spread}, {out.lower, &lower}, {out.upper, &upper}} {
		if o.path == "" && o.block != &filled {
			continue
		}
		t, err := p.startTable(o.path, func(w io.Writer, opt table.WriteOptions) (table.Writer, error) {
			return p.table.Rewrite(w, o.path, o.block != &spread, p.causes(p.table.Columns()), opt)
		})
		if err != nil {
			return err
		}
		tables, results = append(tables, t), append(results, o.block)
	}
	return p.writeAll(ctx, tables, func(b *table.Block) ([]*table.Block, error) {
		filled.Source, spread.Source, lower.Source, upper.Source = b, b, b, b
		var sd *mat.Dense
		if out.sd != "" {
			sd = resultFor(&spread, b, b.Width)
		}
		err := p.model.ImputeTo(resultFor(&filled, b, b.Width), sd, b.Matrix())
		if err == nil && (out.lower != "" || out.upper != "") {
			err = p.model.IntervalsTo(resultFor(&lower, b, b.Width), resultFor(&upper, b, b.Width), b.Matrix(), out.level)
		}
		return results, err
	})
}

const maxDraws = 10000

// drawImputations writes the completions of each row together, after the
// numbers of the row and of the draw.
func (p application) drawImputations(ctx context.Context, path string, draws int, seed uint64) error {
	d, _ := p.model.Dims()
	counters := []table.Column{{Name: "row", Role: table.Feature, Index: d}, {Name: "draw", Role: table.Feature, Index: d + 1}}
	out, err := p.createTable(path, slices.Concat(counters, table.GivingWay(p.table.Columns(), counters)))
	if err != nil {
		return err
	}
	m := multiple{model: p.model, seeds: make([]uint64, draws)}
	for i, rng := 0, rand.NewPCG(seed, 0); i < draws; i++ {
		m.seeds[i] = rng.Uint64()
	}
	step := max(1, 4*blockCells/(d*draws))
	err = p.each(ctx, func(b *table.Block) error {
		for lo := 0; lo < b.Rows; lo += step {
			if err := cmp.Or(ctx.Err(), m.draw(b, lo, min(lo+step, b.Rows))); err != nil {
				return err
			}
			if err := out.Write(&m.result); err != nil {
				return err
			}
		}
		return nil
	})
	if err != nil {
		return err
	}
	return p.finish(out)
}

// A multiple makes the multiple imputations of successive rows.
type multiple struct {
	model  *ppca.Model
	seeds  []uint64 // one per draw
	done   int      // rows
	one    table.Block
	result table.Block // the features, and then the numbers of the row and draw
}

// draw sets m.result from rows [lo, hi) of b.
func (m *multiple) draw(b *table.Block, lo, hi int) error {
	n, d, draws := hi-lo, b.Width, len(m.seeds)
	labels := make([][]string, len(b.Labels))
	for l, column := range b.Labels {
		for _, label := range column[lo:hi] {
			for range draws {
				labels[l] = append(labels[l], label)
			}
		}
	}
	all := resultFor(&m.result, &table.Block{Rows: n * draws, Labels: labels}, d+2)
	one := resultFor(&m.one, &table.Block{Rows: n}, d)
	for draw, seed := range m.seeds {
		err := m.model.SampleMissingTo(one, b.Matrix().Slice(lo, hi, 0, d), &ppca.SampleOptions{Seed: seed, FirstRow: m.done})
		if cell, ok := errors.AsType[*ppca.CellError](err); ok {
			cell.Row += lo
		}
		if err != nil {
			return err
		}
		for i := range n {
			row := all.RawRowView(i*draws + draw)
			copy(row, one.RawRowView(i))
			row[d], row[d+1] = float64(m.done+i+1), float64(draw+1)
		}
	}
	m.done += n
	return nil
}
