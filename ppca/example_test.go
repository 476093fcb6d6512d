package ppca_test

import (
	"context"
	"errors"
	"fmt"
	"log"
	"math"

	"gonum.org/v1/gonum/mat"

	"github.com/goppca/goppca/ppca"
)

// A covariance with eigenvalues 9, 4 and 1 can be worked by hand: at k = 1, σ² is
// the mean of 4 and 1, and the signal keeps 1 − 2.5/9 of the classical score.
func ExampleFitCovariance() {
	m, err := ppca.FitCovariance(context.Background(), mat.NewDiagDense(3, []float64{9, 4, 1}), nil, 100, 1, nil)
	if err != nil {
		log.Fatal(err)
	}
	x := mat.NewDense(1, 3, []float64{3, 1, 0})
	var score, latent, projection, signal mat.Dense
	var variance mat.SymDense
	err = errors.Join(m.ScoresTo(&score, x), m.LatentTo(&latent, x), m.ProjectTo(&projection, x),
		m.DenoiseTo(&signal, x), m.LatentCovarianceTo(&variance, nil))
	if err != nil {
		log.Fatal(err)
	}
	fmt.Printf("noise variance %.4f, squared loading %.4f\n", m.NoiseVariances()[0], math.Pow(m.Loadings().At(0, 0), 2))
	fmt.Printf("score %.4f, projection %.4f\n", score.At(0, 0), projection.RawRowView(0))
	fmt.Printf("latent %.4f, signal %.4f\n", latent.At(0, 0), signal.RawRowView(0))
	fmt.Printf("latent variance %.3f\n", variance.At(0, 0))
	// Output:
	// noise variance 2.5000, squared loading 6.5000
	// score 3.0000, projection [3.0000 0.0000 0.0000]
	// latent 0.8498, signal [2.1667 0.0000 0.0000]
	// latent variance 0.278
}

// Two sensors read one quantity, with gains 2.2 and 0.9 and noise variance 0.64.
func ExampleFit() {
	x, err := readCSV("../examples/sensors.csv")
	if err != nil {
		log.Fatal(err)
	}
	m, err := ppca.Fit(context.Background(), x, 1, nil)
	if err != nil {
		log.Fatal(err)
	}
	var variance mat.SymDense
	if err := m.LatentCovarianceTo(&variance, nil); err != nil {
		log.Fatal(err)
	}
	eigenvalue, noise, axis := m.Eigenvalues()[0], m.NoiseVariances()[0], m.Axes()
	fmt.Printf("eigenvalue %.4f, noise variance %.4f\n", eigenvalue, noise)
	fmt.Printf("cosine with the true gains %.4f\n", (2.2*axis.At(0, 0)+0.9*axis.At(1, 0))/math.Hypot(2.2, 0.9))
	fmt.Printf("shrinkage %.4f, latent standard deviation %.4f\n", 1-noise/eigenvalue, math.Sqrt(variance.At(0, 0)))
	// Output:
	// eigenvalue 6.0691, noise variance 0.6283
	// cosine with the true gains 1.0000
	// shrinkage 0.8965, latent standard deviation 0.3218
}

// With W = (2, 1) and σ² = 1, a first cell of 5 puts the second at 5·2/5, with
// variance 2 − 2²/5.
func ExampleModel_ImputeTo() {
	m, err := ppca.New([]float64{0, 0}, mat.NewDense(2, 1, []float64{2, 1}), 1)
	if err != nil {
		log.Fatal(err)
	}
	var filled, sd mat.Dense
	if err := m.ImputeTo(&filled, &sd, mat.NewDense(1, 2, []float64{5, math.NaN()})); err != nil {
		log.Fatal(err)
	}
	fmt.Printf("%.3f ± %.3f\n", filled.RawRowView(0), sd.RawRowView(0))
	// Output:
	// [5.000 2.000] ± [0.000 1.095]
}

// The normal of a surface is the direction in which nearby points vary least.
func ExamplePC() {
	points := mat.NewDense(4, 3, []float64{0, 0, 0, 1, 0, 0, 0, 4, -3, 2, 8, -6})
	var pc ppca.PC
	if !pc.PrincipalComponents(points, nil) {
		log.Fatal("a coordinate is not finite")
	}
	var vectors mat.Dense
	pc.VectorsTo(&vectors)
	fmt.Printf("%.1f %.1f, with variance %.1f\n", vectors.At(1, 2), vectors.At(2, 2), pc.VarsTo(nil)[2])
	// Output: 0.6 0.8, with variance 0.0
}

// Uncentred, a PCA is the truncated SVD.
func ExampleFitPCA() {
	x := mat.NewDense(2, 3, []float64{3, 4, 0, 0, 0, 2})
	p, err := ppca.FitPCA(context.Background(), x, 2, &ppca.PCAOptions{Uncentred: true})
	if err != nil {
		log.Fatal(err)
	}
	var scores mat.Dense
	if err := p.ScoresTo(&scores, x); err != nil {
		log.Fatal(err)
	}
	fmt.Printf("singular values %.1f, first score %.1f\n", p.SingularValues(), scores.At(0, 0))
	// Output: singular values [5.0 2.0], first score 5.0
}
