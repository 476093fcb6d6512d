package ppcabeam

import (
	"reflect"

	"github.com/apache/beam/sdks/v2/go/pkg/beam"
	"github.com/apache/beam/sdks/v2/go/pkg/beam/register"
	"gonum.org/v1/gonum/mat"

	"github.com/goppca/goppca/ppca"
)

func init() {
	beam.RegisterType(reflect.TypeFor[Scores]())
	register.Function2x2(score)
}

// Scores are the log-densities of the rows of one [Block], in order.
type Scores struct {
	Shard   string
	First   int
	LogProb []float64
}

// Score returns a PCollection of [Scores] for one of [Block], which may have
// holes. model holds one *ppca.Model, as from [Fit] or beam.Create.
func Score(s beam.Scope, blocks, model beam.PCollection) beam.PCollection {
	return beam.ParDo(s.Scope("ppca.Score"), score, blocks, beam.SideInput{Input: model})
}

func score(b Block, m *ppca.Model) (Scores, error) {
	var logProb mat.VecDense
	err := b.use(func(x mat.Matrix, _ []float64) error { return m.LogProbTo(&logProb, x) })
	return Scores{b.Shard, b.First, logProb.RawVector().Data}, err
}
