package ppcabeam

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"reflect"
	"strings"

	"github.com/apache/beam/sdks/v2/go/pkg/beam"
	"github.com/apache/beam/sdks/v2/go/pkg/beam/io/filesystem"
	"github.com/apache/beam/sdks/v2/go/pkg/beam/register"
	"gonum.org/v1/gonum/mat"

	"github.com/goppca/goppca/ppca"
)

func init() {
	beam.RegisterType(reflect.TypeFor[gatherFn]())
	beam.RegisterCoder(reflect.TypeFor[sums](), encodeSums, decodeSums)
	register.DoFn2x1[context.Context, []byte, error](&writeFn{})
}

// A Driver fits any model by running one job for each pass of [ppca.FitCluster].
type Driver struct {
	// Rows adds to a pipeline the transforms that give a PCollection of Block,
	// in the global window. Every job must get the same rows.
	Rows func(beam.Scope) beam.PCollection

	// Run runs a pipeline to its end, as beamx.Run does.
	Run func(context.Context, *beam.Pipeline) error

	// Scratch is a folder that the workers and this program can all reach. Each
	// job leaves its sums there, which may hold rows, until they are read.
	Scratch string
}

// Fit is [ppca.Fit] for the driver's rows, which have d features.
func (dr Driver) Fit(ctx context.Context, d, k int, opt *ppca.Options) (*ppca.Model, error) {
	if dr.Rows == nil || dr.Run == nil || dr.Scratch == "" {
		return nil, errors.New("ppcabeam: a Driver needs Rows, Run and Scratch")
	}
	return ppca.FitCluster(ctx, dr.gather, d, k, opt)
}

// gather fills empty sums by one job.
func (dr Driver) gather(ctx context.Context, total *ppca.Sums) error {
	empty, err := total.MarshalBinary()
	if err != nil {
		return err
	}
	path := strings.TrimSuffix(dr.Scratch, "/") + "/ppca-sums-" + rand.Text()
	p, s := beam.NewPipelineWithRoot()
	blocks := dr.Rows(s)
	s = s.Scope("ppca.Gather")
	beam.ParDo0(s, &writeFn{path}, beam.Combine(s, &gatherFn{empty}, blocks))

	return withFiles(ctx, path, func(fs filesystem.Interface) error {
		if remover, ok := fs.(filesystem.Remover); ok {
			defer func() { _ = remover.Remove(context.WithoutCancel(ctx), path) }() // a failed job leaves none
		}
		if err := dr.Run(ctx, p); err != nil {
			return err
		}
		data, err := filesystem.Read(ctx, fs, path)
		if err != nil {
			return fmt.Errorf("ppcabeam: the job left no sums, so it had no rows or its workers do not share %s: %w", dr.Scratch, err)
		}
		return total.UnmarshalBinary(data)
	})
}

// A gatherFn combines blocks into marshalled sums.
type gatherFn struct{ Empty []byte }

// sums hides the interface in ppca.Sums from Beam's checks of types.
type sums struct{ of *ppca.Sums }

func (fn *gatherFn) CreateAccumulator() (sums, error) { return decodeSums(fn.Empty) }

func (*gatherFn) AddInput(ctx context.Context, s sums, b Block) (sums, error) {
	return s, b.use(func(x mat.Matrix, weights []float64) error { return s.of.Add(ctx, x, weights) })
}

func (*gatherFn) MergeAccumulators(ctx context.Context, a, b sums) (sums, error) {
	return a, a.of.Merge(ctx, b.of)
}

func (*gatherFn) ExtractOutput(s sums) ([]byte, error) { return encodeSums(s) }

func encodeSums(s sums) ([]byte, error) { return s.of.MarshalBinary() }

func decodeSums(data []byte) (sums, error) {
	s := sums{&ppca.Sums{Workers: threads}}
	return s, s.of.UnmarshalBinary(data)
}

type writeFn struct{ Path string }

func (fn *writeFn) ProcessElement(ctx context.Context, data []byte) error {
	return withFiles(ctx, fn.Path, func(fs filesystem.Interface) error { return filesystem.Write(ctx, fs, fn.Path, data) })
}
