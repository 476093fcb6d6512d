// Package report writes one HTML page on a model and a table. The page has no
// script and fetches nothing, and its size is bounded whatever the table's.
package report

import (
	"cmp"
	"context"
	"fmt"
	"image"
	"io"
	"math/rand/v2"
	"slices"

	"gonum.org/v1/gonum/mat"

	"github.com/goppca/goppca/backend"
	"github.com/goppca/goppca/internal/names"
	"github.com/goppca/goppca/ppca"
)

// A Label is a column of text, with a value for each row.
type Label struct {
	Name   string
	Values []string
}

// Options control a report. Each may be zero.
type Options struct {
	ModelName, DataName string

	// Labels are the table's. One that tells most rows apart names them,
	// and without Colour the first with a few values colours them.
	Labels []Label
	Colour *Label

	// Image is the width and height of the picture that each row holds, line by line.
	Image image.Point

	// Diagnose controls the checks. Its Seed serves the whole report.
	Diagnose ppca.DiagnoseOptions

	// Backend finds the spectrum. Nil means the default.
	Backend backend.Backend
}

// Bounds on what is drawn.
const (
	mostDots   = 3000    // rows in a scatter plot, or in one for each group together
	mostCells  = 8 << 20 // in a sample of rows
	leastRows  = 100     // in a sample, however wide the rows
	mostGroups = 10      // of a mixture that get figures of their own
)

// CheckImage fails unless the rows of m can be pictures of the given size.
func CheckImage(m *ppca.Model, size image.Point) error {
	if d, _ := m.Dims(); size.X < 1 || d%size.X != 0 || d/size.X != size.Y {
		return fmt.Errorf("an image needs a pixel for each feature, but it is %dx%d and the model has %d features", size.X, size.Y, d)
	}
	return nil
}

// Write writes the report on m and the rows of x. It fails as
// [ppca.Model.Diagnose] does, or as [CheckImage] does.
func Write(ctx context.Context, w io.Writer, m *ppca.Model, x mat.Matrix, opt Options) error {
	s, err := newStudy(ctx, m, x, opt)
	if err != nil {
		return err
	}
	p := s.page()
	for _, build := range []func(context.Context) (*section, error){
		s.plane, s.pictures, s.spectrum, s.latent, s.loadings, s.convergence, s.diagnostics, s.anomalies,
	} {
		section, err := build(ctx)
		if err = cmp.Or(err, ctx.Err()); err != nil {
			return err
		}
		if section != nil {
			p.Sections = append(p.Sections, section)
		}
	}
	return p.write(w)
}

// A study is what the sections of a report share.
type study struct {
	Options
	m        *ppca.Model
	x        mat.Matrix
	n, d, k  int
	features []string         // their names, shortened
	curves   []ppca.Transform // nil unless some feature has one

	diagnosis *ppca.Diagnosis
	assessed  []ppca.Assessment

	rows     []int // those with an observed cell, in random order
	groups   []group
	rowNames []string // shortened; nil if no label tells the rows apart
	colours  colouring

	runs     []run
	runsNote string // empty if there are none
}

// A group is one Gaussian of the model, with the rows whose likeliest it is.
type group struct {
	*ppca.Model
	name   string // empty unless the model is a mixture
	weight float64
	rows   []int // in random order
}

// titled returns the title of a figure on g.
func (g group) titled(title string) string {
	if g.name == "" {
		return title
	}
	return title + ", " + g.name
}

func newStudy(ctx context.Context, m *ppca.Model, x mat.Matrix, opt Options) (s *study, err error) {
	if opt.Image != (image.Point{}) {
		if err := CheckImage(m, opt.Image); err != nil {
			return nil, err
		}
	}
	s = &study{Options: opt, m: m, x: x, features: names.Short(m.Features(), longName)}
	s.n, _ = x.Dims()
	s.d, s.k = m.Dims()
	if curves := m.Transforms(); slices.ContainsFunc(curves, func(t ppca.Transform) bool { return t.Curved() }) {
		s.curves = curves
	}
	if s.diagnosis, err = m.Diagnose(ctx, x, &opt.Diagnose); err != nil {
		return nil, err
	}
	AddFlags(s.diagnosis, m)
	if s.assessed, err = m.Assess(x); err != nil {
		return nil, err
	}
	for g, weight := range m.GroupWeights() {
		model, err := m.Group(g)
		if err != nil {
			return nil, err
		}
		if s.groups = append(s.groups, group{Model: model, weight: weight}); m.Groups() > 1 {
			s.groups[g].name = fmt.Sprintf("group %d", g+1)
		}
	}
	order := rand.New(rand.NewPCG(opt.Diagnose.Seed, 0)).Perm(s.n)
	s.rows = slices.DeleteFunc(order, func(i int) bool { return s.assessed[i].Cells == 0 })
	for _, i := range s.rows {
		g := &s.groups[s.assessed[i].Group]
		g.rows = append(g.rows, i)
	}
	s.rowNames, s.colours = rowNames(opt.Labels), s.chooseColours()
	s.runs, s.runsNote, err = s.describeRuns()
	return s, err
}

