package table

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"slices"

	"github.com/goppca/goppca/internal/parallel"
)

// pieceBytes is the amount of text that a worker parses at a time.
const pieceBytes = 1 << 20

// A textDecoder reads delimited text, a batch of lines at a time. It cuts each
// batch into pieces at line ends, and workers parse them straight into the block.
type textDecoder struct {
	*layout
	contents contents
	src      *source
	buffer   *lineBuffer
	workers  int

	keepGoing bool
	closing   func() []string // or nil; gives notes once the text has ended

	batch  int // bytes to read at a time
	line   int // the number of the first line in the buffer
	passed passedLines
	sums   columnSums
	to     []target
	runs   []int
	pieces []piece
}

func openText(s *source, opt *Options, sheet bool) (*textDecoder, error) {
	d := &textDecoder{src: s, buffer: newLineBuffer(s, opt.Skip), workers: opt.Workers, keepGoing: opt.KeepGoing}
	d.buffer.live = opt.Live && s.size < 0 && !sheet
	sample, err := d.buffer.sample(func(text []byte) bool { return showsTable(text, opt) })
	if err != nil {
		return nil, err
	}
	if d.layout, err = findLayout(sample, opt, sheet); err != nil {
		return nil, err
	}
	d.contents = contents{form: d.form(), names: d.names, profiles: d.profiles, notes: d.notes, rows: -1}
	if size, rows := s.size, sample[d.start:]; len(rows) > 0 && (size >= 0 || d.buffer.eof) {
		if d.buffer.eof {
			size = int64(len(d.buffer.data))
		}
		perRow := max(float64(d.width), float64(len(rows))/float64(countLines(rows)))
		d.contents.rows = int64(float64(size-int64(d.start))/perRow) + 1
	}
	perLine := len(sample) / max(1, countLines(sample))
	d.batch = min(d.workers*max(pieceBytes, 8*perLine), maxRecord/4)
	d.buffer.headroom = min(max(d.buffer.headroom, 2*perLine), d.batch)
	d.line = 1 + countLines(sample[:d.start])
	d.buffer.consume(d.start)
	return d, nil
}

// showsTable reports whether the lines that have arrived reach a first row that
// the model could take, or are too many to be only titles.
func showsTable(text []byte, opt *Options) bool {
	const mostTitles = 20 // lines
	if len(text) == 0 {
		return false
	}
	l, err := findLayout(text, opt, false)
	if err == nil {
		_, err = newSchema(&contents{names: l.names, profiles: l.profiles}, opt)
		if (err == nil || l.names != nil) && len(bytes.TrimSpace(text[l.start:])) > 0 {
			return true
		}
	}
	return !errors.Is(err, ErrNoRows) && countLines(text) > mostTitles
}

func (d *textDecoder) form() string {
	form := d.sep.String()
	if d.sheet {
		form = "xlsx"
	}
	if d.Point == ',' {
		form += ", decimal commas"
	}
	if d.names == nil {
		form += ", no header"
	}
	return form
}

func (d *textDecoder) describe() *contents { return &d.contents }
func (d *textDecoder) close()              { d.src.close() }

func (d *textDecoder) read(b *Block, to []target) error {
	if d.runs == nil {
		d.to, d.runs = to, featureRuns(to)
	}
	for {
		text := d.buffer.lines()
		end := d.tail(text)
		if end == 0 && d.buffer.eof {
			d.endWith(text)
			return io.EOF
		}
		if end > 0 && !d.buffer.eof && !d.buffer.live { // a row waits until it is known whether it is the last
			end = lineStart(text, end)
		}
		d.buffer.prefetch(d.batch)
		before := b.Rows
		used, err := d.parse(b, text[:end])
		if err != nil {
			return err
		}
		if d.buffer.eof && used == end && b.Rows > before && d.sums.totalledBy(b.row(b.Rows-1)) {
			b.truncate(b.Rows - 1)
			d.contents.notes = append(d.contents.notes, fmt.Sprintf("%s %d was passed over, as it holds the totals of the rows above", d.unit(), d.line-1))
		}
		if d.buffer.consume(used); used > 0 {
			return nil
		}
		if err := d.buffer.fill(max(d.batch, len(d.buffer.data))); err != nil {
			return fmt.Errorf("line %d: %w", d.line, err)
		}
	}
}

