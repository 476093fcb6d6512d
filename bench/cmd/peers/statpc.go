package main

import (
	"context"
	"errors"
	"math"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"
	"gonum.org/v1/gonum/stat"

	"github.com/goppca/goppca/backend"
	"github.com/goppca/goppca/bench/internal/machine"
	"github.com/goppca/goppca/ppca"
)

// statPC times gonum's PCA, and turns its axes and variances into the
// maximum-likelihood model that they imply.
func statPC(_ context.Context, j job) ([]result, error) {
	var pc stat.PC
	seconds, err := machine.Best(j.budget, func() error {
		if !pc.PrincipalComponents(j.x, nil) {
			return errors.New("stat.PC failed")
		}
		return nil
	})
	if err != nil {
		return nil, err
	}
	values := pc.VarsTo(nil)
	floats.Scale(float64(j.N-1)/float64(j.N), values)
	noise := floats.Sum(values[j.K:]) / float64(j.D-j.K)

	var axes, loadings mat.Dense
	pc.VectorsTo(&axes)
	loadings.Apply(func(_, c int, v float64) float64 { return v * math.Sqrt(max(values[c]-noise, 0)) }, axes.Slice(0, j.D, 0, j.K))
	mean := make([]float64, j.D)
	for i := range j.N {
		floats.AddScaled(mean, 1/float64(j.N), j.x.RawRowView(i))
	}
	m, err := ppca.New(mean, &loadings, noise)
	return []result{{seconds: seconds, model: m, library: "gonum " + backend.Gonum().Info().Version}}, err
}
