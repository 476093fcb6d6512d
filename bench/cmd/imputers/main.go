// Imputers hides cells of real tables at random, fills them by ppca.Impute and by its
// peers, and prints a Markdown table of the errors for each group of tables.
//
//	imputers [-data FOLDER] [-only REGEXP] [-masks 3] [-peers softImpute,bpca]
//
// An error is the RMSE in standard deviations of each column. The peers get standardised
// columns. A peer or a table that is not installed is left out.
package main

import (
	"cmp"
	"context"
	_ "embed"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"math"
	"math/rand/v2"
	"os"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"
	"gonum.org/v1/gonum/stat"

	"github.com/goppca/goppca/bench/internal/cli"
	"github.com/goppca/goppca/bench/internal/markdown"
	"github.com/goppca/goppca/bench/internal/script"
	"github.com/goppca/goppca/ppca"
)

var (
	//go:embed peers.R
	rScript []byte
	//go:embed iterative.py
	pythonScript []byte
)

const iterative = "IterativeImputer"

type config struct {
	data, python, rscripts string
	peers                  []string
	masks                  int
	log                    io.Writer
}

func main() { cli.Main(run) }

func run(ctx context.Context, args []string, stdout, stderr io.Writer) error {
	c, flags := &config{log: stderr}, cli.Flags("imputers [flags]", stderr)
	flags.StringVar(&c.data, "data", os.Getenv("PPCA_TESTDATA"), "the `folder` of the general tables; PPCA_TESTDATA sets the default")
	flags.StringVar(&c.python, "python", cmp.Or(os.Getenv("PYTHON"), "python3"), "a `python` with scikit-learn; PYTHON sets the default")
	flags.StringVar(&c.rscripts, "rscript", "Rscript", "comma-separated `Rscripts` that have softImpute, missForest, pcaMethods, pls and MASS among them")
	flags.IntVar(&c.masks, "masks", 3, "average over `N` choices of the hidden cells")
	peers := flags.String("peers", iterative+",softImpute,bpca,missForest", "comma-separated `peers`")
	only := flags.String("only", "", "run the tables whose group/name matches `regexp`; the groups are general, curves, mixed and speed")
	if err := cli.Parse(flags, args, 0); err != nil {
		return err
	}
	wanted, err := regexp.Compile(*only)
	if err != nil {
		return err
	}
	c.peers = strings.FieldsFunc(*peers, func(r rune) bool { return r == ',' })
	var group []source
	for i, s := range sources {
		if wanted.MatchString(s.group + "/" + s.name) {
			group = append(group, s)
		}
		if group != nil && (i+1 == len(sources) || sources[i+1].group != s.group) {
			if err := c.report(ctx, stdout, group); err != nil {
				return err
			}
			group = nil
		}
	}
	return nil
}

// The figures of one mask. The error of each peer follows them.
const (
	coverage = iota // of our 95% intervals, in percent
	milliseconds
	speed // over IterativeImputer
	columnMeans
	ours
	figures
)

// report prints the table of a group, with geometric means over the masks and the tables.
func (c *config) report(ctx context.Context, w io.Writer, group []source) error {
	var rows [][]string
	add := func(name, shape string, hidden float64, logs []float64) {
		row := []string{name, shape, markdown.Number(100*hidden, "%")}
		for i, log := range logs {
			row = append(row, markdown.Number(math.Exp(log), map[int]string{coverage: "%", milliseconds: " ms", speed: "×"}[i]))
		}
		rows = append(rows, row)
	}
	for _, hidden := range []float64{0.1, 0.4} {
		all, count := make([]float64, figures+len(c.peers)), 0.0
		for _, s := range group {
			truth, err := s.read(ctx, c)
			if errors.Is(err, fs.ErrNotExist) || errors.Is(err, script.ErrNotInstalled) {
				fmt.Fprintf(c.log, "skipping %s: %v\n", s.name, err)
				continue
			}
			logs := make([]float64, len(all))
			for mask := 0; mask < c.masks && err == nil; mask++ {
				var values []float64
				values, err = c.measure(ctx, truth, hide(truth, hidden, mask))
				for i, v := range values {
					logs[i] += math.Log(v) / float64(c.masks)
				}
			}
			if err != nil {
				return fmt.Errorf("%s: %w", s.name, err)
			}
			add(s.name, fmt.Sprintf("%d × %d", truth.RawMatrix().Rows, truth.RawMatrix().Cols), hidden, logs)
			fmt.Fprintln(c.log, strings.Join(rows[len(rows)-1], "  "))
			floats.Add(all, logs)
			count++
		}
		floats.Scale(1/count, all)
		add("Geometric mean", "", hidden, all)
	}
	header := append([]string{"Table", "n × d", "Hidden", "Coverage", "Time", "Speed over " + iterative, "Column means", "goppca"}, c.peers...)
	if timed := slices.Index(header, "Time"); group[0].group != "speed" { // small tables time only a peer's start
		for i := range rows {
			rows[i] = slices.Delete(rows[i], timed, timed+2)
		}
		header = slices.Delete(header, timed, timed+2)
	}
	_, err := fmt.Fprintf(w, "**Imputation, %s**\n\n%s\n", group[0].group, markdown.Table(header, rows))
	return err
}

