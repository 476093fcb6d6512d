package report

import (
	"bufio"
	_ "embed"
	"fmt"
	"html/template"
	"io"
	"math"
	"regexp"
	"strconv"
	"strings"
	"sync"

	"github.com/goppca/goppca/cmd/ppca/internal/report/chart"
)

//go:embed page.tmpl
var pageTemplate string

var parsed = sync.OnceValue(func() *template.Template {
	return template.Must(template.New("page").Funcs(template.FuncMap{"phrases": phrases}).Parse(chart.Templates + pageTemplate))
})

// A page is a report, ready for its template.
type page struct {
	Title, Subtitle string
	Passed          bool
	Verdict         string
	Warnings        []string
	Facts           []fact
	Sections        []*section
}

type fact struct{ Name, Value, Detail string }

type section struct {
	ID, Title string
	Figures   []figure
}

// A figure is panels side by side, and a caption on how to read them.
type figure struct {
	Charts    []*chart.Chart
	Tables    []*table
	Galleries []gallery
	Caption   string
	Wide      bool // each panel has the whole width
}

type table struct {
	Title string
	Head  []cell
	Rows  [][]cell
}

// A cell is text in a table. Its class is number, good, bad, or, with a tint of
// the given percentage, positive or negative.
type cell struct {
	Text, Class string
	Tint        int
}

func (p *page) write(w io.Writer) error {
	buffered := bufio.NewWriter(w)
	if err := parsed().ExecuteTemplate(buffered, "report", p); err != nil {
		return err
	}
	return buffered.Flush()
}

// newTable takes the heads of the columns, where a leading # marks one of numbers.
func newTable(title string, heads ...string) *table {
	t := &table{Title: title}
	for _, head := range heads {
		c := cell{Text: strings.TrimPrefix(head, "#")}
		if c.Text != head {
			c.Class = "number"
		}
		t.Head = append(t.Head, c)
	}
	return t
}

// add adds a row, and returns it.
func (t *table) add(texts ...string) []cell {
	row := make([]cell, len(texts))
	for j, text := range texts {
		row[j] = cell{Text: text, Class: t.Head[j].Class}
	}
	t.Rows = append(t.Rows, row)
	return row
}

// The most letters to show of the user's text.
const (
	shortName = 24
	longName  = 48
	sentence  = 800
)

// clip returns valid text of at most n letters. It cuts out the middle, since
// long names often differ only at their ends.
func clip(text string, n int) string {
	letters := []rune(text)
	if len(letters) <= n {
		return string(letters)
	}
	return string(letters[:n/2]) + "…" + string(letters[len(letters)-(n-1)/2:])
}

// name returns the name of feature j, for a table or an axis.
func (s *study) name(j int) string { return clip(s.names[j], longName) }

// count returns n with its thousands separated.
func count(n int) string {
	text := strconv.Itoa(n)
	for at := len(text) - 3; at > 0; at -= 3 {
		text = text[:at] + "," + text[at:]
	}
	return text
}

// counted returns n and the noun, in the plural if need be.
func counted(n int, noun string) string {
	if n != 1 {
		noun += "s"
	}
	return count(n) + " " + noun
}

func number(v float64) string { return chart.Number(v, 3) }

func percent(share float64) string { return fmt.Sprintf("%.1f%%", 100*share) }

// signed returns v with its sign and the given number of decimals.
func signed(v float64, decimals int) string {
	if math.Abs(v) >= 1e6 {
		return number(v)
	}
	text := fmt.Sprintf("%+.*f", decimals, v)
	if !strings.ContainsAny(text, "123456789") {
		return text[1:]
	}
	return strings.Replace(text, "-", "−", 1)
}

func pValue(p float64) string {
	if p < 1e-9 {
		return "< 1e−9"
	}
	return chart.Number(p, 2)
}

// tint shades the cell by a value between −1 and 1.
func (c *cell) tint(value float64) {
	if !(math.Abs(value) > 0.005) {
		return
	}
	if c.Class, c.Tint = "positive", int(math.Round(100*math.Abs(value))); value < 0 {
		c.Class = "negative"
	}
}

var option = regexp.MustCompile(`\B--[a-z]+(-[a-z]+)*`)

// A phrase is text and the command-line option that follows it, which a browser
// would break at its hyphens.
type phrase struct{ Text, Option string }

func phrases(text string) (all []phrase) {
	from := 0
	for _, at := range option.FindAllStringIndex(text, -1) {
		all, from = append(all, phrase{text[from:at[0]], text[at[0]:at[1]]}), at[1]
	}
	return append(all, phrase{Text: text[from:]})
}
