// Package markdown writes tables that read well both rendered and in a terminal.
package markdown

import (
	"fmt"
	"math"
	"strings"
	"unicode/utf8"
)

var escaper = strings.NewReplacer(
	`\`, `\\`, "`", "\\`", "|", `\|`, "*", `\*`, "_", `\_`, "~", `\~`, "$", `\$`,
	"[", `\[`, "]", `\]`, "<", `\<`, ">", `\>`, "&", `\&`, "\n", " ", "\r", " ")

// Escape returns Markdown that renders as the text s.
func Escape(s string) string { return escaper.Replace(s) }

// Table lays out rows of plain text under a header. A short row ends in empty cells.
func Table(header []string, rows [][]string) string {
	widths := make([]int, len(header))
	lines := make([][]string, 1+len(rows))
	for i, row := range append([][]string{header}, rows...) {
		lines[i] = make([]string, len(header))
		for j, cell := range row {
			lines[i][j] = Escape(cell)
			widths[j] = max(widths[j], utf8.RuneCountInString(lines[i][j]))
		}
	}
	var out strings.Builder
	for i, line := range lines {
		for j, cell := range line {
			fmt.Fprintf(&out, "| %-*s ", widths[j], cell)
		}
		out.WriteString("|\n")
		if i == 0 {
			for _, width := range widths {
				out.WriteString("|" + strings.Repeat("-", width+2))
			}
			out.WriteString("|\n")
		}
	}
	return out.String()
}

// Number formats v to three significant digits, without an exponent from 0.001
// up, and NaN as a dash.
func Number(v float64, unit string) string {
	switch size := math.Abs(v); {
	case math.IsNaN(v):
		return "-"
	case size >= 999.5:
		return fmt.Sprintf("%.0f%s", v, unit)
	case size < 0.001:
		return fmt.Sprintf("%.2g%s", v, unit)
	}
	return fmt.Sprintf("%.3g%s", v, unit)
}
