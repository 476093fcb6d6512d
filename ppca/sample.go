package ppca

import (
	"context"
	"fmt"
	"math"

	"gonum.org/v1/gonum/blas"
	"gonum.org/v1/gonum/blas/blas64"
	"gonum.org/v1/gonum/mat"

	"github.com/goppca/goppca/internal/dense"
	"github.com/goppca/goppca/internal/vec"
	"github.com/goppca/goppca/ppca/internal/data"
	"github.com/goppca/goppca/ppca/internal/lingauss"
	"github.com/goppca/goppca/ppca/internal/normal"
)

// SampleOptions control a draw. Nil, and each zero field, mean the default.
type SampleOptions struct {
	// Seed and a row's number fix that row's draw, whatever the number of workers.
	Seed uint64

	// FirstRow is the number of the first row, so that a long draw can be made
	// in pieces.
	FirstRow int

	// Noise multiplies the standard deviation of the noise. Nil means 1, and
	// new(0.0) gives the signal without noise.
	Noise *float64
}

// A sampler gives each row its own stream of random numbers.
type sampler struct {
	seed     uint64
	firstRow int
	noise    float64
}

func newSampler(opt *SampleOptions) (sampler, error) {
	if opt == nil {
		opt = &SampleOptions{}
	}
	s := sampler{normal.Mix(opt.Seed), opt.FirstRow, 1}
	if opt.Noise != nil {
		s.noise = *opt.Noise
	}
	if !(s.noise >= 0) || math.IsInf(s.noise, 0) {
		return s, fmt.Errorf("ppca: the noise scale is %g: it must be finite and not negative", s.noise)
	}
	return s, nil
}

// stream returns the random numbers of a row.
func (s sampler) stream(row int) normal.Stream { return normal.ForRow(s.seed, s.firstRow+row) }

// stackDecoders returns k+1 rows for each group, which take its [z 1] to μ + Wz.
func (m *Model) stackDecoders() blas64.General {
	decoder := dense.New(m.Groups()*(m.k+1), m.d)
	for g, c := range m.params.Components {
		own := dense.Rows(decoder, g*(m.k+1), (g+1)*(m.k+1))
		dense.Copy(own, c.W)
		copy(dense.Row(own, m.k), c.Mean)
	}
	return decoder
}

// generate calls f, in parallel, for blocks [lo, hi) of n rows of output.
func (m *Model) generate(n int, f func(w *workspace, lo, hi int)) {
	workers, size := lingauss.Share(m.workers, n*m.d*(m.k+32)), lingauss.BlockRows(m.d, 0)
	data.Blocks(n, workers, size, func(_, lo, hi int) {
		w := workspaces.Get().(*workspace)
		defer w.release()
		f(w, lo, hi)
	})
}

// SampleTo sets the n×d dst to independent draws from the model.
func (m *Model) SampleTo(dst *mat.Dense, n int, opt *SampleOptions) (err error) {
	defer guard(&err)
	s, err := newSampler(opt)
	if err != nil {
		return err
	}
	if n <= 0 {
		return fmt.Errorf("ppca: cannot draw %d rows", n)
	}
	if err := size(dst, n, m.d); err != nil {
		return err
	}
	// Each row of latents is [z 1] in its group's place, and zero elsewhere.
	width, decoder, groups := m.k+1, m.decoder(), m.density().Groups
	m.generate(n, func(w *workspace, lo, hi int) {
		latents, out := dense.Reuse(&w.second, hi-lo, decoder.Rows), part(dst, lo, hi-lo)
		clear(latents.Data)
		for i := range out.Rows {
			random := s.stream(lo + i)
			g := random.Pick(m.Groups(), func(g int) float64 { return m.params.Weights[g] })
			z := dense.Row(latents, i)[g*width:][:width]
			random.Fill(z[:m.k])
			z[m.k] = 1
			if row := dense.Row(out, i); s.noise > 0 {
				random.Fill(row)
				vec.Mul(row, row, groups[g].SD)
			}
		}
		m.serial.Gemm(blas.NoTrans, blas.NoTrans, 1, latents, decoder, s.noise, out)
		m.transforms.Back(out)
	})
	return nil
}

// SamplePosteriorTo sets the n×k dst to one draw of z from each row's
// posterior. In a mixture it is that of the row's likeliest group.
func (m *Model) SamplePosteriorTo(dst *mat.Dense, x mat.Matrix, opt *SampleOptions) (err error) {
	defer guard(&err)
	s, err := newSampler(opt)
	if err != nil {
		return err
	}
	src, err := prepare(x, m.d, output{dst, m.k})
	if err != nil {
		return err
	}
	return m.eachBlock(context.Background(), src, func(w *workspace, first int) error {
		if err := w.Condition(vec.WantInverse); err != nil {
			return err
		}
		for i := range w.N {
			random := s.stream(first + i)
			w.Blocks[w.Likeliest(i)].Perturb(i, &random)
		}
		return w.latents(part(dst, first, w.N), w.Likeliest)
	})
}

// SampleMissingTo sets the n×d dst to x with each row's holes drawn jointly from
// their distribution given its observed cells, which are copied bit for bit. They
// have the means and standard deviations of [Model.ImputeTo]. Calls with different
// seeds give multiple imputations: the rows of one share a draw of the fit's error.
func (m *Model) SampleMissingTo(dst *mat.Dense, x mat.Matrix, opt *SampleOptions) (err error) {
	defer guard(&err)
	s, err := newSampler(opt)
	if err != nil {
		return err
	}
	src, err := prepare(x, m.d, output{dst, m.d})
	if err != nil {
		return err
	}
	draw := m.predictor().NewDraw(s.seed, s.noise)
	var shifts []float64
	if m.ensemble != nil {
		random := normal.ForRow(^s.seed, 0)
		shifts = make([]float64, m.d)
		random.Fill(shifts)
	}
	return m.eachFill(context.Background(), src, dst, draw.Wants(), func(w *workspace, out blas64.General, first int) (err error) {
		if m.ensemble == nil {
			err = draw.Fill(&w.predictive, &w.Batch, out, s.firstRow+first)
		} else {
			err = m.members().Draw(&w.ensemble, out, func(i int) normal.Stream { return s.stream(first + i) }, shifts, s.noise)
		}
		if m.transforms != nil {
			m.transforms.Back(out)
			w.eachGiven(func(i, j int, x float64) {
				if !math.IsNaN(x) {
					dense.Row(out, i)[j] = x
				}
			})
		}
		return err
	})
}
