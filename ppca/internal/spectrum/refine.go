package spectrum

import (
	"context"
	"slices"

	"gonum.org/v1/gonum/blas"
	"gonum.org/v1/gonum/blas/blas64"
	"gonum.org/v1/gonum/floats"

	"github.com/goppca/goppca/internal/dense"
	"github.com/goppca/goppca/internal/vec"
	"github.com/goppca/goppca/ppca/internal/data"
)

// resolve returns the spectrum on the table's smaller side.
//
// Products of the data with itself lose what lies 16 digits below the largest
// eigenvalue. When the residual is too small to be trusted, the eigenpairs that
// can be are polished and locked, and the rest are sought in what remains of
// the data, at that remainder's own scale.
func (t *table) resolve(ctx context.Context, s Settings) (*estimate, error) {
	k := min(s.K, t.size)
	if s.Truncated && !t.stream {
		if k = min(k, t.fullRank()); k == t.fullRank() && (s.Route == Auto || s.Route == Gram) {
			return t.whole(ctx, s)
		}
	}
	all, err := t.solve(ctx, k, s)
	if err != nil {
		return nil, err
	}
	if last := len(all.values) - 1; s.Truncated && last >= 0 && all.values[last] > reliable*all.values[0] {
		if all.residual = max(all.residual, 0); k >= t.fullRank() {
			all.residual = 0
		}
		return all, nil
	}
	if all.trusted(s) {
		return all, nil
	}
	e := *all
	all.values, all.vectors = nil, blas64.General{}
	for {
		complete := e.keepReliable()
		if err := t.polish(ctx, &e); err != nil {
			return nil, err
		}
		t.append(all, &e)
		if complete {
			break
		}
		t.locked = all.vectors
		remaining := k - len(all.values)
		if e.residual < all.trace*epsilon*epsilon {
			remaining = 0 // only confirm that nothing is left
		}
		next, err := t.solve(ctx, remaining, s)
		if err != nil {
			return nil, err
		}
		e, all.passes = *next, all.passes+next.passes
		if e.trusted(s) || e.trace <= all.trace*t.arithmeticFloor() {
			t.append(all, &e)
			break
		}
	}
	all.sort()
	return all, nil
}

// reliable is the least share of the first eigenvalue at which another, found from
// products of the data with itself, still has nine digits.
const reliable = 1e-6

// fullRank returns the greatest rank that the table's shape allows.
func (t *table) fullRank() int {
	if t.uncentred {
		return min(t.n, t.d)
	}
	return min(t.n-1, t.d)
}

// trusted reports whether the residual is accurate as it stands.
func (e *estimate) trusted(s Settings) bool {
	if s.Rough {
		return e.residual >= min(e.margin, 1e-10)*e.trace
	}
	return e.residual >= e.margin*e.trace
}

// keepReliable drops the eigenpairs that rounding may have spoilt. It reports
// whether polishing the others will give the final residual.
func (e *estimate) keepReliable() bool {
	measurable := e.residual > residualFloor*e.trace
	spoilt := 0.0
	for _, value := range e.values {
		spoilt += valueError(normFloor, (value-e.next)/e.trace)
	}
	if measurable && spoilt < 1e-9*e.residual/e.trace {
		return true
	}
	keep := slices.IndexFunc(e.values, func(value float64) bool { return value < reliable*e.values[0] })
	if keep < 0 {
		return measurable
	}
	e.values, e.vectors = e.values[:keep], dense.Rows(e.vectors, 0, keep)
	return false
}

// polish measures the residual of e's vectors directly, and gives them one step
// of subspace iteration. With Y the lines' coordinates and E what those leave,
// that step is the regression of E on Y, whose rows are all but orthogonal.
func (t *table) polish(ctx context.Context, e *estimate) error {
	k := len(e.values)
	err := t.sweep(ctx, t.schedule(k*t.size, 6*float64(k), productSpan), func(w *worker, b block) {
		y, sum := t.deflate(w, b, e.vectors), w.sum(k+1, t.size+1)
		_, asRows := b.sides()
		w.be.Gemm(blas.NoTrans, asRows, 1, y, b.General, 1, dense.Slice(sum, 0, k, 0, t.size))
		for j := range k {
			dense.Row(sum, j)[t.size] += vec.Dot(dense.Row(y, j), dense.Row(y, j))
		}
		dense.Row(sum, k)[t.size] += sumSquares(b.General)
	})
	if err != nil {
		return err
	}
	sum := t.total() // [YE, diag(YYᵀ); 0, |E|²]
	e.residual = dense.Row(sum, k)[t.size]
	for j := range k {
		slope, value := dense.Row(sum, j)[:t.size], max(dense.Row(sum, j)[t.size], tiny)
		vec.Scale(slope, 1/value)
		vec.Axpy(dense.Row(e.vectors, j), 1, slope)
		gain := value * vec.Dot(slope, slope)
		e.values[j], e.residual = value+gain, e.residual-gain
	}
	return nil
}

