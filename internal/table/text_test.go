package table

import (
	"bytes"
	"compress/gzip"
	"context"
	"fmt"
	"math"
	"strings"
	"testing"
	"testing/iotest"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/text/encoding/unicode"
)

func readInputs(opt Options, inputs ...Input) (*Reader, *Block, error) {
	opt.Labels = true
	r, err := Open(inputs, opt)
	if err != nil {
		return nil, nil, err
	}
	defer r.Close()
	b, err := r.ReadAll(context.Background())
	return r, b, err
}

func read(opt Options, texts ...string) (*Reader, *Block, error) {
	var inputs []Input
	for i, text := range texts {
		inputs = append(inputs, Stream(fmt.Sprint("f", i+1), strings.NewReader(text)))
	}
	return readInputs(opt, inputs...)
}

// show gives the names, values and any labels of a table on one line.
func show(r *Reader, b *Block) string {
	text := fmt.Sprint(r.Features(), b.Values)
	if len(b.Labels) > 0 {
		text += fmt.Sprintf(" %q", b.Labels)
	}
	return text
}

func gzipped(text string) string {
	var buf bytes.Buffer
	z := gzip.NewWriter(&buf)
	_, _ = z.Write([]byte(text))
	z.Close()
	return buf.String()
}

const (
	clean     = "a,b,c\n1.5,2,3\n4,5.25,-6\n7,8,9.5\n"
	cleanRead = "[a b c] [1.5 2 3 4 5.25 -6 7 8 9.5]"
)

func TestFormsOfOneTable(t *testing.T) {
	swap := func(pairs ...string) string { return strings.NewReplacer(pairs...).Replace(clean) }
	utf16, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(swap(",", "\t", "\n", "\r\n"))
	require.NoError(t, err)
	for name, text := range map[string]string{
		"clean":               clean,
		"CRLF":                swap("\n", "\r\n"),
		"CR":                  swap("\n", "\r"),
		"no last line end":    strings.TrimSpace(clean),
		"byte-order mark":     "\ufeff" + clean,
		"UTF-16":              utf16,
		"gzip":                gzipped(clean),
		"semicolons":          swap(",", ";"),
		"decimal commas":      swap(",", ";", ".", ","),
		"tabs, commas":        swap(",", "\t", ".", ","),
		"spaces, commas":      swap(",", " ", ".", ","),
		"quoted commas":       "a,b,c\n\"1,5\",2,3\n4,\"5,25\",-6\n7,8,\"9,5\"\n",
		"aligned":             "  " + swap(",", "   ", "\n", " \n  "),
		"bars":                swap(",", "|"),
		"padded":              swap(",", " , "),
		"all quoted":          `"` + strings.TrimSuffix(swap(",", `","`, "\n", "\"\n\""), `"`),
		"blank lines":         "\n" + swap("\n", "\n\n  \n"),
		"title":               "Results, final\n\n" + clean,
		"padded title":        "Results,,\nRows,3,\n,,\n" + clean,
		"title with a quote":  "\"Results\n" + clean,
		"comments":            swap("\n", "\n# see, also, this\n"),
		"commented header":    "# made by NumPy\n# " + clean,
		"dimensions":          "#1.2\n3,3\n" + clean,
		"separator line":      "sep=;\n" + swap(",", ";"),
		"group names":         "x,x,y\n" + clean,
		"units":               swap("c\n", "c\nkg,m/s,[°C]\n"),
		"trailer":             clean + "\nSource: the lab, 2024\nend",
		"padded trailer":      clean + ",,\nSource: the lab,,\n",
		"totals":              clean + "Total,15.25,6.5\n",
		"bare rows after":     clean + ",,\n,,\n",
		"trailing separators": swap("\n", ",\n"),
		"…on rows alone":      "a,b,c\n1.5,2,3,\n4,5.25,-6,\n7,8,9.5,\n",
		"…on the header":      swap("c\n", "c,\n"),
		"header again":        swap("-6\n", "-6\na,b,c\n"),
		"code fence":          "```csv\n" + clean + "```\n",
		"DOS end mark":        clean + "\x1a",
		"other spellings":     "a,b,c\n+1.5,2.,3e0\n04,525E-2,−6\n7,8,.95e1\n",
		"empty column":        "a,b,z,c\n1.5,2,,3\n4,5.25,NA,-6\n7,8,,9.5\n",
	} {
		r, b, err := readInputs(Options{}, Stream("f", iotest.HalfReader(strings.NewReader(text))))
		if assert.NoError(t, err, name) {
			assert.Equal(t, cleanRead, show(r, b), name)
		}
	}
}

