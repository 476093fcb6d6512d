package ppcabeam

import (
	"bytes"
	"context"
	"reflect"

	"github.com/apache/beam/sdks/v2/go/pkg/beam"
	"gonum.org/v1/gonum/mat"

	"github.com/goppca/goppca/ppca"
)

func init() {
	beam.RegisterType(reflect.TypeFor[fitFn]())
	beam.RegisterCoder(reflect.TypeFor[moments](), encodeMoments, decodeMoments)
	beam.RegisterCoder(reflect.TypeFor[*ppca.Model](), encodeModel, decodeModel)
}

// Options are the choices that [Fit] offers. The zero value is PPCA.
type Options struct {
	Noise    ppca.Noise
	Scale    bool
	Features []string // names for the model's features, or nil
}

// Fit combines a PCollection of [Block], with no holes, into a PCollection that
// has one *ppca.Model with k latent dimensions for each window that has rows.
func Fit(s beam.Scope, blocks beam.PCollection, k int, opt Options) beam.PCollection {
	return beam.Combine(s.Scope("ppca.Fit"), &fitFn{k, opt}, blocks)
}

type fitFn struct {
	K       int
	Options Options
}

// moments hides the interface in ppca.Moments from Beam's checks of types.
type moments struct{ of *ppca.Moments }

func (*fitFn) CreateAccumulator() moments { return moments{&ppca.Moments{Workers: threads}} }

func (*fitFn) AddInput(ctx context.Context, m moments, b Block) (moments, error) {
	return m, b.use(func(x mat.Matrix, weights []float64) error { return m.of.Add(ctx, x, weights) })
}

func (*fitFn) MergeAccumulators(ctx context.Context, a, b moments) (moments, error) {
	return a, a.of.Merge(ctx, b.of)
}

func (fn *fitFn) ExtractOutput(ctx context.Context, m moments) (*ppca.Model, error) {
	model, err := m.of.Fit(ctx, fn.K, &ppca.Options{Noise: fn.Options.Noise, Scale: fn.Options.Scale})
	if err != nil || fn.Options.Features == nil {
		return model, err
	}
	return model.WithFeatures(fn.Options.Features)
}

func encodeMoments(m moments) ([]byte, error) { return m.of.MarshalBinary() }

func decodeMoments(data []byte) (moments, error) {
	m := new(fitFn).CreateAccumulator()
	return m, m.of.UnmarshalBinary(data)
}

func encodeModel(m *ppca.Model) ([]byte, error) {
	var text bytes.Buffer
	err := m.Save(&text)
	return text.Bytes(), err
}

func decodeModel(data []byte) (*ppca.Model, error) {
	m, err := ppca.Load(bytes.NewReader(data))
	if err != nil {
		return nil, err
	}
	return m.Using(nil, threads), nil
}
