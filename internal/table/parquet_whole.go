package table

import (
	"cmp"
	"context"
	"errors"
	"math"
	"slices"
	"sync/atomic"

	"gonum.org/v1/gonum/mat"

	"github.com/goppca/goppca/internal/parallel"
	"github.com/goppca/goppca/matrix"
)

// This file reads whole Parquet files a column of a row group at a time, so that a
// worker holds one dictionary and one page, and decodes straight into the table.

// errLayout ends such a reading at an input that it does not suit.
var errLayout = errors.New("the inputs differ in layout")

// readParquet is ReadUpTo for Parquet files. It returns nil for any other table.
func (r *Reader) readParquet(ctx context.Context, cells int64) (b *Block, err error) {
	d, ok := r.dec.(*parquetDecoder)
	if !ok || d.group > 0 {
		return nil, nil
	}
	rows := d.meta.NumRows
	for _, in := range r.inputs[r.next:] {
		more, ok := parquetRows(in, r.opt.Trusted)
		if rows += more; !ok {
			return nil, nil
		}
	}
	start, kind := r.Mark(), d.narrowest(r.targets)
	if r.missing != nil && kind != "f4" {
		kind = "f8"
	}
	for ; ; kind = "f8" {
		b, err = map[string]func(context.Context, *Reader, int, int64) (*Block, error){
			"f8": readFields[float64], "f4": readFields[float32], "i1": readFields[int8], "u1": readFields[uint8], "i2": readFields[int16], "u2": readFields[uint16],
		}[kind](ctx, r, int(rows), cells)
		if !errors.Is(err, errWiden) && !errors.Is(err, errLayout) {
			return b, err
		}
		if r.Mark() != start {
			if r.Seek(start); r.advance() != nil {
				return nil, errChanged
			}
		}
		if errors.Is(err, errLayout) {
			return nil, nil
		}
	}
}

// parquetRows returns the rows that a footer states, if the input has one.
func parquetRows(in Input, trusted bool) (rows int64, ok bool) {
	s, err := openSource(in, trusted)
	if err != nil {
		return 0, false // the reading proper will report it
	}
	defer s.close()
	if s.at == nil {
		return 0, false
	}
	meta, err := readFooter(s)
	if err != nil {
		return 0, false
	}
	return meta.NumRows, true
}

// narrowest returns the least type that holds the features, going by their stored
// types and, for integers, by the file's statistics.
func (d *parquetDecoder) narrowest(to []target) string {
	single, bounds := true, []float64{0, 0}
	for i := range d.fields {
		f := &d.fields[i]
		if to[f.column].feature < 0 {
			continue
		}
		single = single && (f.kind == "f4" || f.kind == "f2")
		for g := range d.meta.RowGroups {
			s := &d.meta.RowGroups[g].Columns[f.leaf].MetaData.Statistics
			var x [2]float64
			if f.decode == nil || f.kind[0] == 'f' || s.NullCount > 0 || len(s.MinValue) != f.size || len(s.MaxValue) != f.size {
				bounds[1] = math.Inf(1)
				break
			}
			f.decode(x[:], slices.Concat(s.MinValue, s.MaxValue))
			bounds[0], bounds[1] = min(bounds[0], x[0]), max(bounds[1], x[1])
		}
	}
	switch {
	case single:
		return "f4"
	case holds[uint8](bounds):
		return "u1"
	case holds[int8](bounds):
		return "i1"
	case holds[int16](bounds):
		return "i2"
	case holds[uint16](bounds):
		return "u2"
	}
	return "f8"
}

func holds[T matrix.Element](values []float64) bool {
	_, exact := narrow[T](nil, values, nil)
	return exact
}

