package report

import (
	"bytes"
	"context"
	"encoding/base64"
	"fmt"
	"image"
	"image/png"
	"io"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/net/html"
	"gonum.org/v1/gonum/mat"

	"github.com/goppca/goppca/ppca"
)

// planted returns rows with k strong directions and unit noise, and with the
// given share of holes.
func planted(n, d, k int, holes float64) *mat.Dense {
	random := rand.New(rand.NewPCG(1, 2))
	x, w := mat.NewDense(n, d, nil), make([]float64, d)
	x.Apply(func(int, int, float64) float64 { return random.NormFloat64() }, x)
	for range k {
		for j := range w {
			w[j] = 2 * random.NormFloat64()
		}
		for i := range n {
			z := random.NormFloat64()
			for j := range w {
				x.RawRowView(i)[j] += z * w[j]
			}
		}
	}
	for range int(holes * float64(n*d)) {
		x.Set(random.IntN(n), random.IntN(d), math.NaN())
	}
	return x
}

func fit(t testing.TB, x *mat.Dense, k int, opt ppca.Options) *ppca.Model {
	opt.Starts = 1
	m, err := ppca.Fit(t.Context(), x, k, &opt)
	require.NoError(t, err)
	return m
}

func write(t testing.TB, m *ppca.Model, x *mat.Dense, opt Options) string {
	var page strings.Builder
	require.NoError(t, Write(t.Context(), &page, m, x, opt))
	return page.String()
}

func cycling(name string, n int, values ...string) Label {
	return Label{name, slices.Repeat(values, n/len(values)+1)[:n]}
}

// A document is what a parser finds in a page.
type document struct {
	text, sections string
	elements       map[string]int
	attributes     map[string][]string
}

func parse(t *testing.T, page string) document {
	root, err := html.Parse(strings.NewReader(page))
	require.NoError(t, err)
	var text strings.Builder
	doc := document{elements: map[string]int{}, attributes: map[string][]string{}}
	for n := range root.Descendants() {
		switch n.Type {
		case html.TextNode:
			text.WriteString(n.Data + " ")
		case html.ElementNode:
			doc.elements[n.Data]++
			for _, a := range n.Attr {
				doc.attributes[a.Key] = append(doc.attributes[a.Key], a.Val)
			}
			if n.Data == "section" {
				doc.sections = strings.TrimSpace(doc.sections + " " + n.Attr[0].Val)
			}
		}
	}
	doc.text = text.String()
	return doc
}

func TestEveryKindOfModel(t *testing.T) {
	const rest = "convergence diagnostics anomalies"
	const usual = "spectrum latent loadings " + rest
	shifted, huge := planted(60, 2, 1, 0), planted(60, 4, 1, 0)
	shifted.Apply(func(_, _ int, v float64) float64 { return v + 1e9 }, shifted)
	huge.Scale(1e100, huge)
	emptyRow := planted(60, 5, 2, 0.2)
	emptyRow.SetRow(3, slices.Repeat([]float64{math.NaN()}, 5))

	for name, c := range map[string]struct {
		x              *mat.Dense
		k              int
		opt            ppca.Options
		sections, says string
	}{
		"ppca":          {planted(80, 9, 4, 0), 4, ppca.Options{}, usual, "Components 3 and 4"},
		"k=0":           {planted(60, 5, 0, 0), 0, ppca.Options{}, "spectrum latent " + rest, "principal axis 2"},
		"k=1":           {planted(60, 5, 1, 0), 1, ppca.Options{Scale: true}, usual, "Component 1 by row"},
		"one feature":   {planted(60, 1, 0, 0), 0, ppca.Options{}, "spectrum latent " + rest, "closed form"},
		"two features":  {shifted, 1, ppca.Options{}, "plane " + usual, "classical projection"},
		"two, k=0":      {planted(60, 2, 0, 0.1), 0, ppca.Options{}, "plane spectrum latent " + rest, "Rows with a hole are left out"},
		"two, mixture":  {planted(80, 2, 1, 0), 1, ppca.Options{Groups: 2}, "plane " + usual, "its signal, group 1"},
		"holes":         {emptyRow, 2, ppca.Options{}, usual, "What was still to gain"},
		"unconverged":   {emptyRow, 2, ppca.Options{MaxIter: 2}, usual, "stopped before it converged"},
		"factors":       {planted(80, 7, 2, 0), 2, ppca.Options{Noise: ppca.Diagonal}, usual, "Factor analysis of"},
		"mixture":       {planted(100, 4, 1, 0.1), 1, ppca.Options{Groups: 2}, usual, "Loadings by feature, group 2"},
		"mixture, k=0":  {planted(100, 3, 1, 0), 0, ppca.Options{Groups: 2, Noise: ppca.Diagonal}, "spectrum latent " + rest, "by likeliest group"},
		"wide":          {planted(12, 1500, 2, 0), 2, ppca.Options{}, usual, "more features than rows"},
		"strange units": {huge, 1, ppca.Options{}, usual, "e100"},
	} {
		t.Run(name, func(t *testing.T) {
			m := fit(t, c.x, c.k, c.opt)
			page := write(t, m, c.x, Options{})
			doc := parse(t, page)
			assert.Equal(t, c.sections, doc.sections)
			assert.Contains(t, doc.text, c.says)

			_, d := c.x.Dims()
			for _, text := range []string{page, write(t, m, c.x.Slice(0, 1, 0, d).(*mat.Dense), Options{})} {
				for _, fault := range []string{"NaN", "Inf", "ZgotmplZ", "%!"} {
					assert.Zero(t, strings.Count(text, fault), fault)
				}
			}
		})
	}
}

