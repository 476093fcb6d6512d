package ppca

import (
	"errors"
	"fmt"

	"gonum.org/v1/gonum/blas"
	"gonum.org/v1/gonum/blas/blas64"
	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"

	"github.com/goppca/goppca/internal/dense"
	"github.com/goppca/goppca/internal/vec"
	"github.com/goppca/goppca/ppca/internal/data"
	"github.com/goppca/goppca/ppca/internal/lingauss"
)

// LatentTo sets the n×k dst to the posterior means
//
//	E[z|x] = (I + WᵀΨ⁻¹W)⁻¹ WᵀΨ⁻¹(x − μ)
//
// over each row's observed cells. In a mixture it is that of the row's
// likeliest group.
func (m *Model) LatentTo(dst *mat.Dense, x mat.Matrix) (err error) {
	defer guard(&err)
	return m.apply(dst, m.k, x, func(w *workspace, out blas64.General) error {
		if err := w.Condition(vec.WantNothing); err != nil {
			return err
		}
		return w.latents(out, w.Likeliest)
	})
}

func (w *workspace) latents(out blas64.General, pick func(i int) int) error {
	return w.perGroup(out, pick, func(g int, out blas64.General) error {
		w.Blocks[g].Latent(out)
		return nil
	})
}

// LatentCovarianceTo sets the k×k dst to the posterior covariance
//
//	Cov[z|x] = (I + WᵀΨ⁻¹W)⁻¹
//
// over the row's observed cells. A nil row stands for any complete row. In a
// mixture it is that of the row's likeliest group.
func (m *Model) LatentCovarianceTo(dst *mat.SymDense, row []float64) (err error) {
	defer guard(&err)
	if dst == nil {
		return errors.New("ppca: the destination is nil")
	}
	if !dst.IsEmpty() && dst.SymmetricDim() != m.k {
		return fmt.Errorf("ppca: the destination has order %d: want %d, or empty", dst.SymmetricDim(), m.k)
	}
	plain := *m
	if row == nil {
		row, plain.transforms = m.params.Components[0].Mean, nil
	}
	w, err := plain.loadRow(row)
	if err != nil {
		return err
	}
	defer w.release()
	if err := w.Condition(vec.WantInverse); err != nil || m.k == 0 {
		return err
	}
	b, covariance, half := &w.Blocks[w.Likeliest(0)], dense.New(m.k, m.k), dense.New(m.k, m.k)
	b.Covariance(covariance, 0)
	m.serial.Gemm(blas.NoTrans, blas.NoTrans, 1, covariance, b.C.F, 0, half)
	m.serial.Gemm(blas.Trans, blas.NoTrans, 1, b.C.F, half, 0, covariance)
	if dst.IsEmpty() {
		dst.ReuseAsSym(m.k)
	}
	dst.CopySym(mat.NewSymDense(m.k, covariance.Data))
	return nil
}

// DenoiseTo sets the n×d dst to the posterior mean of the noise-free signal,
//
//	μ + W·E[z|x]
//
// which lies nearer to μ than the classical projection. In a mixture it is the
// mean over the groups, weighted by their responsibilities.
func (m *Model) DenoiseTo(dst *mat.Dense, x mat.Matrix) (err error) {
	defer guard(&err)
	return m.apply(dst, m.d, x, func(w *workspace, out blas64.General) error {
		if err := w.Condition(vec.WantNothing); err != nil {
			return err
		}
		w.Signal(out)
		m.transforms.Back(out)
		return nil
	})
}

// DecodeTo sets the n×d dst to μ + Wz for each row z of the finite n×k matrix z.
// For a mixture, decode with one of its groups.
func (m *Model) DecodeTo(dst *mat.Dense, z mat.Matrix) (err error) {
	defer guard(&err)
	if m.Groups() > 1 {
		return errors.New("ppca: each group of a mixture has its own latent space: decode with Group(g)")
	}
	data, err := prepare(z, m.k, output{dst, m.d})
	if err != nil {
		return err
	}
	if err := checkLatents(data, m.workers); err != nil {
		return err
	}
	decoder := m.decoder()
	m.generate(data.N, func(w *workspace, lo, hi int) {
		latents := w.augmented(hi-lo, m.k)
		data.CopyTo(dense.Cols(latents, 0, m.k), lo, 0)
		m.serial.Gemm(blas.NoTrans, blas.NoTrans, 1, latents, decoder, 0, part(dst, lo, hi-lo))
		m.transforms.Back(part(dst, lo, hi-lo))
	})
	return nil
}

// checkLatents refuses a latent coordinate that is NaN or out of range.
func checkLatents(z data.Chunk, workers int) error {
	workers = lingauss.Share(workers, z.N*z.D*32)
	sizes, size := make([]float64, workers), lingauss.BlockRows(z.D, 0)
	tiles := make([][]float64, workers)
	data.Blocks(z.N, workers, size, func(w, lo, hi int) {
		cells := dense.Reuse(&tiles[w], hi-lo, z.D)
		z.CopyTo(cells, lo, 0)
		sizes[w] += vec.Dot(cells.Data, cells.Data)
	})
	if floats.Sum(sizes) < data.Largest*data.Largest {
		return nil
	}
	missing, err := z.Check(0, z.N)
	if err == nil && missing > 0 {
		err = fmt.Errorf("ppca: %d of the latent coordinates are NaN", missing)
	}
	return err
}

// LogProbTo sets dst, of length n, to the log-density of each row's observed
// cells. That is 0 for a row with none.
func (m *Model) LogProbTo(dst *mat.VecDense, x mat.Matrix) (err error) {
	defer guard(&err)
	column, err := asColumn(dst, x)
	if err != nil {
		return err
	}
	return m.apply(column, 1, x, func(w *workspace, out blas64.General) error {
		if err := w.Condition(vec.WantNothing); err != nil {
			return err
		}
		for i, logProb := range w.LogProb {
			if m.transforms != nil {
				logProb += m.transforms.LogJacobian(dense.Row(w.given, i))
			}
			out.Data[i*out.Stride] = logProb
		}
		return nil
	})
}

// asColumn sizes dst for the rows of x, and returns it as a matrix.
func asColumn(dst *mat.VecDense, x mat.Matrix) (*mat.Dense, error) {
	n, _, err := dimsOf(x)
	switch {
	case err != nil:
		return nil, err
	case dst == nil:
		return nil, errors.New("ppca: the destination is nil")
	case dst.IsEmpty():
		dst.ReuseAsVec(n)
	case dst.Len() != n:
		return nil, fmt.Errorf("ppca: the destination has length %d: want %d, or empty", dst.Len(), n)
	}
	var column mat.Dense
	column.SetRawMatrix(blas64.General{Rows: n, Cols: 1, Stride: dst.RawVector().Inc, Data: dst.RawVector().Data})
	return &column, nil
}

// LogProb returns the log-density of one row's observed cells. Once warm, it
// does not allocate.
func (m *Model) LogProb(row []float64) (_ float64, err error) {
	defer guard(&err)
	w, err := m.loadRow(row)
	if err != nil {
		return 0, err
	}
	defer w.release()
	if err := w.Condition(vec.WantNothing); err != nil {
		return 0, err
	}
	return w.LogProb[0] + m.transforms.LogJacobian(row), nil
}