func TestALastRowOfTotalsNeedsNoLabel(t *testing.T) {
	const rows = "p,1.5,2,7\nq,4,5.25,8\nr,7,8,9\ns,3,4,7\nt,5,1,8\n" // they sum to 20.5, 20.25 and 39
	for last, want := range map[string]int{
		",20.5,20.25,39\n":             5,
		"Итого,20.5,20.3,7.8\n\nend\n": 5, // rounded, and with a mean
		"u,20.5,3,8\n":                 6,
		"u,4.1,4.05,7.8\n":             6, // a row that was filled with means
		"u,20.5,20.25,39\nv,1,2,3\n":   7,
	} {
		r, b, err := read(Options{}, "name,a,b,c\n"+rows+last)
		require.NoError(t, err)
		assert.Equal(t, want, b.Rows, last)
		assert.Equal(t, want == 5, strings.Contains(fmt.Sprint(r.Notes()), "line 7 was passed over"), last)
	}

	doubling := "a,b\n"
	for i := range 12 {
		doubling += fmt.Sprintf("%d,%d\n", 1<<i, 3<<i)
	}
	_, b, err := read(Options{}, doubling)
	require.NoError(t, err)
	assert.Equal(t, 12, b.Rows)

	// Over several batches and workers. The first text ends with its first batch.
	for _, n := range []int{(1<<18 - len("a,b\n65531,131062.00\n")) / 4, 700000} {
		_, b, err := read(Options{Workers: 2}, "a,b\n"+strings.Repeat("1,2\n", n)+fmt.Sprintf("%d,%d.00\n", n, 2*n))
		require.NoError(t, err)
		assert.Equal(t, n, b.Rows)
	}
}

