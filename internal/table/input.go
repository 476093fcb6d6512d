package table

import (
	"bufio"
	"compress/bzip2"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"math"
	"os"
	"sync/atomic"

	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/zstd"
)

// An Input is a file or a stream that holds a table. Its format is told from
// its first bytes, never from its name.
type Input struct {
	Name string // for messages

	// Open starts a reading from the first byte. A regular *os.File has a known
	// size and is read in parallel.
	Open func() (io.ReadCloser, error)

	path       string      // where it is a file
	partitions []partition // of the folders that it was found in
}

// File returns the input at path.
func File(path string) Input {
	return Input{Name: path, Open: func() (io.ReadCloser, error) { return os.Open(path) }, path: path}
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
	name     string
	at       io.ReaderAt  // the same bytes, where they can be read in any order
	size     int64        // their number, or -1; an estimate where at is nil
	unpacked atomic.Int64 // bytes that its compressed parts have yielded
	trusted  bool         // Options.Trusted
	closers  []func()
}

func openSource(in Input, trusted bool) (*source, error) {
	r, err := in.Open()
	if err != nil {
		return nil, err
	}
	s := &source{Reader: bufio.NewReaderSize(r, 1<<16), name: in.Name, trusted: trusted, size: -1, closers: []func(){func() { r.Close() }}}
	if f, ok := r.(*os.File); ok {
		if info, err := f.Stat(); err == nil && info.Mode().IsRegular() {
			s.at, s.size = f, info.Size()
		}
	}
	for _, p := range packings {
		if !s.startsWith(p.magic) {
			continue
		}
		z := &inflater{name: p.name, packed: counter{r: s.Reader}, limit: s.expansionLimit}
		if z.plain, err = p.open(&z.packed); err != nil {
			s.close()
			return nil, fmt.Errorf("%s: the %s data is cut short or damaged: %w", in.Name, p.name, err)
		}
		const usualRatio = 3
		s.Reader, s.at, s.size = bufio.NewReader(z), nil, max(-1, usualRatio*s.size)
		break
	}
	return s, nil
}

// packings are the kinds of compression that are read.
var packings = []struct {
	name, magic string
	open        func(io.Reader) (io.Reader, error)
}{
	{"gzip", "\x1f\x8b", func(r io.Reader) (io.Reader, error) { return gzip.NewReader(r) }},
	{"zstd", "\x28\xb5\x2f\xfd", func(r io.Reader) (io.Reader, error) { // one worker starts no goroutine, so needs no closing
		return zstd.NewReader(r, zstd.WithDecoderConcurrency(1))
	}},
	{"bzip2", "BZh?1AY&SY", func(r io.Reader) (io.Reader, error) { return bzip2.NewReader(r), nil }},
}

// startsWith waits for no more bytes than it takes to tell. A ? in magic is any byte.
func (s *source) startsWith(magic string) bool {
	for n := range len(magic) {
		if head, err := s.Peek(n + 1); err != nil || head[n] != magic[n] && magic[n] != '?' { // an error comes again with the next read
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
func (s *source) decoder(opt *Options) (d decoder, err error) {
	switch {
	case s.startsWith(npyMagic):
		d, err = openNpy(s, opt)
	case s.startsWith("PAR1\x15"):
		d, err = openParquet(s, opt)
	case s.startsWith("PK\x03\x04"):
		d, err = openZip(s, opt)
	case s.startsWith("%%MatrixMarket"), s.startsWith("%MatrixMarket"):
		d, err = openMatrixMarket(s)
	default:
		d, err = openText(s, opt, false)
	}
	if _, text := d.(*textDecoder); !text && binary.NativeEndian.Uint16([]byte{1, 0}) != 1 {
		err = errors.New("only text is read on a big-endian machine")
	}
	if err != nil {
		return nil, err
	}
	return d, nil
}

// errExpansion is the refusal of a compression bomb.
var errExpansion = fmt.Errorf("the compressed data expands more than %d-fold, which is over the limit; if you know the file to be sound, give --trusted", maxExpansion)

// expansionLimit returns the number of bytes that packed ones may yield.
func (s *source) expansionLimit(packed int64) int64 {
	if s.trusted {
		return math.MaxInt64
	}
	return max(freeBytes, maxExpansion*packed)
}

// An inflater decompresses data within the limit on expansion.
type inflater struct {
	name    string
	limit   func(packed int64) int64
	packed  counter
	plain   io.Reader
	yielded int64
}

func (z *inflater) Read(p []byte) (int, error) {
	n, err := z.plain.Read(p)
	if z.yielded += int64(n); z.yielded > z.limit(z.packed.n) {
		return n, errExpansion
	}
	if err != nil && !errors.Is(err, io.EOF) {
		err = fmt.Errorf("the %s data is cut short or damaged: %w", z.name, err)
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
