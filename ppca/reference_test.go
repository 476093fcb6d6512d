package ppca_test

import (
	"encoding/json"
	"fmt"
	"math"
	"os"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"gonum.org/v1/gonum/mat"

	"github.com/goppca/goppca/ppca"
)

func TestReferenceFits(t *testing.T) {
	text, err := os.ReadFile(dataPath(t, "expected.json"))
	require.NoError(t, err)
	var cases []struct {
		File                       string
		Drop                       []string
		K, Rows, Features, Missing int
		Noise                      ppca.Noise
		LogLikelihood              float64 `json:"log_likelihood"`
		NoiseVariance              any     `json:"noise_variance"`
	}
	require.NoError(t, json.Unmarshal(text, &cases))
	for _, c := range cases {
		t.Run(fmt.Sprintf("%s/k=%d/%v", c.File, c.K, c.Noise), func(t *testing.T) {
			x, applicable := dataset(t, c.File, c.Drop...), methods
			if c.Missing > 0 || c.Noise == ppca.Diagonal {
				applicable = methods[:1]
			}
			eachFit(t, applicable, func(t *testing.T, opt ppca.Options) {
				opt.Noise, opt.Prior = c.Noise, ppca.PriorNone
				m := fit(t, x, c.K, opt)
				s := m.Summary()
				require.Equal(t, [2]int{c.Rows, c.Missing}, [2]int{s.Rows, s.Missing})
				perCell, relative := 1e-10, 1e-8
				if s.Method == ppca.MethodEM {
					perCell, relative = 1e-6, 1e-3
				}
				assert.InDelta(t, c.LogLikelihood, s.LogLikelihood, perCell*float64(c.Rows*c.Features-c.Missing))
				if each, ok := c.NoiseVariance.([]any); ok {
					for j, noise := range m.NoiseVariances() {
						assert.InEpsilon(t, each[j], noise, relative)
					}
				} else {
					assert.InEpsilon(t, c.NoiseVariance, m.NoiseVariances()[0], relative)
				}
			})
		})
	}
}

func TestMetaboliteImputation(t *testing.T) {
	x, truth := dataset(t, "metabolite.csv"), dataset(t, "metabolite_complete.csv")
	var filled, sd mat.Dense
	require.NoError(t, fit(t, x, 5, ppca.Options{Prior: ppca.PriorNone}).ImputeTo(&filled, &sd, x))
	var holes, squares, covered float64
	for at, cell := range x.RawMatrix().Data {
		if e := filled.RawMatrix().Data[at] - truth.RawMatrix().Data[at]; math.IsNaN(cell) {
			holes, squares = holes+1, squares+e*e
			if math.Abs(e) <= 1.96*sd.RawMatrix().Data[at] {
				covered++
			}
		}
	}
	assert.InDelta(t, 0.1482, math.Sqrt(squares/holes), 0.00005)
	assert.InDelta(t, 0.926, covered/holes, 0.0005)
}