// featureRuns returns, for each column, the number from it on that are plain
// features and neighbours in the block too.
func featureRuns(to []target) []int {
	runs := make([]int, len(to)+1)
	for c, t := range slices.Backward(to) {
		if t.feature >= 0 && t.watch == nil {
			if runs[c] = 1; runs[c+1] > 0 && to[c+1].feature == t.feature+1 {
				runs[c] += runs[c+1]
			}
		}
	}
	return runs
}

// parse appends the rows of text to b and returns the number of bytes used.
//
// A cut may fall inside a quoted cell. The piece before it then ends with an
// open quote, and is the last to count; the rest is parsed again in one piece.
func (d *textDecoder) parse(b *Block, text []byte) (used int, err error) {
	for parts := min(d.workers, 1+len(text)/(pieceBytes/16)); used < len(text); parts = 1 {
		pieces := d.cut(b, text[used:], parts)
		parallel.Do(len(pieces), func(w int) { pieces[w].parse() })
		rows := pieces[0].first
		for i := range pieces {
			p := &pieces[i]
			rows = d.collect(b, p, rows)
			if used, err = used+p.used, p.err; err != nil {
				break
			}
		}
		b.truncate(rows)
		switch open := errors.Is(err, errOpenQuote); {
		case open && len(pieces) > 1:
		case open && !d.buffer.eof, err != nil && used > 0: // the next read starts with that record
			return used, nil
		case err != nil:
			return 0, d.blame(0, err)
		}
	}
	return used, nil
}

// blame puts before a piece's error its place, so many lines into the buffer.
func (d *textDecoder) blame(lines int, err error) error {
	return located(d.src.name, fmt.Errorf("%s %d%w", d.unit(), d.line+lines, err))
}

func (d *textDecoder) unit() string {
	if d.sheet {
		return "row"
	}
	return "line"
}

// cut divides text into pieces, and makes room in b for the most rows that each
// could hold.
func (d *textDecoder) cut(b *Block, text []byte, parts int) []piece {
	if len(d.pieces) < parts {
		d.pieces = make([]piece, parts)
	}
	n := 0
	for ; len(text) > 0; n++ {
		end := lineEnd(text, max(0, len(text)/(parts-n)-1))
		p := &d.pieces[n]
		*p = piece{textDecoder: d, text: text[:end], block: b, jumps: p.jumps[:0], tallies: p.tallies[:0]}
		text = text[end:]
	}
	pieces := d.pieces[:n]
	rows := 0
	for i := range pieces {
		p := &pieces[i]
		p.first = b.Rows + rows
		p.room = min(countLines(p.text), len(p.text)/d.width+1)
		p.last = n == 1 && (d.buffer.eof || d.buffer.stalled || len(d.buffer.data) > 2*d.batch)
		rows += p.room
	}
	b.extend(rows)
	return pieces
}

// collect moves the rows of a parsed piece up to the given row of b, accounts
// for them, and returns the row after them.
func (d *textDecoder) collect(b *Block, p *piece, row int) int {
	b.move(row, p.first, p.rows)
	for _, j := range p.jumps {
		o := origin{row + j.row, d.src.name, d.unit(), d.line + j.line}
		if n := len(b.origins); n == 0 || b.origins[n-1].input != o.input || b.origins[n-1].number-b.origins[n-1].row != o.number-o.row {
			b.origins = append(b.origins, o)
		}
	}
	for _, f := range p.faults {
		b.Faults = append(b.Faults, Fault{row + f.row, d.blame(f.line, f.err)})
	}
	for _, w := range p.tallies {
		if t := d.to[w.column].watch; t.firstBad == nil && w.firstBad != nil {
			w.firstBad = d.blame(w.badLine, w.firstBad)
		}
		d.to[w.column].watch.add(w.tally)
	}
	d.passed.add(p.passed.count, d.line+p.passed.first)
	d.sums.merge(&p.sums)
	d.line += p.lines
	return row + p.rows
}
