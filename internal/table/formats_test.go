package table

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/parquet-go/parquet-go"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func fixture(t testing.TB, name string) string {
	data, err := os.ReadFile(filepath.Join("testdata", name))
	require.NoError(t, err)
	return string(data)
}

func tempFile(t *testing.T, text string) Input {
	path := filepath.Join(t.TempDir(), "f")
	require.NoError(t, os.WriteFile(path, []byte(text), 0o600))
	return File(path)
}

const sparseRead = "[V1 V2 V3] [0 2 0 4 0 6.5]"

func TestBinaryFormats(t *testing.T) {
	const counting = "[V1 V2 V3] [1 2 3 4 5 6]"
	for _, c := range []struct {
		file, want string
		opt        Options
	}{
		{file: "f8.npy", want: counting},
		{file: "f4-fortran.npy", want: counting},
		{file: "i2-big.npy", want: counting},
		{file: "f2.npy", want: "[V1 V2] [-1.5 5.960464477539063e-08]"},
		{file: "f8.npy", opt: Options{Transpose: true}, want: "[V1 V2] [1 4 2 5 3 6]"},
		{file: "f8.npy", opt: Options{ID: []string{"1"}, NA: []string{"5"}}, want: `[V2 V3] [2 3 NaN 6] [["1" "4"]]`},
		{file: "index.parquet", want: `[a] [1 2 3] [["9" "3" "5"]]`},
		{file: "labels.parquet", want: `[a] [1 2] [["7" "9"] ["60" "5"]]`},
		{file: "types.parquet", opt: Options{Drop: []string{"list"}, Keep: []string{"typed"}}, want: "[double single small large money typed] " +
			`[1.5 0.25 -3 4.294967295e+09 -1.1 0.5 NaN 2 4 0 2.25 NaN] [["p" ""] ["2024-01-31" "1969-12-31"] ` +
			`["1970-01-01T00:00:01.5Z" ""] ["1152921504606846977" "5"] ["true" "false"]]`},
		{file: "encodings.parquet", want: "[delta split half v[0] v[1]] " +
			`[2.147483647e+09 0.5 1.5 1 2 -2.147483648e+09 NaN 2 NaN NaN NaN -2 3 3 NaN] [["60" "5" "1"]]`},
		{file: "categories.parquet", want: `[a] [1 2] [["7" "9"]]`},
		{file: "csr.npz", want: sparseRead},
		{file: "csc.npz", want: sparseRead},
		{file: "coo.npz", want: sparseRead},
		{file: "bsr.npz", want: sparseRead},
		{file: "dia.npz", want: sparseRead},
		{file: "csc.npz", opt: Options{Transpose: true}, want: "[V1 V2] [0 4 2 0 0 6.5]"},
		{file: "two.npz", opt: Options{Sheet: "x"}, want: sparseRead},
		{file: "book.xlsx", opt: Options{Sheet: "Bad", NA: []string{"#DIV/0!"}, Features: []string{"a", "b"}}, want: "[a b] [1 2 NaN NaN 3 NaN 5 6]"},
		{file: "book.xlsx", want: `[a b] [1234.56789 0.125 2 NaN] [["2024-01-31" "2024-02-01"] ["TRUE" "FALSE"]]`},
	} {
		data := fixture(t, c.file)
		for _, in := range []Input{tempFile(t, data), Stream("s", strings.NewReader(data)), tempFile(t, gzipped(data))} {
			r, b, err := readInputs(c.opt, in)
			if assert.NoError(t, err, c.file) {
				assert.Equal(t, c.want, show(r, b), c.file)
			}
		}
	}
}

func TestBinaryRefusals(t *testing.T) {
	array := fixture(t, "f8.npy")
	shaped := func(shape string) string {
		return strings.Replace(array, "(2, 3), }"+strings.Repeat(" ", 30), fmt.Sprintf("%-39s", shape+", }"), 1)
	}
	for _, c := range []struct {
		data, want string
		opt        Options
	}{
		{data: shaped("(9999999999, 1000)"), want: "cut short"},
		{data: shaped("(2, 99999999999)"), want: "over the limit"},
		{data: shaped("(1, 2, 3)"), want: "reshape"},
		{data: shaped("(1, 3)"), want: "more data follows"},
		{data: strings.Replace(array, "<f8", "<c8", 1), want: `type "<c8"`},
		{data: "\x93NUMPY\x02\x00\xff\xff\xff\xff", want: "over the limit"},
		{data: "PAR1\x15....\xff\xff\xff\xffPAR1", want: "do not fit"},
		{data: constantParquet(t), opt: Options{Keep: []string{"text"}}, want: "expands more than"},
		{data: flipped(fixture(t, "encodings.parquet"), "\x3f\xc0"), want: "does not match its checksum"},
		{data: flipped(fixture(t, "two.npz"), "\x1a\x40"), opt: Options{Sheet: "x"}, want: "checksum"},
		{data: flipped(zipped(sheetParts(plainSheet)), "<v>7"), want: "checksum"},
		{data: fixture(t, "two.npz"), want: `holds the arrays "x", "y"; choose one with --sheet`},
		{data: fixture(t, "book.xlsx"), opt: Options{Sheet: "bad"}, want: `row 4, column "b": "#DIV/0!"`},
		{data: fixture(t, "book.xlsx"), opt: Options{Sheet: "x"}, want: `the sheets are "Sheet", "Bad"`},
	} {
		for _, in := range []Input{tempFile(t, c.data), Stream("s", strings.NewReader(c.data))} {
			_, _, err := readInputs(c.opt, in)
			assert.ErrorContains(t, err, c.want)
		}
	}
}

