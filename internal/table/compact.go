package table

import (
	"context"
	"errors"
	"io"
	"math"
	"reflect"
	"slices"

	"gonum.org/v1/gonum/mat"

	"github.com/goppca/goppca/matrix"
)

// This file reads tables into their own storage, for Options.Compact.

// errWiden ends a compact reading that meets rows which do not fit it.
var errWiden = errors.New("the inputs differ in type")

// storedKind returns the type that every feature of the open input is stored in, or "".
func (r *Reader) storedKind() (kind string) {
	for c, p := range r.dec.describe().profiles {
		if r.targets[c].feature < 0 {
			continue
		}
		if p.stored == "" || kind != "" && kind != p.stored {
			return ""
		}
		kind = p.stored
	}
	return kind
}

// staysSparse reports whether the open input can be delivered in compressed rows,
// which hold no labels and cannot mark an absent cell missing.
func (r *Reader) staysSparse() bool {
	_, sparse := r.dec.(*sparseDecoder)
	return sparse && r.opt.Compact && r.missing == nil && !r.givesLabels()
}

func (r *Reader) givesLabels() bool { return r.opt.Labels && r.schema.labels > 0 }

// readCompact is ReadUpTo in the table's own storage. It returns nil where that is
// float64, or where the inputs differ.
func (r *Reader) readCompact(ctx context.Context, cells int64) (b *Block, err error) {
	if !r.opt.Compact || r.dec == nil || len(r.inputs) > 1 && slices.ContainsFunc(r.inputs, func(in Input) bool { return !in.Replayable() }) {
		return nil, nil
	}
	if !r.givesLabels() {
		if b, err = r.readParquet(ctx, cells); b != nil || err != nil {
			return b, err
		}
	}
	read := map[string]func(context.Context, *Reader, int64) (*Block, error){
		"f2": readNarrow[float32], "f4": readNarrow[float32], "i1": readNarrow[int8], "u1": readNarrow[uint8], "i2": readNarrow[int16], "u2": readNarrow[uint16],
	}[r.storedKind()]
	if r.staysSparse() {
		read = readSparse
	} else if _, sparse := r.dec.(*sparseDecoder); sparse || read == nil {
		return nil, nil
	}
	if b, err = read(ctx, r, cells); errors.Is(err, errWiden) {
		r.Rewind()
		return nil, nil
	}
	return b, err
}

func readSparse(ctx context.Context, r *Reader, _ int64) (b *Block, err error) {
	b, kind := new(Block), r.storedKind()
	r.reset(b)
	b.sparse, b.whole = &csr{d: b.Width, starts: []int32{0}}, true
	for err == nil {
		err = errors.Join(ctx.Err(), r.appendTo(b))
	}
	if !errors.Is(err, io.EOF) || ctx.Err() != nil {
		return nil, err
	}
	b.stored, err = b.sparse.view(kind)
	b.sparse = nil
	return b, err
}

// roomFor returns the cells of type T that fit in the memory of so many float64.
func roomFor[T matrix.Element](cells int64) int64 {
	return min(maxCells, cells*8/int64(reflect.TypeFor[T]().Size()))
}

func readNarrow[T matrix.Element](ctx context.Context, r *Reader, cells int64) (*Block, error) {
	var code *T // for a missing integer: a mark, which the file can then no longer hold as a value
	for _, x := range r.missing {
		if float64(T(x)) == x && !math.IsNaN(float64(T(math.NaN()))) {
			code = new(T(x))
		}
	}
	all, rows := &Block{Width: len(r.schema.features)}, max(0, r.EstimateRows())
	if cells = roomFor[T](cells); rows > cells/int64(all.Width) {
		return nil, r.tooLarge(cells)
	}
	values := sliceOf[T](r.mapWhole(all))
	if values == nil {
		values = uncleared[T](int(min(rows*int64(all.Width), reserveCells)))[:0]
	}
	for b := new(Block); ; all.Rows += b.Rows {
		err := errors.Join(ctx.Err(), r.Read(b))
		if errors.Is(err, io.EOF) && ctx.Err() == nil {
			break
		} else if err != nil {
			return nil, err
		}
		var ok bool
		if values, ok = narrow(values, b.Values, code); !ok {
			return nil, errWiden
		} else if int64(len(values)) > cells {
			return nil, r.tooLarge(cells)
		}
		if all.Labels == nil {
			all.Labels = make([][]string, len(b.Labels))
		}
		for l, labels := range b.Labels {
			all.Labels[l] = append(all.Labels[l], labels...)
		}
		for _, o := range b.origins {
			o.row += all.Rows
			all.origins = append(all.origins, o)
		}
	}
	keep, err := r.prune()
	if err != nil {
		return nil, err
	}
	values, all.Width = keepColumns(values, all.Width, keep), len(keep)
	view, err := matrix.Dense(all.Rows, all.Width, values)
	if err == nil && code != nil {
		view = view.WithMissing(*code)
	}
	all.stored = view
	return all, err
}

// mapWhole returns the features of a table that is one large array laid out as a
// matrix is, without copying them, or else nil. It makes b a block of those rows,
// and the reader is then at its end.
func (r *Reader) mapWhole(b *Block) []byte {
	a, ok := r.dec.(*arrayDecoder)
	if !ok || len(r.inputs) > 1 || a.file == nil || a.done > 0 || a.n*a.d < blockCells || a.swapped || a.byColumn || a.element.kind == "f2" || !a.isDirect(r.targets) {
		return nil
	}
	if a.element.kind != "f8" && r.missing != nil {
		return nil
	}
	data := r.opt.Mappings.bytes(a.file, a.offset, a.n*a.d*a.element.size)
	if data == nil {
		return nil
	}
	b.Rows, b.origins, a.done, r.rows = a.n, []origin{{0, a.name, "row", 1}}, a.n, int64(a.n)
	if a.element.kind == "f8" {
		b.Values = sliceOf[float64](data)
		r.inspect(b, 0)
		return data
	}
	part := &Block{Width: a.d}
	for lo := 0; lo < a.n && slices.Contains(r.filled, false); lo += part.Rows {
		part.truncate(0)
		part.extend(min(a.n-lo, max(1, blockCells/8/a.d)))
		a.element.decode(part.Values, data[lo*a.d*a.element.size:])
		r.inspect(part, 0)
	}
	return data
}

// narrow appends src to dst, and reports whether that changed no value. NaN becomes
// code, unless that is nil.
func narrow[T matrix.Element](dst []T, src []float64, code *T) (_ []T, exact bool) {
	if len(src) > 0 && float64(T(src[0])) != src[0] && !math.IsNaN(src[0]) { // before any room is made
		return dst, false
	}
	dst = slices.Grow(dst, len(src))[:len(dst)+len(src)]
	out := dst[len(dst)-len(src):]
	for i, x := range src {
		switch out[i] = T(x); {
		case float64(out[i]) == x || math.IsNaN(float64(out[i])):
		case code != nil && math.IsNaN(x):
			out[i] = *code
		default:
			return dst, false
		}
	}
	return dst, true
}

// View returns the features in their own storage, which is that of Matrix unless
// the options are Compact. b must not be empty.
func (b *Block) View() mat.Matrix {
	if b.stored != nil {
		return b.stored
	}
	return b.Matrix()
}
