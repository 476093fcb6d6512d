package bench

import (
	"bytes"
	"io"
	"sync"
	"testing"

	"github.com/stretchr/testify/require"
	"gonum.org/v1/gonum/mat"

	"github.com/goppca/goppca/backend"
	"github.com/goppca/goppca/bench/internal/work"
	"github.com/goppca/goppca/bench/internal/workload"
	"github.com/goppca/goppca/internal/dense"
	"github.com/goppca/goppca/internal/vec"
	"github.com/goppca/goppca/ppca"
)

// A subject is a fitted model, its inputs, and destinations to reuse.
type subject struct {
	*ppca.Model
	x, z    *mat.Dense
	file    []byte
	dst, sd mat.Dense
	vector  mat.VecDense
	cov     mat.SymDense
}

var verbs = []struct {
	name     string
	products int  // of the data's size with a d×k matrix, at the least
	holes    bool // whether holes make a difference worth timing
	call     func(*subject) error
}{
	{"ScoresTo", 1, true, func(s *subject) error { return s.ScoresTo(&s.dst, s.x) }},
	{"WhitenedScoresTo", 1, false, func(s *subject) error { return s.WhitenedScoresTo(&s.dst, s.x) }},
	{"ProjectTo", 2, false, func(s *subject) error { return s.ProjectTo(&s.dst, s.x) }},
	{"LatentTo", 1, true, func(s *subject) error { return s.LatentTo(&s.dst, s.x) }},
	{"DenoiseTo", 2, true, func(s *subject) error { return s.DenoiseTo(&s.dst, s.x) }},
	{"LogProbTo", 1, true, func(s *subject) error { return s.LogProbTo(&s.vector, s.x) }},
	{"ImputeTo", 0, true, func(s *subject) error { return s.ImputeTo(&s.dst, &s.sd, s.x) }},
	{"DecodeTo", 1, false, func(s *subject) error { return s.DecodeTo(&s.dst, s.z) }},
	{"SampleTo", 1, false, func(s *subject) error { return s.SampleTo(&s.dst, s.x.RawMatrix().Rows, nil) }},
	{"SamplePosteriorTo", 1, true, func(s *subject) error { return s.SamplePosteriorTo(&s.dst, s.x, nil) }},
	{"SampleMissingTo", 0, true, func(s *subject) error { return s.SampleMissingTo(&s.dst, s.x, nil) }},
	{"LatentCovarianceTo", 0, true, func(s *subject) error { return s.LatentCovarianceTo(&s.cov, s.x.RawRowView(0)) }},
	{"Save", 0, false, func(s *subject) error { return s.Save(io.Discard) }},
	{"Load", 0, false, func(s *subject) error {
		_, err := ppca.Load(bytes.NewReader(s.file))
		return err
	}},
}

func newSubject(b *testing.B, p problem, be backend.Backend) (s subject, err error) {
	s.x, s.z = p.matrix(b), mat.NewDense(p.N, p.K, random(p.N, p.K).Data)
	if s.Model, err = ppca.Fit(b.Context(), s.x, p.K, &ppca.Options{Backend: be}); err != nil {
		return s, err
	}
	var file bytes.Buffer
	err = s.Save(&file)
	s.file = file.Bytes()
	return s, err
}

func BenchmarkVerb(b *testing.B) {
	eachProblem(b, "10000x400x20,5000x200x10:missing=0.2", func(name string, p problem, be backend.Backend) {
		fitted := sync.OnceValues(func() (subject, error) { return newSubject(b, p, be) })
		for _, verb := range verbs {
			if p.Missing > 0 && !verb.holes {
				continue
			}
			b.Run("verb="+verb.name+"/"+name, func(b *testing.B) {
				p.matrix(b) // skips here if the data is not installed
				s, err := fitted()
				require.NoError(b, err)
				require.NoError(b, verb.call(&s)) // sizes the destinations
				loop(b, work.Product(p.Workload).Times(verb.products).Flops, func() error { return verb.call(&s) })
			})
		}
	})
}

// BenchmarkRow sets one row's LogProb beside the two matrix-vector products that
// it needs: Wᵀr for the posterior mean m, and r − Wm for the distance.
func BenchmarkRow(b *testing.B) {
	w := workload.Shape(1, size(784), size(50))
	loadings, row := random(w.K, w.D), random(1, w.D).Data
	flops := work.Product(w).Times(2).Flops
	b.Run("op=LogProb/"+w.Label(), func(b *testing.B) {
		m, err := ppca.New(make([]float64, w.D), mat.NewDense(w.K, w.D, loadings.Data).T(), 1)
		require.NoError(b, err)
		loop(b, flops, func() error {
			_, err := m.LogProb(row)
			return err
		})
	})
	b.Run("op=products/"+w.Label(), func(b *testing.B) {
		var buffer []float64
		aligned := dense.Of(w.K, w.D, vec.Aligned(&buffer, w.K*w.D))
		dense.Copy(aligned, loadings)
		latent, residual := make([]float64, w.K), make([]float64, w.D)
		loop(b, flops, func() error {
			vec.MulVec(latent, aligned, row)
			vec.AddMulVecTrans(residual, -1, aligned, latent)
			return nil
		})
	})
}
