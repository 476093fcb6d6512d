package table

import (
	"cmp"
	"math"
	"regexp"
	"slices"
	"strings"

	"github.com/goppca/goppca/internal/parallel"
)

// A tally counts the kinds of cell in a column.
type tally struct {
	numbers   int // including those that only resemble one
	fractions int // those with a decimal mark
	texts     int
	marks     int    // for missing, other than an empty cell
	word      string // the first text…
	varied    bool   // …and whether any differs from it
	firstBad  error  // about the first cell that is neither a number nor missing
}

func (t *tally) add(u tally) {
	t.numbers += u.numbers
	t.fractions += u.fractions
	t.texts += u.texts
	t.marks += u.marks
	t.word = cmp.Or(t.word, u.word)
	t.varied = t.varied || u.varied || u.texts > 0 && u.word != t.word
	if t.firstBad == nil {
		t.firstBad = u.firstBad
	}
}

// numeric reports whether the column is one of numbers, in which any text is a
// fault. Codes and names are often whole numbers by chance, but seldom
// fractions, so a few of those are enough. One word among numbers marks
// something about them, such as a failed measurement.
func (t *tally) numeric() bool {
	return t.numbers > 0 && (t.numbers >= t.texts || 20*t.fractions >= t.texts || !t.varied)
}

// A profile is what the first rows show of a column.
type profile struct {
	tally
	label  string // why the format itself makes it a label, if it does
	opaque bool   // the format's type for it holds no numbers
	stored string // that type, as NumPy names it, if it is a plain number

	values        int // the number seen, of which these tell:
	first, last   float64
	least, most   float64
	step          float64 // between the first two
	broken        bool    // one is not a whole number
	undated       bool    // one is no date such as 20240131
	uneven        bool    // a step differs from the first
	falls, climbs bool    // one is below, or above, the one before…
	stalls        bool    // …or equal to it

	coded  bool // one has a leading zero, the form of a telephone number, or more digits than a float64 holds
	quoted int  // numbers in quotes that need none
	lists  int  // cells of three or more whole numbers
}

// see takes note of the column's next value.
func (p *profile) see(x float64) {
	switch p.values++; p.values {
	case 1:
		p.first, p.least, p.most = x, x, x
	case 2:
		p.step = x - p.last
		fallthrough
	default:
		p.falls, p.climbs, p.stalls = p.falls || x < p.last, p.climbs || x > p.last, p.stalls || x == p.last
		p.uneven = p.uneven || math.Abs(x-p.last-p.step) > 1e-3*math.Abs(p.step)
	}
	p.broken = p.broken || x != math.Trunc(x)
	p.undated = p.undated || p.broken || !isDate(x)
	p.last, p.least, p.most = x, min(p.least, x), max(p.most, x)
}

func isDate(x float64) bool {
	month, day := int(x)/100%100, int(x)%100
	return 1900e4 < x && x < 2100e4 && 1 <= month && month <= 12 && 1 <= day && day <= 31
}

var list = regexp.MustCompile(`^\d+(?:(?:;\d+){2,}|(?:\|\d+){2,}|(?:, ?\d+){2,},?)$`)

// read takes note of the column's next cell.
func (p *profile) read(c cell, s *spelling) {
	const exactDigits, phoneDigits = 15, 8
	texts := p.texts
	if x, _ := s.count(&p.tally, c); !math.IsNaN(x) {
		if p.see(x); !p.broken && countDigits(c.text) == len(c.text) {
			p.coded = p.coded || len(c.text) > 1 && c.text[0] == '0' || len(c.text) > exactDigits
			if c.quoted {
				p.quoted++
			}
		} else if c.text[0] == '+' && len(c.text) > phoneDigits && countDigits(c.text) == len(c.text)-1 {
			p.coded = true
		}
	} else if p.texts > texts && list.Match(c.text) {
		p.lists++
	}
}

// profileRows profiles the first width columns of rows.
func (f *finder) profileRows(rows []record, width int) []profile {
	const cellsToShare = 1 << 12 // that repay the start of a worker
	profiles, workers := make([]profile, width), parallel.Workers(f.opt.Workers)
	workers = min(workers, 1+len(rows)*width/cellsToShare)
	parallel.Do(workers, func(w int) {
		lo, hi := parallel.Span(width, workers, w)
		clear(profiles[lo:hi]) // a new page that is read before it is written faults twice
		for _, r := range rows {
			for c := lo; c < min(hi, len(r.cells)); c++ {
				profiles[c].read(r.cells[c], &f.spelling)
			}
		}
	})
	return profiles
}

// markCodes makes labels of the columns of whole numbers that are written as
// text is: with leading zeros, in quotes, or in lists. Where most columns are
// written so, it is only the file's habit.
func markCodes(profiles []profile, someBare bool) {
	var codes []*profile
	others := 0
	for c := range profiles {
		switch p := &profiles[c]; {
		case p.lists > 1 && 5*p.lists >= p.numbers && !p.broken:
			p.label = whyText
		case !p.numeric():
		case p.whole() && p.fractions == 0 && (p.coded || someBare && p.quoted == p.numbers):
			codes = append(codes, p)
		default:
			others++
		}
	}
	for _, p := range codes {
		if others > 0 && len(codes) <= max(2, others) {
			p.label = whyIdentifier
		}
	}
}

