package ensemble

import (
	"context"
	"math"
	"slices"
	"sync"

	"gonum.org/v1/gonum/blas"
	"gonum.org/v1/gonum/blas/blas64"
	"gonum.org/v1/gonum/floats"

	"github.com/goppca/goppca/backend"
	"github.com/goppca/goppca/internal/dense"
	"github.com/goppca/goppca/internal/vec"
	"github.com/goppca/goppca/ppca/internal/data"
	"github.com/goppca/goppca/ppca/internal/em"
	"github.com/goppca/goppca/ppca/internal/fitted"
	"github.com/goppca/goppca/ppca/internal/lingauss"
	"github.com/goppca/goppca/ppca/internal/partition"
)

// A Kind is a family of members.
type Kind int

// The kinds.
const (
	Means  Kind = iota // independent features, so that a fill is its column's mean
	Ridge              // a full covariance, shrunk towards a diagonal one
	Smooth             // the same, shrunk towards that of a smooth curve
	Wide               // the axes of a table filled by a Ridge on its transpose
	Bayes              // factor analysis by variational Bayes
	Local              // a mixture whose covariances are shrunk towards a Ridge or Smooth
)

// A job is one fit to a table.
type job struct {
	*table
	ctx      context.Context
	be       backend.Backend // on one goroutine
	workers  int
	seed     uint64
	strength float64 // of the prior
	from     *fit    // a start, or nil
	freedom  float64 // of Student's t, for rows with long tails; 0 for a Gaussian
}

// A fit is the result of a job.
type fit struct {
	member
	units
	factored lingauss.Component // what a later job starts from, if it is of a full covariance
	prior    lingauss.Shrinkage // of a Ridge or Smooth

	// deviations has, for a wide fit, each filled column less its mean. The member has only
	// those means, and the variances of the fills.
	deviations blas64.General

	// points returns the rows as this fit fills them, to be partitioned.
	points func() (*partition.Points, error)
}

// climb returns the posterior mode of a full covariance. The loop stops far short of its
// usual tolerance, since a path of priors goes on from each mode to the next.
func (j job) climb(rows *lingauss.Sorted, prior lingauss.Shrinkage, start lingauss.Component, iterations int) (lingauss.Component, error) {
	const tolerance = 1000 // which the loop's margin, as undone below, makes 1e-3 a cell
	n, d := len(rows.Rows), rows.X.Cols
	cells := n*d - len(rows.Holes.Index)
	columns := &data.Marginals{Rows: n, Missing: len(rows.Holes.Index), Seen: slices.Repeat([]float64{float64(cells) / float64(d)}, d)}
	objective := &em.Shrunk{Rows: rows, Prior: prior, Freedom: j.freedom, Rough: true, Backend: j.be, Workers: j.workers}
	_, err := em.Maximise(j.ctx, objective, lingauss.Single(start), em.Settings{Columns: columns, Tol: tolerance * min(1, 1000/float64(cells)), MaxIter: iterations - 1, Workers: 1})
	if err != nil {
		return start, err
	}
	return objective.Next, nil
}

// iterations returns the most that a fit of rows of this shape takes for one strength of its
// prior. A path goes on from each fit to the next, so a few will do, except at its start.
func (j job) iterations(rows *lingauss.Sorted) int {
	const budget, fewest, cold, most = 4e8, 2, 4, 7 // operations, and then iterations
	n, d := len(rows.Rows), rows.X.Cols
	afforded := int(budget / shape{n, d, float64(len(rows.Holes.Index)) / float64(n*d)}.passCost())
	if j.from == nil {
		afforded = max(afforded, cold)
	}
	return min(max(afforded, fewest), most)
}

func factored(be backend.Backend, c lingauss.Component) gaussian {
	p := lingauss.FactoredPrecision(be, c)
	p.Rough = true
	return gaussian{Component: c, full: p}
}

