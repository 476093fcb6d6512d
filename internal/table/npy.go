package table

import (
	"cmp"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"math"
	"os"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

const npyMagic = "\x93NUMPY"

var errCutShort = errors.New("the file is cut short")

// cutShort names the cause of a read that came up short.
func cutShort(err error) error {
	if errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) {
		return errCutShort
	}
	return err
}

func openNpy(s *source, opt *Options) (*arrayDecoder, error) {
	h, err := readNpyHeader(s)
	if err != nil {
		return nil, err
	}
	a := &arrayDecoder{name: s.name, release: s.close, workers: opt.Workers, byColumn: h.byColumn}
	if a.element, a.swapped, err = h.element(); err != nil {
		return nil, err
	}
	switch shape := h.shape; {
	case len(shape) == 1: // one observation
		a.n, a.d = 1, shape[0]
	case len(shape) == 2:
		a.n, a.d = shape[0], shape[1]
	default:
		return nil, fmt.Errorf("the array has shape %v; reshape it to rows × features", shape)
	}
	if a.n < 1 || a.d < 1 {
		return nil, ErrNoRows
	}
	if a.d > maxColumns || int64(a.n) > math.MaxInt64/16/int64(a.d) {
		return nil, fmt.Errorf("the header claims a shape of %d × %d, which is over the limit of %d columns or any file's size", a.n, a.d, maxColumns)
	}
	if err := a.locate(s, h.length); err != nil {
		return nil, err
	}
	a.contents = contents{form: "npy", rows: int64(a.n), profiles: numericProfiles(a.d, a.element.kind)}
	if s.at == nil {
		a.contents.rows = -1 // the header's word alone reserves no memory
	}
	return a, nil
}

func numericProfiles(d int, stored string) []profile {
	return slices.Repeat([]profile{{tally: tally{numbers: 1}, stored: stored}}, d)
}

// locate sets a.data to the body of the array, which starts at offset.
func (a *arrayDecoder) locate(s *source, offset int64) error {
	if s.at == nil {
		if !a.byColumn {
			a.data, a.workers = &sequential{s, int64(a.n) * int64(a.d) * int64(a.element.size)}, 1
			return nil
		}
		if err := s.spool(); err != nil {
			return err
		}
		offset = 0
	}
	want, have := int64(a.n)*int64(a.d)*int64(a.element.size), s.size-offset
	if have < want {
		return fmt.Errorf("%w: a shape of %d × %d needs %d bytes, and there are %d", errCutShort, a.n, a.d, want, have)
	}
	if have > want {
		return errAfterArray
	}
	a.data, a.offset = io.NewSectionReader(s.at, offset, want), offset
	a.file, _ = s.at.(*os.File)
	return nil
}

var errAfterArray = errors.New("more data follows the array; save each array in a file of its own")

// sequential serves the reads, in order, of a stream of known length.
type sequential struct {
	s    *source
	size int64
}

func (q *sequential) ReadAt(p []byte, offset int64) (int, error) {
	n, err := io.ReadFull(q.s, p)
	if err != nil || offset+int64(n) < q.size {
		return n, err
	}
	// Reaching the end is what makes gzip verify its checksum.
	if _, err = q.s.ReadByte(); errors.Is(err, io.EOF) {
		return n, nil
	} else if err == nil {
		err = errAfterArray
	}
	return 0, err
}

// An npyHeader describes an array.
type npyHeader struct {
	descr    string
	byColumn bool
	shape    []int
	length   int64 // of the header, in bytes
}

// The header is a Python dictionary, whose order and spacing are free.
var (
	npyDescr = regexp.MustCompile(`["']descr["']\s*:\s*(?:["']([^"']*)["']|\[)`)
	npyOrder = regexp.MustCompile(`["']fortran_order["']\s*:\s*(True|False)`)
	npyShape = regexp.MustCompile(`["']shape["']\s*:\s*\(((?:\s*\d+L?\s*,)*(?:\s*\d+L?)?\s*)\)`)
)

func readNpyHeader(r io.Reader) (h npyHeader, err error) {
	const maxHeader = 1 << 16
	var head [12]byte
	if _, err := io.ReadFull(r, head[:]); err != nil {
		return h, cutShort(err)
	}
	start := 10
	if h.length = 10 + int64(binary.LittleEndian.Uint16(head[8:])); head[6] > 1 {
		start, h.length = 12, 12+int64(binary.LittleEndian.Uint32(head[8:]))
	}
	switch {
	case string(head[:6]) != npyMagic || head[6] > 3:
		return h, errors.New("this is no array of .npy versions 1 to 3")
	case h.length > maxHeader:
		return h, fmt.Errorf("the .npy header claims %d bytes, which is over the limit of %d", h.length, maxHeader)
	}
	raw := append(head[:], make([]byte, max(0, h.length-12))...)
	if _, err := io.ReadFull(r, raw[12:]); err != nil {
		return h, cutShort(err)
	}
	text := string(raw[start:])
	descr, order, shape := npyDescr.FindStringSubmatch(text), npyOrder.FindStringSubmatch(text), npyShape.FindStringSubmatch(text)
	if descr == nil || order == nil || shape == nil {
		return h, fmt.Errorf("the .npy header is damaged: %s", quote(strings.TrimSpace(text)))
	}
	h.descr, h.byColumn = cmp.Or(descr[1], "record"), order[1] == "True"
	for _, size := range digits.FindAllString(shape[1], -1) {
		n, _ := strconv.Atoi(size) // the greatest int, if it is too large
		h.shape = append(h.shape, n)
	}
	return h, nil
}

// element returns the array's type, and whether its highest byte comes first.
func (h npyHeader) element() (e element, swapped bool, err error) {
	e, ok := elements[strings.TrimLeft(h.descr, "<>|=")]
	if !ok {
		return e, false, fmt.Errorf("the array has type %s; save it as float64, float32 or integers", quote(h.descr))
	}
	return e, h.descr[0] == '>' && e.size > 1, nil
}

// swap reverses the bytes of each element.
func (e element) swap(raw []byte) {
	for one := range slices.Chunk(raw, e.size) {
		slices.Reverse(one)
	}
}