func TestReadings(t *testing.T) {
	for _, c := range []struct {
		name, text, want string
		opt              Options
	}{
		{name: "no header", text: "1.5,2\n3,4.5\n", want: "[V1 V2] [1.5 2 3 4.5]"},
		{name: "no header, whole", text: "1,2,3\n4,5,6\n7,8,10\n", want: "[V1 V2 V3] [1 2 3 4 5 6 7 8 10]"},
		{name: "no header, labels", text: "p,1.5,2\nq,3,4.5\n", want: `[V2 V3] [1.5 2 3 4.5] [["p" "q"]]`},
		{name: "no header, title", text: "Results\n1.5,2\n3,4.5\n", want: "[V1 V2] [1.5 2 3 4.5]"},
		{name: "no header, holes first", text: "NA,NA,NA\n1,,\n1.5,2,3\n", want: "[V1 V2 V3] [NaN NaN NaN 1 NaN NaN 1.5 2 3]"},
		{name: "telephones", text: "tel,a,b\n+4930123456,+1,2.5\n+442071234567,+12,3\n", want: `[a b] [1 2.5 12 3] [["+4930123456" "+442071234567"]]`},
		{name: "R", text: "\"a\" \"b\"\n\"1\" 1.5 2\n\"2\" 3 4\n", want: `[a b] [1.5 2 3 4] [["1" "2"]]`},
		{name: "R, numbers as names", text: "39\t40\np\t1\t2\nq\t3\t5\n", want: `[39 40] [1 2 3 5] [["p" "q"]]`},
		{name: "pandas", text: ",a,b\n0,1.5,2\n1,3,4\n", want: `[a b] [1.5 2 3 4] [["0" "1"]]`},
		{name: "pandas, no names", text: ",0,1\n0,1.5,2\n1,3,4\n", want: `[0 1] [1.5 2 3 4] [["0" "1"]]`},
		{name: "pandas, no index", text: "0,1,2\n1.5,2,3\n3,4,0.5\n", want: "[0 1 2] [1.5 2 3 3 4 0.5]"},
		{name: "wavelengths", text: "400,402,404,406\n.1,.5,.2,.3\n.4,.2,.1,.9\n", want: "[400 402 404 406] [0.1 0.5 0.2 0.3 0.4 0.2 0.1 0.9]"},
		{name: "years", text: "country,1990,1995\nPeru,1,2\nChad,3,5\n", want: `[1990 1995] [1 2 3 5] [["Peru" "Chad"]]`},
		{name: "told of header", text: "7,3\n1,2\n", opt: Options{Header: WithHeader}, want: "[7 3] [1 2]"},
		{name: "told of none", text: "0,1,2\n1.5,2,3\n", opt: Options{Header: WithoutHeader}, want: "[V1 V2 V3] [0 1 2 1.5 2 3]"},
		{name: "identifiers", text: "Sample_ID,kids,date,uv_index\n7,1,45000,2\n7,2,45001,3\n", want: `[kids uv_index] [1 2 2 3] [["7" "7"] ["45000" "45001"]]`},
		{name: "inner diameter", text: "ID,OD\n1.5,2\n2.5,3\n", want: "[ID OD] [1.5 2 2.5 3]"},
		{name: "kept", text: "id,a\n1,2\n2,3\n", opt: Options{Keep: []string{"id"}}, want: "[id a] [1 2 2 3]"},
		{name: "set aside", text: clean, opt: Options{ID: []string{"A"}, Drop: []string{"3"}}, want: `[b] [2 5.25 8] [["1.5" "4" "7"]]`},
		{name: "codes", text: "k,a\nA,1\n7,2\nC,3\n", want: `[a] [1 2 3] [["A" "7" "C"]]`},
		{name: "labels", text: "k,a\n\"x,\"\"y\"\"\nz\",1\n5\" disk,2\n#3,3\n", want: `[a] [1 2 3] [["x,\"y\"\nz" "5\" disk" "#3"]]`},
		{name: "missing", text: "a,b,c\n1,nA,?\n#N/A,2,NULL\n,,\n-,,3\n", want: "[a b c] [1 NaN NaN NaN 2 NaN NaN NaN NaN NaN NaN 3]"},
		{name: "last row missing", text: "a,b\n1,2\nNA,NA\n", want: "[a b] [1 2 NaN NaN]"},
		{name: "last row a label", text: "k,a,b\np,1,2\n,,\nq,,\n", want: `[a b] [1 2 NaN NaN] [["p" "q"]]`},
		{name: "last row bare", text: "a,b\n,\n1,2\n,\n", want: "[a b] [NaN NaN 1 2 NaN NaN]"},
		{name: "no header, first row bare", text: ",\n1.5,2\n3,4.5\n", want: "[V1 V2] [NaN NaN 1.5 2 3 4.5]"},
		{name: "one column, holes", text: "a\n1\n\"\"\n2\n\n", want: "[a] [1 NaN 2]"},
		{name: "last row a long label", text: "k,a\nPeru,1\nIsle of Saint Kilda,\n", want: `[a] [1 NaN] [["Peru" "Isle of Saint Kilda"]]`},
		{name: "# label, no values", text: "k,a\np,1\n#2,\n# a note,\nq,3\n#4,\n", want: `[a] [1 NaN 3 NaN] [["p" "#2" "q" "#4"]]`},
		{name: "commented rows", text: "a,b\n1,2\n#5,6\n# 7,8\n#note,\n3,4\n", want: "[a b] [1 2 3 4]"},
		{name: "note below an indented table", text: ",a,b\n,1,2\n,3,4\n,Made by us,\n", want: `[a b] [1 2 3 4]`},
		{name: "two levels of index", text: ",,a,b\np,0,1.5,1\nq,0,2,3\n", want: `[a b] [1.5 1 2 3] [["p" "q"] ["0" "0"]]`},
		{name: "R, last column empty", text: "\"a\",\"b\"\n\"1\",1.5,\n\"2\",3,\n", want: `[a] [1.5 3] [["1" "2"]]`},
		{name: "index moved", text: "a,b,\n1.5,2," + strings.Join(strings.Split("0123456789", ""), "\n1.5,2,"), opt: Options{Drop: []string{"b"}}, want: `[a] [1.5 1.5 1.5 1.5 1.5 1.5 1.5 1.5 1.5 1.5] [["0" "1" "2" "3" "4" "5" "6" "7" "8" "9"]]`},
		{name: "R, shuffled", text: "a\tb\n" + strings.Join(strings.Split("7301942685", ""), "\t1\t2\n") + "\t1\t2\n", opt: Options{Drop: []string{"1", "b"}}, want: "[a] [1 1 1 1 1 1 1 1 1 1]"},
		{name: "model with a gap", text: "1.5,7,2\n3,8,4.5\n", opt: Options{Features: []string{"V1", "V3"}}, want: `[V1 V3] [1.5 2 3 4.5] [["7" "8"]]`},
		{name: "spaces in labels", text: "site  mass\nSite 1   1.5\nSite 2\t3 \n", want: `[mass] [1.5 3] [["Site 1" "Site 2"]]`},
		{name: "spaces in names", text: "Birds\n body mass  wing\n1.5  2\n3   4\n", want: "[body mass wing] [1.5 2 3 4]"},
		{name: "uneven spaces", text: "a  b c\n1  2 3\n4  5 6.5\n", want: "[a b c] [1 2 3 4 5 6.5]"},
		{name: "R, printed", text: "     a   b\np -1.5   2\nq -2.5   3\n", want: `[a b] [-1.5 2 -2.5 3] [["p" "q"]]`},
		{name: "spaces in both", text: "site  body mass\nSite 1  1.5\nSite 2  3\n", want: `[body mass] [1.5 3] [["Site 1" "Site 2"]]`},
		{name: "statistics", text: "k,a\np,1\nMax,2\n\nMean,1.5\nStd. dev.,0.5\nMax,2\n", want: `[a] [1 2] [["p" "Max"]]`},
		{name: "no statistics", text: "k,a\nND,1\n\nSD,2\n\nSource: us\n", want: `[a] [1 2] [["ND" "SD"]]`},
		{name: "model, # in a name", text: "b,# rooms\n1,2\n", opt: Options{Features: []string{"rooms", "b"}}, want: "[rooms b] [2 1]"},
		{name: "own missing", text: "a;b\n-200;1,5\n2;-200,0\nerr;3\n", opt: Options{NA: []string{"-200", "ERR"}}, want: "[a b] [NaN 1.5 2 NaN NaN 3]"},
		{name: "thousands", text: "a,b\n\"1,234\",\"1,234.5\"\n", want: "[a b] [1234 1234.5]"},
		{name: "told of point", text: "a;b\n1,234;2\n", opt: Options{Decimal: '.'}, want: "[a b] [1234 2]"},
		{name: "told of comma", text: "a;b\n1,234;2.000\n", opt: Options{Decimal: ','}, want: "[a b] [1.234 2000]"},
		{name: "repeated names", text: "a,a,,a.1,a\n1,2,3,4,5\n", want: "[a a.2 V3 a.1 a.3] [1 2 3 4 5]"},
		{name: "skipped", text: "a,b\nhigh,low\n1,2\n9\n3,4\n", opt: Options{Skip: []LineRange{{2, 2}, {4, 4}}}, want: "[a b] [1 2 3 4]"},
		{name: "transposed", text: "gene,note,s1,s2\np,x,1,2\nq,y,3,4\nr,z,5,6\n", opt: Options{Transpose: true, Drop: []string{"note", "q"}}, want: `[p r] [1 5 2 6] [["s1" "s2"]]`},
		{name: "model by name", text: "c,x,A\n1,2,3\n", opt: Options{Features: []string{"a", "c"}}, want: `[a c] [3 1] [["2"]]`},
		{name: "model by position", text: "p,1,\nq,3,\n", opt: Options{Features: []string{"a", "c"}}, want: `[a c] [1 NaN 3 NaN] [["p" "q"]]`},
		{name: "model of numbers", text: "7,3\n1,2\n", opt: Options{Features: []string{"3", "7"}}, want: "[3 7] [2 1]"},
		{name: "model without names", text: "id,a,b\n1,2,3\n", opt: Options{Features: DefaultNames(2)}, want: `[V1 V2] [2 3] [["1"]]`},
		{name: "model, nothing known", text: "a,b\nNA,NA\n", opt: Options{Features: []string{"a", "b"}}, want: "[a b] [NaN NaN]"},
	} {
		r, b, err := read(c.opt, c.text)
		if assert.NoError(t, err, c.name) {
			assert.Equal(t, c.want, show(r, b), c.name)
		}
	}
}

