package table

import (
	"archive/zip"
	"fmt"
	"io"
	"maps"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

// readBothWays checks that a file is refused, or gives one table whether it is read
// in its own storage or as float64.
func readBothWays(t *testing.T, data string) {
	const cells = 1 << 16 // keeps a run short
	var tables []string
	for _, compact := range []bool{false, true} {
		r, err := Open([]Input{Stream("f", strings.NewReader(data))}, Options{Compact: compact, Labels: !compact, Workers: 2})
		if err != nil {
			return
		}
		defer r.Close()
		if r.EstimateRows()*int64(len(r.Features())) > cells {
			return
		}
		b, err := r.ReadUpTo(t.Context(), cells)
		if err != nil {
			return
		}
		require.Len(t, b.Matrix().RawMatrix().Data, b.Rows*len(r.Features()))
		for i := range b.Values {
			b.Values[i] += 0 // as an integer holds no -0
		}
		if !r.sparse() { // a sparse table keeps its empty columns
			tables = append(tables, fmt.Sprint(r.Features(), b.Values))
		}
	}
	if len(tables) == 2 {
		require.Equal(t, tables[0], tables[1])
	}
}

func (r *Reader) sparse() bool {
	return strings.Contains(r.form, "sparse") || strings.Contains(r.form, "Market")
}

func fuzzFiles(f *testing.F, names ...string) {
	for _, name := range names {
		f.Add(fixture(f, name))
	}
	f.Fuzz(readBothWays)
}

func FuzzNpy(f *testing.F) { fuzzFiles(f, "f8.npy", "f4-fortran.npy", "i2-big.npy", "f2.npy") }

func FuzzParquet(f *testing.F) {
	for _, rows := range []func(testing.TB, int) (string, []float64){mixedParquet, vectorParquet, pixelParquet} {
		data, _ := rows(f, 9)
		f.Add(data)
	}
	fuzzFiles(f, "index.parquet", "types.parquet", "encodings.parquet")
}

func FuzzMatrixMarket(f *testing.F) {
	for text := range markets {
		f.Add(text)
	}
	f.Fuzz(func(t *testing.T, text string) { readBothWays(t, marketBanner+text) })
}

// The parts of an archive are fuzzed inside a sound one, whose checksums would stop any other.

func FuzzWorkbook(f *testing.F) {
	f.Add(plainSheet, "yyyy")
	f.Add(`<row r="2"><c r="B2" s="1"><f>A1</f><v>3.5</v></c><c t="b"><v>1</v></c><c t="e"><v>#N/A</v></c></row>`, `[h]:mm;"x"`)
	f.Fuzz(func(t *testing.T, rows, format string) { readBothWays(t, zipped(sheetParts(rows, format))) })
}

func FuzzNpz(f *testing.F) {
	var archives []map[string]string
	for i, name := range []string{"csr.npz", "csc.npz", "coo.npz", "bsr.npz", "dia.npz"} {
		data := fixture(f, name)
		z, err := zip.NewReader(strings.NewReader(data), int64(len(data)))
		require.NoError(f, err)
		archives = append(archives, map[string]string{})
		for _, part := range z.File {
			r, err := part.Open()
			require.NoError(f, err)
			text, err := io.ReadAll(r)
			require.NoError(f, err)
			archives[i][part.Name] = string(text)
			f.Add(uint8(i), part.Name, string(text))
		}
	}
	f.Fuzz(func(t *testing.T, i uint8, name, part string) {
		parts := maps.Clone(archives[int(i)%len(archives)])
		if _, ok := parts[name]; ok {
			parts[name] = part
			readBothWays(t, zipped(parts))
		}
	})
}
