package report

import (
	"math"
	"slices"
	"strings"
	"unicode/utf8"
)

// A table has columns where there is room for them. Where there is not, each row
// gives its texts a line each and its numbers a line together.
type table struct {
	Title string
	Head  []cell
	Rows  [][]cell
}

// A cell is text in a table. Its class is number, good, bad, or, with a tint of
// the given percentage, positive or negative. One with no class may break anywhere.
type cell struct {
	Text, Class string
	Tint        int
}

// newTable takes the heads of the columns, where a leading # marks one of numbers
// or verdicts, which are set flush right and never broken.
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

// tint shades the cell by a value between −1 and 1.
func (c *cell) tint(value float64) {
	if !(math.Abs(value) > 0.005) {
		return
	}
	if c.Class, c.Tint = "positive", int(math.Round(100*math.Abs(value))); value < 0 {
		c.Class = "negative"
	}
}

// Widths in ems. That of a letter is a digit's in DejaVu Sans, the widest of the
// usual fonts, with a little to spare for signs.
const (
	letterEms  = 0.68
	paddingEms = 1
)

// Least returns the least width of column j, in ems: that of its longest number
// or word of the heading, and enough of any text to read.
func (t *table) Least(j int) float64 {
	const readable = 16 // letters of text in a line
	letters := 0.0
	for word := range strings.FieldsSeq(t.Head[j].Text) {
		letters = max(letters, float64(utf8.RuneCountInString(word)))
	}
	for _, row := range t.Rows {
		letters = max(letters, min(float64(utf8.RuneCountInString(row[j].Text)), readable))
	}
	return math.Ceil(10*letterEms*letters) / 10
}

// Needs returns the width, in ems, below which the table cannot have columns.
func (t *table) Needs() int {
	total := 0.0
	for j := range t.Head {
		total += t.Least(j) + paddingEms
	}
	return int(math.Ceil(total))
}

// Widest returns the width of the widest column of numbers, in ems.
func (t *table) Widest() (ems float64) {
	for j, head := range t.Head {
		if head.Class != "" {
			ems = max(ems, t.Least(j))
		}
	}
	return ems
}

// TableNeeds returns the distinct widths that the page's tables need.
func (p *page) TableNeeds() (all []int) {
	for _, s := range p.Sections {
		for _, f := range s.Figures {
			for _, t := range f.Tables {
				all = append(all, t.Needs())
			}
		}
	}
	slices.Sort(all)
	return slices.Compact(all)
}