func TestRefusals(t *testing.T) {
	model := Options{Features: []string{"a", "b", "z"}}
	for _, c := range []struct {
		text, want string
		opt        Options
	}{
		{text: "", want: "no rows"},
		{text: "a,b\n", want: "no rows"},
		{text: "a,b\nx,y\nz,w\n", want: "no column of numbers"},
		{text: "a,b\n1,oops\n2,3\n4,5\n", want: `line 2, column "b": "oops" is not a number`},
		{text: "a,b\n1,2\n2,3\nx4,5\n", want: `line 4, column "a": "x4"`},
		{text: "a,b,c\n1,2,3\n2,3,4\nERR,ERR,ERR\n", want: `line 4, column "a": "ERR"`},
		{text: "a,b,c\nERR,ERR,ERR\n1,2,3\n2,3,4\n", want: `line 2, column "a": "ERR"`},
		{text: "1.5,oops,3\n2,3,4\n4,5,6\n", want: `line 1, column 2: "oops"`},
		{text: "a,b\n#DIV/0!,1\n2,3\n4,5\n", want: `line 2, column "a": "#DIV/0!"`},
		{text: "a,b\n1,2\n#WERT!,1\n4,5\n", want: `line 3, column "a": "#WERT!"`},
		{text: "a,b\n1,2\n4,5\n#####,1\n", want: `line 4, column "a": "#####"`},
		{text: "a,b\n1,2\n4,5\n,bad\n", want: `line 4, column "b": "bad"`},
		{text: "1.5,7,2\n3,8,4.5\n", opt: Options{Features: DefaultNames(2)}, want: "the model has 2 features and the file 3"},
		{text: "a,b\n1,<LOD\n2,<LOD\n3,<LOD\n4,0.5\n", want: `line 2, column "b": "<LOD"`},
		{text: "a,b\n1,5%\n2,6%\n", want: `line 2, column "b": "5%"`},
		{text: "a,b\n1,2\n3,-inf\n", want: `line 3, column "b": "-inf" is not a finite number`},
		{text: "a,b\n1,2\n3,1e999\n", want: "not a finite number"},
		{text: "a,b\n1.5,\"1,234\"\n", want: `"1,234" is ambiguous`},
		{text: "a;b\n1,234;2\n3;4\n", want: "--decimal"},
		{text: "a;b\n1.234;2\n3;4\n", want: `line 2: "1.234" is ambiguous`},
		{text: "a;b\n1,5;2,5\n3.5;4\n", want: `line 3, column "a"`},
		{text: "a,b\n1,5,2,5\n3,5,4,5\n", want: "line 1 has 2 cells"},
		{text: "a,b\n1.5,2,5\n3.5,4,5\n", want: "line 1 has 2 cells"},
		{text: "a,b,c\n1,2,3\n4,5\n6,7,8\n", want: "line 3 has 2 cells where the table has 3"},
		{text: "a,b,c\n1,2\n3,4,5\n6,7,8\n", want: "line 2 has 2 cells"},
		{text: "1,2\n3,4,5\n6,7,8\n", want: "line 1 has 2 cells"},
		{text: "a,b\n1,2\n3,4,5\n6,7\n", want: "line 3 has 3 cells"},
		{text: "a b c\n1 2 3\n4 5 \n6 7 8\n", want: "line 3 has 2 cells"},
		{text: "a,b\n1,2\nsecond part\n6,7\n", want: "line 3 has 1 cell"},
		{text: "a,b,c\n1,2,3\n4,5,6\n7,8", want: "line 4: the file ends in the middle of a row"},
		{text: "a,b,c\n1,2,3\n4,5,6\n-", want: "line 4: the file ends in the middle of a row"},
		{text: "k,a,b\np1,1,2\np2,3,4\np", want: "line 4: the file ends in the middle of a row"},
		{text: "k,a\np,1\nq,2\n\"r,3\ns,4\n", want: "line 4: a quotation mark"},
		{text: "k,a\np,1\nq,2\n\"r,3\n\"s\",4\n", want: "line 4: a quotation mark"},
		{text: "1,2,3,4\n5,3,1,1\n2,2,4,1\n", want: "line 1 could be column names or data"},
		{text: gzipped(clean)[:30], want: "cut short"},
		{text: gzipped(strings.Repeat("0", 2*freeBytes)), want: "expands more than"},
		{text: strings.Repeat("\x00\x01", 100), want: "not UTF-8 text"},
		{text: "BZh91AY&SY\x17i\xa3\x00\x00Z, and so on, as bzip2 writes", want: "the bzip2 data is cut short or damaged"},
		{text: clean, opt: Options{Drop: []string{"d"}}, want: `--drop: there is no column "d"`},
		{text: "a,b,z,a\n1,2,3,4\n", opt: model, want: `one feature "a" and the file several`},
		{text: "a,b\n1,ND\n2,ND\n3,ND\n4,5\n", want: `line 2, column "b": "ND"`},
		{text: "a,b\n1,2\n3,4\n1.5e", want: "line 4: the file ends in the middle of a row"},
		{text: "Firm,2019,2020\np,1,2\nq,4,3\n", want: "line 1 could be column names or data"},
		{text: strings.Repeat("1,", maxColumns+1), want: "line 1: the row has more cells than the limit"},
		{text: clean, opt: model, want: `lacks 1 of the model's 3 features: "z"`},
		{text: "1.5,2\n3,4\n", opt: model, want: "the model has 3 features and the file 2"},
		{text: "a,b,z\nx,1,2\n", opt: model, want: `line 2, column "a": "x"`},
	} {
		_, _, err := read(c.opt, c.text)
		assert.ErrorContains(t, err, c.want, "%.60q", c.text)
	}
}

