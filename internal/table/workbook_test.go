package table

import (
	"archive/zip"
	"bytes"
	"io"
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
)

// zipped returns an archive of uncompressed parts.
func zipped(parts map[string]string) string {
	var buf bytes.Buffer
	z := zip.NewWriter(&buf)
	for _, name := range slices.Sorted(maps.Keys(parts)) {
		w, _ := z.CreateHeader(&zip.FileHeader{Name: name}) // a buffer cannot fail
		_, _ = io.WriteString(w, parts[name])
	}
	z.Close()
	return buf.String()
}

const plainSheet = `<row><c t="s"><v>0</v></c><c t="inlineStr"><is><t>b</t></is></c></row><row><c><v>7</v></c><c><v>4.125</v></c></row>`

// sheetParts returns a workbook with the given rows, whose style 1 has the given format.
func sheetParts(rows string, format ...string) map[string]string {
	related := func(pairs ...string) (text string) {
		for pair := range slices.Chunk(pairs, 2) {
			text += `<Relationship Id="` + pair[0] + `" Type="x/` + pair[0] + `" Target="` + pair[1] + `"/>`
		}
		return "<Relationships>" + text + "</Relationships>"
	}
	return map[string]string{
		"_rels/.rels":         related("officeDocument", "book.xml"),
		"_rels/book.xml.rels": related("worksheet", "sheet.xml", "sharedStrings", "texts.xml", "styles", "styles.xml"),
		"book.xml":            `<workbook><sheets><sheet name="s" id="worksheet"/></sheets><calcPr fullCalcOnLoad="1"/></workbook>`,
		"texts.xml":           `<sst><si><r><t>a</t></r><rPh><t>ay</t></rPh></si></sst>`,
		"styles.xml":          `<s><numFmts><numFmt numFmtId="164" formatCode='` + strings.Join(format, "") + `'/></numFmts><cellXfs><xf/><xf numFmtId="164"/></cellXfs></s>`,
		"sheet.xml":           "<worksheet><sheetData>" + rows + "</sheetData></worksheet>",
	}
}

func TestAWorkbookIsReadByItsStoredTypes(t *testing.T) {
	const number = "[a b] [45322.5 4.125]"
	date, time := `[b] [4.125] [["2024-01-31T12:00:00"]]`, `[b] [4.125] [["1087740:00:00"]]`
	for format, want := range map[string]string{
		"General": number, `0.0" days"`: number, `#,##0\ \m`: number, "[Red]0.00E+00": number,
		"yyyymmdd": date, `[$-804]yyyy"年"m"月"`: date, "mmm": date, "[$-411]ggge": date, "[h]:mm": time, "mm:ss.0": time,
	} {
		r, b, err := read(Options{}, zipped(sheetParts(strings.Replace(plainSheet, "<c><v>7", `<c s="1"><v>45322.5`, 1), format)))
		if assert.NoError(t, err, format) {
			assert.Equal(t, want, show(r, b), format)
		}
	}
	for row, want := range map[string]string{
		`<c t="str"><v>1.200,5</v></c><c><v>1</v></c>`:            "[a b] [7 4.125 1200.5 1]",
		`<c><f>B3</f><v>0</v></c><c><v>1</v></c>`:                 "[a b] [7 4.125 NaN 1]",
		`<c><f>B3-1</f><v>0</v></c><c><f>1</f><v>1</v></c>`:       "[a b] [7 4.125 0 1]",
		`<c r="B3"><v>1</v></c><c r="D3" t="inlineStr"><is/></c>`: "[a b] [7 4.125 NaN 1]",
	} {
		r, b, err := read(Options{}, zipped(sheetParts(plainSheet+"<row>"+row+"</row>")))
		if assert.NoError(t, err, row) {
			assert.Equal(t, want, show(r, b), row)
		}
	}
}
