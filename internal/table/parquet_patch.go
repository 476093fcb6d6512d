package table

import (
	"bufio"
	"bytes"
	"encoding/binary"
	"errors"
	"hash/crc32"
	"io"
	"math/bits"
	"reflect"
	"slices"

	"github.com/parquet-go/parquet-go"
	"github.com/parquet-go/parquet-go/deprecated"
	"github.com/parquet-go/parquet-go/encoding/rle"
	"github.com/parquet-go/parquet-go/encoding/thrift"
	"github.com/parquet-go/parquet-go/format"

	"github.com/goppca/goppca/internal/parallel"
)

// A patcher writes Parquet files again as one, with their holes filled. It encodes
// the columns that may have holes, and copies the bytes of all others.
type patcher struct {
	out    *bufio.Writer
	at     int64 // bytes written
	opt    Options
	inputs []Input         // those not yet opened
	from   *parquetDecoder // the open one
	left   int             // rows of its current group
	meta   format.FileMetaData
	fields []*patchedField
}

// A patchedField is a field that the output has.
type patchedField struct {
	*parquetField
	features  []int   // its cells in a row of a block, or nil if it is copied
	as        element // then their type
	partition *int    // or else its label in a block, if the inputs do not store it
	chunk     []byte  // the pages of the current row group
	plain     int64   // their size, uncompressed
}

// newPatcher returns a writer of the given columns, which are those of first and then
// its partitions. holes tells which features need filling. It returns nil if the inputs
// are not Parquet files of one schema that can be read again, or if a vector is only in
// part features.
func (r *Reader) newPatcher(w io.Writer, first *parquetDecoder, columns []Column, holes func() ([]bool, error), opt WriteOptions) (_ Writer, err error) {
	p := &patcher{out: bufio.NewWriterSize(w, 1<<16), opt: r.opt, inputs: slices.Clone(r.inputs), meta: *first.meta}
	if len(r.inputs) == 1 && first == r.dec && !r.inputs[0].Replayable() {
		p.inputs[0] = first.again()
	} else if !p.alike(first) {
		return nil, nil
	}
	var kept, widened []int
	var names []string
	p.meta.Schema, p.meta.RowGroups, p.meta.NumRows, p.meta.ColumnOrders = slices.Clone(p.meta.Schema[:1]), nil, 0, nil
	for i := range first.fields {
		f := &patchedField{parquetField: first.fields[i].parquetField}
		dropped := 0
		for _, col := range columns[f.column : f.column+f.width] {
			if col.Role == Feature {
				f.features = append(f.features, col.Index)
			} else if col.why == whyDropped {
				dropped++
			}
		}
		if dropped == f.width {
			continue
		} else if dropped > 0 || f.features != nil && len(f.features) < f.width {
			return nil, nil
		}
		schema := slices.Clone(f.elements)
		if f.as = f.element; f.features != nil && f.physical != format.Float && f.physical != format.Double {
			has, err := holes()
			if err != nil {
				return nil, err
			}
			if leaf := &schema[len(schema)-1]; slices.ContainsFunc(f.features, func(j int) bool { return has[j] }) {
				*leaf = format.SchemaElement{Name: leaf.Name, Type: thrift.New(format.Double), RepetitionType: leaf.RepetitionType, FieldID: leaf.FieldID}
				f.as, widened, names = elements["f8"], append(widened, i), append(names, f.name())
			} else {
				f.features = nil
			}
		}
		if orders := first.meta.ColumnOrders; len(orders) >= f.leaf+f.leaves {
			p.meta.ColumnOrders = append(p.meta.ColumnOrders, orders[f.leaf:f.leaf+f.leaves]...)
		}
		kept, p.fields, p.meta.Schema = append(kept, i), append(p.fields, f), append(p.meta.Schema, schema...)
	}
	for _, col := range columns[len(first.contents.names):] {
		if col.Role == Label {
			e := format.SchemaElement{Name: col.Name, Type: thrift.New(format.ByteArray), RepetitionType: thrift.New(format.Required), ConvertedType: thrift.New(deprecated.UTF8)}
			p.meta.Schema, p.meta.ColumnOrders = append(p.meta.Schema, e), nil
			p.fields = append(p.fields, &patchedField{parquetField: &parquetField{elements: []format.SchemaElement{e}, width: 1}, partition: &col.Index})
		}
	}
	p.meta.Schema[0].NumChildren = thrift.New(int32(len(p.fields)))
	if names != nil {
		opt.notef("the type of these columns cannot hold their fills, so they are now doubles: %s", List(names))
	}
	if p.meta.KeyValueMetadata, err = first.metadataFor(kept, widened); err != nil {
		return nil, err
	}
	if len(p.fields) > len(kept) { // Arrow's record of the fields cannot grow
		p.meta.KeyValueMetadata = slices.DeleteFunc(slices.Clone(p.meta.KeyValueMetadata), func(pair format.KeyValue) bool { return pair.Key == arrowKey })
	}
	p.write([]byte("PAR1"))
	return p, nil
}

