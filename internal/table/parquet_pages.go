package table

import (
	"bytes"
	"fmt"
	"math"

	"github.com/parquet-go/parquet-go"
)

// A pageReader goes through the pages of one column of a row group, by each or
// by readNumbers but not both.
type pageReader struct {
	leaf  int
	pages parquet.Pages
	page  parquet.Page
	left  int // cells in page

	values parquet.ValueReader // of page
	spread func(out []float64) // converts the next cells of page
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

// each calls f on the next n values.
func (r *pageReader) each(n int, f func(i int, v parquet.Value) error) error {
	buf := make([]parquet.Value, min(n, tileRows))
	for done := 0; done < n; {
		if r.left == 0 {
			if err := r.turn(); err != nil {
				return err
			}
			r.values = r.page.Values()
			continue
		}
		got, err := r.values.ReadValues(buf[:min(r.left, len(buf), n-done)])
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

// readNumbers fills out straight from the pages' storage.
func (r *pageReader) readNumbers(out []float64) error {
	for len(out) > 0 {
		if r.left == 0 {
			if err := r.turn(); err != nil {
				return err
			}
			r.spread = pageSpreader(r.page)
		}
		n := min(len(out), r.left)
		r.spread(out[:n])
		out, r.left = out[n:], r.left-n
	}
	return nil
}

func pageSpreader(page parquet.Page) func(out []float64) {
	var (
		present []byte
		indices []int32
	)
	if page.NumNulls() > 0 {
		present = page.DefinitionLevels()
	}
	data := page.Data()
	if dict := page.Dictionary(); dict != nil {
		page = dict.Page()
		indices, data = data.Int32(), page.Data()
	}
	switch page.Type().Kind() {
	case parquet.Float:
		return spreader(data.Float(), indices, present)
	case parquet.Int32:
		return spreader(data.Int32(), indices, present)
	case parquet.Int64:
		return spreader(data.Int64(), indices, present)
	}
	return spreader(data.Double(), indices, present)
}

// spreader returns a function that delivers successive cells of a page. indices,
// unless nil, select the values. present, unless nil, has a 0 for each null and
// a 1 for each value.
func spreader[T float32 | float64 | int32 | int64](values []T, indices []int32, present []byte) func(out []float64) {
	return func(out []float64) {
		n := len(out)
		if present != nil {
			n -= bytes.Count(present[:n], []byte{0})
		}
		if from := values; indices != nil {
			for i, index := range indices[:n] {
				out[i] = float64(from[index])
			}
			indices = indices[n:]
		} else {
			for i, x := range from[:n] {
				out[i] = float64(x)
			}
			values = from[n:]
		}
		if present == nil {
			return
		}
		for i := len(out) - 1; i >= n; i-- { // move the values to their places, last first
			if present[i] == 0 {
				out[i] = math.NaN()
			} else {
				n--
				out[i] = out[n]
			}
		}
		present = present[len(out):]
	}
}
