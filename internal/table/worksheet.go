package table

import (
	"bufio"
	"encoding/xml"
	"errors"
	"fmt"
	"io"
	"math"
	"strconv"
	"strings"
	"sync"
	"time"
)

// Limits of a worksheet: Excel's own, and one on its cells, empty ones included.
const (
	maxSheetRows    = 1 << 20
	maxSheetColumns = 1 << 14
	maxSheetCells   = 1 << 27
)

// A renderer writes a sheet as CSV, with one record for each row. A stored number
// is bare and has a decimal point; text that has a digit is in quotes. Rows are
// padded to one width, since a sheet does not store empty cells. An empty row
// could be a gap or a row of missing values: it is a blank line unless inStep,
// when results must line up with the sheet.
type renderer struct {
	book   *workbook
	part   string
	out    *bufio.Writer
	inStep bool

	held        [][]string // the first rows, until their width is known
	rows, width int
	cells       int

	calculated   func() bool // some formula has a result other than 0
	uncalculated int         // formulas
	example      string      // the first of them, as in D2
}

// A sheetCell is a cell as it is stored.
type sheetCell struct {
	row, column int // from 0
	place, kind string
	style       int
	value       string
	formula     bool
}

// eachCell calls f on the cells of a sheet, in order.
func (r *renderer) eachCell(f func(*sheetCell) error) error {
	part, err := r.book.find(r.part).Open()
	if err != nil {
		return err
	}
	defer part.Close()
	in, c, inside, phonetic := xml.NewDecoder(part), sheetCell{row: -1}, false, false
	for {
		token, err := in.RawToken()
		if errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return fmt.Errorf("the worksheet is damaged: %w", err)
		}
		switch t := token.(type) {
		case xml.StartElement:
			switch name := t.Name.Local; name {
			case "row", "c":
				c.start(t)
			case "f":
				c.formula = true
			default:
				inside, phonetic = name == "v" || name == "t", phonetic || name == "rPh"
			}
		case xml.CharData:
			if inside && !phonetic {
				c.value += string(t)
			}
		case xml.EndElement:
			if inside, phonetic = false, phonetic && t.Name.Local != "rPh"; t.Name.Local == "c" {
				if err := f(&c); err != nil {
					return err
				}
			}
		}
	}
}

// start moves to a new row or cell, which is the next unless it says otherwise.
func (c *sheetCell) start(t xml.StartElement) {
	*c = sheetCell{row: c.row, column: c.column + 1}
	if t.Name.Local == "row" {
		c.row, c.column = c.row+1, -1
	}
	for _, a := range t.Attr {
		switch {
		case a.Name.Local == "r" && t.Name.Local == "row":
			n, _ := strconv.Atoi(a.Value) // a wrong one is out of order
			c.row = n - 1
		case a.Name.Local == "r":
			c.place, c.column = a.Value, -1
			for _, letter := range strings.TrimRight(a.Value, "0123456789") {
				c.column = min(26*(c.column+1)+int(letter-'A'), maxSheetColumns)
			}
		case a.Name.Local == "t":
			c.kind = a.Value
		case a.Name.Local == "s":
			c.style, _ = strconv.Atoi(a.Value) // a wrong one is the plain style
		}
	}
}

var errFound = errors.New("found")

func (r *renderer) run() error {
	r.calculated = sync.OnceValue(func() bool {
		return nil != r.eachCell(func(c *sheetCell) error {
			if c.formula && c.value != "" && c.value != "0" {
				return errFound
			}
			return nil
		})
	})
	var row []string
	err := r.eachCell(func(c *sheetCell) error {
		if c.row < r.rows || c.row >= maxSheetRows || c.column < 0 || c.column >= maxSheetColumns {
			return fmt.Errorf("the worksheet is damaged: cell %s is out of place", quote(c.place))
		}
		text, err := r.text(c)
		for ; text != "" && r.rows < c.row && err == nil; row = nil {
			err = r.add(row)
		}
		if text != "" {
			row = append(row, make([]string, max(0, c.column+1-len(row)))...)
			row[c.column] = text
		}
		return err
	})
	if err == nil && row != nil {
		err = r.add(row)
	}
	if err != nil {
		return err
	}
	return errors.Join(r.flush(), r.out.Flush())
}

