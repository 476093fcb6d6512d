package main

import (
	"context"
	"math"
	"math/rand/v2"
	"path/filepath"
	"slices"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"

	"github.com/goppca/goppca/internal/table"
)

// A source is a table of known values.
type source struct {
	group, name string

	file       string // in the folder of -data, with these columns dropped
	drop       []string
	expression string // or of R's
	synthetic  [3]int // or rows, columns and clusters

	rows, columns int // it is thinned to about so many at most; 0 for all
}

var sources = []source{
	{group: "general", name: "tobamovirus", file: "tobamovirus.csv"},
	{group: "general", name: "wine", file: "wine.csv", drop: []string{"14"}},
	{group: "general", name: "metabolites", file: "metabolite_complete.csv"},
	{group: "general", name: "bfi", file: "bfi.csv", drop: []string{"id", "gender", "education", "age"}, rows: 700},
	{group: "general", name: "digits", file: "digits.csv", drop: []string{"65"}, rows: 600},
	{group: "general", name: "golub", file: "golub.csv", columns: 150},
	{group: "general", name: "oil flow", file: "oilflow.csv", drop: []string{"13-"}},
	{group: "general", name: "air quality", file: "airquality.csv"},

	{group: "curves", name: "gasoline", expression: "pls::gasoline$NIR", columns: 140},
	{group: "curves", name: "yarn", expression: "pls::yarn$NIR", columns: 140},
	{group: "curves", name: "mayonnaise", expression: "pls::mayonnaise$NIR", rows: 12, columns: 180},
	{group: "curves", name: "stock indices", expression: "EuStockMarkets", rows: 620},
	{group: "curves", name: "road casualties", expression: "Seatbelts"},
	{group: "curves", name: "Longley", expression: "longley"},
	{group: "curves", name: "CO₂ by month", expression: "t(matrix(co2, 12))"},
	{group: "curves", name: "volcano", expression: "volcano"},

	{group: "mixed", name: "crime", expression: "MASS::UScrime"},
	{group: "mixed", name: "cars", expression: "MASS::Cars93"},
	{group: "mixed", name: "biopsies", expression: "MASS::biopsy"},
	{group: "mixed", name: "crabs", expression: "MASS::crabs[4:8]"},
	{group: "mixed", name: "earthquakes", expression: "quakes"},
	{group: "mixed", name: "Swiss provinces", expression: "swiss"},

	{group: "speed", name: "Gaussian", synthetic: [3]int{1000, 50, 1}},
	{group: "speed", name: "five clusters", synthetic: [3]int{1000, 50, 5}},
}

// read returns the table, thinned, and without columns that hardly vary.
func (s source) read(ctx context.Context, c *config) (*mat.Dense, error) {
	x, err := s.whole(ctx, c)
	if err != nil {
		return nil, err
	}
	n, d := x.Dims()
	step := func(size, most int) int {
		if most == 0 {
			return 1
		}
		return (size + most - 1) / most
	}
	var cells []float64
	kept := 0
	for j := 0; j < d; j += step(d, s.columns) {
		var column []float64
		for i := 0; i < n; i += step(n, s.rows) {
			column = append(column, x.At(i, j))
		}
		if sorted := slices.Sorted(slices.Values(known(column))); sorted[len(sorted)/50] < sorted[len(sorted)-1-len(sorted)/50] {
			cells, kept = append(cells, column...), kept+1
		}
	}
	return mat.DenseCopyOf(mat.NewDense(kept, len(cells)/kept, cells).T()), nil
}

func known(cells []float64) []float64 { return slices.DeleteFunc(slices.Clone(cells), math.IsNaN) }

func (s source) whole(ctx context.Context, c *config) (*mat.Dense, error) {
	switch {
	case s.expression != "":
		out, err := c.runR(ctx, nil, "table", s.expression)
		if err != nil {
			return nil, err
		}
		return mat.NewDense(len(out[1:])/int(out[0]), int(out[0]), out[1:]), nil
	case s.file == "":
		return clusters(s.synthetic[0], s.synthetic[1], s.synthetic[2]), nil
	}
	r, err := table.Open([]table.Input{table.File(filepath.Join(c.data, s.file))}, table.Options{Drop: s.drop})
	if err != nil {
		return nil, err
	}
	defer r.Close()
	b, err := r.ReadAll(ctx)
	if err != nil {
		return nil, err
	}
	return b.Matrix(), nil
}

// clusters returns rows with unit noise round the centres of some clusters, each with
// eight axes of its own whose variances fall as 1/rank.
func clusters(n, d, groups int) *mat.Dense {
	const k = 8
	random := rand.New(rand.NewPCG(1, 1))
	normals := func(r, c int) *mat.Dense {
		a := mat.NewDense(r, c, nil)
		a.Apply(func(int, int, float64) float64 { return random.NormFloat64() }, a)
		return a
	}
	x, centres, axes := normals(n, d), normals(groups, d), normals(groups*k, d)
	for i := range n {
		g := random.IntN(groups)
		floats.Add(x.RawRowView(i), centres.RawRowView(g))
		for l := range k {
			floats.AddScaled(x.RawRowView(i), random.NormFloat64()/math.Sqrt(float64(l+1)), axes.RawRowView(g*k+l))
		}
	}
	return x
}
