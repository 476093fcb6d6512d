package cli

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"

	"github.com/goppca/goppca/internal/table"
	"github.com/goppca/goppca/ppca"
)

// mostNamed is the number of rows, and of cells, that a message names.
const mostNamed = 10

// A setAside lists what a robust fit left out. Rows are counted from 1.
type setAside struct {
	Rows  []asideRow  `json:"rows"`
	Cells []asideCell `json:"cells"`
}

type asideRow struct {
	Row   int    `json:"row"`
	Place string `json:"place"`
	Label string `json:"label,omitempty"` // in the first column that is not a feature
}

func (d dataset) row(i int) asideRow {
	r := asideRow{Row: i + 1, Place: d.Place(i)}
	if len(d.Labels) > 0 {
		r.Label = d.Labels[0][i]
	}
	return r
}

func (r asideRow) where() string {
	if r.Label == "" {
		return r.Place
	}
	return fmt.Sprintf("%s (%s)", r.Place, table.List([]string{r.Label}))
}

type asideCell struct {
	asideRow
	Column   string  `json:"column"`
	Seen     float64 `json:"seen"`
	Expected float64 `json:"expected"`
	Z        float64 `json:"z"`

	digits int
}

// addRobust adds --robust, and has the fit look for outliers without it.
func (f *fitFlags) addRobust(cmd *cobra.Command) {
	cmd.Flags().BoolVar(&f.options.Robust, "robust", false, "use the bulk of the data, and set aside the rows and cells that it does not explain")
	f.aside = new(setAside)
}

// checkRobust refuses what --robust does not go with, and keeps the table and its labels in memory.
func (f *fitFlags) checkRobust() error {
	switch {
	case !f.options.Robust:
		return nil
	case f.options.Groups > 1 || f.auto.groups:
		return usagef("--robust does not go with --groups: it would set aside the smaller groups")
	case f.covariance > 0:
		return usagef("--robust needs the rows themselves, so it does not go with --covariance")
	case f.long.stream == streamAlways:
		return usagef("--robust holds the table in memory, so it does not go with --stream yes")
	}
	f.long.stream, f.reading.Labels = streamNever, true
	return nil
}

func (d dataset) name(o ppca.Outliers) setAside {
	s := setAside{[]asideRow{}, []asideCell{}}
	for _, i := range o.Rows {
		s.Rows = append(s.Rows, d.row(i))
	}
	for _, c := range o.Cells {
		s.Cells = append(s.Cells, asideCell{d.row(c.Row), d.features[c.Feature], c.Seen, c.Expected, c.Z, c.Digits()})
	}
	return s
}

// noteOutliers keeps what a robust fit set aside, for its summary. Of a plain fit, it
// names each row or cell that decides a component alone.
func (a *app) noteOutliers(ctx context.Context, m *ppca.Model, data dataset, flags *fitFlags) error {
	const mostSparse = 1 << 24 // cells: the check reads the absent ones too, and the fit did not
	switch _, sparse := data.View().(mat.RowNonZeroDoer); {
	case flags.aside == nil:
		return nil
	case flags.options.Robust:
		*flags.aside = data.name(m.Outliers())
		if _, k := m.Dims(); k > 0 && dependsOnUnits(&flags.options) {
			variances, w := m.NoiseVariances(), m.Loadings()
			for j := range variances {
				variances[j] += floats.Dot(w.RawRowView(j), w.RawRowView(j))
			}
			a.warnOfDominance(variances, data.features)
		}
		return nil
	case sparse && data.Rows*data.Width > mostSparse:
		return nil
	}
	dominant, err := m.Dominant(ctx, data.View())
	found := data.name(dominant)
	for _, c := range found.Cells[:min(mostNamed, len(found.Cells))] {
		a.console.notef("%s, column %q: the value %v decides a component alone; if it is a mistake, correct it or use --robust", c.Place, c.Column, c.Seen)
	}
	for _, r := range found.Rows[:min(mostNamed, len(found.Rows))] {
		a.console.notef("%s: this row decides a component alone; if it does not belong, remove it or use --robust", r.Place)
	}
	return err
}

// withSetAside returns the summary of a robust fit with what it set aside.
func (s *summary) withSetAside(flags *fitFlags) *summary {
	if flags.options.Robust {
		s.SetAside = flags.aside
	}
	return s
}

// count is the summary's line on s.
func (s *setAside) count() string {
	var parts []string
	add := func(n int, one, several, how string) {
		if n == 1 {
			several = one
		}
		if n > 0 {
			parts = append(parts, fmt.Sprintf("%d %s (%s)", n, several, how))
		}
	}
	add(len(s.Rows), "row", "rows", "not counted above")
	add(len(s.Cells), "cell", "cells", "counted as missing")
	return cmp.Or(strings.Join(parts, " and "), "nothing")
}

// list names the first rows and the wildest cells.
func (s *setAside) list() string {
	var text strings.Builder
	heading := func(what, which string, n int) int {
		if n > mostNamed {
			fmt.Fprintf(&text, "\n%s set aside (the %s %d; --json lists all %d)\n", what, which, mostNamed, n)
		} else if n > 0 {
			fmt.Fprintf(&text, "\n%s set aside\n", what)
		}
		return min(n, mostNamed)
	}
	for _, r := range s.Rows[:heading("Rows", "first", len(s.Rows))] {
		fmt.Fprintln(&text, r.where())
	}
	cells := slices.SortedStableFunc(slices.Values(s.Cells), func(a, b asideCell) int { return cmp.Compare(math.Abs(b.Z), math.Abs(a.Z)) })
	for _, c := range cells[:heading("Cells", "wildest", len(cells))] {
		fmt.Fprintf(&text, "%s, column %q: %v, expected %.*g (z = %.3g)\n", c.where(), c.Column, c.Seen, c.digits, c.Expected, c.Z)
	}
	return text.String()
}
