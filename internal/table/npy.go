package table

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"math"
	"os"
	"slices"
	"strings"

	"codeberg.org/sbinet/npyio/npy"
)

var errCutShort = errors.New("the file is cut short")

// cutShort names the cause of a read that came up short.
func cutShort(err error) error {
	if errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) {
		return errCutShort
	}
	return err
}

func openNpy(s *source, opt *Options) (decoder, error) {
	h, offset, err := readNpyHeader(s)
	if err != nil {
		return nil, err
	}
	a := &arrayDecoder{name: s.name, release: s.close, workers: opt.Workers, byColumn: h.Descr.Fortran}
	if a.element, err = npyElement(strings.Trim(h.Descr.Type, `'"`)); err != nil {
		return nil, err
	}
	switch shape := h.Descr.Shape; {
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
	if err := a.locate(s, offset); err != nil {
		return nil, err
	}
	a.contents = contents{form: "npy", rows: int64(a.n), profiles: numericProfiles(a.d)}
	if s.at == nil {
		a.contents.rows = -1 // the header's word alone reserves no memory
	}
	return a, nil
}

func numericProfiles(d int) []profile { return slices.Repeat([]profile{{tally: tally{numbers: 1}}}, d) }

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

// readNpyHeader returns the header and its length. The library trusts the
// length that a file states, so it is given only bytes that are there.
func readNpyHeader(s *source) (h npy.Header, length int64, err error) {
	defer damaged(".npy", &err)
	const maxHeader = 1 << 16
	head, err := s.Peek(12)
	if err != nil {
		return h, 0, cutShort(err)
	}
	if length = 10 + int64(binary.LittleEndian.Uint16(head[8:])); head[6] > 1 {
		length = 12 + int64(binary.LittleEndian.Uint32(head[8:]))
	}
	if length > maxHeader {
		return h, 0, fmt.Errorf("the .npy header claims %d bytes, which is over the limit of %d", length, maxHeader)
	}
	raw := make([]byte, length)
	if _, err := io.ReadFull(s, raw); err != nil {
		return h, 0, cutShort(err)
	}
	if raw[6] == 3 { // version 2 with UTF-8 field names, which plain arrays lack
		raw[6] = 2
	}
	r, err := npy.NewReader(bytes.NewReader(raw))
	if err != nil {
		return h, 0, fmt.Errorf("the .npy header is damaged: %w", err)
	}
	return r.Header, length, nil
}

// npyElement returns the element that a NumPy type such as "<f8" describes.
func npyElement(descr string) (element, error) {
	if len(descr) == 3 && strings.Contains("<>|", descr[:1]) {
		e := element{size: int(descr[2] - '0'), decode: littleEndianDecoders[descr[1:]]}
		e.native = descr[1:] == "f8" && (descr[0] == '<') == littleEndian
		if decode := e.decode; decode != nil && descr[0] == '>' {
			e.decode = func(dst []float64, src []byte) {
				for one := range slices.Chunk(src, e.size) {
					slices.Reverse(one)
				}
				decode(dst, src)
			}
		}
		if e.decode != nil {
			return e, nil
		}
	}
	return element{}, fmt.Errorf("the array has type %s; save it as float64, float32 or integers", quote(descr))
}

var littleEndianDecoders = map[string]func(dst []float64, src []byte){
	"f8": func(dst []float64, src []byte) {
		for i := range dst {
			dst[i] = math.Float64frombits(binary.LittleEndian.Uint64(src[8*i:]))
		}
	},
	"f4": func(dst []float64, src []byte) {
		for i := range dst {
			dst[i] = float64(math.Float32frombits(binary.LittleEndian.Uint32(src[4*i : 4*i+4])))
		}
	},
	"f2": func(dst []float64, src []byte) {
		for i := range dst {
			dst[i] = halfFloat(src[2*i:])
		}
	},
	"b1": decode8[uint8],
	"u1": decode8[uint8], "u2": decode16[uint16], "u4": decode32[uint32], "u8": decode64[uint64],
	"i1": decode8[int8], "i2": decode16[int16], "i4": decode32[int32], "i8": decode64[int64],
}

// halfFloat decodes a little-endian 16-bit float. npyio's own conversion is wrong
// for subnormal numbers.
func halfFloat(b []byte) float64 {
	exp, fraction := int(b[1]>>2&31), float64(int(b[1]&3)<<8|int(b[0]))
	x := math.Ldexp(1024+fraction, exp-25)
	switch {
	case exp == 0:
		x = math.Ldexp(fraction, -24)
	case exp == 31 && fraction == 0:
		x = math.Inf(1)
	case exp == 31:
		x = math.NaN()
	}
	return math.Copysign(x, float64(int8(b[1])))
}

func decode8[T int8 | uint8](dst []float64, src []byte) {
	for i := range dst {
		dst[i] = float64(T(src[i]))
	}
}

func decode16[T int16 | uint16](dst []float64, src []byte) {
	for i := range dst {
		dst[i] = float64(T(binary.LittleEndian.Uint16(src[2*i:])))
	}
}

func decode32[T int32 | uint32](dst []float64, src []byte) {
	for i := range dst {
		dst[i] = float64(T(binary.LittleEndian.Uint32(src[4*i:])))
	}
}

func decode64[T int64 | uint64](dst []float64, src []byte) {
	for i := range dst {
		dst[i] = float64(T(binary.LittleEndian.Uint64(src[8*i:])))
	}
}
