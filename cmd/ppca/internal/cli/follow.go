package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/spf13/cobra"
	"gonum.org/v1/gonum/mat"

	"github.com/goppca/goppca/internal/atomicfile"
	"github.com/goppca/goppca/ppca"
)

// followFlags are the options with which score follows a stream.
type followFlags struct {
	halfLife float64
	state    string
}

func (f *followFlags) add(cmd *cobra.Command) {
	cmd.Flags().Float64Var(&f.halfLife, "half-life", 0, "learn from each row, and halve its weight with every `ROWS` more")
	cmd.Flags().StringVar(&f.state, "state", "", "resume --half-life from `FILE` if it exists, and keep it up to date")
}

// follow is assess by a monitor.
func (p application) follow(ctx context.Context, output string, flags followFlags) error {
	if _, calibrated := p.model.Calibration(); !calibrated {
		return errors.New("--half-life needs a model from ppca calibrate")
	}
	monitor, err := ppca.NewMonitor(p.model, flags.halfLife)
	if err != nil {
		return usagef("%s", strings.TrimPrefix(err.Error(), "ppca: "))
	}
	run := func() error {
		return p.assess(ctx, output, func(x mat.Matrix) ([]ppca.Assessment, error) { return observeAll(monitor, x.(*mat.Dense)) })
	}
	if flags.state == "" {
		return run()
	}
	if output != "" && samePlace(output, flags.state) {
		return usagef("two outputs cannot both go to %s", output)
	}
	state := &stateFile{path: flags.state, saved: -1}
	if monitor, err = p.resume(monitor, flags); err != nil {
		return err
	}
	if state.monitor = monitor; output == "" || output == "-" || !placeOf(output).replaced {
		return p.saving(state, run)
	}
	// A file appears only if the run succeeds, and otherwise its rows will come again.
	if err = state.save(); err == nil {
		err = run()
	}
	if err != nil {
		return err
	}
	return state.save()
}

func observeAll(monitor *ppca.Monitor, x *mat.Dense) (all []ppca.Assessment, err error) {
	all = make([]ppca.Assessment, x.RawMatrix().Rows)
	for i := 0; i < len(all) && err == nil; i++ {
		all[i], err = monitor.Observe(x.RawRowView(i))
		if cell, ok := errors.AsType[*ppca.CellError](err); ok {
			cell.Row = i
		}
	}
	return all, err
}

// resume returns the monitor that the state file holds, or fresh if there is none.
func (p application) resume(fresh *ppca.Monitor, flags followFlags) (*ppca.Monitor, error) {
	place := placeOf(flags.state)
	if !place.replaced || flags.state == "-" {
		return nil, usagef("--state needs the name of an ordinary file")
	}
	if err := p.files.claim(flags.state, place); err != nil {
		return nil, err
	}
	data, err := os.ReadFile(flags.state)
	if errors.Is(err, fs.ErrNotExist) || err == nil && len(data) == 0 {
		return fresh, nil
	} else if err != nil {
		return nil, err
	}
	if err := fresh.UnmarshalBinary(data); err != nil {
		return nil, fmt.Errorf("%s: %w; remove it to start afresh, or choose another --state", flags.state, err)
	}
	learnt := fresh.Model()
	if !sameOrigin(learnt, p.model) {
		return nil, fmt.Errorf("%s started from another model; remove it to start from this one, or choose another --state", flags.state)
	}
	p.console.inform(fmt.Sprintf("resuming from %s, after %d rows", flags.state, fresh.Rows()))
	if c, _ := learnt.Calibration(); c.HalfLife != flags.halfLife {
		p.console.inform(fmt.Sprintf("the half-life changes from %g rows to %g", c.HalfLife, flags.halfLife))
		return ppca.NewMonitor(learnt, flags.halfLife)
	}
	return fresh, nil
}

// sameOrigin reports whether two models go back to one calibration, by what a
// monitor leaves as it was.
func sameOrigin(a, b *ppca.Model) bool {
	origin := func(m *ppca.Model) ppca.Calibration {
		c, _ := m.Calibration()
		c.Threshold, c.Resolution, c.HalfLife = 0, 0, 0
		return c
	}
	return origin(a) == origin(b) && slices.Equal(a.Features(), b.Features())
}

// saving calls run, and saves the state before, during and after it, however it ends.
func (p application) saving(state *stateFile, run func() error) error {
	const every = 5 * time.Second // the most learning that a crash loses
	save := state.save
	if err := save(); err != nil {
		return err
	}
	p.keep.Store(&save)
	ticks, done := time.NewTicker(every), make(chan struct{})
	defer ticks.Stop()
	defer close(done)
	go func() {
		for {
			select {
			case <-done:
				return
			case <-ticks.C:
				if err := save(); err != nil {
					p.console.notef("%v; trying again in %v", err, every)
				}
			}
		}
	}()
	err := run()
	return errors.Join(err, save())
}

// A stateFile keeps a monitor. It is safe for concurrent use.
type stateFile struct {
	path    string
	monitor *ppca.Monitor

	mu    sync.Mutex
	saved int64 // the monitor's rows at the last save
}

// save replaces the file, if rows have come since it last did.
func (s *stateFile) save() error {
	s.mu.Lock()
	defer s.mu.Unlock()
	rows := s.monitor.Rows()
	if rows == s.saved {
		return nil
	}
	err := atomicfile.Write(s.path, func(w io.Writer) error {
		data, err := s.monitor.MarshalBinary()
		if err == nil {
			_, err = w.Write(data)
		}
		return err
	})
	if err != nil {
		return fmt.Errorf("saving the state: %w", err)
	}
	s.saved = rows
	return nil
}