// markup would be elements, attributes or requests if it were not escaped.
var markup = []string{`<script>alert(1)</script>`, `"><img src=x onerror=y>`, `</title></svg><b>&amp;`, `{{.}} ' onload='z`}

// markupPage has markup for every name and label.
func markupPage(t *testing.T, names []string) string {
	x := planted(60, 4, 1, 0)
	m, err := fit(t, x, 2, ppca.Options{}).WithFeatures(names)
	require.NoError(t, err)
	label := cycling(names[1], 60, names...)
	return write(t, m, x, Options{
		ModelName: names[0], DataName: names[2], Labels: []Label{label}, Image: image.Pt(2, 2), Diagnose: ppca.DiagnoseOptions{Batch: label.Values},
	})
}

func TestNamesStayTextAndNothingIsFetched(t *testing.T) {
	doc, plain := parse(t, markupPage(t, markup)), parse(t, markupPage(t, []string{"b", "a", "c", "d"}))
	for _, name := range markup {
		assert.Contains(t, doc.text, name)
	}
	for element := range doc.elements {
		assert.Contains(t, plain.elements, element)
	}
	for key := range doc.attributes {
		assert.Contains(t, plain.attributes, key)
	}
	assert.Zero(t, doc.elements["script"])
	for _, address := range slices.Concat(doc.attributes["src"], doc.attributes["href"]) {
		assert.Regexp(t, `^(#|data:)`, address)
	}
}

func TestSizeIsBounded(t *testing.T) {
	if testing.Short() {
		t.Skip("it needs many rows")
	}
	const n, long = 20_000, 2000
	x, names, ids := planted(n, 8, 4, 0), make([]string, 8), make([]string, n)
	for j := range names {
		names[j] = strings.Repeat("&", long) + fmt.Sprint(j)
	}
	for i := range ids {
		ids[i] = fmt.Sprint(strings.Repeat("<", 50), i)
	}
	m, err := fit(t, x, 4, ppca.Options{}).WithFeatures(names)
	require.NoError(t, err)
	page := write(t, m, x, Options{Labels: []Label{{"id", ids}}, Colour: &Label{"id", ids}})
	assert.Less(t, len(page), 2_200_000) // 12,400 dots, each with a name of 24 escaped letters
	assert.Contains(t, page, "A random 3,000 of the 20,000 rows")
}

func TestPictures(t *testing.T) {
	// One component moves the top right pixel of a 3×2 image by 10 a step.
	m, err := ppca.New(slices.Repeat([]float64{100}, 6), mat.NewDense(6, 1, []float64{0, 0, 10, 0, 0, 0}), 1)
	require.NoError(t, err)
	x := mat.NewDense(2, 6, []float64{0, 0, 0, 0, 0, 0, 255, 255, 255, 255, 255, 255})
	doc := parse(t, write(t, m, x, Options{Image: image.Pt(3, 2)}))

	sources := doc.attributes["src"]
	require.Len(t, sources, 1+2+14+14+7)
	for step, source := range sources[len(sources)-7:] {
		file, err := base64.StdEncoding.DecodeString(strings.TrimPrefix(source, "data:image/png;base64,"))
		require.NoError(t, err)
		picture, err := png.Decode(bytes.NewReader(file))
		require.NoError(t, err)
		assert.Equal(t, image.Rect(0, 0, 3, 2), picture.Bounds())
		assert.Equal(t, []uint8{100, 100, uint8(70 + 10*step), 100, 100, 100}, picture.(*image.Gray).Pix)
	}

	assert.ErrorContains(t, Write(t.Context(), io.Discard, m, x, Options{Image: image.Pt(2, 2)}), "it is 2x2 and the model has 6 features")
}

func TestLargePicturesShrink(t *testing.T) {
	p := painter{size: image.Pt(2*widestSide, 2), white: 255}
	row := slices.Concat(slices.Repeat([]float64{10, 20}, widestSide), slices.Repeat([]float64{math.NaN(), 60}, widestSide))
	assert.Equal(t, slices.Repeat([]uint8{30}, widestSide), p.paint(row).Pix)
}

func TestCancel(t *testing.T) {
	x := planted(60, 4, 1, 0)
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	var page bytes.Buffer
	assert.ErrorIs(t, Write(ctx, &page, fit(t, x, 1, ppca.Options{}), x, Options{}), context.Canceled)
	assert.Zero(t, page.Len())
}

func BenchmarkWrite(b *testing.B) {
	for _, shape := range [][3]int{{1_000_000, 20, 5}, {20, 100_000, 2}} {
		b.Run(fmt.Sprintf("%dx%d", shape[0], shape[1]), func(b *testing.B) {
			x := planted(shape[0], shape[1], shape[2], 0)
			m, size := fit(b, x, shape[2], ppca.Options{}), 0
			for b.Loop() {
				size = len(write(b, m, x, Options{}))
			}
			b.ReportMetric(float64(size), "B/page")
		})
	}
}
