package main

import (
	"context"
	"fmt"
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
	r, err := j.analyse(&pc)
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
	r.model, err = ppca.New(mean, &loadings, noise)
	return []result{r}, err
}

// An analysis is what stat.PC and ppca.PC have in common.
type analysis interface {
	PrincipalComponents(a mat.Matrix, weights []float64) bool
	VectorsTo(dst *mat.Dense)
	VarsTo(dst []float64) []float64
}

// analyse times all three calls. Tiny shapes are timed in batches, which the clock can tell.
func (j job) analyse(pc analysis) (result, error) {
	const batchCells = 10000
	calls := 1 + batchCells/(j.N*j.D)
	seconds, err := machine.Best(j.budget, func() error {
		for range calls {
			if !pc.PrincipalComponents(j.x, nil) {
				return fmt.Errorf("%T failed", pc)
			}
			pc.VectorsTo(&mat.Dense{})
			pc.VarsTo(nil)
		}
		return nil
	})
	return result{seconds: seconds / float64(calls), library: "gonum " + backend.Gonum().Info().Version}, err
}

func dropIn(_ context.Context, j job) (result, error) { return j.analyse(new(ppca.PC)) }

func original(_ context.Context, j job) ([]result, error) {
	r, err := j.analyse(new(stat.PC))
	return []result{r}, err
}
