package table

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"slices"
	"sync/atomic"
	"time"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// patience is how long a line waits for others to join it on a live stream. A
// pipe at full speed fills a batch in less.
const patience = 20 * time.Millisecond

// A lineBuffer holds the unread part of a text, and hands out whole lines.
type lineBuffer struct {
	r    io.Reader
	data []byte // read and not yet consumed
	eof  bool
	bare bool  // the text ended without a line feed, and one was added
	err  error // that ends the text after data

	live    bool // fill settles for what has come within patience…
	stalled bool // …and did so last time

	ending  byte        // of lines, once one has been seen: a line feed, or a carriage return alone
	skip    []LineRange // lines to blank
	blanked int         // data[:blanked] has been through skip…
	line    int         // …and this many lines have

	headroom int    // before each chunk
	store    []byte // behind data
	pending  *chunk
	spare    []byte
}

// A chunk is a read under way, into a store that starts with room for what is
// left of the last.
type chunk struct {
	store   []byte
	at      int           // the first byte not yet taken
	end     atomic.Int64  // of those read so far
	arrived chan struct{} // signals that end has moved
	done    chan struct{} // closed once the store is full, or err is set
	err     error
}

func newLineBuffer(r io.Reader, skip []LineRange) *lineBuffer {
	return &lineBuffer{r: transform.NewReader(r, unicode.BOMOverride(transform.Nop)), skip: skip, headroom: 1 << 16}
}

// lines returns the whole lines in the buffer.
func (l *lineBuffer) lines() []byte { return l.data[:bytes.LastIndexByte(l.data, '\n')+1] }

func (l *lineBuffer) consume(n int) { l.data, l.blanked = l.data[n:], max(0, l.blanked-n) }

// prefetch starts reading n bytes for the next fill, while data is in use.
func (l *lineBuffer) prefetch(n int) {
	if l.eof || l.err != nil || l.pending != nil {
		return
	}
	c := &chunk{store: slices.Grow(l.spare[:0], l.headroom+n+1)[:l.headroom+n], at: l.headroom, arrived: make(chan struct{}, 1), done: make(chan struct{})}
	l.pending, l.spare = c, nil
	go func(end int) {
		defer close(c.done)
		for end < len(c.store) && c.err == nil {
			var got int
			got, c.err = l.r.Read(c.store[end:])
			end += got
			c.end.Store(int64(end))
			select {
			case c.arrived <- struct{}{}:
			default:
			}
		}
	}(c.at)
}

// await waits for the chunk to be done or, if live, for patience to run out on
// some bytes. It reports which.
func (c *chunk) await(live bool) (done bool) {
	var late <-chan time.Time
	if live {
		select {
		case <-c.arrived:
			late = time.After(patience)
		case <-c.done:
		}
	}
	select {
	case <-late:
		return false
	case <-c.done:
		return true
	}
}

var errLongLine = fmt.Errorf("over %d MB of text holds no complete row, which is over the limit", maxRecord>>20)

// fill adds about n bytes to the buffer.
func (l *lineBuffer) fill(n int) error {
	if len(l.data) > maxRecord {
		return errLongLine
	}
	if l.prefetch(n); l.pending == nil {
		return l.err
	}
	c := l.pending
	l.stalled = !c.await(l.live)
	fresh := c.store[c.at:c.end.Load()]
	switch left := len(l.data); {
	case l.stalled: // the read goes on
		l.store = append(append(l.store[:0], l.data...), fresh...)
		l.data, c.at = l.store, c.at+len(fresh)
	case left <= c.at:
		copy(c.store[c.at-left:], l.data)
		l.data, l.store, l.spare = c.store[c.at-left:c.at+len(fresh)], c.store, l.store
	default:
		l.store = append(append(l.store[:0], l.data...), fresh...)
		l.data, l.spare = l.store, c.store
	}
	if !l.stalled {
		if l.pending, l.eof = nil, errors.Is(c.err, io.EOF); !l.eof {
			l.err = c.err
		}
	}
	l.endLinesAlike()
	if l.eof && len(l.data) > 0 && l.data[len(l.data)-1] != '\n' {
		l.data, l.bare = append(l.data, '\n'), true
	}
	l.blankSkipped()
	return nil
}

// endLinesAlike turns carriage returns into line feeds, in a text that has none.
func (l *lineBuffer) endLinesAlike() {
	if l.ending == 0 && bytes.IndexByte(l.data, '\n') >= 0 {
		l.ending = '\n'
	} else if l.ending == 0 && bytes.IndexByte(l.data[:max(0, len(l.data)-1)], '\r') >= 0 {
		l.ending = '\r'
	}
	for i := 0; l.ending == '\r' && i < len(l.data); i++ {
		if l.data[i] == '\r' {
			l.data[i] = '\n'
		}
	}
}

// blankSkipped overwrites the lines to pass over with spaces, so that the
// others keep their numbers.
func (l *lineBuffer) blankSkipped() {
	for text := l.lines(); l.skip != nil && l.blanked < len(text); {
		end := lineEnd(text, l.blanked)
		l.line++
		if slices.ContainsFunc(l.skip, func(r LineRange) bool { return r.First <= l.line && l.line <= r.Last }) {
			for i := l.blanked; i < end-1; i++ {
				text[i] = ' '
			}
		}
		l.blanked = end
	}
}

// sample returns the first lines: a fixed amount, and then a few more however
// long they are. On a stalled stream it stops once they are enough.
func (l *lineBuffer) sample(enough func(text []byte) bool) ([]byte, error) {
	const size, further = 1 << 17, 8
	for !l.eof && (len(l.data) <= size || countLines(l.data[size:]) < further && (len(l.data) < maxRecord/4 || countLines(l.data) < 2)) {
		if err := l.fill(max(2*size, len(l.data))); err != nil {
			return nil, err
		}
		if err := checkText(l.data); err != nil {
			return nil, err
		}
		if l.stalled && enough(l.lines()) {
			break
		}
	}
	text, end := l.lines(), size
	for i := 0; i < further && end < len(text); i++ {
		end = lineEnd(text, end)
	}
	return text[:min(end, len(text))], nil
}
