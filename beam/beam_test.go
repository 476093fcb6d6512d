package ppcabeam_test

import (
	"context"
	"fmt"
	"math"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/apache/beam/sdks/v2/go/pkg/beam"
	_ "github.com/apache/beam/sdks/v2/go/pkg/beam/io/filesystem/local"
	"github.com/apache/beam/sdks/v2/go/pkg/beam/log"
	"github.com/apache/beam/sdks/v2/go/pkg/beam/register"
	"github.com/apache/beam/sdks/v2/go/pkg/beam/runners/prism"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"gonum.org/v1/gonum/mat"

	ppcabeam "github.com/goppca/goppca/beam"
	"github.com/goppca/goppca/internal/table"
	"github.com/goppca/goppca/ppca"
)

func TestMain(m *testing.M) {
	register.Function1x0(keepModel)
	register.Function1x0(keepScores)
	log.LogLevel = "error"
	beam.Init()
	m.Run()
}

// run runs a pipeline on Prism, in this process and on loopback.
func run(ctx context.Context, p *beam.Pipeline) error {
	_, err := prism.Execute(ctx, p)
	return err
}

// The workers share this process, so they can leave their outputs here.
var (
	models = make(chan *ppca.Model, 1)
	scores sync.Map // of shard and first row
)

type place struct {
	shard string
	first int
}

func keepModel(m *ppca.Model)      { models <- m }
func keepScores(s ppcabeam.Scores) { scores.Store(place{s.Shard, s.First}, s.LogProb) }

const d, k = 6, 2

// planted returns rows far from the origin, with k strong axes.
func planted(n int, missing float64) *mat.Dense {
	random := rand.New(rand.NewPCG(1, 2))
	x := mat.NewDense(n, d, nil)
	for i := range n {
		u, v := random.NormFloat64(), random.NormFloat64()
		for j := range d {
			x.Set(i, j, 1e6+float64(j+1)*u+float64(3*(j%2*2-1))*v+random.NormFloat64())
			if random.Float64() < missing {
				x.Set(i, j, math.NaN())
			}
		}
	}
	return x
}

// shard writes x to files that end at the given rows, in formats by turns, and
// returns their glob.
func shard(t *testing.T, x *mat.Dense, ends ...int) string {
	dir, lo := t.TempDir(), 0
	var columns []table.Column
	for j, name := range table.DefaultNames(d) {
		columns = append(columns, table.Column{Name: name, Index: j})
	}
	for i, hi := range ends {
		path := filepath.Join(dir, fmt.Sprint(i, []string{".npy", ".csv", ".parquet", ".csv.gz"}[i%4]))
		f, err := os.Create(path)
		require.NoError(t, err)
		w, err := table.NewWriter(f, path, columns, table.WriteOptions{Workers: 1})
		require.NoError(t, err)
		require.NoError(t, w.Write(&table.Block{Rows: hi - lo, Width: d, Values: x.RawMatrix().Data[lo*d : hi*d]}))
		require.NoError(t, w.Close())
		require.NoError(t, f.Close())
		lo = hi
	}
	return filepath.Join(dir, "*")
}

func find(t *testing.T, glob string) ppcabeam.Shards {
	shards, err := ppcabeam.Find(t.Context(), glob, ppcabeam.Reading{})
	require.NoError(t, err)
	return shards
}

// drive fits the shards, and counts the jobs.
func drive(t *testing.T, shards ppcabeam.Shards, opt *ppca.Options) (m *ppca.Model, jobs int, err error) {
	driver := ppcabeam.Driver{
		Rows:    func(s beam.Scope) beam.PCollection { return ppcabeam.Read(s, shards) },
		Run:     func(ctx context.Context, p *beam.Pipeline) error { jobs++; return run(ctx, p) },
		Scratch: t.TempDir(),
	}
	m, err = driver.Fit(t.Context(), len(shards.Features), k, opt)
	left, _ := os.ReadDir(driver.Scratch)
	assert.Empty(t, left)
	return m, jobs, err
}

