package table

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"math"
	"slices"

	"github.com/goppca/goppca/internal/parallel"
	"github.com/goppca/goppca/internal/table/number"
	"github.com/goppca/goppca/matrix"
)

// A Reader reads inputs as one table. It is not safe for concurrent use.
type Reader struct {
	inputs      []Input
	opt         Options
	schema      *schema
	schemaInput int // the input that gave it, from 1
	form        string
	guess       int64     // the rows of the first input
	missing     []float64 // the numbers among opt.NA
	notes       []string
	hints       []string // notes on what the first rows suggest…
	surveyed    bool     // …once they have been read

	next       int // the input to open once dec is finished
	dec        decoder
	targets    []target    // of its columns…
	shared     []target    // …and of its partitions,
	partitions []partition // which are these

	rows, lastRows int64  // read in this pass, and in the last complete one
	earlierRows    int64  // in the inputs before the latest
	filled         []bool // per feature: a value has been seen
}

// Open reads the start of the first input and settles the columns from it.
func Open(inputs []Input, opt Options) (*Reader, error) {
	opt.Workers = parallel.Workers(opt.Workers)
	r := &Reader{inputs: inputs, opt: opt}
	for _, text := range opt.NA {
		for _, point := range []byte{'.', ','} {
			if x, ok := (number.Style{Point: point, Grouped: opt.Decimal == point}).Parse([]byte(text)); ok {
				r.missing = append(r.missing, x, float64(float32(x)))
				break
			}
		}
	}
	if opt.Layout != nil {
		r.schema = opt.Layout.schema()
	}
	var empty error
	for r.dec == nil && r.next < len(inputs) {
		err := r.advance()
		if errors.Is(err, ErrNoRows) {
			empty = cmp.Or(empty, err)
		} else if err != nil {
			r.Close()
			return nil, err
		}
	}
	if r.schema == nil {
		return nil, empty
	}
	r.filled = make([]bool, len(r.schema.features))
	return r, nil
}

// advance opens the next input. One without rows gives ErrNoRows, and is passed.
func (r *Reader) advance() error {
	in := r.inputs[r.next]
	r.next, r.earlierRows = r.next+1, r.rows
	src, err := openSource(in, r.opt.Trusted)
	if err != nil {
		return err
	}
	opt := r.opt
	if r.dec, err = src.decoder(&opt); err != nil {
		src.close()
	} else if opt.Transpose {
		r.dec, err = transpose(r.dec, in.Name, &opt)
	}
	if errors.Is(err, ErrNoRows) && r.lastRows == 0 {
		r.notes = append(r.notes, in.Name+" has no rows")
	}
	if err != nil {
		return located(in.Name, err)
	}
	contents, partitions := r.dec.describe().withPartitions(in.partitions)
	if r.schema == nil {
		if r.schema, err = newSchema(contents, &opt); err != nil {
			return located(in.Name, err)
		}
		r.schemaInput = r.next
	}
	if r.form == "" {
		r.form, r.guess = contents.form, contents.rows
	}
	to, err := r.schema.targets(contents, r.next == r.schemaInput, &opt)
	if err != nil {
		return located(in.Name, err)
	}
	own := len(to) - len(partitions)
	r.targets, r.shared, r.partitions = to[:own], to[own:], partitions
	return nil
}

func located(input string, err error) error {
	if err == nil || errors.As(err, new(inputError)) {
		return err
	}
	return inputError{fmt.Errorf("%s: %w", input, err)}
}

// An inputError names its input already.
type inputError struct{ error }

func (e inputError) Unwrap() error { return e.error }

// Columns returns every column, in the order of the first input.
func (r *Reader) Columns() []Column { return r.schema.columns }

// Features returns the names of the features, in the order of a Block.
func (r *Reader) Features() []string { return r.schema.features }

// Layout returns the columns, for Options.Layout. They are final after Settle.
func (r *Reader) Layout() *Layout { return &Layout{slices.Clone(r.schema.columns), r.schema.named} }

// EstimateRows guesses the number of rows without reading further, taking the
// other inputs to be like the first. It returns -1 for a stream of unknown
// length, and the exact number once the table has been read through.
func (r *Reader) EstimateRows() int64 {
	if r.lastRows > 0 {
		return r.lastRows
	}
	if r.guess < 0 || len(r.inputs) == 1 {
		return r.guess
	}
	var first, all float64
	for i, in := range r.inputs {
		size := in.size()
		if size < 0 {
			return -1
		}
		if all += float64(size); i == max(0, r.schemaInput-1) {
			first = float64(size)
		}
	}
	return int64(math.Ceil(float64(r.guess) * all / max(first, 1)))
}

