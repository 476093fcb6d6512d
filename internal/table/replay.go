package table

import (
	"errors"
	"fmt"
	"io"
	"os"
	"sync"
)

// This file serves tables that are too large to hold.

// ReadRows is Read for at least the given number of rows, except at the end.
func (r *Reader) ReadRows(b *Block, rows int) error {
	r.reset(b)
	b.reserve(rows + 4*blockCells/b.Width)
	for b.Rows < rows {
		if err := r.appendTo(b); errors.Is(err, io.EOF) && b.Rows > 0 {
			break
		} else if err != nil {
			return err
		}
	}
	return nil
}

// A Mark is the start of one of a Reader's inputs.
type Mark struct {
	Input int   // counted from 0
	Rows  int64 // in the inputs before it
}

// Mark returns the start of the input that was read last.
func (r *Reader) Mark() Mark { return Mark{r.next - 1, r.earlierRows} }

// Seek makes the next Read start from a mark of the same inputs.
func (r *Reader) Seek(m Mark) {
	r.Close()
	r.next, r.rows = m.Input, m.Rows
}

// Recorded returns an input that gives the bytes of in each time it is opened,
// though in is opened only once. It keeps them in memory up to a limit, and the
// rest in a temporary file, until release is called.
func (in Input) Recorded() (_ Input, release func()) {
	rec := new(recording)
	open := sync.OnceValue(func() (err error) {
		rec.source, err = in.Open()
		return err
	})
	return Input{Name: in.Name, Open: func() (io.ReadCloser, error) { return io.NopCloser(&playback{recording: rec}), open() }}, rec.release
}

const (
	recordingPage  = 1 << 20 // bytes
	recordingPages = 128     // in memory
)

// A recording is what has been read of a stream.
type recording struct {
	mu      sync.Mutex // a closed decoder may still be reading ahead
	source  io.ReadCloser
	pages   [][]byte
	rest    *os.File
	discard func() // closes and removes rest
	size    int64
	err     error // that ended the source
}

// A playback reads a recording from its start, and then extends it.
type playback struct {
	*recording
	at int64
}

func (p *playback) Read(dst []byte) (n int, err error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	page, offset := p.at/recordingPage, p.at%recordingPage
	dst = dst[:min(int64(len(dst)), recordingPage-offset)]
	switch {
	case p.at < p.size && page < recordingPages:
		n = copy(dst, p.pages[page][offset:])
	case p.at < p.size:
		n, err = p.rest.ReadAt(dst[:min(int64(len(dst)), p.size-p.at)], p.at-recordingPages*recordingPage)
	case p.err != nil:
		return 0, p.err
	default:
		n, p.err = p.source.Read(dst)
		if err := p.keep(dst[:n]); err != nil {
			n, p.err = 0, fmt.Errorf("keeping a copy to read again (set TMPDIR, or give a file): %w", err)
		}
		err = p.err
	}
	p.at += int64(n)
	return n, err
}

// keep appends bytes that lie within one page.
func (r *recording) keep(data []byte) (err error) {
	page := int(r.size / recordingPage)
	if page < recordingPages {
		if page == len(r.pages) {
			r.pages = append(r.pages, make([]byte, 0, recordingPage))
		}
		r.pages[page] = append(r.pages[page], data...)
	} else {
		if r.rest == nil {
			r.rest, r.discard, err = scratchFile()
		}
		if err == nil {
			_, err = r.rest.Write(data)
		}
	}
	if err == nil {
		r.size += int64(len(data))
	}
	return err
}

func (r *recording) release() {
	if r.source != nil {
		r.source.Close()
	}
	// A read that is blocked on the source holds the lock, and must not block this.
	if r.mu.TryLock() {
		defer r.mu.Unlock()
		if r.discard != nil {
			r.discard()
		}
	}
}
