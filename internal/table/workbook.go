package table

import (
	"bufio"
	"encoding/csv"
	"errors"
	"fmt"
	"io"
	"regexp"
	"slices"
	"strings"

	"github.com/xuri/excelize/v2"
)

// maxWorkbook is the limit on a workbook's unpacked size, which is held in memory.
const maxWorkbook = 2 << 30

// openWorkbook reads a worksheet by rendering it as text, so that titles,
// headers, labels and bad cells follow the rules of a text file.
func openWorkbook(s *source, opt *Options) (_ decoder, err error) {
	defer damaged(".xlsx", &err)
	if err := s.spool(); err != nil {
		return nil, err
	}
	limit := min(s.expansionLimit(s.size), maxWorkbook)
	book, err := excelize.OpenReader(io.NewSectionReader(s.at, 0, s.size), excelize.Options{
		UnzipSizeLimit: limit, UnzipXMLSizeLimit: limit, ShortDatePattern: "yyyy-mm-dd",
	})
	if err != nil {
		return nil, fmt.Errorf("this zip file is not a readable .xlsx workbook (%w); if it is an archive, unpack it first", err)
	}
	s.closers = append(s.closers, func() { book.Close() })
	sheets, err := candidateSheets(book, opt.Sheet)
	if err != nil {
		return nil, err
	}
	sheet := sheets[0]
	if len(sheets) > 1 {
		sheet = sheets[max(0, slices.IndexFunc(sheets, func(name string) bool { return holdsTable(book, name, opt) }))]
	}
	dec, err := openSheet(book, sheet, s, opt)
	if err != nil {
		return nil, fmt.Errorf("sheet %s: %w", quote(sheet), err)
	}
	if in := dec.describe(); len(sheets) > 1 {
		in.notes = append(in.notes, fmt.Sprintf("sheet %s was read; --sheet chooses among %s", quote(sheet), List(sheets)))
	}
	return dec, nil
}

// candidateSheets returns the sheet that was asked for, or else the visible ones.
func candidateSheets(book *excelize.File, want string) ([]string, error) {
	all := book.GetSheetList()
	if want != "" {
		if i := (&directory{names: all}).find(want); i >= 0 {
			return all[i : i+1], nil
		}
		return nil, fmt.Errorf("--sheet: there is no sheet %s; the sheets are %s", quote(want), List(all))
	}
	visible := slices.DeleteFunc(all, func(name string) bool {
		ok, _ := book.GetSheetVisible(name)
		return !ok
	})
	if len(visible) == 0 {
		return nil, errors.New("this zip file holds no worksheet")
	}
	return visible, nil
}

// holdsTable reports whether a sheet is more than a cover or notes: it has two
// columns of numbers, or a fault that the user should hear of.
func holdsTable(book *excelize.File, sheet string, opt *Options) bool {
	dec, err := openSheet(book, sheet, new(source), opt)
	if err != nil {
		return !errors.Is(err, ErrNoRows)
	}
	defer dec.close()
	return len(slices.DeleteFunc(dec.describe().profiles, func(p profile) bool { return !p.numeric() })) > 1
}

// openSheet returns a decoder for one sheet, whose closing closes s.
func openSheet(book *excelize.File, sheet string, s *source, opt *Options) (decoder, error) {
	r, w := io.Pipe()
	done := make(chan struct{})
	go func() {
		w.CloseWithError(renderSheet(w, book, sheet, opt.Features != nil))
		close(done)
	}()
	stop := func() {
		r.Close()
		<-done
	}
	text := &source{Reader: bufio.NewReader(r), name: s.name, size: -1, closers: []func(){stop, s.close}}
	asText := *opt
	asText.Separator, asText.Decimal = ',', 0
	dec, err := openText(text, &asText, true)
	if err != nil {
		text.close()
	}
	return dec, err
}

// renderSheet writes a sheet as CSV, with one record for each row. Rows are
// padded to one width, since a sheet does not store empty cells. An empty row
// could be a gap or a row of missing values: it is a blank line unless inStep,
// when results must line up with the sheet.
func renderSheet(w io.Writer, book *excelize.File, sheet string, inStep bool) (err error) {
	defer damaged(".xlsx", &err)
	out := csv.NewWriter(w)
	var held [][]string // the first rows, until their width is known
	width, cells := 0, 0
	flush := func() error {
		for _, row := range held {
			if len(row) > 0 || inStep {
				row = append(row, make([]string, max(0, width-len(row)))...)
			}
			if cells += len(row); cells > maxWorkbook/16 {
				return errExpansion
			}
			if err := out.Write(row); err != nil {
				return err
			}
		}
		held = held[:0]
		return nil
	}
	n := 0
	err = eachSheetRow(book, sheet, func(row []string) error {
		if held, n = append(held, row), n+1; n <= maxPreamble {
			width = max(width, len(row))
			return nil
		}
		return flush()
	})
	if err = errors.Join(err, flush()); err != nil {
		return err
	}
	out.Flush()
	return out.Error()
}

// eachSheetRow calls f on each row. Numbers are as stored, not as displayed;
// dates and truth values, which are stored as numbers, are as displayed.
func eachSheetRow(book *excelize.File, sheet string, f func([]string) error) error {
	stored, err := book.Rows(sheet)
	if err != nil {
		return err
	}
	defer stored.Close()
	shown, err := book.Rows(sheet)
	if err != nil {
		return err
	}
	defer shown.Close()
	for stored.Next() && shown.Next() {
		row, err1 := stored.Columns(excelize.Options{RawCellValue: true})
		display, err2 := shown.Columns()
		if err := errors.Join(err1, err2); err != nil {
			return err
		}
		for c := range min(len(row), len(display)) {
			if row[c] != display[c] && notQuantity.MatchString(strings.TrimSpace(display[c])) {
				row[c] = display[c]
			}
		}
		if err := f(row); err != nil {
			return err
		}
	}
	return stored.Error()
}

var notQuantity = regexp.MustCompile(`^(?:TRUE|FALSE)$|\d:\d\d|^\d+[-/]\d+|^\d+\.\d+\.\d+|(?i:\b(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\b)`)