// flipped changes the last bit of the first such bytes.
func flipped(data, where string) string {
	return strings.Replace(data, where, where[:len(where)-1]+string([]byte{where[len(where)-1] ^ 1}), 1)
}

func TestNpyHeadersAreFree(t *testing.T) {
	array := fixture(t, "f8.npy")
	header := `{"shape":(2,3),"fortran_order":False,"descr":"<f8"}`
	r, b, err := read(Options{}, array[:10]+fmt.Sprintf("%-117s\n", header)+array[128:])
	require.NoError(t, err)
	assert.Equal(t, "[V1 V2 V3] [1 2 3 4 5 6]", show(r, b))
}

var markets = map[string]string{
	"coordinate real general\n% a note\n2 3 4\n2 3 6\n1 2 2\n2 1 4\n2 3 0.5\n": sparseRead,
	"array real general\n2 3\n0\n4\n2\n0\n0\n6.5\n":                            sparseRead,
	"coordinate pattern symmetric\n2 2 2\n1 1\n2 1\n":                          "[V1 V2] [1 1 1 0]",
	"array integer skew-symmetric\n3 3\n1\n2\n3\n":                             "[V1 V2 V3] [0 -1 -2 1 0 -3 2 3 0]",
	"coordinate complex general\n1 1 1\n1 1 1 1\n":                             "only a matrix of real numbers",
	"coordinate real general\n2 2 1\n3 1 1\n":                                  "line 3: there is no row 3, column 1",
	"coordinate real general\n2 2 2\n1 1 1\n":                                  "cut short",
	"coordinate real general\n2 2 1\n1 1 1\n2 2 1\n":                           "more follows",
}

const marketBanner = "%%MatrixMarket matrix "

func TestMatrixMarket(t *testing.T) {
	for text, want := range markets {
		if r, b, err := read(Options{}, marketBanner+text); want[0] != '[' {
			assert.ErrorContains(t, err, want)
		} else if assert.NoError(t, err, text) {
			assert.Equal(t, want, show(r, b), text)
		}
	}
}

// constantParquet returns a small file whose one page unpacks past the limit.
func constantParquet(t *testing.T) string {
	type row struct {
		Text []byte `parquet:"text,zstd"`
	}
	var buf bytes.Buffer
	require.NoError(t, parquet.Write(&buf, []row{{make([]byte, freeBytes+1)}}, parquet.SkipPageBounds("text"), parquet.SkipPageStatistics("text")))
	return buf.String()
}

func TestCutFilesAreRefused(t *testing.T) {
	for _, name := range []string{"f8.npy", "f4-fortran.npy", "index.parquet", "book.xlsx", "csr.npz"} {
		data := fixture(t, name)
		for n := 0; n < len(data); n += 1 + len(data)/200 {
			_, _, err := read(Options{}, data[:n])
			require.Error(t, err, "%s cut to %d bytes", name, n)
		}
	}
}

func write(t *testing.T, name string, columns []Column, blocks ...*Block) string {
	path := filepath.Join(t.TempDir(), name)
	f, err := os.Create(path)
	require.NoError(t, err)
	defer f.Close()
	w, err := NewWriter(f, name, columns, WriteOptions{Workers: 3})
	require.NoError(t, err)
	for _, b := range blocks {
		require.NoError(t, w.Write(b))
	}
	require.NoError(t, w.Close())
	return path
}

func TestWritingRoundTrips(t *testing.T) {
	b := randomBlock(3000, 12)
	copy(b.Values, []float64{math.MaxFloat64, math.SmallestNonzeroFloat64, 1e22, -1e-7, 0})
	for _, name := range []string{"t.csv", "t.TSV", "t.csv.gz", "t.npy", "t.parquet"} {
		r, got, err := readInputs(Options{}, File(write(t, name, featureColumns(12), b, b, b)))
		require.NoError(t, err, name)
		assert.Equal(t, DefaultNames(12), r.Features(), name)
		assert.True(t, slices.Equal(slices.Repeat(b.Values, 3), got.Values), name)
	}
}

