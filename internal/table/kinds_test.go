package table

import (
	"encoding/json"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/klauspost/compress/zstd"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// lines returns a line for each i from 1 to n, with i in place of # and i² mod 7 in place of @.
func lines(n int, pattern string) (text string) {
	for i := 1; i <= n; i++ {
		text += strings.NewReplacer("#", fmt.Sprint(i), "@", fmt.Sprint(i*i%7)).Replace(pattern) + "\n"
	}
	return text
}

func TestKindsOfText(t *testing.T) {
	months, turned := lines(8, "#/1/1990,10@.5,2#.25,7@.5,9@.1"), Options{Transpose: true}
	spectra := lines(6, "4#0,0.@1,0.#2,1.@")
	for _, c := range []struct {
		name, text string
		want       string // rows and features, or part of the error
		opt        Options
	}{
		{name: "codes", text: "day,a,b,c,d\nTransform:,5,5,2,5\n" + months, want: "8 [a b c d]"},
		{name: "two rows of codes", text: "day,a,b,c,d\nfactors,1,0,1,1\ntransform,5,5,2,5\n" + months, want: "8 [a b c d]"},
		{name: "questions", text: "day,a,b,c,d\nWhen,How,Why,Who,What\n" + months, want: "8 [a b c d]"},
		{name: "column numbers", text: "a,b,c,d\n1,2,3,4\n" + lines(8, "10@.5,2#.25,7@.5,9@.1"), want: "8 [a b c d]"},
		{name: "codes or a blank", text: "day,a,b,c,d\nblank,0,0,0,0\n" + months, want: "line 2 is unlike the rows below it"},
		{name: "told of a blank", text: "day,a,b,c,d\nblank,0,0,0,0\n" + months, opt: Options{Header: WithHeader}, want: "9 [a b c d]"},
		{name: "a baseline", text: "a,b,c,d\n100,100,100,100\n" + lines(8, "10@.5,2#.25,7@.5,9@.1"), want: "9 [a b c d]"},
		{name: "codes among fractions", text: "a,b,c,d,e,f\n5,5,2,5,1,1\n" + lines(8, "10@.5,2#.25,7@.5,9@.1,#.5,@.5"), want: "line 2 is unlike the rows below it"},
		{name: "a round first state", text: "a,b,c,d,e,f\n1,0,0,0,2,1\n" + lines(8, "#.5,0.#,0.0#,-0.#,2.#,1.#"), want: "9 [a b c d e f]"},
		{name: "codes without a label", text: "day,a,b,c,d\n,5,5,2,5\n" + months, want: "8 [a b c d]"},
		{name: "three levels of names", text: "Price,a,b,c,d\nTicker,Z,Z,Z,Z\nDate,,,,\n" + months, want: "8 [a b c d]"},
		{name: "a control", text: "k,a,b\ncontrol,3.5,4.5\n" + lines(8, "s#,@.5,#.5"), want: "9 [a b]"},

		{name: "leading zeros", text: "who,a,b\n1406,1.5,2\n0627,3,4\n", want: "2 [a b]"},
		{name: "padded throughout", text: "a,b,c\n012,007,100\n090,111,002\n", want: "2 [a b c]"},
		{name: "quoted codes", text: "\"site\",\"a\"\n\"31\",1.5\n\"12\",2\n", want: "2 [a]"},
		{name: "too many digits", text: "tweet,a\n1152921504606846977,1.5\n1052921504606846977,2\n", want: "2 [a]"},
		{name: "long identifiers", text: "eid,HHID,lipid,a\n3897283,20011,21001,1\n1630834,10012,34002,2\n", want: "2 [lipid a]"},
		{name: "dates as numbers", text: "day,a\n" + lines(6, "2020010#,@"), want: "6 [a]"},
		{name: "vectors as text", text: "k,v\n" + lines(6, `p,"[0.#, -0.@]"`), want: `"v" (vectors as text`},
		{name: "pedigree", text: "FID IID PAT MAT SEX PHENOTYPE r1 r2\n7 7 0 0 1 -9 1 2\n3 3 0 0 2 -9 0 1\n", want: "2 [r1 r2]"},
		{name: "choices", text: "a,langs\n4,\"3,1\"\n3,2\n", want: `line 2, column 2: "3,1" could be a number or a list`},
		{name: "choices, tabs", text: "a\tp\tq\n" + lines(6, "#\t1,3\t2,4"), want: "could be a number or a list"},
		{name: "choices set aside", text: "a,langs\n4.5,\"1,3\"\n3,\"1,2\"\n", opt: Options{ID: []string{"langs"}}, want: "2 [a]"},
		{name: "choices beside a model", text: "a,langs\n4.5,\"1,3\"\n3,\"1,2\"\n", opt: Options{Features: []string{"a"}}, want: "2 [a]"},
		{name: "halves", text: "a;b\n" + lines(4, "#,5;#,5"), want: "4 [a b]"},

		{name: "lists in tabs", text: "g\tstart\ta\n" + lines(4, "g#\t1;2;3;4;5;6;7;8\t@") + lines(5, "h#\t#00\t@"), want: "9 [a]"},
		{name: "lists in commas", text: "g,start,a\n" + lines(4, "g#,10;20;30;40,@.5"), want: "4 [a]"},
		{name: "settings above", text: lines(30, "Setting#: 1#") + "a,b,c\n" + lines(6, "#.125,@.375,#@.625"), want: "6 [a b c]"},
		{name: "word vectors", text: "5 2\n\" 1.5 2\n# 3 4\n#tag 5 6\n, 7 8\n\u00a0 9 1\n", want: "5 [V2 V3]"},
		{name: "quotes in tabs", text: "k\ta\n\"\t1\np\t2\n\"\t3\n", want: "3 [a]"},
		{name: "told of no quotes", text: "k,a\n\"p,1\nq,2\n", opt: Options{Unquoted: true}, want: "2 [a]"},

		{name: "a row in a comment", text: "k,a,b\np,1,2\n#q,3,4\n# run 2,5,6\n  # see \"below,\nr,7,8\n# end,1,1\n", want: "2 [a b]"},
		{name: "a quote in a comment", text: "# one,\"two\na,b\n1,2\n# three\"\n3,4\n", want: "2 [a b]"},
		{name: "a vocabulary with numbers", text: "the 1.5 2\n# 3 4\nof 5 6\nto 1 1\n1999 7 8\nin 9 1\n", want: "6 [V2 V3]"},
		{name: "another usual mark", text: "!title\tp\tq\n!taxon\t9606\t9606\n!begin\nk\ta\tb\np\t1\t2\nq\t3\t5\n!end\n", want: "2 [a b]"},
		{name: "hashtags", text: "tag,a\n#go,1\n#pca,2\n#svd,3\n", want: "3 [a]"},
		{name: "told of no comments", text: "k,a\np,1\n#q,3\nr,4\n", opt: Options{Comment: "none"}, want: "3 [a]"},
		{name: "other comments", text: "k,a\np,1\n%q,3\n#r,4\n", opt: Options{Comment: "%"}, want: "2 [a]"},

		{name: "an axis", text: "nm,S1,S2,S3\n" + spectra, opt: turned, want: "3 [410 420 430 440 450 460]"},
		{name: "an axis, no header", text: spectra, opt: turned, want: "3 [410 420 430 440 450 460]"},
		{name: "an uneven axis", text: "m/z,S1,S2\n101.2,5,3\n133.9,2,8\n301.1,4,4\n", opt: turned, want: "2 [101.2 133.9 301.1]"},
		{name: "no axis", text: "S1,S2,S3\n1,5,3\n2,2,8\n7,4,4\n", opt: turned, want: "3 [V1 V2 V3]"},
		{name: "numbers are the file's", text: "nm,S1,S2,S3\n" + spectra, opt: Options{Transpose: true, Drop: []string{"2", "420-450"}}, want: "2 [410 460]"},
		{name: "…and no row's", text: "nm,S1,S2,S3\n" + spectra, opt: Options{Transpose: true, Drop: []string{"5"}}, want: `there is no column "5"`},
		{name: "labels in rows", text: "k,p,q,r\nclass,KO,KO,WT\nplate,01,01,02\na,1,2,3\nb,4.5,5,7\nc,1,1,2\nsex,F,M,F\n", opt: turned, want: "3 [a b c]"},
		{name: "empty columns", text: "k,p,notes,q,r,,\na,1,,2,NA,,\nb,4,,5,NA,,\n", opt: turned, want: "3 [a b]"},
		{name: "no descriptions", text: "k,Description,p,q\na,na,1,2\nb,na,4,5\n", opt: turned, want: "2 [a b]"},
		{name: "a bad cell, turned", text: "k,p,q,r\na,1,x,3\nb,4,5,7\nc,1,1,2\n", opt: turned, want: `line 2, column "q": "x"`},
		{name: "a short row, turned", text: "k,p,q,r\na,1,2,3\nb,KO\nc,1,1,2\n", opt: turned, want: "line 3 has 2 cells"},

		{name: "ranges", text: "a,b,c,d,e,f,g\n1,2,3,4,5,6,7\n", opt: Options{Drop: []string{"1-2", "d:e", "7-"}}, want: "1 [c f]"},
		{name: "patterns", text: "x1,x12,y,a-b,a,b\n1,2,3,4,5,6\n", opt: Options{Drop: []string{"x?", "a-b"}, ID: []string{"*2"}}, want: "1 [y a b]"},
		{name: "a range backwards", text: clean, opt: Options{Drop: []string{"3-1"}}, want: `there is no column "3-1"`},

		{name: "flags", text: "a,b\n1.5,2 p\n3,4\n5,6\n", want: "read it as 2 with --strip"},
		{name: "JSON Lines", text: lines(3, `{"v": [#.5, @, 1, 2]}`), want: "this is JSON Lines"},
		{name: "JSON", text: "[[1, 2, 3],\n [4, 5, 6]]\n", want: "this is JSON"},
		{name: "LIBSVM", text: lines(3, "1 1:0.# 7:@"), want: "LIBSVM"},
		{name: "times", text: lines(3, "# 10:3# 11:0@ 0.@"), want: "3 [V1 V4]"},
		{name: "HDF5", text: "\x89HDF\r\n\x1a\n\x00\x00", want: "this is an HDF5 file"},
		{name: "R", text: gzipped("X\n\x00\x00\x00\x03"), want: "this is an R data file"},
	} {
		r, b, err := read(c.opt, c.text)
		if c.want[0]-'0' > 9 {
			assert.ErrorContains(t, err, c.want, c.name)
		} else if assert.NoError(t, err, c.name) {
			assert.Equal(t, c.want, fmt.Sprint(b.Rows, r.Features()), c.name)
		}
	}
}

func TestStrip(t *testing.T) {
	s := spelling{strip: true}
	s.Point, s.Grouped = '.', true
	for text, want := range map[string]string{
		"54.6 p": "54.6", "49.9bp": "49.9", ": c": "NaN", "-$1,200.50": "-1200.5", "5%": "5", "<0.1": "0.1", "3e2**": "300", "12 kg/m3": "12", "2kg": "2", "7 €": "7",
		"(12)": "", "12-": "", "5k": "", "1.2M": "", "3-4": "", "1 2": "", "2024-01-31": "", "10:30": "", "s1": "",
	} {
		x, ok := s.value(cell{text: []byte(text)})
		if assert.Equal(t, want != "", ok, text) && ok {
			assert.Equal(t, want, fmt.Sprint(x), text)
		}
	}
}

func TestLabelsStayAsWritten(t *testing.T) {
	r, b, err := read(Options{Transpose: true}, "k,p,q\nplate,01,02\nsite,\" x \",y\na,1,2\nb,3,4.5\nc,1,1\n")
	require.NoError(t, err)
	assert.Equal(t, `[a b c] [1 3 1 2 4.5 1] [["p" "q"] ["01" "02"] [" x " "y"]]`, show(r, b))
}

func TestSentinelsAreNoted(t *testing.T) {
	notes := func(rows string, opt Options) string {
		r, _, err := read(opt, "a,b\n"+lines(9, "@.5,1@")+rows)
		require.NoError(t, err)
		return strings.Join(r.Notes(), "\n")
	}
	assert.Contains(t, notes("-99.99,11\n", Options{}), `-99.99 lies far from the other values of "a"; if it stands for missing, give --na -99.99`)
	assert.Contains(t, notes(lines(3, "1,-200"), Options{}), "--na -200")
	assert.NotContains(t, notes("-99.99,11\n", Options{NA: []string{"-99.99"}}), "--na")
	assert.NotContains(t, notes(lines(3, "1,0")+"300,11\n", Options{}), "--na")
}

func TestCompression(t *testing.T) {
	z, err := zstd.NewWriter(nil)
	require.NoError(t, err)
	packed := string(z.EncodeAll([]byte(clean), nil))
	r, b, err := read(Options{}, packed)
	require.NoError(t, err)
	assert.Equal(t, cleanRead, show(r, b))
	_, _, err = read(Options{}, packed[:len(packed)-2])
	assert.ErrorContains(t, err, "the zstd data is cut short or damaged")

	rows := freeBytes/1000 + 100
	packed = string(z.EncodeAll([]byte("a\n"+strings.Repeat(fmt.Sprintf("%999d\n", 0), rows)), nil))
	_, _, err = read(Options{}, packed)
	assert.ErrorContains(t, err, "give --trusted")
	_, b, err = read(Options{Trusted: true}, packed)
	require.NoError(t, err)
	assert.Equal(t, rows, b.Rows)
}

func TestShards(t *testing.T) {
	t.Chdir(t.TempDir())
	for name, text := range map[string]string{
		"d/part-0.csv": "a,b\n", "d/part-2.csv": "a,b\n1,2\n", "d/part-3.csv": "", "d/part-10.csv": "b,a\n4,3\n", "d/y/x.csv.gz": gzipped("a,b\n5,6\n"),
		"d/_SUCCESS": "", "d/.part-2.csv.crc": "x", "d/README.txt": "x", "d/model.json": "{}", "d/_tmp/x.csv": "x", "mixed/a.csv": "", "mixed/b.npy": "",
	} {
		require.NoError(t, os.MkdirAll(filepath.Dir(name), 0o700))
		require.NoError(t, os.WriteFile(name, []byte(text), 0o600))
	}
	inputs, err := Shards("d")
	require.NoError(t, err)
	r, b, err := readInputs(Options{}, inputs...)
	require.NoError(t, err)
	assert.Equal(t, "[a b] [1 2 3 4 5 6]", show(r, b))
	r.Rewind()
	b, err = r.ReadAll(t.Context())
	require.NoError(t, err)
	assert.Equal(t, 3, b.Rows)
	_, err = Shards("mixed")
	assert.ErrorContains(t, err, `several kinds, ".csv", ".npy"`)
}

func TestLongNamesDifferInAMessage(t *testing.T) {
	pad := strings.Repeat("x", 70)
	text := List([]string{pad + "A" + pad, pad + "B" + pad})
	assert.Regexp(t, `^"x+…x+Ax+…", "x+…x+Bx+…"$`, text)
}

func TestALayoutCarriesOver(t *testing.T) {
	r, _, err := read(Options{Drop: []string{"1"}}, "x,a,b\n1,2,3\n")
	require.NoError(t, err)
	text, err := json.Marshal(r.Layout())
	require.NoError(t, err)
	opt := Options{Layout: new(Layout)}
	require.NoError(t, json.Unmarshal(text, opt.Layout))
	r, b, err := read(opt, "b,a,x\n4,5,6\n")
	require.NoError(t, err)
	assert.Equal(t, "[a b] [5 4]", show(r, b))
	r, err = Open([]Input{Stream("empty", strings.NewReader("x,a,b\n"))}, opt)
	require.NoError(t, err)
	assert.ErrorIs(t, r.Read(b), io.EOF)
}