func (p *profile) blank() bool { return p.label == "" && p.numbers+p.texts == 0 }
func (p *profile) whole() bool { return p.values > 0 && !p.broken }
func (p *profile) rises() bool { return p.values > 1 && !p.falls && !p.stalls }

// ordered reports whether the values only rise, or only fall.
func (p *profile) ordered() bool { return p.falls != p.climbs && !p.stalls }

// long reports whether the values are whole numbers of one length, five digits or more.
func (p *profile) long() bool {
	return p.whole() && p.least >= 1e4 && int(math.Log10(p.least)) == int(math.Log10(p.most))
}

// counts reports whether the values go up by one, over enough rows to rule out chance.
func (p *profile) counts() bool {
	return p.values >= 10 && p.whole() && p.rises() && p.last-p.first == float64(p.values-1)
}

// startsAtOne allows for counting from 0.
func (p *profile) startsAtOne() bool { return p.first == 0 || p.first == 1 }

// serial reports whether a count is too long or too high for a measurement, such
// as an age or a height, by which the rows happen to be sorted.
func (p *profile) serial() bool { return p.values > 100 || p.first >= 1000 || p.first == 101 }

var (
	// Whole numbers under these names identify rows.
	identifierName = regexp.MustCompile(`^(?i:id|uid|uuid|iid|index|idx|row ?(?:id|names?)|zip|(?:zip|post)[ _]?code|unnamed: \d+.*|level_\d|\.\.\.1)$` +
		`|(?i:[ _.-]id|^id[ _.-]\pL+)$|\p{Ll}I[dD]$`)

	// So do rising or long ones under these.
	serialName = regexp.MustCompile(`(?i)(?:^|[ _.-])(?:#|no|nr|num|number|key|code|row|obs|observation|record|case|sample|subject|patient|participant|respondent|run|serial|year)\.?$` +
		`|(?:[^aeioubp]|\b[ep]|sample|case|house|gene|site)id$`)

	vector = regexp.MustCompile(`^\[\s*-?\d*\.\d[-+\d.eE]*,?\s*-?\d`)

	// pedigree is what PLINK puts before the genotypes.
	pedigree = []string{"FID", "IID", "PAT", "MAT", "SEX", "PHENOTYPE"}

	dateName = regexp.MustCompile(`(?i)(?:^|[ _.-])(?:date|datetime|timestamp)$`)
	timeName = regexp.MustCompile(`(?i)^(?:time|epoch)(?:[ _]*[(\[]?(?:s|ms|sec|seconds|min|h)[)\]]?)?$`)
)

// couldBeLabel reports whether the values of a column of numbers have any say in
// whyLabel, given its name and whether its type is one of whole numbers.
func couldBeLabel(name string, whole bool) bool {
	if isNumbered(name) {
		return whole && identifierName.MatchString(name)
	}
	return whole || identifierName.MatchString(name) || serialName.MatchString(name) || timeName.MatchString(name)
}

// whyLabel returns the reason that column c is a label, or "" if it is not one.
// names is nil in a file that has none.
func whyLabel(profiles []profile, names []string, c int) string {
	p := &profiles[c]
	switch {
	case p.label != "":
		return p.label
	case p.texts > 0 && !p.numeric() && vector.MatchString(p.word):
		return whyVectors
	case p.texts > 0 && !p.numeric():
		return whyText
	case p.blank():
		return ""
	case names == nil:
		fractional := func(q profile) bool { return q.broken }
		if c == 0 && p.counts() && p.startsAtOne() && slices.ContainsFunc(profiles, fractional) {
			return whyIdentifier
		}
		return ""
	}
	name := names[c]
	switch {
	case name == "", c < len(pedigree) && len(names) > 1 && name == pedigree[c] && names[1] == pedigree[1]:
		return whyIdentifier
	case isNumbered(name) && !couldBeLabel(name, p.whole()):
		return "" // the common case in a wide table, and spared the patterns
	case dateName.MatchString(name), p.whole() && !p.undated && p.values >= 5 && p.least < p.most, p.values > 1 && !p.falls && timeName.MatchString(name):
		return whyDate
	case p.whole() && identifierName.MatchString(name),
		(p.whole() && p.rises() || p.long()) && serialName.MatchString(name),
		p.counts() && (p.startsAtOne() || c == 0 && p.serial()) && len(name) > 1 && !isNumbered(name),
		p.counts() && c == 0 && name == "X" && !slices.Contains(names, "Y"): // R's name for an index
		return whyIdentifier
	}
	return ""
}

// isNumbered reports whether name looks like one of a series, as x1 does.
func isNumbered(name string) bool { return strings.TrimRight(name, "0123456789") != name }