// means fits independent features.
func (j job) means() (*fit, error) {
	d := j.x.Cols
	c := lingauss.Component{Mean: make([]float64, d), W: dense.New(0, d), Noise: slices.Repeat([]float64{1}, d)}
	return &fit{member: single(newGaussian(j.be, c))}, nil
}

// shrunk fits a full covariance, with a prior at the target that counts as so many
// times the rows.
func (j job) shrunk(target blas64.General) (*fit, error) {
	prior := lingauss.Shrinkage{Rows: j.strength * float64(j.x.Rows), Mean: make([]float64, j.x.Cols), Covariance: target}
	var start lingauss.Component
	if j.from == nil {
		start = lingauss.Factored(j.be, prior.Mean, target)
	} else {
		start = j.from.convert(j.from.factored, j.units)
	}
	c, err := j.climb(j.sorted(), prior, start, j.iterations(j.sorted()))
	f := &fit{member: single(factored(j.be, c)), factored: c, prior: prior}
	f.points = sync.OnceValues(func() (*partition.Points, error) {
		filled := j.filled(f.groups[0].full, j.sorted())
		return partition.New(j.be, filled, slices.Repeat([]float64{1}, filled.Rows)), j.ctx.Err()
	})
	return f, err
}

// filled returns the rows less p's mean, with their holes at their expectations.
func (j job) filled(p *lingauss.Precision, rows *lingauss.Sorted) blas64.General {
	x, sweeps := dense.New(rows.X.Rows, rows.X.Cols), make([]lingauss.Sweep, j.workers)
	_ = data.Walk(j.ctx, x.Rows, j.workers, lingauss.SweepRows, false, func(w int, _, r data.Range) error { // only the context can fail
		sweeps[w].Condition(j.be, p, rows, r.Lo, r.Hi, nil)
		for at, i := range rows.Rows[r.Lo:r.Hi] {
			copy(dense.Row(x, i), dense.Row(sweeps[w].Centred, at))
		}
		return nil
	})
	return x
}

// matern returns the covariance of d points on a random curve (Matérn 1960), with a
// little noise. The curve is continuous, or differentiable too. Its range hardly
// matters, since near points go by the ratio of the prior's strength to it.
func matern(d int, differentiable bool) blas64.General {
	const reach, noise = 10, 0.01 // columns, and a share of the variance
	a := dense.New(d, d)
	for lag := range d {
		u := float64(lag) / reach
		covariance := math.Exp(-min(u, 100))
		if differentiable {
			covariance *= 1 + u
		}
		if differentiable && lag == 0 {
			covariance += noise
		}
		for i := range d - lag {
			dense.Row(a, i)[i+lag], dense.Row(a, i+lag)[i] = covariance, covariance
		}
	}
	return a
}

// wide fits a table with fewer rows than columns. Its rows have a full covariance, of
// which each column is a draw with a mean of its own. That fills the table but no new row,
// so it is only the base of a member.
func (j job) wide() (*fit, error) {
	const flat = 10 // the variance of a column's mean, against 1 for its cells
	n, d := j.x.Rows, j.x.Cols
	target := dense.Identity(n)
	start := lingauss.Factored(j.be, make([]float64, n), target)
	for i := range target.Data {
		target.Data[i] += flat * (1 + 1/j.strength)
	}
	if j.from != nil {
		start = j.from.factored
	}
	rows, err := j.climb(j.columns(), lingauss.Shrinkage{Rows: j.strength * float64(d), Mean: make([]float64, n), Covariance: target}, start, j.iterations(j.columns()))
	if err != nil {
		return nil, err
	}
	be, precision := j.be.WithWorkers(j.workers), factored(j.be, rows).full
	filled := j.filled(precision, j.columns())
	c := lingauss.Component{Mean: make([]float64, d), W: dense.New(0, d), Noise: columnNoise(be, precision, filled, j.columns())}
	for column := range d {
		cells := dense.Row(filled, column)
		vec.Axpy(cells, 1, rows.Mean)
		c.Mean[column] = floats.Sum(cells) / float64(n)
		floats.AddConst(-c.Mean[column], cells)
	}
	return &fit{member: single(newGaussian(j.be, c)), factored: rows, deviations: filled}, nil
}