func (r *renderer) add(row []string) error {
	if r.held, r.rows = append(r.held, row), r.rows+1; r.rows <= maxPreamble {
		r.width = max(r.width, len(row))
		return nil
	}
	return r.flush()
}

func (r *renderer) flush() error {
	for _, row := range r.held {
		line := strings.Join(row, ",")
		if len(row) > 0 || r.inStep {
			line += strings.Repeat(",", max(0, r.width-max(1, len(row))))
		}
		if r.cells += max(r.width, len(row)); r.cells > maxSheetCells {
			return fmt.Errorf("the worksheet is over the limit of %d cells", maxSheetCells)
		}
		if _, err := r.out.WriteString(line + "\n"); err != nil {
			return err
		}
	}
	r.held = r.held[:0]
	return nil
}

// text returns a cell as CSV, going by its stored type.
func (r *renderer) text(c *sheetCell) (string, error) {
	text := c.value
	switch {
	case c.formula && (text == "" && c.kind != "str" || text == "0" && r.book.Calculation.Due && !r.calculated()):
		if r.uncalculated++; r.uncalculated == 1 {
			r.example = c.place
		}
		return "NA", nil
	case text == "":
		return "", nil
	case c.kind == "b":
		return map[bool]string{true: "FALSE", false: "TRUE"}[text == "0"], nil
	case c.kind == "s":
		i, err := strconv.Atoi(text)
		if err != nil || i < 0 || i >= len(r.book.texts) {
			return "", fmt.Errorf("the worksheet is damaged: cell %s has no text", quote(c.place))
		}
		text = r.book.texts[i]
	case c.kind == "" || c.kind == "n":
		if x, err := strconv.ParseFloat(strings.TrimSpace(text), 64); err == nil {
			return r.book.numberText(x, c.style), nil
		}
	default:
		text = richText{Whole: text}.String()
	}
	if strings.ContainsAny(text, "\",\r\n") || strings.TrimSpace(text) != text || strings.ContainsAny(text, "0123456789") && text[0] != '#' {
		text = `"` + strings.ReplaceAll(text, `"`, `""`) + `"`
	}
	return text, nil
}

// numberText returns a number as such or, if its style makes it a count of days,
// in ISO 8601.
func (book *workbook) numberText(x float64, style int) string {
	const msPerDay, lastDay = 24 * 60 * 60 * 1000, 3e6 // a little past the year 9999
	if style < 0 || style >= len(book.styles) || book.styles[style] == quantity || !(math.Abs(x) < lastDay) {
		return numberLabel(x)
	}
	ms, epoch := int64(math.Round(x*msPerDay)), time.Date(1899, 12, 30, 0, 0, 0, 0, time.UTC)
	switch {
	case book.styles[style] == duration:
		sign := "-"[:min(1, max(0, -ms))]
		ms = max(ms, -ms)
		return fmt.Sprintf("%s%02d:%s", sign, ms/3600_000, time.UnixMilli(ms).UTC().Format("04:05.999"))
	case book.Dates.From1904:
		epoch = time.Date(1904, 1, 1, 0, 0, 0, 0, time.UTC)
	case x < 61: // Excel counts 29 February 1900
		epoch = epoch.AddDate(0, 0, 1)
	}
	return strings.TrimSuffix(time.UnixMilli(epoch.UnixMilli()+ms).UTC().Format("2006-01-02T15:04:05.999"), "T00:00:00")
}

// notes may be called once the text has been read to its end.
func (r *renderer) notes() []string {
	if r.uncalculated == 0 {
		return nil
	}
	return []string{fmt.Sprintf("formulas that were never calculated are missing: %d, from %s on; to calculate them, open the file in a spreadsheet and save it", r.uncalculated, quote(r.example))}
}