// long returns a header and enough rows to outrun the sample and several batches.
func long(header string, row func(i int) string) (text string, rows int) {
	var b strings.Builder
	for b.WriteString(header + "\n"); b.Len() < 3*pieceBytes; rows++ {
		b.WriteString(row(rows) + "\n")
	}
	return b.String(), rows
}

func TestLateSurprises(t *testing.T) {
	pad := strings.Repeat(" ", 100)
	text, n := long("a,late,text", func(int) string { return "1.5,," + pad })
	r, b, err := read(Options{}, text+"2,3,note\n")
	require.NoError(t, err)
	assert.Equal(t, []string{"a", "late"}, r.Features())
	assert.Equal(t, []float64{2, 3}, b.row(n))
	assert.True(t, math.IsNaN(b.row(n - 1)[1]))

	_, _, err = read(Options{}, text+"x,3,\n")
	assert.ErrorContains(t, err, fmt.Sprintf(`line %d, column "a": "x"`, n+2))
	_, _, err = read(Options{}, text+"2,3,\n2,oops,\n2,4,\n")
	assert.ErrorContains(t, err, fmt.Sprintf(`f1: line %d, column "late": "oops"`, n+3))

	text, _ = long("a,b", func(i int) string { return map[bool]string{true: "1,off", false: "1,2.5"}[i < 3000] + pad })
	_, _, err = read(Options{}, text)
	assert.ErrorContains(t, err, `line 2, column "b": "off"`)
}

