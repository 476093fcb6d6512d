package table

import (
	"bytes"
	"errors"
	"fmt"
	"regexp"
	"strings"
)

const (
	saveAsTable = "save the table as CSV or Parquet"
	unpack      = "unpack it first"
)

// signatures are the first bytes of binary formats that are not read.
var signatures = []struct {
	at                  int
	magic, name, advice string
}{
	{0, "\xd0\xcf\x11\xe0", "an old or encrypted Excel workbook", "save it as .xlsx or CSV"},
	{0, "\x89HDF", "an HDF5 file (.h5, .h5ad, .loom, NetCDF-4)", saveAsTable},
	{0, "CDF\x01", "a NetCDF file", saveAsTable},
	{0, "CDF\x02", "a NetCDF file", saveAsTable},
	{0, "ARROW1", "an Arrow or Feather file", saveAsTable},
	{0, "FEA1\x00", "a Feather file", saveAsTable},
	{0, "\xff\xff\xff\xff", "an Arrow stream", saveAsTable},
	{0, "PARE", "an encrypted Parquet file", "decrypt it first"},
	{0, "ORC", "an ORC file", saveAsTable},
	{0, "Obj\x01", "an Avro file", saveAsTable},
	{0, "SQLite format", "an SQLite database", saveAsTable},
	{8, "DUCK", "a DuckDB database", saveAsTable},
	{0, "X\n\x00\x00", "an R data file (.rds)", saveAsTable},
	{0, "RDX", "an R data file (.RData)", saveAsTable},
	{0, "MATLAB ", "a MATLAB file", saveAsTable},
	{0, "$FL", "an SPSS file", saveAsTable},
	{0, "<stata_dta>", "a Stata file", saveAsTable},
	{1, "\x02\x01\x00", "a Stata file", saveAsTable},
	{12, "\xc2\xea\x81\x60", "a SAS file", saveAsTable},
	{0, "\x80\x02", "a Python pickle", saveAsTable},
	{0, "\x80\x03", "a Python pickle", saveAsTable},
	{0, "\x80\x04", "a Python pickle", saveAsTable},
	{0, "\x80\x05", "a Python pickle", saveAsTable},
	{6, "\x00\x00{\"", "a safetensors file", "save the matrix as .npy"},
	{0, "\x6c\x1b\x01", "a PLINK .bed file", "convert it with plink --recode A"},
	{0, "\x89PNG", "a PNG image", "save the pixels as .npy"},
	{0, "\xff\xd8\xff", "a JPEG image", "save the pixels as .npy"},
	{0, "\xfd7zXZ", "compressed with xz", unpack},
	{0, "\x04\x22\x4d\x18", "compressed with LZ4", unpack},
	{0, "7z\xbc\xaf", "a 7z archive", unpack},
	{0, "Rar!", "a RAR archive", unpack},
	{257, "ustar", "a tar archive", unpack},
}

// languages are the formats of text that could pass for a table.
var languages = []struct {
	start        *regexp.Regexp
	name, advice string
}{
	{regexp.MustCompile(`^\s*\{"format": ?"goppca"`), "a model", "give a table here"},
	{regexp.MustCompile(`^\s*(?:\{\s*"[^"\n]*"\s*:.*\}|\[[-\d"].*,.*\])\s*\n\s*[{\[]`), "JSON Lines", saveAsTable},
	{regexp.MustCompile(`^\s*(?:\{\s*"[^"\n]*"\s*:|\[\s*[{\[]|\[\s*-?[\d.]+\s*,)`), "JSON", saveAsTable},
	{regexp.MustCompile(`(?i)^\s*<(?:!doctype html|html|table)`), "an HTML page", saveAsTable},
	{regexp.MustCompile(`^\s*<\?xml`), "XML", saveAsTable},
	{regexp.MustCompile(`^HEADER RECORD\*`), "a SAS transport file", saveAsTable},
	{regexp.MustCompile(`^%PDF-`), "a PDF document", saveAsTable},
	{regexp.MustCompile(`^version https://git-lfs`), "a Git LFS pointer", "fetch the file with git lfs pull"},
	{regexp.MustCompile(`^##fileformat=VCF`), "a VCF file", "convert it with plink --recode A"},
	{regexp.MustCompile(`(?is)(?:^|\n)@relation\b.*\n@data\s*\{`), "a sparse ARFF file", saveAsTable},
	{regexp.MustCompile(`^(?:#.*\n)*[-+\d.,]+(?:[ \t]+qid:\d+)?(?:[ \t]+\d+:[-+\d.eE]+){2,}(?:\s*\n|\s*#|.?$)`), "in the LIBSVM (svmlight) format", "save it as Matrix Market or with scipy.sparse.save_npz"},
}

// checkText refuses what is not a table of text, by name where its start is known.
func checkText(text []byte) error {
	const headBytes = 1 << 12
	head := text[:min(len(text), headBytes)]
	for _, l := range languages {
		if l.start.Match(head) {
			return fmt.Errorf("this is %s, which is not read; %s", l.name, l.advice)
		}
	}
	if !bytes.ContainsAny(head[:min(len(head), 1024)], "\x00\x01\x02\x03\x04\x05\x06\x07\x08") {
		return nil
	}
	for _, s := range signatures {
		if strings.HasPrefix(string(head[min(len(head), s.at):]), s.magic) {
			return fmt.Errorf("this is %s, which is not read; %s", s.name, s.advice)
		}
	}
	return errors.New("this is not UTF-8 text, UTF-16 with a byte-order mark, .npy, .npz, Parquet or .xlsx; save it as one of those")
}
