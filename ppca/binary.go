package ppca

import (
	"bytes"
	"encoding/binary"
	"encoding/gob"
	"errors"
	"fmt"
	"hash/crc32"
)

// This file holds the binary format of Moments, Sums and Monitor.

// version returns that of a kind's format, which rises whenever its layout or
// meaning changes. Every earlier version is read: each only lacks fields.
func version(kind string) byte {
	if kind == "sums" {
		return 2 // a step may have uncertain coefficients, and ask for observed cells alone
	}
	return 1
}

func partHeader(kind string) []byte { return []byte("goppca " + kind + "\n") }

// encode returns a header, the version in one byte, the state as a gob, and the
// CRC-32 of all that.
func encode(kind string, state any) ([]byte, error) {
	b := bytes.NewBuffer(append(partHeader(kind), version(kind)))
	if err := gob.NewEncoder(b).Encode(state); err != nil {
		return nil, fmt.Errorf("ppca: saving the %s: %w", kind, err)
	}
	return binary.BigEndian.AppendUint32(b.Bytes(), crc32.ChecksumIEEE(b.Bytes())), nil
}

// decode undoes encode, and then asks valid about the state.
func decode(kind string, data []byte, state any, valid func() bool) (err error) {
	body, ok := bytes.CutPrefix(data, partHeader(kind))
	end := len(data) - crc32.Size
	switch {
	case !ok:
		err = errors.New("the data is of another kind")
	case len(body) > 0 && (body[0] == 0 || body[0] > version(kind)):
		err = fmt.Errorf("the data has version %d, and this release reads up to version %d", body[0], version(kind))
	case len(body) <= crc32.Size || crc32.ChecksumIEEE(data[:end]) != binary.BigEndian.Uint32(data[end:]):
		err = errors.New("the data is cut short or damaged")
	default:
		if err = gob.NewDecoder(bytes.NewReader(body[1 : len(body)-crc32.Size])).Decode(state); err == nil && !valid() {
			err = errors.New("the data has impossible shapes or values")
		}
	}
	if err != nil {
		return fmt.Errorf("ppca: loading the %s: %w", kind, err)
	}
	return nil
}