// wanted returns the fields that are features, unless some are of another width
// than the given one or only in part features, or need watching.
func (d *parquetDecoder) wanted(to []target, width int) (fields []int, ok bool) {
	runs := featureRuns(to)
	for i := range d.fields {
		f := &d.fields[i]
		if !slices.ContainsFunc(to[f.column:f.column+f.width], func(t target) bool { return t.feature >= 0 }) {
			continue
		}
		if f.width != width || width > 1 && runs[f.column] != width || to[f.column].watch != nil && f.why != "" {
			return nil, false
		}
		fields = append(fields, i)
	}
	return fields, true
}

// A tiling holds n rows of d cells in tiles of so many rows. In a tile, the cells of
// each field are together, in the order of their rows.
type tiling[T matrix.Element] struct {
	values     []T
	n, d, tile int
	width      int // of every field: 1, or d for a table of vectors
}

// run returns the cells of the field that starts at feature j, from row lo to row hi
// or the end of its tile.
func (t *tiling[T]) run(j, lo, hi int) []T {
	top := lo - lo%t.tile
	height := min(t.tile, t.n-top)
	return t.values[top*t.d+j*height:][(lo-top)*t.width : (min(hi, top+height)-top)*t.width]
}

// untile puts the cells in the order of rows.
func (t *tiling[T]) untile(workers int) {
	tiles := (t.n + t.tile - 1) / t.tile
	parallel.Do(min(workers, tiles), func(w int) {
		var buf []T
		for i, end := parallel.Span(tiles, min(workers, tiles), w); i < end; i++ {
			tile := t.values[i*t.tile*t.d : min(t.n, (i+1)*t.tile)*t.d]
			buf = append(buf[:0], tile...)
			transposeCells(tile, buf, t.d)
		}
	})
}

// transposeCells sets dst, whose rows have d cells, from src, which has d rows.
func transposeCells[T any](dst, src []T, d int) {
	n, j := len(src)/d, 0
	for ; j+4 <= d; j += 4 {
		s0, s1, s2, s3 := src[j*n:][:n], src[(j+1)*n:][:n], src[(j+2)*n:][:n], src[(j+3)*n:][:n]
		for i := range s0 {
			out := dst[i*d+j : i*d+j+4 : i*d+j+4]
			out[0], out[1], out[2], out[3] = s0[i], s1[i], s2[i], s3[i]
		}
	}
	for ; j < d; j++ {
		for i, x := range src[j*n:][:n] {
			dst[i*d+j] = x
		}
	}
}

// readFields reads the rest of the inputs, which have n rows, as cells of type T.
//
// The library multiplies float64 as quickly by columns as by rows, so that is one
// tile, and is handed over as a transpose. Its narrow kernels want rows.
func readFields[T matrix.Element](ctx context.Context, r *Reader, n int, cells int64) (*Block, error) {
	const tileCells, leastTile = 1 << 17, 256 // a tile stays in the cache, and a run outweighs the call that reads it
	b := &Block{Width: len(r.schema.features)}
	t := &tiling[T]{n: n, d: b.Width, tile: n, width: 1}
	if _, ok := r.dec.(*parquetDecoder).wanted(r.targets, 1); !ok {
		t.width = t.d
	} else if kindOf[T]() != "f8" {
		t.tile = max(leastTile, tileCells/t.d)
	}
	if cells = roomFor[T](cells); int64(n) > cells/int64(t.d) {
		return nil, r.tooLarge(cells)
	}
	t.values = uncleared[T](n * t.d)
	filled := make([]atomic.Bool, t.d)
	for r.dec != nil {
		d := r.dec.(*parquetDecoder)
		if err := readFile(ctx, r, d, t, filled); err != nil {
			return nil, cmp.Or(ctx.Err(), located(d.src.name, err))
		}
		b.origins = append(b.origins, origin{b.Rows, d.src.name, "row", 1})
		if b.Rows, r.rows = b.Rows+int(d.meta.NumRows), r.rows+d.meta.NumRows; r.opt.Progress != nil {
			r.opt.Progress(r.rows)
		}
		for r.Close(); r.dec == nil && r.next < len(r.inputs); {
			if err := r.advance(); err != nil && !errors.Is(err, ErrNoRows) {
				return nil, err
			}
		}
	}
	if r.lastRows = r.rows; b.Rows != n {
		return nil, errChanged
	}
	for j := range filled {
		r.filled[j] = filled[j].Load()
	}
	keep, err := r.prune()
	if err != nil {
		return nil, err
	}
	b.Width = len(keep)
	b.stored, err = t.view(keep, r.opt.Workers)
	if err == nil {
		r.survey(b)
	}
	return b, err
}