func TestPiecesAgreeWithTheWhole(t *testing.T) {
	label := func(i int) string { return strings.Repeat("1,2,3 and a line of text\n", i%7) + "end" }
	text, n := long("a,k,b", func(i int) string { return fmt.Sprintf("%d.5,\"%s\",%d%s", i, label(i), -i*i, "\n"[:i%2]) })
	for _, workers := range []int{1, 2, 7} {
		_, b, err := read(Options{Workers: workers}, text)
		require.NoError(t, err)
		require.Equal(t, n, b.Rows)
		for i, line := 0, 2; i < n; i, line = i+1, line+1+i%7+i%2 {
			if b.row(i)[0] != float64(i)+0.5 || b.row(i)[1] != float64(-i*i) || b.Labels[0][i] != label(i) || b.Place(i) != fmt.Sprint("f1: line ", line) {
				t.Fatalf("%d workers, row %d: %v %q at %s", workers, i, b.row(i), b.Labels[0][i], b.Place(i))
			}
		}
	}
}

func TestVeryLongRows(t *testing.T) {
	const d = 40000
	text := strings.Join(DefaultNames(d), ",") + "\n"
	for i := range 20 {
		text += strings.Repeat(fmt.Sprintf("%d.25,", i), d-1) + "7\n"
	}
	_, b, err := read(Options{Workers: 1}, text)
	require.NoError(t, err)
	require.Equal(t, [2]int{20, d}, [2]int{b.Rows, b.Width})
	for i := range b.Rows {
		assert.Equal(t, []float64{float64(i) + 0.25, 7}, b.row(i)[d-2:])
	}
}

