// Outliers compares robust fits with ROBPCA, from R's rrcov, and prints a Markdown
// table of the largest angle between each fit and the true subspace.
//
//	outliers [-draws 2] [-only REGEXP] [-unseen 40 -seed 1] [-rscript '']
//
// "Oracle" is the plain fit that is told which rows and cells are contaminated. For a real
// table it is the truth.
package main

import (
	"context"
	_ "embed"
	"fmt"
	"io"
	"math"
	"regexp"
	"slices"
	"strconv"
	"time"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"

	"github.com/goppca/goppca/bench/internal/cli"
	"github.com/goppca/goppca/bench/internal/markdown"
	"github.com/goppca/goppca/bench/internal/script"
	"github.com/goppca/goppca/ppca"
)

func main() { cli.Main(run) }

func run(ctx context.Context, args []string, stdout, stderr io.Writer) error {
	flags := cli.Flags("outliers [flags]", stderr)
	draws := flags.Int("draws", 2, "average over `N` tables of each kind")
	only := flags.String("only", "", "run the kinds whose names match `regexp`")
	unseen := flags.Int("unseen", 0, "run `N` random shapes and contaminations, in place of the standard ones")
	seed := flags.Uint64("seed", 1, "the `seed` of the tables")
	rscript := flags.String("rscript", "Rscript", "an `Rscript` with rrcov; empty leaves out ROBPCA and the real tables")
	if err := cli.Parse(flags, args, 0); err != nil {
		return err
	}
	wanted, err := regexp.Compile(*only)
	if err != nil {
		return err
	}
	trials := standardTrials()
	if *unseen > 0 {
		trials = unseenTrials(*unseen, *seed)
	}
	var rows [][]string
	for _, t := range trials {
		if !wanted.MatchString(t.name) || t.table != "" && *rscript == "" {
			continue
		}
		var mean figures
		for i := range *draws {
			f, err := t.measure(ctx, peer(*rscript), *seed<<16+uint64(i))
			if err != nil {
				return fmt.Errorf("%s: %w", t.name, err)
			}
			floats.AddScaled(mean[:], 1/float64(*draws), f[:])
		}
		row := []string{t.name, fmt.Sprintf("%d × %d", t.n, t.d), strconv.Itoa(t.k)}
		for _, angle := range mean[:ourSeconds] {
			row = append(row, markdown.Number(angle, "°"))
		}
		rows = append(rows, append(row, markdown.Number(1000*mean[ourSeconds], " ms"), markdown.Number(mean[peerSeconds]/mean[ourSeconds], "×")))
	}
	_, err = io.WriteString(stdout, markdown.Table([]string{"Table", "n × d", "k", "Plain", "Oracle", "Robust", "ROBPCA", "Time", "Speed over ROBPCA"}, rows))
	return err
}

// The figures of one table: four angles in degrees, and two times.
const (
	plain = iota
	oracle
	robust
	robpca
	ourSeconds
	peerSeconds
)

type figures [peerSeconds + 1]float64

// measure fits one table by each method. For a real table, it sets t's shape.
func (t *trial) measure(ctx context.Context, r peer, seed uint64) (f figures, err error) {
	var (
		x, sound *mat.Dense
		truth    mat.Matrix
	)
	if t.table == "" {
		x, sound, truth = t.draw(seed)
	} else if x, sound, err = t.read(ctx, r); err != nil {
		return f, err
	}
	for _, method := range []int{oracle, plain, robust} {
		rows := x
		if method == oracle {
			rows = sound
		}
		start := time.Now()
		m, err := ppca.Fit(ctx, rows, t.k, &ppca.Options{Robust: method == robust})
		if err != nil {
			return f, err
		}
		if f[ourSeconds] = time.Since(start).Seconds(); truth == nil {
			truth = m.Axes()
		}
		f[method] = angle(truth, m.Axes())
	}
	if cells := x.RawMatrix().Data; r == "" || floats.HasNaN(cells) {
		f[robpca], f[peerSeconds] = math.NaN(), math.NaN()
		return f, nil
	}
	out, err := r.call(ctx, x.RawMatrix().Data, "fit", strconv.Itoa(t.n), strconv.Itoa(t.d), strconv.Itoa(t.k))
	if err == nil {
		f[peerSeconds], f[robpca] = out[0], angle(truth, mat.NewDense(t.d, t.k, out[1:]))
	}
	return f, err
}

// read returns a real table, and the same with its known outliers emptied.
func (t *trial) read(ctx context.Context, r peer) (x, sound *mat.Dense, err error) {
	out, err := r.call(ctx, nil, "table", t.table)
	if err != nil {
		return nil, nil, err
	}
	t.d = int(out[0])
	t.n = len(out[1:]) / t.d
	x = mat.NewDense(t.n, t.d, out[1:])
	sound = mat.DenseCopyOf(x)
	for _, i := range t.known {
		sound.SetRow(i-1, slices.Repeat([]float64{math.NaN()}, t.d))
	}
	return x, sound, nil
}

// angle returns the largest principal angle, in degrees, between two sets of
// orthonormal columns.
func angle(a, b mat.Matrix) float64 {
	var (
		cosines mat.Dense
		svd     mat.SVD
	)
	if cosines.Mul(a.T(), b); !svd.Factorize(&cosines, mat.SVDNone) {
		return math.NaN()
	}
	degrees := math.Acos(min(1, slices.Min(svd.Values(nil)))) * 180 / math.Pi
	return math.Round(degrees*1e3) / 1e3 // the arccosine magnifies rounding
}

//go:embed robpca.R
var robpcaScript []byte

// A peer is the path of Rscript.
type peer string

// call runs the script on x, and returns what it wrote.
func (r peer) call(ctx context.Context, x []float64, args ...string) ([]float64, error) {
	return script.Run(ctx, string(r), robpcaScript, x, args...)
}
