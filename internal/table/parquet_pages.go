package table

import (
	"fmt"
	"math"

	"github.com/parquet-go/parquet-go"
)

// A pageReader goes through the pages of one column of a row group, by each or
// by readFloats but not both.
type pageReader struct {
	leaf  int
	pages parquet.Pages
	page  parquet.Page
	left  int // cells in page

	values parquet.ValueReader // of page

	// What is left of page, for readFloats.
	present []byte  // 0 for a null; nil where there are none
	indices []int32 // into the floats; nil where those are in order
	doubles []float64
	singles []float32
}

func (r *pageReader) start(g parquet.RowGroup) {
	r.stop()
	r.pages = g.ColumnChunks()[r.leaf].Pages()
}

func (r *pageReader) stop() {
	if r.pages != nil {
		parquet.Release(r.page)
		r.pages.Close()
	}
	*r = pageReader{leaf: r.leaf}
}

// turn moves to the next page.
func (r *pageReader) turn() error {
	parquet.Release(r.page)
	*r = pageReader{leaf: r.leaf, pages: r.pages}
	page, err := r.pages.ReadPage()
	if err != nil {
		return endsEarly(err)
	}
	r.page, r.left = page, int(page.NumValues())
	return nil
}

func endsEarly(err error) error {
	return fmt.Errorf("the Parquet file is damaged: a column ends early: %w", cutShort(err))
}

// each calls f on the next len(buf) values, reading them through buf.
func (r *pageReader) each(buf []parquet.Value, f func(i int, v parquet.Value) error) error {
	for done := 0; done < len(buf); {
		if r.left == 0 {
			if err := r.turn(); err != nil {
				return err
			}
			r.values = r.page.Values()
			continue
		}
		got, err := r.values.ReadValues(buf[:min(r.left, len(buf)-done)])
		if got == 0 {
			return endsEarly(err)
		}
		for i, v := range buf[:got] {
			if err := f(done+i, v); err != nil {
				return err
			}
		}
		done, r.left = done+got, r.left-got
	}
	return nil
}

// readFloats puts the next n floats or doubles in out, stride apart, straight
// from the pages' storage.
func (r *pageReader) readFloats(out []float64, n, stride int) error {
	for n > 0 {
		if r.left == 0 {
			if err := r.turn(); err != nil {
				return err
			}
			r.exposeFloats()
		}
		m := min(n, r.left)
		if r.singles != nil {
			r.singles = spread(r, r.singles, out, m, stride)
		} else {
			r.doubles = spread(r, r.doubles, out, m, stride)
		}
		out, n, r.left = out[min(m*stride, len(out)):], n-m, r.left-m
	}
	return nil
}

func (r *pageReader) exposeFloats() {
	data := r.page.Data()
	if r.page.NumNulls() > 0 {
		r.present = r.page.DefinitionLevels()
	}
	kind := r.page.Type().Kind()
	if dict := r.page.Dictionary(); dict != nil {
		r.indices, data, kind = data.Int32(), dict.Page().Data(), dict.Page().Type().Kind()
	}
	if kind == parquet.Float {
		r.singles = data.Float()
	} else {
		r.doubles = data.Double()
	}
}

// spread writes n cells to out, and returns the floats that later cells need.
func spread[T float32 | float64](r *pageReader, floats []T, out []float64, n, stride int) []T {
	present, indices, used := r.present, r.indices, 0
	for i := range n {
		switch {
		case present != nil && present[i] == 0:
			out[i*stride] = math.NaN()
			continue
		case indices != nil:
			out[i*stride] = float64(floats[indices[used]])
		default:
			out[i*stride] = float64(floats[used])
		}
		used++
	}
	if present != nil {
		r.present = present[n:]
	}
	if indices != nil {
		r.indices = indices[used:]
		return floats
	}
	return floats[used:]
}