func fit(t *testing.T, x mat.Matrix, opt *ppca.Options) *ppca.Model {
	m, err := ppca.Fit(t.Context(), x, k, opt)
	require.NoError(t, err)
	return m
}

func requireSameClosedForm(t *testing.T, want, got *ppca.Model) {
	t.Helper()
	require.Equal(t, want.Summary().Rows, got.Summary().Rows)
	require.InEpsilonSlice(t, want.NoiseVariances(), got.NoiseVariances(), 1e-10)
	require.InEpsilonSlice(t, want.Mean(), got.Mean(), 1e-14)
	require.True(t, mat.EqualApprox(want.Loadings(), got.Loadings(), 1e-9))
}

func TestClosedFormIsOneJobWhateverTheSplit(t *testing.T) {
	x := planted(500, 0)
	want := fit(t, x, &ppca.Options{Method: ppca.MethodSVD})
	for _, ends := range [][]int{{500}, {250, 500}, {1, 2, 3, 90, 91, 499, 500}} {
		got, jobs, err := drive(t, find(t, shard(t, x, ends...)), nil)
		require.NoError(t, err)
		assert.Equal(t, 1, jobs)
		requireSameClosedForm(t, want, got)
	}
}

func TestHolesTakeAJobAnIteration(t *testing.T) {
	const n = 20000 // more than the sample that the fit starts from
	x := planted(n, 0.2)
	for _, c := range []struct {
		opt       ppca.Options
		ends      []int
		extraJobs int // besides the iterations
	}{
		{ppca.Options{}, []int{1, 7000, 7001, n}, 4},
		{ppca.Options{Prior: ppca.PriorNone}, []int{n / 3, n}, 3},
		{ppca.Options{Noise: ppca.Diagonal}, []int{n / 2, n}, 4},
	} {
		m, jobs, err := drive(t, find(t, shard(t, x, c.ends...)), &c.opt)
		require.NoError(t, err)
		inMemory := fit(t, x, &c.opt)
		want, got := inMemory.Summary(), m.Summary()
		assert.True(t, got.Converged)
		assert.Equal(t, c.opt.Prior, m.Prior())
		assert.Equal(t, got.Iterations+c.extraJobs, jobs)
		assert.Equal(t, want.Missing, got.Missing)
		assert.InDelta(t, want.LogLikelihood, got.LogLikelihood, 1e-6*float64(n*d-want.Missing))

		// Being within 1e-6 of a maximum puts the parameters within about its root.
		var filled, sd [2]mat.Dense
		for i, model := range []*ppca.Model{inMemory, m} {
			require.NoError(t, model.ImputeTo(&filled[i], &sd[i], x.Slice(0, 100, 0, d)))
		}
		assert.InDeltaSlice(t, filled[0].RawMatrix().Data, filled[1].RawMatrix().Data, 0.01)
		assert.InDeltaSlice(t, sd[0].RawMatrix().Data, sd[1].RawMatrix().Data, 0.01)
	}
}

func TestFitAndScoreInOnePipeline(t *testing.T) {
	x, holed := planted(300, 0), planted(100, 0.3)
	training, test := find(t, shard(t, x, 10, 200, 300)), find(t, shard(t, holed, 60, 100))
	names := []string{"a", "b", "c", "d", "e", "f"}
	p, s := beam.NewPipelineWithRoot()
	model := ppcabeam.Fit(s, ppcabeam.Read(s, training), k, ppcabeam.Options{Scale: true, Features: names})
	beam.ParDo0(s, keepModel, model)
	beam.ParDo0(s, keepScores, ppcabeam.Score(s, ppcabeam.Read(s, test), model))
	require.NoError(t, run(t.Context(), p))

	want, got := fit(t, x, &ppca.Options{Scale: true}), <-models
	requireSameClosedForm(t, want, got)
	assert.Equal(t, names, got.Features())
	var logProb mat.VecDense
	require.NoError(t, want.LogProbTo(&logProb, holed))
	var all []float64
	for _, path := range test.Paths {
		part, ok := scores.Load(place{path, 0})
		require.True(t, ok, path)
		all = append(all, part.([]float64)...)
	}
	assert.InDeltaSlice(t, logProb.RawVector().Data, all, 1e-8)
}

