package ppca

import (
	"bytes"
	"context"
	"encoding/binary"
	"encoding/gob"
	"errors"
	"fmt"
	"hash/crc32"

	"github.com/goppca/goppca/backend"
	"github.com/goppca/goppca/internal/parallel"
	"github.com/goppca/goppca/ppca/internal/rows"
	"github.com/goppca/goppca/ppca/internal/spectrum"
)

// This file holds what Moments and Sums share.

// engine fills in the defaults of a backend and a number of workers.
func engine(be backend.Backend, workers int) (backend.Backend, int) {
	if be == nil {
		be = backend.Default()
	}
	return be, parallel.Workers(workers)
}

// An intake gathers small blocks into batches that are worth a product.
type intake struct{ rows.Buffer }

// A sink takes in all the rows of a chunk, or fails and takes in none.
type sink func(context.Context, rows.Chunk) error

// add passes c to take, now or as part of a later batch. Rows that are to wait
// are checked first, so that a fault is reported by the call that brought it.
func (in *intake) add(ctx context.Context, c rows.Chunk, batch int, allowHoles bool, take sink) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	if c.N >= batch {
		return take(ctx, c)
	}
	if missing, err := c.Check(0, c.N); err != nil {
		return err
	} else if missing > 0 && !allowHoles {
		return spectrum.ErrMissing
	}
	if in.Len() >= batch {
		if err := in.flush(ctx, c.D, take); err != nil {
			return err
		}
	}
	in.Hold(c, 2*batch)
	return nil
}

// flush passes the waiting rows, which have d features, to take.
func (in *intake) flush(ctx context.Context, d int, take sink) error {
	if in.Len() == 0 {
		return nil
	}
	err := take(ctx, in.Chunk(d))
	if err == nil {
		in.Clear()
	}
	return err
}

// partsVersion changes whenever the layout or the meaning of any sums does.
const partsVersion = 1

func partHeader(kind string) []byte { return []byte("goppca " + kind + "\n") }

// encode returns a header, the version in one byte, the state as a gob, and the
// CRC-32 of all that.
func encode(kind string, state any) ([]byte, error) {
	b := bytes.NewBuffer(append(partHeader(kind), partsVersion))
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
	case len(body) > 0 && body[0] != partsVersion:
		err = fmt.Errorf("the data has version %d, and this release reads version %d", body[0], partsVersion)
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
