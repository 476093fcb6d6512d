package cli

import (
	"cmp"
	"context"
	"errors"
	"io"
	"runtime/debug"
	"sync"
	"time"

	"github.com/spf13/cobra"
	"gonum.org/v1/gonum/mat"

	"github.com/goppca/goppca/internal/table"
	"github.com/goppca/goppca/ppca"
)

// longFitFlags are the options that matter when a table is large or a fit is
// long. The zero value holds the table in memory and keeps no checkpoint.
type longFitFlags struct {
	stream     streaming
	checkpoint string
	interval   time.Duration
}

type streaming int

const (
	streamNever streaming = iota
	streamIfLarge
	streamAlways
)

// heldCells is the most that a table may have before it is streamed: 512 MiB.
// It is a variable so that tests can pass it.
var heldCells int64 = 1 << 26

func (f *longFitFlags) add(cmd *cobra.Command) {
	choiceFlag(cmd, &f.stream, "stream", "auto", map[string]streaming{"auto": streamIfLarge, "yes": streamAlways, "no": streamNever},
		"read the table in blocks on each pass, without holding it: yes, no or auto")
	cmd.Flags().StringVar(&f.checkpoint, "checkpoint", "", "keep the fit's progress in `FILE`, and resume from it (default: the model's name + .checkpoint)")
	cmd.Flags().DurationVar(&f.interval, "checkpoint-every", 5*time.Second, "save the checkpoint at most once per `INTERVAL`; 0 turns it off")
}

// A fitJob is a fit of a table that may be too large to hold.
type fitJob struct {
	*app
	flags      fitFlags
	inputs     []table.Input
	table      *table.Reader
	checkpoint *checkpoint // or nil
	closers    []func()
	firstBlock sync.Once // of a streamed table
}

// openFit opens the files at paths as one table, which can be read again unless
// the flags forbid streaming.
func (a *app) openFit(paths []string, flags fitFlags) (_ *fitJob, err error) {
	if flags.reading.Transpose && flags.long.stream == streamIfLarge {
		flags.long.stream = streamNever // its reader holds it all in any case
	}
	inputs, err := a.inputs(paths)
	if err != nil {
		return nil, err
	}
	j := &fitJob{app: a, flags: flags, inputs: inputs}
	for i, in := range inputs {
		if flags.long.stream != streamNever && !in.Replayable() {
			var release func()
			inputs[i], release = in.Recorded()
			j.closers = append(j.closers, release)
		}
	}
	flags.reading.Compact = true
	if j.table, err = a.openInputs(inputs, flags.reading); err != nil {
		j.close()
		return nil, err
	}
	j.closers = append(j.closers, j.table.Close)
	return j, nil
}

func (j *fitJob) close() {
	for _, f := range j.closers {
		f()
	}
}

// run fits the model that will be saved at output.
func (j *fitJob) run(ctx context.Context, output string) (_ *ppca.Model, err error) {
	if j.flags.covariance > 0 {
		return j.fitCovariance(ctx)
	}
	if j.checkpoint, err = j.openCheckpoint(output); err != nil {
		return nil, err
	}
	if j.checkpoint != nil {
		j.flags.options.Start, j.flags.observe = j.checkpoint.model, j.checkpoint.offerModel
	}

	if j.flags.long.stream == streamAlways {
		return j.stream(ctx)
	}
	read := j.table.ReadAll
	if j.flags.long.stream == streamIfLarge {
		cells := heldCells
		if j.table.EstimateRows() < 0 {
			cells /= 8 // a table of unknown length takes several times its size as it grows
		}
		read = func(ctx context.Context) (*table.Block, error) { return j.table.ReadUpTo(ctx, cells) }
	}
	b, err := read(ctx)
	switch {
	case errors.Is(err, table.ErrTooLarge) && j.flags.long.stream == streamIfLarge:
		debug.FreeOSMemory() // of the rows that showed the table to be large
		return j.stream(ctx)
	case err != nil:
		return nil, err
	}
	j.console.inform(j.table.Notes()...)
	data := dataset{b, j.table.Features()}
	j.warnOfCovariance(data)
	j.warnOfUnits(data, &j.flags)
	return j.fit(ctx, data, &j.flags)
}

