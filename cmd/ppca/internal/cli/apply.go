package cli

import (
	"context"
	"errors"
	"io"
	"math"
	"slices"
	"strconv"

	"github.com/spf13/cobra"
	"gonum.org/v1/gonum/mat"

	"github.com/goppca/goppca/internal/table"
	"github.com/goppca/goppca/internal/vec"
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

// addForRows is add for a command that answers each row on its own.
func (f *applyFlags) addForRows(cmd *cobra.Command) {
	f.add(cmd)
	cmd.Flags().BoolVar(&f.reading.KeepGoing, "keep-going", false, "give a bad row NaN, with the cause in a column named error, and carry on")
}

// An application is a model with a table open on its features.
type application struct {
	*app
	model *ppca.Model
	table *table.Reader

	keepGoing bool // past a bad row
	noted     bool // the notes on the table were given when it was first read
}

// apply opens the arguments MODEL FILE... and calls f on them.
func (a *app) apply(args []string, flags *applyFlags, f func(application) error) error {
	m, err := a.loadModel(args[0], flags.backend)
	if err != nil {
		return err
	}
	opt := flags.reading
	opt.Features, opt.Labels, opt.Live = m.Features(), true, true
	if opt.KeepGoing || slices.ContainsFunc(m.Transforms(), func(t ppca.Transform) bool { return t.Apply(0) != 0 }) {
		opt.Compact = false // bad rows are blanked in Block.Values, and a large sparse block must not turn dense
	}
	if marks := m.MissingMarks(); marks != nil {
		opt.NA = append(marks, opt.NA...)
		a.console.inform("missing, as in the fit: " + table.List(marks))
	}
	r, err := a.open(args[1:], opt)
	if err != nil {
		return err
	}
	defer r.Close()
	return f(application{app: a, model: m, table: r, keepGoing: opt.KeepGoing})
}

// each calls f on the table a block at a time, and then says what it read. The
// rows before a bad one reach f before its error is returned.
func (p application) each(ctx context.Context, f func(b *table.Block) error) error {
	var b table.Block
	partial := partialCurves(p.model)
	for ctx.Err() == nil {
		if err := p.table.Read(&b); errors.Is(err, io.EOF) {
			if !p.noted {
				p.console.inform(p.table.Notes()...)
			}
			return nil
		} else if err != nil {
			return err
		}
		fault := p.screen(&b, partial)
		if b.Rows > 0 {
			if err := f(&b); err != nil {
				return dataset{&b, p.table.Features()}.locate(err)
			}
		}
		if fault != nil {
			return fault
		}
	}
	return ctx.Err()
}

// screen looks for rows with a cell that no model can take. It makes faults of
// them to keep going, and otherwise ends b before the first and returns its error.
func (p application) screen(b *table.Block, partial []ppca.Transform) error {
	if partial == nil && vec.Dot(b.Values, b.Values) < ppca.LargestCell*ppca.LargestCell {
		return nil
	}
	for at, x := range b.Values {
		var cause string
		if !(math.Abs(x) > ppca.LargestCell) {
			if partial == nil || math.IsNaN(x) || math.Abs(partial[at%b.Width].Apply(x)) <= ppca.LargestCell {
				continue
			}
			cause = partial[at%b.Width].Refusal(x)
		}
		i := at / b.Width
		err := dataset{b, p.table.Features()}.locate(&ppca.CellError{Row: i, Column: at % b.Width, Value: x, Cause: cause})
		if !p.keepGoing {
			b.Rows, b.Values = i, b.Values[:i*b.Width]
			return err
		}
		b.Faults = append(b.Faults, table.Fault{Row: i, Err: err})
		blank(b, i)
	}
	return nil
}

func blank(b *table.Block, i int) {
	for j := range b.Width {
		b.Values[i*b.Width+j] = math.NaN()
	}
}

// write writes a row for each row of the table. compute returns the block to
// write for each block that is read.
func (p application) write(ctx context.Context, path string, columns []table.Column, compute func(*table.Block) (*table.Block, error)) error {
	out, err := p.createTable(path, slices.Concat(table.GivingWay(columns, p.causes(columns)), p.causes(columns)))
	if err != nil {
		return err
	}
	return p.writeAll(ctx, []table.Writer{out}, func(b *table.Block) ([]*table.Block, error) {
		result, err := compute(b)
		return []*table.Block{result}, err
	})
}

// causes returns the label that follows columns to explain bad rows, if there is one.
func (p application) causes(columns []table.Column) []table.Column {
	if !p.keepGoing {
		return nil
	}
	return []table.Column{{Name: "error", Role: table.Label, Index: len(labelsOf(columns))}}
}

// writeAll is write for several tables that have been started.
func (p application) writeAll(ctx context.Context, tables []table.Writer, compute func(*table.Block) ([]*table.Block, error)) error {
	var rows, bad int
	err := p.each(ctx, func(b *table.Block) error {
		results, err := compute(b)
		for i := 0; i < len(tables) && err == nil; i++ {
			if p.keepGoing {
				markFaults(results[i], b)
			}
			err = tables[i].Write(results[i])
		}
		rows, bad = rows+b.Rows, bad+len(b.Faults)
		return err
	})
	if bad > 0 {
		p.console.notef("%d of %d rows were bad, and have NaN for their results", bad, rows)
	}
	if err != nil {
		for i := 0; i < len(tables) && rows > 0; i++ {
			_ = tables[i].Close() // a pipe gets what a compressor still holds; err is the news
		}
		return err
	}
	return p.finish(tables...)
}

// markFaults blanks the results of the bad rows of b, and adds a label with the causes.
func markFaults(result, b *table.Block) {
	causes := make([]string, b.Rows)
	for _, fault := range b.Faults {
		causes[fault.Row] = fault.Err.Error()
		blank(result, fault.Row)
		for _, added := range result.Labels[len(b.Labels):] {
			added[fault.Row] = ""
		}
	}
	result.Labels = append(slices.Clip(result.Labels), causes)
}

func labelsOf(columns []table.Column) []table.Column {
	return slices.DeleteFunc(slices.Clone(columns), func(c table.Column) bool { return c.Role != table.Label })
}

// labelsAnd returns the table's labels and then the given columns of results.
func (p application) labelsAnd(results ...table.Column) []table.Column {
	return append(table.GivingWay(labelsOf(p.table.Columns()), results), results...)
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