// view returns the matrix of the listed features.
func (t *tiling[T]) view(keep []int, workers int) (mat.Matrix, error) {
	wide, ok := any(t.values).([]float64)
	switch {
	case ok && t.width == 1:
		for to, from := range keep {
			if to != from {
				copy(t.run(to, 0, t.n), t.run(from, 0, t.n))
			}
		}
		return mat.NewDense(len(keep), t.n, wide[:len(keep)*t.n]).T(), nil
	case ok:
		return mat.NewDense(t.n, len(keep), keepColumns(wide, t.d, keep)), nil
	case t.width == 1:
		t.untile(workers)
	}
	return matrix.Dense(t.n, len(keep), keepColumns(t.values, t.d, keep))
}

// readFile puts the rows of d in t after those that r has read, and notes which
// features have a value.
func readFile[T matrix.Element](ctx context.Context, r *Reader, d *parquetDecoder, t *tiling[T], filled []atomic.Bool) error {
	fields, ok := d.wanted(r.targets, t.width)
	groups, first := d.meta.RowGroups, int(r.rows)
	if !ok {
		return errLayout
	} else if first+int(d.meta.NumRows) > t.n {
		return errChanged
	}
	type task struct{ field, group, first, lo, hi int } // rows [lo, hi) of a group, whose first is that of the table
	var tasks []task
	for _, i := range fields {
		at := first
		for g := range groups {
			const leastCells = 1 << 18 // that repay a worker for a second copy of the dictionary
			f, rows, parts := &d.fields[i], int(groups[g].NumRows), 1
			if f.decode != nil && groups[g].Columns[f.leaf].MetaData.NumValues == int64(rows*t.width) { // so a row's place is known
				parts = max(1, min(d.workers/(len(fields)*len(groups)), rows*t.width/leastCells, rows))
			}
			for part := range parts {
				lo, hi := parallel.Span(rows, parts, part)
				tasks = append(tasks, task{i, g, at, lo, hi})
			}
			at += rows
		}
	}
	d.src.unpacked.Store(0)
	readers := make([]pageReader, d.workers)
	return d.each(len(tasks), func(w, i int) error {
		k := tasks[i]
		f := d.borrow(&readers[w], k.field, w)
		f.start(&groups[k.group])
		j, err := r.targets[f.column].feature, cmp.Or(ctx.Err(), f.skip(k.lo*t.width))
		for row := k.first + k.lo; row < k.first+k.hi && err == nil; {
			out := t.run(j, row, k.first+k.hi)
			err = readField(d, f, out, row-first)
			blankMarks(out, r.missing)
			for e := range t.width {
				if !filled[j+e].Load() && anyValue(out[e:], t.width) {
					filled[j+e].Store(true)
				}
			}
			row += len(out) / t.width
		}
		return inColumn(f.parquetField, cmp.Or(err, f.checkEnd((groups[k.group].NumRows-int64(k.hi))*int64(t.width))))
	})
}

// readField is readFeature for any type of cell.
func readField[T matrix.Element](d *parquetDecoder, f *pageReader, out []T, before int) error {
	if wide, ok := any(out).([]float64); ok {
		return d.readFeature(f, wide, before, nil)
	} else if f.decode == nil {
		return errWiden
	}
	return readNumbers(f, out)
}