// Read replaces the contents of b with the next rows: at least one, and a few
// megabytes. After the last it returns io.EOF. A table without rows is an error.
// The rows of text before a fault come first, and the error with the next call.
func (r *Reader) Read(b *Block) error {
	r.reset(b)
	if !r.staysSparse() || len(r.inputs) > 1 {
		return r.appendTo(b)
	}
	kind := r.storedKind()
	b.sparse = &csr{d: b.Width, starts: []int32{0}}
	err := r.appendTo(b)
	if err == nil {
		b.stored, err = b.sparse.view(kind)
	}
	return err
}

func (r *Reader) reset(b *Block) {
	labels := 0
	if r.opt.Labels {
		labels = r.schema.labels
	}
	b.verbatim = r.opt.Verbatim
	b.reset(len(r.schema.features), labels)
}

func (r *Reader) appendTo(b *Block) error {
	first := b.Rows
	for b.Rows == first {
		if r.dec == nil {
			if r.next == len(r.inputs) {
				return r.finish()
			}
			if err := r.advance(); errors.Is(err, ErrNoRows) {
				continue
			} else if err != nil {
				return err
			}
		}
		name := r.inputs[r.next-1].Name
		if b.sparse != nil && !r.staysSparse() {
			return errWiden
		}
		if err := r.dec.read(b, r.targets); errors.Is(err, io.EOF) {
			r.keepNotes(name)
			r.Close()
		} else if err != nil {
			return located(name, err)
		}
	}
	for p, t := range r.shared {
		for i := first; i < b.Rows && t.label >= 0; i++ {
			b.Labels[t.label][i] = r.partitions[p].value
		}
	}
	r.rows += int64(b.Rows - first)
	if b.sparse == nil {
		r.inspect(b, first)
	}
	if r.opt.Progress != nil {
		r.opt.Progress(r.rows)
	}
	return nil
}

func (r *Reader) keepNotes(input string) {
	if r.lastRows > 0 {
		return
	}
	for _, note := range r.dec.describe().notes {
		if len(r.inputs) > 1 {
			note = input + ": " + note
		}
		r.notes = append(r.notes, note)
	}
}

func (r *Reader) finish() error {
	if r.rows == 0 && r.opt.Layout == nil {
		return located(r.inputs[0].Name, ErrNoRows)
	}
	if err := r.schema.verify(); err != nil {
		return err
	}
	r.lastRows = r.rows
	return io.EOF
}

var errChanged = errors.New("an input changed while it was in use")

// ErrNoRows is wrapped by the error on a table without rows.
var ErrNoRows = errors.New("there are no rows of data")

// inspect blanks the numbers that stand for missing, and notes which features
// have a value, in the rows of b from the given one on.
func (r *Reader) inspect(b *Block, first int) {
	values, d := b.Values[first*b.Width:], b.Width
	if r.missing != nil {
		parallel.Do(r.opt.Workers, func(w int) {
			lo, hi := parallel.Span(len(values), r.opt.Workers, w)
			blankMarks(values[lo:hi], r.missing)
		})
	}
	r.survey(b)
	for j := range r.filled {
		r.filled[j] = r.filled[j] || anyValue(values[j:], d)
	}
}

// blankMarks makes NaN of the values that are among marks.
func blankMarks[T matrix.Element](values []T, marks []float64) {
	for _, mark := range marks {
		for i, x := range values {
			if float64(x) == mark {
				values[i] = T(math.NaN())
			}
		}
	}
}

// anyValue reports whether the first of values, or any at a step from it, is not NaN.
func anyValue[T matrix.Element](values []T, step int) bool {
	for i := 0; i < len(values); i += step {
		if !math.IsNaN(float64(values[i])) {
			return true
		}
	}
	return false
}

// survey makes the notes on what the first rows suggest.
func (r *Reader) survey(b *Block) {
	if !r.surveyed && r.opt.Features == nil {
		r.surveyed, r.hints = true, sentinelNotes(b.Sample(), r.schema.features)
	}
}

// ReadAll reads the whole table into one block. Unless the options fix the
// features, it leaves out those that prove empty, so ask for Features after it.
func (r *Reader) ReadAll(ctx context.Context) (*Block, error) { return r.ReadUpTo(ctx, maxCells) }