// shownGroups returns the groups that get figures of their own.
func (s *study) shownGroups() []group { return first(s.groups, mostGroups) }

// groupsNote says in a caption that some groups have no figure, if so.
func (s *study) groupsNote() string {
	if len(s.groups) <= mostGroups {
		return ""
	}
	return fmt.Sprintf(" The first %d of the %d groups are shown.", mostGroups, len(s.groups))
}

// membersNote is groupsNote for figures that divide the rows among the groups.
func (s *study) membersNote() string {
	if len(s.groups) == 1 {
		return ""
	}
	return " Each row counts in its likeliest group." + s.groupsNote()
}

// sample returns at most limit of rows, and fewer if they are wide.
func (s *study) sample(rows []int, limit int) []int {
	return first(rows, min(limit, max(mostCells/s.d, leastRows)))
}

// A scatter counts the rows behind some scatter plots.
type scatter struct{ all, sampled, far int }

// scattered returns a sample of rows, without any so far out that they would
// squeeze the rest into a corner, and counts them in c.
func (s *study) scattered(c *scatter, rows []int, limit int) []int {
	const tooFar = 100 // times the squared distance that nine rows in ten keep within
	distance := func(row int) float64 {
		return max(1, s.assessed[row].T2/float64(max(s.k, 1)), s.distance(row))
	}
	sample := s.sample(rows, limit)
	furthest := greatest(sample, len(sample)/10+2, func(a, b int) int { return cmp.Compare(distance(a), distance(b)) })
	near := slices.DeleteFunc(slices.Clone(sample), func(row int) bool { return distance(row) > tooFar*distance(furthest[len(furthest)-1]) })
	c.all, c.sampled, c.far = c.all+len(rows), c.sampled+len(sample), c.far+len(sample)-len(near)
	return near
}

// note says in a caption which rows are not drawn, if any.
func (c scatter) note() (text string) {
	if c.sampled < c.all {
		text = fmt.Sprintf(" A random %s of the %s rows are drawn.", count(c.sampled), count(c.all))
	}
	if c.far > 0 {
		text += fmt.Sprintf(" Left out as too far off to draw: %s (see Anomalies).", counted(c.far, "row"))
	}
	return text
}

// row returns a copy of row i.
func (s *study) row(i int) []float64 {
	sparse, ok := s.x.(mat.RowNonZeroDoer)
	if !ok {
		return mat.Row(nil, i, s.x)
	}
	row := make([]float64, s.d)
	sparse.DoRowNonZero(i, func(_, j int, v float64) { row[j] = v })
	return row
}

// gather returns a copy of the given rows, of which there is at least one.
func (s *study) gather(rows []int) *mat.Dense {
	x := mat.NewDense(len(rows), s.d, nil)
	for at, i := range rows {
		x.SetRow(at, s.row(i))
	}
	return x
}

// completed returns the given rows, transformed, with their holes drawn from m. Filling
// them with their means would take the noise out of them.
func (s *study) completed(m *ppca.Model, rows []int) (*mat.Dense, error) {
	x := s.gather(rows)
	err := m.SampleMissingTo(x, x, &ppca.SampleOptions{Seed: s.Diagnose.Seed})
	return s.transformed(x), err
}

// transformed takes x, in place, to the units of the model's parameters.
func (s *study) transformed(x *mat.Dense) *mat.Dense {
	if s.curves != nil {
		x.Apply(func(_, j int, v float64) float64 { return s.curves[j].Apply(v) }, x)
	}
	return x
}

// restored is the inverse of transformed, for one row.
func (s *study) restored(row []float64) []float64 {
	row = slices.Clone(row)
	for j := range s.curves {
		inverse := s.curves[j].Inverse()
		row[j] = inverse.At(row[j])
	}
	return row
}

// missing returns the number of holes in the rows that are not empty.
func (s *study) missing() (cells int) {
	for _, a := range s.assessed {
		if a.Cells > 0 {
			cells += s.d - a.Cells
		}
	}
	return cells
}

// sharedUnits reports whether the model takes all the features to be in one unit.
func (s *study) sharedUnits() bool { return s.m.Noise() == ppca.Isotropic && s.m.Scale() == nil }

// scale returns what the model divides each feature by to find its axes.
func (s *study) scale() []float64 {
	if scale := s.m.Scale(); scale != nil {
		return scale
	}
	return slices.Repeat([]float64{1}, s.d)
}

func first[T any](list []T, n int) []T { return list[:min(len(list), n):min(len(list), n)] }

// greatest returns the n of items that come last by compare, the very last first.
func greatest(items []int, n int, compare func(a, b int) int) (top []int) {
	for _, item := range items {
		if len(top) == n && compare(item, top[n-1]) <= 0 {
			continue
		}
		at := len(top)
		for at > 0 && compare(item, top[at-1]) > 0 {
			at--
		}
		top = slices.Insert(top[:min(len(top), n-1)], at, item)
	}
	return top
}

// upTo returns 0, 1, … n−1.
func upTo(n int) []int {
	all := make([]int, n)
	for i := range all {
		all[i] = i
	}
	return all
}
