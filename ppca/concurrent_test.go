package ppca_test

import (
	"bytes"
	"context"
	"fmt"
	"reflect"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"gonum.org/v1/gonum/mat"

	"github.com/goppca/goppca/matrix"
	"github.com/goppca/goppca/ppca"
)

// callMethod calls a method of m with arguments that suit their types, and
// returns all that it gave as text. It finds new methods by itself.
func callMethod(t *testing.T, m *ppca.Model, method reflect.Method, x *mat.Dense) string {
	d, k := m.Dims()
	sums := new(ppca.Sums)
	if method.Name == "Update" {
		sums = m.NewSums()
		assert.NoError(t, sums.Add(t.Context(), x, nil))
	}
	special := map[string][]any{
		"ChiSquare":    {[]float64(nil)},
		"WithFeatures": {m.Features()},
		"Group":        {0},
		"IntervalsTo":  {0.9},
		"Float32To":    {flatView[float32](x), (*ppca.Model).DenoiseTo},
	}
	args := []reflect.Value{reflect.ValueOf(m)}
	for i := 1; i < method.Type.NumIn(); i++ {
		want := method.Type.In(i)
		arg := reflect.Zero(want)
		for _, v := range append(special[method.Name], new(mat.Dense), new(mat.VecDense), new(mat.SymDense), new(bytes.Buffer),
			t.Context(), sums, x.RawRowView(0), 2, 100.0, ppca.Varimax) {
			if reflect.TypeOf(v).AssignableTo(want) {
				arg = reflect.ValueOf(v)
				break
			}
		}
		switch {
		case want == reflect.TypeFor[[]float32]():
			arg = reflect.ValueOf(make([]float32, d))
		case want == reflect.TypeFor[[]float64]() && strings.HasPrefix(method.Name, "Verdict") && i == 2:
			arg = reflect.ValueOf(make([]float64, k))
		case want == reflect.TypeFor[mat.Symmetric]():
			arg = reflect.ValueOf(mat.NewDiagDense(d, m.NoiseVariances()))
		case want == reflect.TypeFor[mat.Matrix]() && method.Name == "DecodeTo":
			arg = reflect.ValueOf(normals(seeded(1), 9, k))
		case want == reflect.TypeFor[mat.Matrix]():
			arg = reflect.ValueOf(x)
		}
		args = append(args, arg)
	}
	var text bytes.Buffer
	for _, v := range append(method.Func.Call(args), args[1:]...) {
		describe(t, &text, m, method.Name, v.Interface())
	}
	return text.String()
}

func describe(t *testing.T, text *bytes.Buffer, m *ppca.Model, name string, value any) {
	switch v := value.(type) {
	case error:
		refusesMixtures := map[string]bool{"DecodeTo": true, "Rotate": true, "ChiSquare": true, "ChiSquareCovariance": true}
		assert.True(t, m.Groups() > 1 && refusesMixtures[name], "%s: %v", name, v)
	case *ppca.Model:
		assert.NoError(t, v.Save(text))
	case *ppca.Sums:
		fmt.Fprintln(text, v.Rows())
	case *ppca.Factors:
		if v != nil {
			fmt.Fprintln(text, v.Loadings)
		}
	case *ppca.Diagnosis:
		fmt.Fprintln(text, v.Checks, v.Features)
	case *matrix.View[float32]:
		fmt.Fprintln(text, v.Row(0))
	case context.Context:
	default:
		fmt.Fprintln(text, v)
	}
}

// The shared model is freshly loaded, so that whatever it works out on first
// use is worked out in the race.
func TestConcurrentUseOfEveryMethod(t *testing.T) {
	complete := planted(1, 150, 6, 2, 0.5)
	x := punch(2, complete, 0.05)
	for name, opt := range map[string]ppca.Options{"ppca": {}, "factors": {Noise: ppca.Diagonal, Starts: 1}, "mixture": {Groups: 2, Starts: 1}} {
		t.Run(name, func(t *testing.T) {
			fitted, err := ppca.Calibrate(t.Context(), complete, 2, &ppca.CalibrateOptions{Options: opt, Folds: 2})
			require.NoError(t, err)
			var file bytes.Buffer
			require.NoError(t, fitted.Save(&file))
			load := func() *ppca.Model {
				m, err := ppca.Load(bytes.NewReader(file.Bytes()))
				require.NoError(t, err)
				return m
			}
			alone, shared := load(), load()
			start := make(chan struct{})
			var wg sync.WaitGroup
			for method := range reflect.TypeOf(shared).Methods() {
				if strings.HasPrefix(method.Name, "Unmarshal") { // which make a model, and do not use one
					continue
				}
				want := callMethod(t, alone, method, x)
				for range 3 {
					wg.Go(func() {
						<-start
						assert.Equal(t, want, callMethod(t, shared, method, x), method.Name)
					})
				}
			}
			close(start)
			wg.Wait()
		})
	}
}