// ErrTooLarge is wrapped by the error of ReadAll or ReadUpTo on too many cells.
var ErrTooLarge = errors.New("the table is over the limit")

// ReadUpTo is ReadAll with a lower limit on the number of cells.
func (r *Reader) ReadUpTo(ctx context.Context, cells int64) (*Block, error) {
	b, err := r.readCompact(ctx, cells)
	if b != nil || err != nil {
		return b, err
	}
	if b, err = r.readAll(ctx, cells); err != nil {
		return nil, err
	}
	keep, err := r.prune()
	if err != nil {
		return nil, err
	}
	b.Values, b.Width = keepColumns(b.Values, b.Width, keep), len(keep)
	return b, nil
}

// reserveCells bounds the room that is made on an estimate. Room to spare costs
// nothing until it is touched, but a wild guess could pass what the system will promise.
const reserveCells = 1 << 29

func (r *Reader) tooLarge(cells int64) error {
	return located(r.inputs[0].Name, fmt.Errorf("%w of %d cells in memory", ErrTooLarge, cells))
}

func (r *Reader) readAll(ctx context.Context, cells int64) (*Block, error) {
	b := new(Block)
	r.reset(b)
	rows := max(0, r.EstimateRows())
	if rows > cells/int64(b.Width) {
		return nil, r.tooLarge(cells)
	}
	if r.dec == nil || r.storedKind() != "f8" || b.verbatim || r.mapWhole(b) == nil {
		b.reserve(int(min(rows+rows/4, reserveCells/int64(b.Width))))
	}
	for {
		if err := ctx.Err(); err != nil {
			return nil, err
		}
		if err := r.appendTo(b); errors.Is(err, io.EOF) {
			return b, nil
		} else if err != nil {
			return nil, err
		}
		if int64(len(b.Values)) > cells {
			return nil, r.tooLarge(cells)
		}
	}
}

// prune leaves out the features that have proved empty, unless the options fix
// them, and returns the former indices of the rest.
func (r *Reader) prune() ([]int, error) {
	if r.opt.Features != nil {
		keep := make([]int, len(r.filled))
		for j := range keep {
			keep[j] = j
		}
		return keep, nil
	}
	keep, err := r.schema.prune(r.filled)
	r.filled = slices.Repeat([]bool{true}, len(keep))
	return keep, located(r.inputs[0].Name, err)
}

// Settle makes Features final, as ReadAll would, for a table to be read in
// blocks. It reads one block, or further if some column is empty so far, and
// then rewinds.
func (r *Reader) Settle(ctx context.Context) error {
	doubtful := false
	for c, col := range r.schema.columns {
		doubtful = doubtful || col.Role == Feature && r.schema.watched[c] != nil
	}
	var b Block
	for r.opt.Features == nil && (doubtful || slices.Contains(r.filled, false)) {
		err := errors.Join(ctx.Err(), r.ReadRows(&b, 1))
		if errors.Is(err, io.EOF) {
			if _, err = r.prune(); err == nil {
				break
			}
		}
		if err != nil {
			return err
		}
	}
	r.Rewind()
	return nil
}

// Rewind makes the next Read start from the first row, by opening the inputs again.
func (r *Reader) Rewind() {
	if r.rows == 0 {
		return
	}
	r.Close()
	if r.next, r.rows = 0, 0; r.lastRows == 0 {
		r.notes = nil
	}
}

// Close releases the open input.
func (r *Reader) Close() {
	if r.dec != nil {
		r.dec.close()
		r.dec = nil
	}
}

// Notes says in a few lines what has been read and what was left out.
func (r *Reader) Notes() []string {
	name := r.inputs[0].Name
	if len(r.inputs) > 1 {
		name = fmt.Sprintf("%d files", len(r.inputs))
	}
	notes := []string{fmt.Sprintf("read %d rows × %d features from %s (%s)", max(r.rows, r.lastRows), len(r.schema.features), name, r.form)}
	if unused := r.schema.unused(); unused != "" {
		notes = append(notes, unused)
	}
	const most = 5
	notes = slices.Concat(notes, r.schema.notes, r.hints, r.notes[:min(most, len(r.notes))])
	if len(r.notes) > most {
		notes = append(notes, fmt.Sprintf("and %d more such notes", len(r.notes)-most))
	}
	return notes
}
