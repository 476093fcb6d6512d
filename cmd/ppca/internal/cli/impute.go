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

func imputeCommand(a *app) *cobra.Command {
	var (
		flags      applyFlags
		output, sd string
		draws      int
		test       selfTest
	)
	cmd := &cobra.Command{
		Use:   "impute MODEL FILE...",
		Short: "Fill a table's missing values, with error bars",
		Long: `Fill each missing value with its expectation given the rest of its row. The
table comes back as it came, with its other cells, labels and orientation.

--sd writes a second table with each cell's standard deviation, 0 where it was
observed. --draws gives each row several times over, with random plausible
values, for multiple imputation.

--self-test fills nothing. It hides some known cells, fits a model like MODEL
to the rest, and reports how well that recovers them.`,
		Example: `  ppca impute model.json survey.csv -o filled.csv --sd errors.csv
  ppca impute model.json survey.csv --draws 20 -o draws.csv
  ppca impute model.json survey.csv --self-test`,
		Args: operands("MODEL", "FILE..."),
		RunE: func(cmd *cobra.Command, args []string) error {
			if err := test.check(cmd); err != nil {
				return err
			}
			if cmd.Flags().Changed("draws") && (draws < 1 || draws > maxDraws) {
				return usagef("--draws must be from 1 to %d", maxDraws)
			}
			if sd == "-" && (output == "" || output == "-") {
				return usagef("two tables cannot share standard output; give -o")
			}
			flags.reading.Verbatim = !test.wanted && draws == 0
			return a.apply(args, &flags, func(p application) error {
				switch ctx := cmd.Context(); {
				case test.wanted:
					return test.run(ctx, p, flags.backend, output)
				case draws > 0:
					return p.drawImputations(ctx, output, draws, test.seed)
				default:
					return p.impute(ctx, output, sd)
				}
			})
		},
	}
	a.outputFlag(cmd, &output)
	cmd.Flags().StringVar(&sd, "sd", "", "write standard deviations to `FILE`")
	cmd.Flags().IntVar(&draws, "draws", 0, "give `M` random completions of each row")
	cmd.Flags().Uint64Var(&test.seed, "seed", 0, "start the random numbers of --draws and --self-test from `N`")
	test.add(cmd)
	cmd.MarkFlagsMutuallyExclusive("sd", "draws", "self-test")
	flags.addForRows(cmd)
	cmd.MarkFlagsMutuallyExclusive("keep-going", "draws", "self-test")
	return cmd
}

func (p application) impute(ctx context.Context, path, sdPath string) error {
	paths := []string{path}
	if sdPath != "" {
		paths = append(paths, sdPath)
	}
	var tables []table.Writer
	for i, path := range paths {
		t, err := p.startTable(path, func(w io.Writer, opt table.WriteOptions) (table.Writer, error) {
			return p.table.Rewrite(w, path, i == 0, p.causes(p.table.Columns()), opt)
		})
		if err != nil {
			return err
		}
		tables = append(tables, t)
	}
	var filled, spread table.Block
	return p.writeAll(ctx, tables, func(b *table.Block) ([]*table.Block, error) {
		filled.Source, spread.Source = b, b
		var sd *mat.Dense
		if sdPath != "" {
			sd = resultFor(&spread, b, b.Width)
		}
		return []*table.Block{&filled, &spread}, p.model.ImputeTo(resultFor(&filled, b, b.Width), sd, b.Matrix())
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