// alike reports whether every input with rows has the schema of first.
func (p *patcher) alike(first *parquetDecoder) bool {
	return !slices.ContainsFunc(p.inputs, func(in Input) bool {
		if !in.Replayable() {
			return true
		}
		d, err := p.open(in)
		if err != nil {
			return !errors.Is(err, ErrNoRows) // the reading will report any other
		}
		defer d.close()
		return !reflect.DeepEqual(d.meta.Schema[1:], first.meta.Schema[1:])
	})
}

func (p *patcher) open(in Input) (*parquetDecoder, error) {
	s, err := openSource(in, p.opt.Trusted)
	if err != nil {
		return nil, err
	}
	d, err := openParquet(s, &p.opt)
	if err != nil {
		s.close()
	}
	return d, err
}

// again returns the bytes that d reads, while it is open.
func (d *parquetDecoder) again() Input {
	return Input{Name: d.src.name, Open: func() (io.ReadCloser, error) {
		return io.NopCloser(io.NewSectionReader(d.src.at, 0, d.src.size)), nil
	}}
}

// findHoles reads r's table through, and reports which of its features have NaN.
func (r *Reader) findHoles() (has []bool, err error) {
	inputs, opt := r.inputs, r.opt
	if opt.Labels, opt.Verbatim, opt.Progress = false, false, nil; !inputs[0].Replayable() {
		inputs = []Input{r.dec.(*parquetDecoder).again()}
	}
	if r, err = Open(inputs, opt); err != nil {
		return nil, err
	}
	defer r.Close()
	has = make([]bool, len(r.Features()))
	var b Block
	for err = r.Read(&b); err == nil; err = r.Read(&b) {
		b.markHoles(has, nil)
	}
	if errors.Is(err, io.EOF) {
		err = nil
	}
	return has, err
}

// write leaves any error for the final flush to report.
func (p *patcher) write(data []byte) {
	n, _ := p.out.Write(data)
	p.at += int64(n)
}

