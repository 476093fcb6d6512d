package table

import (
	"bufio"
	"encoding/xml"
	"errors"
	"fmt"
	"io"
	"path"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

// A workbook is what the sheets of an .xlsx file share (ECMA-376, part 1).
type workbook struct {
	archive
	Sheets []worksheet `xml:"sheets>sheet"`
	Dates  struct {
		From1904 bool `xml:"date1904,attr"`
	} `xml:"workbookPr"`
	Calculation struct {
		Due bool `xml:"fullCalcOnLoad,attr"` // the writer left the formulas for Excel to work out
	} `xml:"calcPr"`

	texts  []string  // the shared strings
	styles []meaning // of a number in each
}

type worksheet struct {
	Name  string `xml:"name,attr"`
	State string `xml:"state,attr"`
	ID    string `xml:"id,attr"`
	part  string
}

// A meaning is what a cell's format makes of a stored number.
type meaning int

const (
	quantity meaning = iota
	date             // perhaps with a time of day
	duration         // or a time of day alone
)

// openWorkbook reads a worksheet by rendering it as text, so that titles,
// headers, labels and bad cells follow the rules of a text file.
func openWorkbook(a archive, opt *Options) (decoder, error) {
	book := &workbook{archive: a}
	if err := book.load(); err != nil {
		return nil, err
	}
	sheets, err := book.candidates(opt.Sheet)
	if err != nil {
		return nil, err
	}
	sheet := sheets[0]
	if len(sheets) > 1 {
		sheet = sheets[max(0, slices.IndexFunc(sheets, func(s worksheet) bool { return book.holdsTable(s, opt) }))]
	}
	dec, err := book.openSheet(sheet, a.src, opt)
	if err != nil {
		return nil, fmt.Errorf("sheet %s: %w", quote(sheet.Name), err)
	}
	if in := dec.describe(); len(sheets) > 1 {
		in.notes = append(in.notes, fmt.Sprintf("sheet %s was read; --sheet chooses among %s", quote(sheet.Name), List(sheetNames(sheets))))
	}
	return dec, nil
}

func sheetNames(sheets []worksheet) (names []string) {
	for _, s := range sheets {
		names = append(names, cleanName(s.Name))
	}
	return names
}

func (a archive) unmarshal(part string, v any) error {
	return a.read(part, func(r io.Reader) error { return xml.NewDecoder(r).Decode(v) })
}

// related returns the parts that a part refers to: by the last word of their type,
// and for worksheets by their identifiers.
func (a archive) related(part string) (map[string]string, error) {
	var all struct {
		Relationship []struct {
			ID           string `xml:"Id,attr"`
			Type, Target string `xml:",attr"`
		}
	}
	folder, name := path.Split(part)
	err := a.unmarshal(folder+"_rels/"+name+".rels", &all)
	parts := map[string]string{}
	for _, r := range all.Relationship {
		target, absolute := strings.CutPrefix(r.Target, "/")
		if !absolute {
			target = path.Join(folder, target)
		}
		if parts[path.Base(r.Type)] = target; path.Base(r.Type) == "worksheet" {
			parts[r.ID] = target
		}
	}
	return parts, err
}

func (book *workbook) load() error {
	top, err := book.related("")
	if err != nil {
		return err
	}
	if err := book.unmarshal(top["officeDocument"], book); err != nil {
		return err
	}
	parts, err := book.related(top["officeDocument"])
	if err != nil {
		return err
	}
	for i := range book.Sheets {
		book.Sheets[i].part = parts[book.Sheets[i].ID]
	}
	book.Sheets = slices.DeleteFunc(book.Sheets, func(s worksheet) bool { return s.part == "" }) // charts
	if part := parts["sharedStrings"]; book.find(part) != nil {
		var shared struct {
			Items []richText `xml:"si"`
		}
		if err := book.unmarshal(part, &shared); err != nil {
			return err
		}
		for _, item := range shared.Items {
			book.texts = append(book.texts, item.String())
		}
	}
	if part := parts["styles"]; book.find(part) != nil {
		return book.loadStyles(part)
	}
	return nil
}

// A richText is a text, whole or in runs of different looks.
type richText struct {
	Whole string   `xml:"t"`
	Runs  []string `xml:"r>t"`
}

var escaped = regexp.MustCompile(`_x[[:xdigit:]]{4}_`)

func (t richText) String() string {
	return escaped.ReplaceAllStringFunc(t.Whole+strings.Join(t.Runs, ""), func(code string) string {
		r, _ := strconv.ParseUint(code[2:6], 16, 16) // the pattern has checked it
		return string(rune(r))
	})
}

// literal matches the parts of a number format that say nothing of its kind:
// text, padding, a colour, condition or locale, and the word General.
var literal = regexp.MustCompile(`(?i)"[^"]*"|[\\_*].|\[(?:[^hms\]]|[hms]+[^hms\]])[^\]]*\]|general|standard`)

func (book *workbook) loadStyles(part string) error {
	type format struct {
		ID   int    `xml:"numFmtId,attr"`
		Code string `xml:"formatCode,attr"`
	}
	var sheet struct {
		Formats []format `xml:"numFmts>numFmt"`
		Cells   []format `xml:"cellXfs>xf"`
	}
	err := book.unmarshal(part, &sheet)
	meanings := map[int]meaning{}
	for _, builtIn := range [][3]int{{14, 22, 1}, {27, 36, 1}, {50, 58, 1}, {71, 81, 1}, {18, 21, 2}, {32, 33, 2}, {45, 47, 2}} { // section 18.8.30
		for id := builtIn[0]; id <= builtIn[1]; id++ {
			meanings[id] = meaning(builtIn[2])
		}
	}
	for _, f := range sheet.Formats {
		switch code := strings.ToLower(literal.ReplaceAllString(f.Code, "")); {
		case strings.ContainsAny(code, "#?") || strings.Contains(code, "0") && !strings.Contains(code, "s.0"):
			meanings[f.ID] = quantity
		case strings.ContainsAny(code, "ydg") || strings.Contains(code, "m") && !strings.ContainsAny(code, "hs["):
			meanings[f.ID] = date
		case strings.ContainsAny(code, "hms"):
			meanings[f.ID] = duration
		default:
			meanings[f.ID] = quantity
		}
	}
	for _, f := range sheet.Cells {
		book.styles = append(book.styles, meanings[f.ID])
	}
	return err
}

// candidates returns the sheet that was asked for, or else the visible ones.
func (book *workbook) candidates(want string) ([]worksheet, error) {
	if names := sheetNames(book.Sheets); want != "" {
		if i := (&directory{names: names}).find(want); i >= 0 {
			return book.Sheets[i : i+1], nil
		}
		return nil, fmt.Errorf("--sheet: there is no sheet %s; the sheets are %s", quote(want), List(names))
	}
	visible := slices.DeleteFunc(book.Sheets, func(s worksheet) bool { return s.State == "hidden" || s.State == "veryHidden" })
	if len(visible) == 0 {
		return nil, errors.New("this Office file holds no worksheet")
	}
	return visible, nil
}

// holdsTable reports whether a sheet is more than a cover or notes: it has two
// columns of numbers, or a fault that the user should hear of.
func (book *workbook) holdsTable(sheet worksheet, opt *Options) bool {
	dec, err := book.openSheet(sheet, new(source), opt)
	if err != nil {
		return !errors.Is(err, ErrNoRows)
	}
	defer dec.close()
	return len(slices.DeleteFunc(dec.describe().profiles, func(p profile) bool { return !p.numeric() })) > 1
}

// openSheet returns a decoder for one sheet, whose closing closes s.
func (book *workbook) openSheet(sheet worksheet, s *source, opt *Options) (decoder, error) {
	if err := book.read(sheet.part, func(io.Reader) error { return nil }); err != nil { // before any row is believed
		return nil, err
	}
	r, w := io.Pipe()
	render, done := &renderer{book: book, part: sheet.part, out: bufio.NewWriterSize(w, 1<<16), inStep: opt.Features != nil}, make(chan struct{})
	go func() {
		w.CloseWithError(render.run())
		close(done)
	}()
	stop := func() {
		r.Close()
		<-done
	}
	text := &source{Reader: bufio.NewReader(r), name: s.name, size: -1, closers: []func(){stop, s.close}}
	asText := *opt
	asText.Separator, asText.Unquoted = ',', false
	dec, err := openText(text, &asText, true)
	if err != nil {
		stop()
		return nil, err
	}
	dec.closing = render.notes
	return dec, nil
}