// hide returns x with about a share of its cells hidden. A column keeps three.
func hide(x *mat.Dense, share float64, mask int) *mat.Dense {
	x = mat.DenseCopyOf(x)
	n, d := x.Dims()
	random := rand.New(rand.NewPCG(uint64(mask), math.Float64bits(share)))
	for j := range d {
		left := len(known(mat.Col(nil, j, x)))
		for _, i := range random.Perm(n) {
			if random.Float64() < share && left > 3 && !math.IsNaN(x.At(i, j)) {
				x.Set(i, j, math.NaN())
				left--
			}
		}
	}
	return x
}

// measure fills the holes of x by each method.
func (c *config) measure(ctx context.Context, truth, x *mat.Dense) ([]float64, error) {
	n, d := x.Dims()
	start := time.Now()
	filled, imputer, err := ppca.Impute(ctx, x, nil)
	elapsed := time.Since(start).Seconds()
	var lower, upper, standard mat.Dense
	if err == nil {
		err = imputer.Model.IntervalsTo(&lower, &upper, x, 0.95)
	}
	if err != nil {
		return nil, err
	}
	means, scales, spreads := make([]float64, d), make([]float64, d), make([]float64, d)
	for j := range d {
		means[j], scales[j] = stat.MeanStdDev(known(mat.Col(nil, j, x)), nil)
		scales[j], spreads[j] = cmp.Or(scales[j], 1), stat.StdDev(known(mat.Col(nil, j, truth)), nil)
	}
	standard.Apply(func(_, j int, v float64) float64 { return (v - means[j]) / scales[j] }, x)
	overHidden := func(f func(i, j int) float64) float64 {
		var values []float64
		for at, cell := range x.RawMatrix().Data {
			if math.IsNaN(cell) && !math.IsNaN(truth.At(at/d, at%d)) {
				values = append(values, f(at/d, at%d))
			}
		}
		return stat.Mean(values, nil)
	}
	rmse := func(fill func(i, j int) float64) float64 {
		return math.Sqrt(overHidden(func(i, j int) float64 { return math.Pow((fill(i, j)-truth.At(i, j))/spreads[j], 2) }))
	}

	values := slices.Repeat([]float64{math.NaN()}, figures+len(c.peers))
	values[milliseconds], values[ours], values[columnMeans] = 1000*elapsed, rmse(filled.At), rmse(func(_, j int) float64 { return means[j] })
	values[coverage] = overHidden(func(i, j int) float64 {
		if lower.At(i, j) <= truth.At(i, j) && truth.At(i, j) <= upper.At(i, j) {
			return 100
		}
		return 0
	})
	for p, peer := range c.peers {
		out, err := c.runPeer(ctx, peer, standard.RawMatrix().Data, strconv.Itoa(n), strconv.Itoa(d))
		if err != nil {
			fmt.Fprintf(c.log, "%s: %v\n", peer, err)
			continue
		}
		if values[figures+p] = rmse(func(i, j int) float64 { return means[j] + scales[j]*out[1+i*d+j] }); peer == iterative {
			values[speed] = out[0] / elapsed
		}
	}
	return values, ctx.Err()
}

func (c *config) runPeer(ctx context.Context, peer string, x []float64, n, d string) ([]float64, error) {
	if peer == iterative {
		return script.Run(ctx, c.python, pythonScript, x, peer, n, d)
	}
	return c.runR(ctx, x, peer, n, d)
}

// runR runs the R script under the first Rscript that has what it needs.
func (c *config) runR(ctx context.Context, x []float64, args ...string) (out []float64, err error) {
	for rscript := range strings.SplitSeq(c.rscripts, ",") {
		if out, err = script.Run(ctx, rscript, rScript, x, args...); !errors.Is(err, script.ErrNotInstalled) {
			break
		}
	}
	return out, err
}