func (p *patcher) Write(b *Block) error {
	for lo := 0; lo < b.Rows; {
		if err := p.startGroup(); err != nil {
			return err
		}
		hi, workers := min(b.Rows, lo+p.left), min(p.opt.Workers, len(p.fields))
		err := parallel.Try(workers, func(w int) (err error) {
			for i, end := parallel.Span(len(p.fields), workers, w); i < end && err == nil; i++ {
				err = p.fields[i].addPage(b, lo, hi)
			}
			return err
		})
		if p.left, lo = p.left-(hi-lo), hi; err == nil && p.left == 0 {
			err = p.endGroup()
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// startGroup moves on, if need be, to a row group that has rows left.
func (p *patcher) startGroup() (err error) {
	for p.from == nil {
		if len(p.inputs) == 0 {
			return errChanged
		}
		if p.from, err = p.open(p.inputs[0]); err != nil && !errors.Is(err, ErrNoRows) {
			return err
		}
		p.inputs = p.inputs[1:]
	}
	if p.left == 0 {
		p.left = int(p.from.meta.RowGroups[p.from.group].NumRows)
	}
	return nil
}

func (f *patchedField) copied() bool { return f.features == nil && f.partition == nil }

// addPage encodes rows [lo, hi) of b, in which no cell is missing.
func (f *patchedField) addPage(b *Block, lo, hi int) error {
	if f.copied() {
		return nil
	}
	n := (hi - lo) * f.width
	body := make([]byte, 0, n*f.as.size+64)
	rep := bytes.Repeat(append([]byte{0}, bytes.Repeat([]byte{1}, f.width-1)...), hi-lo)
	for i, levels := range [][]byte{rep, bytes.Repeat([]byte{f.maxDef}, n)} {
		if top := []byte{f.maxRep, f.maxDef}[i]; top > 0 {
			packed, err := (&rle.Encoding{BitWidth: bits.Len8(top)}).EncodeLevels(nil, levels)
			if err != nil {
				return err
			}
			body = append(binary.LittleEndian.AppendUint32(body, uint32(len(packed))), packed...)
		}
	}
	for i := lo; i < hi; i++ {
		for _, j := range f.features {
			body = f.as.append(body, b.Values[i*b.Width+j])
		}
		if f.partition != nil {
			text := b.Labels[*f.partition][i]
			body = append(binary.LittleEndian.AppendUint32(body, uint32(len(text))), text...)
		}
	}
	packed, err := parquet.Snappy.Encode(nil, body)
	if err != nil {
		return err
	}
	header, err := thrift.Marshal(compact, &format.PageHeader{
		Type: format.DataPage, UncompressedPageSize: int32(len(body)), CompressedPageSize: int32(len(packed)), CRC: int32(crc32.ChecksumIEEE(packed)),
		DataPageHeader: thrift.New(format.DataPageHeader{NumValues: int32(n), DefinitionLevelEncoding: format.RLE, RepetitionLevelEncoding: format.RLE}),
	})
	f.chunk, f.plain = append(append(f.chunk, header...), packed...), f.plain+int64(len(header)+len(body))
	return err
}

// endGroup writes the current row group.
func (p *patcher) endGroup() error {
	source := &p.from.meta.RowGroups[p.from.group]
	g := format.RowGroup{NumRows: source.NumRows, FileOffset: p.at, Ordinal: int16(len(p.meta.RowGroups))}
	for _, f := range p.fields {
		chunks := source.Columns[f.leaf : f.leaf+f.leaves]
		if f.partition != nil {
			chunks = []format.ColumnChunk{{MetaData: format.ColumnMetaData{PathInSchema: []string{f.name()}}}}
		}
		for _, chunk := range chunks {
			m := chunk.MetaData
			if start, end := extent(&m); f.copied() {
				if m.DataPageOffset += p.at - start; m.DictionaryPageOffset > 0 {
					m.DictionaryPageOffset += p.at - start
				}
				m.IndexPageOffset, m.BloomFilterOffset, m.BloomFilterLength = 0, 0, 0
				if _, err := io.CopyN(p.out, io.NewSectionReader(p.from.src.at, start, end-start), end-start); err != nil {
					return err
				}
				p.at += end - start
			} else {
				m = format.ColumnMetaData{
					Type: map[int]format.Type{0: format.ByteArray, 4: format.Float, 8: format.Double}[f.as.size], Encoding: []format.Encoding{format.Plain, format.RLE},
					PathInSchema: m.PathInSchema, Codec: format.Snappy, NumValues: g.NumRows * int64(f.width),
					TotalUncompressedSize: f.plain, TotalCompressedSize: int64(len(f.chunk)), DataPageOffset: p.at,
				}
				p.write(f.chunk)
				f.chunk, f.plain = f.chunk[:0], 0
			}
			g.Columns, g.TotalByteSize = append(g.Columns, format.ColumnChunk{MetaData: m}), g.TotalByteSize+m.TotalUncompressedSize
		}
	}
	g.TotalCompressedSize = p.at - g.FileOffset
	p.meta.RowGroups, p.meta.NumRows = append(p.meta.RowGroups, g), p.meta.NumRows+g.NumRows
	if p.from.group++; p.from.group == len(p.from.meta.RowGroups) {
		p.from.close()
		p.from = nil
	}
	return p.out.Flush()
}

func (p *patcher) Close() error {
	footer, err := thrift.Marshal(compact, &p.meta)
	p.write(append(binary.LittleEndian.AppendUint32(footer, uint32(len(footer))), "PAR1"...))
	return errors.Join(err, p.out.Flush())
}
