package cli

import (
	"context"
	"errors"
	"io"
	"slices"
	"strconv"

	"github.com/spf13/cobra"
	"gonum.org/v1/gonum/mat"

	"github.com/goppca/goppca/internal/table"
	"github.com/goppca/goppca/ppca"
)

// applyFlags are the options of a command that applies a model to a table.
type applyFlags struct {
	reading table.Options
	backend string
}

func (f *applyFlags) add(cmd *cobra.Command) {
	readingFlags(cmd, &f.reading)
	backendFlag(cmd, &f.backend)
}

// An application is a model with a table open on its features.
type application struct {
	*app
	model *ppca.Model
	table *table.Reader
}

// apply opens the arguments MODEL FILE... and calls f on them.
func (a *app) apply(args []string, flags *applyFlags, f func(application) error) error {
	m, err := a.loadModel(args[0], flags.backend)
	if err != nil {
		return err
	}
	opt := flags.reading
	opt.Features, opt.Labels, opt.Live = m.Features(), true, true
	if marks := m.MissingMarks(); marks != nil {
		opt.NA = append(marks, opt.NA...)
		a.console.inform("missing, as in the fit: " + table.List(marks))
	}
	r, err := a.open(args[1:], opt)
	if err != nil {
		return err
	}
	defer r.Close()
	return f(application{a, m, r})
}

// each calls f on the table a block at a time, and then says what it read.
func (p application) each(ctx context.Context, f func(b *table.Block) error) error {
	var b table.Block
	for ctx.Err() == nil {
		if err := p.table.Read(&b); errors.Is(err, io.EOF) {
			p.console.inform(p.table.Notes()...)
			return nil
		} else if err != nil {
			return err
		}
		if err := f(&b); err != nil {
			return dataset{&b, p.table.Features()}.locate(err)
		}
	}
	return ctx.Err()
}

// write writes a row for each row of the table. compute returns the block to
// write for each block that is read.
func (p application) write(ctx context.Context, path string, columns []table.Column, compute func(*table.Block) (*table.Block, error)) error {
	out, err := p.createTable(path, columns)
	if err != nil {
		return err
	}
	err = p.each(ctx, func(b *table.Block) error {
		result, err := compute(b)
		if err != nil {
			return err
		}
		return out.Write(result)
	})
	if err != nil {
		return err
	}
	return p.finish(out)
}

// labelsAnd returns the table's labels and then the given columns of results.
func (p application) labelsAnd(results ...table.Column) []table.Column {
	labels := slices.DeleteFunc(slices.Clone(p.table.Columns()), func(c table.Column) bool { return c.Role != table.Label })
	return append(givingWay(labels, results), results...)
}

// givingWay returns columns, with "_input" after any name that a result takes.
func givingWay(columns, results []table.Column) []table.Column {
	columns = slices.Clone(columns)
	for i := range columns {
		for slices.ContainsFunc(results, func(c table.Column) bool { return c.Name == columns[i].Name }) {
			columns[i].Name += "_input"
		}
	}
	return columns
}

// numberColumns returns a column for each feature of a block, with these names.
func numberColumns(names ...string) []table.Column {
	columns := make([]table.Column, len(names))
	for j, name := range names {
		columns[j] = table.Column{Name: name, Role: table.Feature, Index: j}
	}
	return columns
}

// series returns the names prefix1 to prefixk.
func series(prefix string, k int) []string {
	names := make([]string, k)
	for j := range names {
		names[j] = prefix + strconv.Itoa(j+1)
	}
	return names
}

// resultFor makes result a block with the rows and labels of b and the given
// number of features, and returns those for the caller to fill.
func resultFor(result, b *table.Block, width int) *mat.Dense {
	result.Rows, result.Width, result.Labels = b.Rows, width, b.Labels
	result.Values = slices.Grow(result.Values[:0], b.Rows*width)[:b.Rows*width]
	return result.Matrix()
}