// append adds to all the eigenpairs of e, which describes its residual.
func (t *table) append(all, e *estimate) {
	known := len(all.values)
	all.values, all.vectors = append(all.values, e.values...), stack(all.vectors, e.vectors)
	all.residual = max(e.residual, 0)
	t.orthogonaliser(0).finish(all.vectors, known)
}

// sort restores the order of values that polishing has moved past each other.
func (e *estimate) sort() {
	for i := range e.values {
		for j := i; j > 0 && e.values[j] > e.values[j-1]; j-- {
			e.values[j], e.values[j-1] = e.values[j-1], e.values[j]
			blas64.Swap(vector(dense.Row(e.vectors, j)), vector(dense.Row(e.vectors, j-1)))
		}
	}
}

func vector(x []float64) blas64.Vector { return blas64.Vector{N: len(x), Inc: 1, Data: x} }

// arithmeticFloor is the share of the trace that rounding in this package can
// leave as the residual of data that has none.
func (t *table) arithmeticFloor() float64 {
	return 100 * float64(max(t.size, 100)) * epsilon * epsilon
}

// result completes e, whose vectors are on the side of the features, with the
// marginals and the rank. A residual below floor times the trace counts as none.
func (t *table) result(ctx context.Context, e *estimate, s Settings, floor float64) (*Result, error) {
	r := &Result{
		Rows: t.Rows, Weight: t.Weight, Mean: t.Mean, Variances: t.Variance, Scale: t.scale,
		Values: e.values, Vectors: e.vectors, Residual: e.residual, Rank: s.K + 1, Route: e.route, Passes: e.passes,
	}
	if err := data.CheckUnderflow(ctx, t.src, r.Mean, r.Variances, t.standard && !s.Rough); err != nil {
		return nil, err
	}
	if rank, ok := t.rank(e, floor); ok {
		r.Rank, r.Residual = rank, 0
		r.Values, r.Vectors = e.values[:rank], dense.Rows(e.vectors, 0, min(rank, e.vectors.Rows))
	}
	if r.Vectors.Rows == 0 {
		r.Vectors = dense.New(0, t.d)
	}
	for j, v := range t.Variance {
		for i := 0; v == 0 && i < r.Vectors.Rows; i++ {
			dense.Row(r.Vectors, i)[j] = 0
		}
	}
	if known := len(r.Values); s.Truncated && known < s.K {
		if r.Values = append(r.Values, make([]float64, s.K-known)...); e.vectors.Rows == t.d {
			r.Vectors = dense.Rows(e.vectors, 0, s.K)
		} else {
			r.Vectors = dense.Of(s.K, t.d, append(r.Vectors.Data, make([]float64, (s.K-known)*t.d)...))
			t.orthogonaliser(s.Seed).finish(r.Vectors, known)
		}
	}
	return r, nil
}

// rank returns the fewest of e's eigenpairs that leave only rounding, if they
// all do. A stored value is uncertain in its last digit, which matters when the
// mean is far larger than the spread; that noise counts towards the residual
// as far as the feature lies outside the span of the vectors.
func (t *table) rank(e *estimate, floor float64) (rank int, ok bool) {
	rounding := make([]float64, t.d)
	for j, mean := range t.Mean {
		if v := t.Variance[j]; v > 0 {
			rounding[j] = min(epsilon*mean*epsilon*mean, (1+1e-6)*v) * t.unitSquare(j)
		}
	}
	floor *= e.trace
	if e.residual > floor+floats.Sum(rounding) {
		return 0, false
	}
	// Usually a value is either above all the rounding or below that of the arithmetic.
	rank, rest, all := len(e.values), e.residual, floats.Sum(rounding)
	for ; rank > 0 && rest+e.values[rank-1] <= floor+all; rank-- {
		rest += e.values[rank-1]
	}
	if rest <= floor {
		return rank, true
	}
	outside := slices.Repeat([]float64{1}, t.d)
	for rank := 0; ; rank++ {
		if e.residual+floats.Sum(e.values[rank:]) <= floor+vec.Dot(rounding, outside) {
			return rank, true
		}
		if rank == len(e.values) {
			return 0, false
		}
		if rank < e.vectors.Rows {
			for j, x := range dense.Row(e.vectors, rank) {
				outside[j] = max(outside[j]-x*x, 0)
			}
		}
	}
}