func TestOwnBlocksAndModel(t *testing.T) {
	x, weights := planted(40, 0), make([]float64, 40)
	var blocks []ppcabeam.Block
	for i := range weights {
		weights[i] = float64(i % 3)
		blocks = append(blocks, ppcabeam.Block{Width: d, Values: x.RawRowView(i), Weights: weights[i : i+1], Shard: "own", First: i})
	}
	want := fit(t, x, &ppca.Options{Weights: weights})
	p, s := beam.NewPipelineWithRoot()
	rows := beam.CreateList(s, blocks)
	beam.ParDo0(s, keepModel, ppcabeam.Fit(s, rows, k, ppcabeam.Options{}))
	beam.ParDo0(s, keepScores, ppcabeam.Score(s, rows, beam.Create(s, want)))
	require.NoError(t, run(t.Context(), p))
	requireSameClosedForm(t, want, <-models)
	logProb, err := want.LogProb(x.RawRowView(7))
	require.NoError(t, err)
	got, _ := scores.Load(place{"own", 7})
	assert.InDeltaSlice(t, []float64{logProb}, got, 1e-9)
}

func TestBadShardFailsTheJobAndIsNamed(t *testing.T) {
	header := strings.Join(table.DefaultNames(d), ",") + "\n"
	for want, text := range map[string]string{
		"bad: the file is cut short": "\x93NUMPY\x01\x00\x76\x00{'descr'",
		"bad: line 3":                header + "1,2,3,4,5,6\n1,2,3,4,5,6,7\n1,2,3,4,5,6\n",
		"bad: row 2, feature 3":      header + "1,2,3,4,5,6\n1,2,1e200,4,5,6\n",
		"bad: there are 5 columns":   header[3:] + "2,3,4,5,6\n",
		"bad: there are 7 columns":   "extra," + header + "0.5,1,2,3,4,5,6\n",
	} {
		glob := shard(t, planted(100, 0), 50, 100)
		require.NoError(t, os.WriteFile(filepath.Join(filepath.Dir(glob), "bad"), []byte(text), 0o600))
		m, _, err := drive(t, find(t, glob), nil)
		assert.ErrorContains(t, err, want)
		assert.Nil(t, m)
	}
}

func TestFitRefusesHoles(t *testing.T) {
	p, s := beam.NewPipelineWithRoot()
	beam.ParDo0(s, keepModel, ppcabeam.Fit(s, ppcabeam.Read(s, find(t, shard(t, planted(50, 0.2), 50))), k, ppcabeam.Options{}))
	assert.ErrorContains(t, run(t.Context(), p), "0.npy: the block from row 1: ppca: the data has missing values")
}

func TestEmptyColumnIsLeftOutOfEveryShard(t *testing.T) {
	x := planted(100, 0)
	want := fit(t, x.Slice(0, 100, 1, d), nil)
	for i := range 100 {
		x.Set(i, 0, math.NaN())
	}
	shards := find(t, shard(t, x, 30, 100))
	assert.Equal(t, table.DefaultNames(d)[1:], shards.Features)
	got, _, err := drive(t, shards, nil)
	require.NoError(t, err)
	requireSameClosedForm(t, want, got)
}

func TestAModelsFeaturesAreMatchedInEachShard(t *testing.T) {
	x := planted(100, 0)
	glob := shard(t, x, 30, 100)
	require.NoError(t, os.WriteFile(filepath.Join(filepath.Dir(glob), "empty"), nil, 0o600))
	for _, shards := range []ppcabeam.Shards{find(t, glob), {Paths: find(t, glob).Paths}} {
		shards.Features = table.DefaultNames(d)[1:]
		got, _, err := drive(t, shards, nil)
		require.NoError(t, err)
		requireSameClosedForm(t, fit(t, x.Slice(0, 100, 1, d), nil), got)
	}
}
