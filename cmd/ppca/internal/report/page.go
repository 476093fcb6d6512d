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
	Warnings        []string // and findings that belong beside the verdict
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

func (p *page) write(w io.Writer) error {
	buffered := bufio.NewWriter(w)
	if err := parsed().ExecuteTemplate(buffered, "report", p); err != nil {
		return err
	}
	return buffered.Flush()
}

// The most letters to show of the user's text.
const (
	shortName = 24
	longName  = 48
	sentence  = 800
)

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