func TestCounters(t *testing.T) {
	for _, c := range []struct {
		header          string
		first, features int
	}{{"X,a", 1, 1}, {"customer,a", 1, 1}, {"customer,a", 5001, 1}, {"height,a", 58, 2}, {"x1,x2", 1, 2}, {"t,a", 1, 2}, {"X,Y", 1, 2}} {
		text := c.header + "\n"
		for i := range 12 {
			text += fmt.Sprintf("%d,%d\n", i+c.first, i*i)
		}
		_, b, err := read(Options{}, text)
		require.NoError(t, err)
		assert.Equal(t, c.features, b.Width, c)
	}
}

func TestWhatIsPassedOverIsSaid(t *testing.T) {
	for _, c := range []struct {
		text, want string
		opt        Options
	}{
		{text: "k,a\np,1\n\n,\nq,2\n,\nr,3\n", want: "empty or commented rows were passed over: 2, from line 4 on"},
		{text: "a,b\n1,2\n#5,6\n3,4\n", want: "empty or commented rows were passed over: 1, from line 3 on"},
		{text: "a,b\n1,2\n,\n,\n", want: "the empty rows from line 3 on were passed over; write NA in one to keep it"},
		{text: fixture(t, "book.xlsx"), opt: Options{Sheet: "Bad", NA: []string{"#DIV/0!"}}, want: "empty or commented rows were passed over: 1, from row 3 on"},
		{text: "gene,s1,s2,s3\np,1,x,2\nq,3,y,4\n", opt: Options{Transpose: true}, want: `these columns of the file hold labels, and gave no rows: "s2"`},
	} {
		r, _, err := read(c.opt, c.text)
		require.NoError(t, err)
		assert.Contains(t, r.Notes(), c.want)
	}
}

func TestSeveralFiles(t *testing.T) {
	r, b, err := read(Options{}, "k,a,b\np,1,2\n", "b;k;a\n\n4,5;q;3\n", "r,5,6\n")
	require.NoError(t, err)
	assert.Equal(t, `[a b] [1 2 3 4.5 5 6] [["p" "q" "r"]]`, show(r, b))
	assert.Equal(t, "f2: line 3", b.Place(1))

	_, _, err = read(Options{}, "a,b\n1,2\n", "a,c\n1,2\n")
	assert.ErrorContains(t, err, `f2: it lacks columns that the first file has: "b"`)
	_, _, err = read(Options{}, "a,b\n1,2\n", "a,b,c\n1,2,3\n")
	assert.ErrorContains(t, err, `f2: it has numeric columns that the first file lacks: "c"`)
}

func FuzzText(f *testing.F) {
	for _, s := range []string{clean, "t\n\"a\" \"b\"\n\"1\" 1 2\n", ",0,1\n0,1,\n1,\"x\ny\",2\nTotal,1,2", "# a;b\n1,5;2\n\nend", "sep=|\na|b\r1|2\r"} {
		f.Add(s, uint8(0))
	}
	f.Fuzz(func(t *testing.T, text string, mode uint8) {
		opt := Options{Transpose: mode&1 != 0, Header: Header(mode >> 1 & 3 % 3), Separator: "\x00,; "[mode>>3&3]}
		if mode&32 != 0 {
			opt.Features = []string{"a", "b"}
		}
		if mode&64 != 0 {
			opt.Skip = []LineRange{{2, 2}}
		}
		r, b, err := read(opt, text)
		if err != nil {
			return
		}
		require.Positive(t, b.Rows)
		require.Len(t, b.Values, b.Rows*len(r.Features()))
		require.NotEmpty(t, b.Place(b.Rows-1))
	})
}
