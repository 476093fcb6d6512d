package ppca_test

import (
	"bytes"
	"encoding/gob"
	"encoding/json"
	"encoding/xml"
	"errors"
	"go/ast"
	"go/parser"
	"go/token"
	"go/types"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"gonum.org/v1/gonum/mat"

	"github.com/goppca/goppca/ppca"
)

// viaJSON passes v, which then has no address, through JSON.
func viaJSON[T any](t *testing.T, v T) (back T) {
	text, err := json.Marshal(v)
	require.NoError(t, err)
	require.NoError(t, json.Unmarshal(text, &back))
	return back
}

func TestAModelSurvivesInTheCallersOwnStruct(t *testing.T) {
	type config struct {
		Pointer, Absent *ppca.Model
		Value, Zero     ppca.Model
	}
	x := planted(1, 40, 5, 2, 0.5)
	m := fit(t, x, 2, ppca.Options{Scale: true})
	in := config{Pointer: m, Value: *m}

	var fromXML, fromGob config
	var stream bytes.Buffer
	text, err := xml.Marshal(in)
	require.NoError(t, errors.Join(err, xml.Unmarshal(text, &fromXML), gob.NewEncoder(&stream).Encode(in), gob.NewDecoder(&stream).Decode(&fromGob)))
	for _, out := range []config{viaJSON(t, in), fromXML, fromGob} {
		assert.Nil(t, out.Absent)
		assert.Zero(t, out.Zero.Groups())
		for _, back := range []*ppca.Model{out.Pointer, &out.Value} {
			assert.Equal(t, logProbs(t, m, x), logProbs(t, back, x))
			assert.Equal(t, m.Scale(), back.Scale())
		}
	}
	assert.ErrorContains(t, json.Unmarshal([]byte(`{"Value": {}}`), &in), "loading the model")
	assert.Equal(t, m.Mean(), in.Value.Mean())
}

func TestPartsAndFactorsSurviveJSON(t *testing.T) {
	x := planted(1, 40_000, 5, 2, 0.5)
	m := fit(t, x, 2, ppca.Options{})
	factors, err := m.Rotate(ppca.Promax)
	require.NoError(t, err)
	in := struct {
		Moments ppca.Moments
		Sums    ppca.Sums
		Factors ppca.Factors
	}{Sums: *m.NewSums(), Factors: *factors}
	for _, rows := range []int{40_000, 3} { // the second block waits for a batch
		block := x.Slice(0, rows, 0, 5)
		require.NoError(t, errors.Join(in.Moments.Add(t.Context(), block, nil), in.Sums.Add(t.Context(), block, nil)))
	}
	out := viaJSON(t, in)
	assert.Equal(t, []int{40_003, 40_003}, []int{out.Moments.Rows(), out.Sums.Rows()})
	assert.Equal(t, marshal(t, &in.Moments), marshal(t, &out.Moments))
	assert.Equal(t, marshal(t, &in.Sums), marshal(t, &out.Sums))
	assert.True(t, mat.Equal(factors.Correlations, out.Factors.Correlations))
	out.Factors.Correlations = factors.Correlations // whose lower triangle is unused
	assert.Equal(t, *factors, out.Factors)
	assert.Error(t, json.Unmarshal([]byte(`{"loadings": [[1, 2], [3]]}`), factors))
	assert.Error(t, json.Unmarshal([]byte(`"?"`), &out.Moments))
}

// A struct with hidden fields or matrices, and no JSON tags to show that this was
// meant, loses them silently in encoding/json unless its value marshals itself.
func TestNoPublicTypeLosesItsStateInJSON(t *testing.T) {
	names, err := filepath.Glob("*.go")
	require.NoError(t, err)
	opaque, marshals := map[string]bool{}, map[string]bool{}
	for _, name := range names {
		file, err := parser.ParseFile(token.NewFileSet(), name, nil, parser.SkipObjectResolution)
		require.NoError(t, err)
		for node := range ast.Preorder(file) {
			switch n := node.(type) {
			case *ast.FuncDecl:
				if n.Recv != nil && (n.Name.Name == "MarshalJSON" || n.Name.Name == "MarshalText") {
					marshals[types.ExprString(n.Recv.List[0].Type)] = true
				}
			case *ast.TypeSpec:
				if s, ok := n.Type.(*ast.StructType); ok && n.Name.IsExported() && s.Fields.NumFields() > 0 && s.Fields.List[0].Tag == nil {
					for _, f := range s.Fields.List {
						if f.Names != nil && !f.Names[0].IsExported() || strings.Contains(types.ExprString(f.Type), "*mat.") {
							opaque[n.Name.Name] = true
						}
					}
				}
			}
		}
	}
	require.Contains(t, opaque, "Model")
	for name := range opaque {
		assert.True(t, marshals[name], "%s needs MarshalJSON or MarshalText on its value, if only to return an error", name)
	}
}
