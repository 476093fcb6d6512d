package table

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"os"

	"github.com/klauspost/compress/gzip"
)

// An Input is a file or a stream that holds a table. Its format is told from
// its first bytes, never from its name.
type Input struct {
	Name string // for messages

	// Open starts a reading from the first byte. A regular *os.File has a known
	// size and is read in parallel.
	Open func() (io.ReadCloser, error)

	path string // where it is a file
}

// File returns the input at path.
func File(path string) Input {
	return Input{path, func() (io.ReadCloser, error) { return os.Open(path) }, path}
}

// Stream returns an input that can be read once.
func Stream(name string, r io.Reader) Input {
	opened := false
	return Input{Name: name, Open: func() (io.ReadCloser, error) {
		if opened {
			return nil, fmt.Errorf("%s cannot be read twice: save it to a file", name)
		}
		opened = true
		return io.NopCloser(r), nil
	}}
}

// Replayable reports whether the input is a regular file, which Settle and
// Rewind can open again.
func (in Input) Replayable() bool { return in.size() >= 0 }

// size returns the length of a regular file, or -1.
func (in Input) size() int64 {
	if info, err := os.Stat(in.path); err == nil && info.Mode().IsRegular() {
		return info.Size()
	}
	return -1
}

// A source is the bytes of an open input, after decompression.
type source struct {
	*bufio.Reader
	name    string
	at      io.ReaderAt // the same bytes, where they can be read in any order
	size    int64       // their number, or -1; an estimate where at is nil
	closers []func()
}

func openSource(in Input) (*source, error) {
	r, err := in.Open()
	if err != nil {
		return nil, err
	}
	s := &source{Reader: bufio.NewReaderSize(r, 1<<16), name: in.Name, size: -1, closers: []func(){func() { r.Close() }}}
	if f, ok := r.(*os.File); ok {
		if info, err := f.Stat(); err == nil && info.Mode().IsRegular() {
			s.at, s.size = f, info.Size()
		}
	}
	if s.startsWith("\x1f\x8b") {
		z := &inflater{packed: counter{r: s.Reader}}
		if z.plain, err = gzip.NewReader(&z.packed); err != nil {
			s.close()
			return nil, fmt.Errorf("%s: the gzip data is cut short or damaged: %w", in.Name, err)
		}
		const usualRatio = 3
		s.Reader, s.at, s.size = bufio.NewReader(z), nil, max(-1, usualRatio*s.size)
	}
	return s, nil
}

// startsWith waits for no more bytes than it takes to tell.
func (s *source) startsWith(magic string) bool {
	for n := range len(magic) {
		if head, err := s.Peek(n + 1); err != nil || head[n] != magic[n] { // an error comes again with the next read
			return false
		}
	}
	return true
}

// spool sets s.at, by way of a temporary file if need be.
func (s *source) spool() error {
	if s.at != nil {
		return nil
	}
	f, discard, err := scratchFile()
	if err != nil {
		return err
	}
	s.closers = append(s.closers, discard)
	s.at = f
	s.size, err = io.Copy(f, s.Reader)
	return err
}

// scratchFile returns a file that lasts until discard is called or, on Unix, the
// process ends.
func scratchFile() (f *os.File, discard func(), err error) {
	if f, err = os.CreateTemp("", "ppca-"); err != nil {
		return nil, nil, err
	}
	removed := os.Remove(f.Name()) == nil // Windows removes only a closed file
	return f, func() {
		if f.Close(); !removed {
			os.Remove(f.Name())
		}
	}, nil
}

func (s *source) close() {
	for _, f := range s.closers {
		f()
	}
	s.closers = nil
}

// decoder returns the decoder for the format of s.
func (s *source) decoder(opt *Options) (decoder, error) {
	switch {
	case s.startsWith("\x93NUMPY"):
		return openNpy(s, opt)
	case s.startsWith("PAR1\x15"):
		return openParquet(s, opt)
	case s.startsWith("PK\x03\x04"):
		return openWorkbook(s, opt)
	case s.startsWith("\xd0\xcf\x11\xe0"):
		return nil, errors.New("this is an old or encrypted Excel workbook: save it as .xlsx or CSV")
	}
	return openText(s, opt, false)
}

// errExpansion is the refusal of a compression bomb.
var errExpansion = fmt.Errorf("the compressed data expands more than %d-fold, which is over the limit", maxExpansion)

// expansionLimit returns the number of bytes that packed ones may yield.
func expansionLimit(packed int64) int64 { return max(freeBytes, maxExpansion*packed) }

// An inflater decompresses gzip data within the limit on expansion.
type inflater struct {
	packed  counter
	plain   io.Reader
	yielded int64
}

func (z *inflater) Read(p []byte) (int, error) {
	n, err := z.plain.Read(p)
	if z.yielded += int64(n); z.yielded > expansionLimit(z.packed.n) {
		return n, fmt.Errorf("%w; if it is genuine, decompress it first", errExpansion)
	}
	if err != nil && !errors.Is(err, io.EOF) {
		err = fmt.Errorf("the gzip data is cut short or damaged: %w", err)
	}
	return n, err
}

type counter struct {
	r io.Reader
	n int64
}

func (c *counter) Read(p []byte) (int, error) {
	n, err := c.r.Read(p)
	c.n += int64(n)
	return n, err
}

// damaged, when deferred, turns a library's panic on a bad file into an error.
func damaged(format string, err *error) {
	if cause := recover(); cause != nil {
		*err = fmt.Errorf("the %s file is damaged: %v", format, cause)
	}
}
