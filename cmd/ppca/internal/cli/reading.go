package cli

import (
	"context"
	"errors"
	"fmt"
	"math"
	"os"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"github.com/goppca/goppca/internal/table"
	"github.com/goppca/goppca/ppca"
)

// readingFlags adds the options of every command that reads a table.
func readingFlags(cmd *cobra.Command, opt *table.Options) {
	f := cmd.Flags()
	f.StringSliceVar(&opt.Drop, "drop", nil, "leave out these `COLUMNS`, by name, number, range (3-7, a:f) or pattern (x*)")
	f.StringSliceVar(&opt.ID, "id", nil, "treat these `COLUMNS` as labels, never as features")
	f.StringSliceVar(&opt.Keep, "keep", nil, "treat these `COLUMNS` as features, even if they look like labels")
	f.StringArrayVar(&opt.NA, "na", nil, "read `TEXT` as a missing value too; may be repeated")
	f.BoolVar(&opt.Transpose, "transpose", false, "the file has a feature in each row")
	choiceFlag(cmd, &opt.Separator, "sep", "", map[string]byte{
		",": ',', "comma": ',', ";": ';', "semicolon": ';', "\t": '\t', `\t`: '\t', "tab": '\t', " ": ' ', "space": ' ', "|": '|', ":": ':',
	}, "separator of cells: comma, semicolon, tab, space, | or : (default: detected)")
	choiceFlag(cmd, &opt.Decimal, "decimal", "", map[string]byte{".": '.', "point": '.', ",": ',', "comma": ','},
		"decimal mark: point or comma; the other may separate thousands (default: detected)")
	choiceFlag(cmd, &opt.Header, "header", "auto", map[string]table.Header{
		"auto": table.DetectHeader, "yes": table.WithHeader, "true": table.WithHeader, "no": table.WithoutHeader, "false": table.WithoutHeader,
	}, "whether a row of names comes first: yes, no or auto")
	f.Var((*lineRanges)(&opt.Skip), "skip", "pass over these `LINES` of the file, as in 1-3,5")
	f.StringVar(&opt.Comment, "comment", "", "pass over lines that start with `TEXT`; none for no lines (default #)")
	choiceFlag(cmd, &opt.Unquoted, "quote", "double", map[string]bool{"double": false, `"`: false, "none": true},
		"the marks around a quoted cell: double, or none if they are part of the text")
	f.BoolVar(&opt.Strip, "strip", false, "read the number in a cell such as 54.6 p, $12, 5% or <0.1")
	f.StringVar(&opt.Sheet, "sheet", "", "read the worksheet, or the array of an .npz file, of this `NAME` (default: the first with a table)")
	f.BoolVar(&opt.Trusted, "trusted", false, "lift the limit on how far compressed data may expand")
}

// lineRanges is the value of --skip.
type lineRanges []table.LineRange

func (l *lineRanges) String() string { return "" }
func (l *lineRanges) Type() string   { return "LINES" }

func (l *lineRanges) Set(text string) error {
	for part := range strings.SplitSeq(text, ",") {
		from, to, isRange := strings.Cut(part, "-")
		first, err := strconv.Atoi(from)
		last := first
		if isRange && to == "" {
			last = math.MaxInt
		} else if isRange && err == nil {
			last, err = strconv.Atoi(to)
		}
		if err != nil || first < 1 || last < first {
			return errors.New("give line numbers from 1, as in 2 or 1-3,5 or 900-")
		}
		*l = append(*l, table.LineRange{First: first, Last: last})
	}
	return nil
}

// inputs returns the files at paths and in the folders among them, where "-" is
// standard input, and keeps the outputs off them.
func (a *app) inputs(paths []string) (inputs []table.Input, _ error) {
	stdin := table.Stream("standard input", a.stdin)
	for _, path := range paths {
		if path == "-" {
			if inputs = append(inputs, stdin); statOf(a.stdin) != nil {
				a.files.protect(statOf(a.stdin), nil)
			}
			continue
		}
		shards, err := table.Shards(path)
		if err != nil {
			return nil, err
		}
		for _, in := range shards {
			inputs = append(inputs, in)
			a.files.protect(os.Stat(in.Name))
		}
	}
	return inputs, nil
}

// open opens the files and folders at paths as one table.
func (a *app) open(paths []string, opt table.Options) (*table.Reader, error) {
	inputs, err := a.inputs(paths)
	if err != nil {
		return nil, err
	}
	return a.openInputs(inputs, opt)
}

func (a *app) openInputs(inputs []table.Input, opt table.Options) (*table.Reader, error) {
	opt.Workers = a.workers
	if !a.foreign {
		opt.Mappings = &a.files.mapped
	}
	opt.Progress = func(rows int64) { a.console.progressf("%d rows read", rows) }
	return table.Open(inputs, opt)
}

// A dataset is a whole table in memory.
type dataset struct {
	*table.Block
	features []string
}

// readAll reads the rest of a table, and says what it read.
func (a *app) readAll(ctx context.Context, r *table.Reader) (dataset, error) {
	b, err := r.ReadAll(ctx)
	if err != nil {
		return dataset{}, err
	}
	a.console.inform(r.Notes()...)
	return dataset{b, r.Features()}, nil
}

// warnOfCovariance says when a table that is fitted as rows looks like their covariance.
func (a *app) warnOfCovariance(d dataset) {
	if d.Rows != d.Width || d.Rows < 3 || d.Values == nil && d.Rows > 1000 { // not worth widening
		return
	}
	for j := range d.Rows { // most square tables fail here, before any copy
		if x := d.View(); !(x.At(j, j) > 0) || math.Abs(x.At(j, 0)-x.At(0, j)) > 1e-3*(x.At(j, j)+x.At(0, 0)) {
			return
		}
	}
	if _, err := d.symmetric(); err == nil {
		a.console.notef("the table is symmetric, and is fitted as %d rows; if it is the covariance or correlation of N rows, give --covariance N", d.Rows)
	}
}

// locate restates the library's row and column numbers as the line and column
// name of the file.
func (d dataset) locate(err error) error {
	if cell, ok := errors.AsType[*ppca.CellError](err); ok && cell.Row < d.Rows && cell.Column < d.Width {
		if cell.Cause != "" {
			return fmt.Errorf("%s, column %q: %v %s; choose another transform, such as --log1p, or treat it as missing with --na %[3]v", d.Place(cell.Row), d.features[cell.Column], cell.Value, cell.Cause)
		}
		fault := "too large to compute with"
		if math.IsInf(cell.Value, 0) {
			fault = "not a finite number"
		}
		return fmt.Errorf("%s, column %q: %v is %s; correct it, or treat it as missing with --na %[3]v",
			d.Place(cell.Row), d.features[cell.Column], cell.Value, fault)
	}
	if column, ok := errors.AsType[*ppca.ColumnError](err); ok && column.Column < len(d.features) {
		return fmt.Errorf("column %q %s; --drop leaves it out", d.features[column.Column], column.Cause)
	}
	return err
}