// axes returns k principal axes of the table as a wide fit fills it. With all of them,
// conditioning on a row gives the same fills again.
func (j job) axes(wide *fit, k int) (*fit, error) {
	n, be, c := j.x.Rows, j.be.WithWorkers(j.workers), wide.groups[0].Component
	gram, vectors := blas64.Symmetric{N: n, Stride: n, Data: make([]float64, n*n), Uplo: blas.Upper}, dense.New(k, n)
	be.Syrk(blas.Trans, 1, wide.deviations, 0, gram)
	if err := be.Eigen(j.ctx, gram, make([]float64, k), vectors); err != nil {
		return nil, err
	}
	c.W = dense.New(k, j.x.Cols)
	be.Gemm(blas.NoTrans, blas.Trans, 1/math.Sqrt(float64(n)), vectors, wide.deviations, 0, c.W)
	return &fit{member: single(newGaussian(j.be, c))}, nil
}

// columnNoise returns the variance with which the other cells of each column predict
// one: that of an average column, times the column's Mahalanobis distance per cell.
func columnNoise(be backend.Backend, p *lingauss.Precision, filled blas64.General, columns *lingauss.Sorted) []float64 {
	const pooled, least = 3, 1e-12 // cells' worth of the average column, and a variance
	d, n := filled.Rows, filled.Cols
	products, distances := dense.New(d, n), make([]float64, d)
	be.Gemm(blas.NoTrans, blas.NoTrans, 1, filled, p.P, 0, products)
	vec.RowDots(distances, filled, products)
	var conditional, total float64
	for i := range n {
		conditional += 1 / dense.Row(p.P, i)[i] / float64(n)
	}
	for _, distance := range distances {
		total += distance
	}
	usual := total / float64(d*n-len(columns.Holes.Index))
	for at, j := range columns.Rows {
		distances[j] = max(least, conditional*(distances[j]+pooled*usual)/float64(n-len(columns.Holes.List(at))-1+pooled))
	}
	return distances
}

// bayes fits k axes by variational Bayes, which prunes those that the data does not support.
func (j job) bayes(fitter fitted.Fitter, k int) (*fit, error) {
	const iterations, tolerance = 30, 0.1
	r := fitted.Request{Form: fitted.Form{K: k, Groups: 1, Diagonal: !j.constant}, Starts: 1, MaxIter: iterations, Tol: tolerance, Workers: j.workers}
	if j.from != nil {
		const spare = 2 // axes, which more cells may support
		r.K = min(k, j.from.groups[0].W.Rows+spare)
	}
	m, err := fitter(j.ctx, data.Of(j.x), r)
	if err != nil {
		return nil, err
	}
	return &fit{member: single(newGaussian(j.be, m.Params.Components[0]))}, nil
}

// local partitions the rows as base fills them, and fits each part with a prior at base
// that counts as so many rows.
func (j job) local(base *fit, groups int) (*fit, error) {
	const iterations = 3 // from base, which is near
	points, err := base.points()
	if err != nil {
		return nil, err
	}
	parts := make([][]int, groups)
	for i, g := range points.KMeans(stream(j.seed, groups), groups) {
		parts[g] = append(parts[g], i)
	}
	parts = slices.DeleteFunc(parts, func(rows []int) bool { return len(rows) == 0 })
	prior := lingauss.Shrinkage{Rows: j.strength, Mean: base.factored.Mean, Covariance: base.factored.Covariance(j.be)}
	f := &fit{member: member{make([]float64, len(parts)), make([]gaussian, len(parts))}}
	return f, each(len(parts), j.workers, func(g, _, workers int) error {
		own := j
		own.workers = workers
		c, err := own.climb(sorted(j.x, parts[g]), prior, base.factored, iterations)
		f.weights[g], f.groups[g] = float64(len(parts[g]))/float64(j.x.Rows), factored(j.be, c)
		return err
	})
}