// stream fits the table without holding it.
func (j *fitJob) stream(ctx context.Context) (*ppca.Model, error) {
	j.console.inform("streaming the table, without holding it in memory")
	defer debug.SetGCPercent(debug.SetGCPercent(25)) // the heap is a few large arrays, which are cheap to collect
	j.table.Rewind()
	if err := j.table.Settle(ctx); err != nil {
		return nil, err
	}
	if err := j.settle(ctx, &j.flags, func() (dataset, error) { return j.sampleRows(ctx) }); err != nil {
		return nil, err
	}
	opt, err := j.fitOptions(&j.flags, j.table.Features())
	if err != nil {
		return nil, err
	}
	features := j.table.Features()
	d, k := len(features), j.flags.k

	var m *ppca.Model
	onePass := ppca.OnePass(d, k, opt) // which FitStream would make too, but could not resume
	if onePass {
		m, err = j.fitMoments(ctx, opt)
	}
	if !onePass || errors.Is(err, ppca.ErrMissing) {
		m, err = ppca.FitStream(ctx, j.source(), d, k, opt)
		err = j.locateCell(ctx, err)
	}
	if j.console.clear(); err != nil {
		return nil, dataset{new(table.Block), features}.locate(err)
	}
	j.console.inform(j.table.Notes()...)
	return m.WithFeatures(features)
}

// each reads the rest of the table into b, at least so many rows at a time, and
// calls f after each read.
func (j *fitJob) each(ctx context.Context, b *table.Block, rows int, f func() error) error {
	for ctx.Err() == nil {
		if err := j.table.ReadRows(b, rows); errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
		j.firstBlock.Do(func() { j.warnOfUnits(dataset{b, j.table.Features()}, &j.flags) })
		if err := f(); err != nil {
			return err
		}
	}
	return ctx.Err()
}

func (j *fitJob) source() ppca.Source {
	var b table.Block
	return func(ctx context.Context, yield func(mat.Matrix, []float64) error) error {
		j.table.Rewind()
		return j.each(ctx, &b, 1, func() error { return yield(b.Matrix(), nil) })
	}
}

// fitMoments fits complete rows in one pass, which starts where the checkpoint
// left off.
func (j *fitJob) fitMoments(ctx context.Context, opt *ppca.Options) (*ppca.Model, error) {
	moments, first := new(ppca.Moments), 0
	if c := j.checkpoint; c != nil && c.moments != nil {
		moments, first, c.moments = c.moments, int(c.saved.Mark.Rows), nil
		j.table.Seek(c.saved.Mark)
	}
	moments.Backend, moments.Workers = opt.Backend, opt.Workers

	// Several rows for each feature make the d×d sums cheap beside the products.
	d := len(j.table.Features())
	var b table.Block
	err := j.each(ctx, &b, max(3*d, min(8*d, 6<<20/d)), func() error {
		done := moments.Rows() - first
		if first += b.Rows; done >= b.Rows {
			return nil
		}
		err := moments.Add(ctx, b.Matrix().Slice(done, b.Rows, 0, d), nil)
		if cell, ok := errors.AsType[*ppca.CellError](err); ok {
			cell.Row += done
		}
		if err == nil {
			j.checkpoint.offerMoments(moments, j.table.Mark())
		}
		return dataset{&b, j.table.Features()}.locate(err)
	})
	if err != nil {
		return nil, err
	}
	return moments.Fit(ctx, j.flags.k, opt)
}

// locateCell reads the table again, if err blames a cell, to find its line.
func (j *fitJob) locateCell(ctx context.Context, err error) error {
	cell, ok := errors.AsType[*ppca.CellError](err)
	if !ok {
		return err
	}
	var b table.Block
	within := *cell
	j.table.Rewind()
	return cmp.Or(j.each(ctx, &b, 1, func() error {
		if within.Row < b.Rows {
			return dataset{&b, j.table.Features()}.locate(&within)
		}
		within.Row -= b.Rows
		return nil
	}), err)
}