func TestTextStaysText(t *testing.T) {
	labels := []string{"=1+1", "@SUM(A1)", " +x", "-2.5", "a;=b", "say \"hi\"\nthere", "#1"}
	b := &Block{Rows: len(labels), Width: 1, Values: make([]float64, len(labels)), Labels: [][]string{labels}}
	columns := []Column{{Name: "k", Role: Label}, {Name: "=a"}, {Name: "gone", Role: LeftOut}}
	path := write(t, "t.csv", columns, b)
	text, err := os.ReadFile(path)
	require.NoError(t, err)
	assert.Equal(t, "k,'=a\n'=1+1,0\n'@SUM(A1),0\n' +x,0\n-2.5,0\n\"a;=b\",0\n\"say \"\"hi\"\"\nthere\",0\n\"#1\",0\n", string(text))

	r, _, err := readInputs(Options{Features: []string{"=a"}}, File(path))
	require.NoError(t, err)
	assert.Equal(t, "=a", r.Columns()[1].Name)

	_, got, err := readInputs(Options{ID: []string{"k"}}, File(write(t, "t.parquet", columns, b)))
	require.NoError(t, err)
	assert.Equal(t, labels, got.Labels[0])
}

func TestNpyHeaderIsNumPys(t *testing.T) {
	b := &Block{Rows: 2, Width: 3, Values: []float64{3, 2, 1, 6, 5, 4}}
	data, err := os.ReadFile(write(t, "t.npy", []Column{{Index: 2}, {Index: 1}, {Index: 0}}, b))
	require.NoError(t, err)
	assert.Equal(t, fixture(t, "f8.npy"), string(data))
}

func TestBlocksCanBeReplayed(t *testing.T) {
	text, n := long("a,empty,late,b", func(i int) string { return fmt.Sprintf("%d.5,,,%100d", i, i%7) })
	in := tempFile(t, text)
	r, err := Open([]Input{in, in, tempFile(t, "a,empty,late,b\n1,,2,3\n")}, Options{Workers: 1})
	require.NoError(t, err)
	defer r.Close()
	assert.InEpsilon(t, 2*n, r.EstimateRows(), 0.05)
	require.NoError(t, r.Settle(context.Background()))
	assert.Equal(t, []string{"a", "late", "b"}, r.Features())
	assert.EqualValues(t, 2*n+1, r.EstimateRows())

	var b Block
	for range 2 {
		rows := 0
		for err = r.Read(&b); !errors.Is(err, io.EOF); err = r.Read(&b) {
			require.NoError(t, err)
			require.Less(t, b.Rows, n)
			if rows < 2*n {
				require.Equal(t, float64(rows%n)+0.5, b.Values[0])
			} else {
				require.Equal(t, []float64{1, 2, 3}, b.Values)
			}
			rows += b.Rows
		}
		assert.Equal(t, 2*n+1, rows)
		r.Rewind()
	}
}

func TestAStreamIsReadOnce(t *testing.T) {
	in := Stream("pipe", bytes.NewReader([]byte(clean)))
	assert.False(t, in.Replayable())
	_, _, err := readInputs(Options{}, in, in)
	assert.ErrorContains(t, err, "pipe cannot be read twice")
}

func TestRealFiles(t *testing.T) {
	dir := os.Getenv("PPCA_TESTDATA")
	if dir == "" {
		t.Skip("PPCA_TESTDATA is not set")
	}
	for _, c := range []struct {
		file string
		want [3]int // rows, features, missing
		opt  Options
	}{
		{"asfound/AirQualityUCI.csv", [3]int{9357, 13, 16701}, Options{NA: []string{"-200"}}},
		{"asfound/biobase_exprs.tab", [3]int{100, 10, 0}, Options{}},
		{"asfound/tep_d00.dat", [3]int{500, 52, 0}, Options{Transpose: true}},
		{"asfound/tobomovirus.txt", [3]int{38, 18, 0}, Options{}},
		{"ability_cov.csv", [3]int{6, 6, 0}, Options{}},
		{"airquality.csv", [3]int{153, 6, 44}, Options{}},
		{"bfi.csv", [3]int{2800, 25, 508}, Options{Drop: []string{"gender", "education", "age"}}},
		{"golub.csv", [3]int{38, 3051, 0}, Options{}},
		{"metabolite.csv", [3]int{154, 52, 419}, Options{}},
		{"oilflow.csv", [3]int{1000, 13, 0}, Options{}},
		{"tep_test_fault01.csv", [3]int{960, 53, 0}, Options{}},
	} {
		_, b, err := readInputs(c.opt, File(filepath.Join(dir, c.file)))
		require.NoError(t, err)
		missing := len(b.Values) - len(slices.DeleteFunc(b.Values, math.IsNaN))
		assert.Equal(t, c.want, [3]int{b.Rows, b.Width, missing}, c.file)
	}
}

func TestReadingLeavesALargeArrayAlone(t *testing.T) {
	want := randomBlock(blockCells/4+1, 4)
	want.Values[5] = -200
	in := File(write(t, "t.npy", featureColumns(4), want))
	var mapped Mappings
	defer mapped.Close()
	_, b, err := readInputs(Options{NA: []string{"-200"}, Mappings: &mapped}, in)
	require.NoError(t, err)
	assert.True(t, math.IsNaN(b.Values[5]))
	assert.Contains(t, b.Place(b.Rows-1), fmt.Sprint("row ", want.Rows))

	_, b, err = readInputs(Options{}, in)
	require.NoError(t, err)
	assert.True(t, slices.Equal(want.Values, b.Values))
}
