package table

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"slices"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// A lineBuffer holds the unread part of a text, and hands out whole lines.
type lineBuffer struct {
	r    io.Reader
	data []byte // read and not yet consumed
	eof  bool
	bare bool // the text ended without a line feed, and one was added

	returns bool        // lines end with a carriage return alone
	skip    []LineRange // lines to blank
	blanked int         // data[:blanked] has been through skip…
	line    int         // …and this many lines have

	headroom int    // before each chunk
	store    []byte // behind data
	pending  chan chunk
	spare    []byte
}

// A chunk is the result of one read, after room for what is left of the last.
type chunk struct {
	store []byte
	at, n int
	err   error
}

func newLineBuffer(r io.Reader, skip []LineRange) *lineBuffer {
	return &lineBuffer{r: transform.NewReader(r, unicode.BOMOverride(transform.Nop)), skip: skip, headroom: 1 << 16}
}

// lines returns the whole lines in the buffer.
func (l *lineBuffer) lines() []byte { return l.data[:bytes.LastIndexByte(l.data, '\n')+1] }

func (l *lineBuffer) consume(n int) { l.data, l.blanked = l.data[n:], max(0, l.blanked-n) }

// prefetch starts reading n bytes for the next fill, while data is in use.
func (l *lineBuffer) prefetch(n int) {
	if l.eof || l.pending != nil {
		return
	}
	c := chunk{store: slices.Grow(l.spare[:0], l.headroom+n+1)[:l.headroom+n], at: l.headroom}
	pending := make(chan chunk, 1)
	l.pending, l.spare = pending, nil
	go func() {
		for c.n < n && c.err == nil {
			var got int
			got, c.err = l.r.Read(c.store[c.at+c.n:])
			c.n += got
		}
		pending <- c
	}()
}

var errLongLine = fmt.Errorf("over %d MB of text holds no complete row, which is over the limit", maxRecord>>20)

// fill adds about n bytes to the buffer.
func (l *lineBuffer) fill(n int) error {
	if len(l.data) > maxRecord {
		return errLongLine
	}
	if l.prefetch(n); l.eof {
		return nil
	}
	c := <-l.pending
	l.pending = nil
	if l.eof = errors.Is(c.err, io.EOF); c.err != nil && !l.eof {
		return c.err
	}
	fresh := c.store[c.at : c.at+c.n]
	if l.store == nil {
		l.returns = bytes.IndexByte(fresh, '\n') < 0 && bytes.IndexByte(fresh[:max(0, c.n-1)], '\r') >= 0
	}
	for i := 0; l.returns && i < len(fresh); i++ {
		if fresh[i] == '\r' {
			fresh[i] = '\n'
		}
	}
	if left := len(l.data); left <= c.at {
		copy(c.store[c.at-left:], l.data)
		l.data, l.store, l.spare = c.store[c.at-left:c.at+c.n], c.store, l.store
	} else {
		l.store = append(append(l.store[:0], l.data...), fresh...)
		l.data, l.spare = l.store, c.store
	}
	if l.eof && len(l.data) > 0 && l.data[len(l.data)-1] != '\n' {
		l.data, l.bare = append(l.data, '\n'), true
	}
	l.blankSkipped()
	return nil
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
// long they are.
func (l *lineBuffer) sample() ([]byte, error) {
	const size, further = 1 << 17, 8
	for !l.eof && (len(l.data) <= size || countLines(l.data[size:]) < further && (len(l.data) < maxRecord/4 || countLines(l.data) < 2)) {
		if err := l.fill(max(2*size, len(l.data))); err != nil {
			return nil, err
		}
		if bytes.ContainsAny(l.data[:min(len(l.data), 1024)], "\x00\x01\x02\x03\x04\x05\x06\x07\x08") {
			return nil, errors.New("this is not UTF-8 text, UTF-16 with a byte-order mark, .npy, Parquet or .xlsx, plain or gzipped; save it as one of those")
		}
	}
	text, end := l.lines(), size
	for i := 0; i < further && end < len(text); i++ {
		end = lineEnd(text, end)
	}
	return text[:min(end, len(text))], nil
}
