package table

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"math/bits"
	"slices"

	"github.com/parquet-go/parquet-go"
	"github.com/parquet-go/parquet-go/encoding/rle"
	"github.com/parquet-go/parquet-go/encoding/thrift"
	"github.com/parquet-go/parquet-go/format"
	"github.com/pierrec/lz4/v4"
)

// The pages are walked here, on the library's codecs and encodings. Its own
// reader allocates whatever a file states, misreads 32-bit deltas that overflow,
// and retries a damaged LZ4 page until memory runs out.

var (
	errParquetSizes = errors.New("the Parquet file is cut short or damaged: the sizes that it states do not fit")
	compact         = new(thrift.CompactProtocol)
)

// A pageReader goes through the pages of one column of a row group.
type pageReader struct {
	*parquetField
	src     *source
	codec   format.CompressionCodec
	at, end int64 // of the pages not yet read, in the file
	unread  int64 // their entries

	// What is left of the current page. An entry is a value, a null or an empty list.
	entries  int
	rep, def []byte  // the levels of each entry; def is nil where all are values
	values   packed  // those entries' values, or else the dictionary…
	indices  []int32 // …and their places in it
	indexed  bool

	dictionary packed
	scratch    *pageScratch // of the worker that is reading
	store      struct {
		dictionary, values, rep, def []byte
		indices                      []int32
		vectors                      []float64
	}
}

// A pageScratch is the memory that a page passes through. The columns of one worker
// share it, which keeps it in the cache.
type pageScratch struct {
	page, plain []byte  // as stored, and decompressed
	unpacked    []byte  // values that were not in their plain form
	latest      *[]byte // the one of these that holds the page's values
	gathered    []byte  // the values of some indices
}

// keep trades the memory of the latest values for a reader's own.
func (s *pageScratch) keep(own *[]byte) { *own, *s.latest = *s.latest, *own }

// packed is values end to end.
type packed struct {
	data    []byte
	offsets []uint32 // where they vary in size: the start of each, and the end
}

func (p *packed) value(i, size int) []byte {
	if size == 0 {
		return p.data[p.offsets[i]:p.offsets[i+1]]
	}
	return p.data[i*size : (i+1)*size : len(p.data)]
}

// extent returns where a column chunk lies in the file.
func extent(m *format.ColumnMetaData) (start, end int64) {
	if start = m.DataPageOffset; m.DictionaryPageOffset > 0 && (start == 0 || m.DictionaryPageOffset < start) {
		start = m.DictionaryPageOffset
	}
	return start, start + m.TotalCompressedSize
}

func (r *pageReader) start(g *format.RowGroup) {
	m := &g.Columns[r.leaf].MetaData
	r.at, r.end = extent(m)
	r.codec, r.unread, r.entries, r.dictionary = m.Codec, m.NumValues, 0, packed{}
}

// turn moves on, if need be, to a page that has entries left.
func (r *pageReader) turn() error { return r.skip(0) }

// skip is turn past n entries of plain numbers. It reads only the headers of the pages
// that it passes.
func (r *pageReader) skip(n int) error {
	for r.entries <= n {
		n, r.entries = n-r.entries, 0
		h, size, err := r.readHeader()
		if err != nil {
			return err
		}
		isData := h.Type == format.DataPage || h.Type == format.DataPageV2
		if count := int(max(h.DataPageHeader.V.NumValues, h.DataPageHeaderV2.V.NumValues)); isData && count <= n {
			r.at, r.unread, n = r.at+size+int64(h.CompressedPageSize), r.unread-int64(count), n-count
			continue
		}
		body, err := r.readBody(h, size)
		if err != nil {
			return err
		}
		if h.Type == format.DictionaryPage {
			err = r.loadDictionary(h, body)
		} else if isData {
			err = r.load(h, body)
		}
		if err != nil {
			return fmt.Errorf("a page is damaged, or of a kind that is not read: %w", err)
		}
	}
	r.entries, r.rep = r.entries-n, r.rep[min(n, len(r.rep)):]
	if r.def != nil {
		n, r.def = bytes.Count(r.def[:n], []byte{r.maxDef}), r.def[n:]
	}
	if r.indexed {
		r.indices = r.indices[n:]
	} else {
		r.values.data = r.values.data[n*r.size:]
	}
	return nil
}

// fetch makes the scratch page the next size bytes, of which it may have some.
func (r *pageReader) fetch(size int64) error {
	have := min(size, int64(len(r.scratch.page)))
	r.scratch.page, r.scratch.latest = slices.Grow(r.scratch.page[:have], int(size-have))[:size], &r.scratch.page
	if n, err := r.src.at.ReadAt(r.scratch.page[have:], r.at+have); int64(n) < size-have {
		return cutShort(err)
	}
	return nil
}

// readHeader returns the header of the next page, and its size.
func (r *pageReader) readHeader() (*format.PageHeader, int64, error) {
	r.scratch.page = r.scratch.page[:0]
	for size := int64(512); ; size *= 16 { // it holds the page's least and greatest values
		if err := r.fetch(min(size, r.end-r.at)); err != nil {
			return nil, 0, err
		}
		h, in := new(format.PageHeader), compact.NewReaderFromBytes(r.scratch.page)
		err := thrift.NewDecoder(in).Decode(h)
		if err != nil && size < r.end-r.at {
			continue
		}
		size = int64(in.BytesRead())
		if err != nil || min(h.CompressedPageSize, h.UncompressedPageSize) < 0 || size+int64(h.CompressedPageSize) > r.end-r.at {
			return nil, 0, errParquetSizes
		}
		return h, size, nil
	}
}

// readBody returns the rest of that page as it is stored, having verified any checksum.
func (r *pageReader) readBody(h *format.PageHeader, head int64) ([]byte, error) {
	if r.src.unpacked.Add(int64(h.UncompressedPageSize)) > r.src.expansionLimit(r.src.size) {
		return nil, errExpansion
	}
	size := head + int64(h.CompressedPageSize)
	if err := r.fetch(size); err != nil {
		return nil, err
	}
	if r.at += size; h.CRC != 0 && uint32(h.CRC) != crc32.ChecksumIEEE(r.scratch.page[head:]) {
		return nil, errors.New("the Parquet file is damaged: a page does not match its checksum")
	}
	return r.scratch.page[head:], nil
}

// inflate decompresses what must come to size bytes.
func (r *pageReader) inflate(body []byte, size int) (plain []byte, err error) {
	if r.codec == format.Uncompressed || size == 0 {
		return body[:min(size, len(body))], nil
	}
	const padding = 64 // lets the library's vector loads run past the end
	r.scratch.plain, r.scratch.latest = slices.Grow(r.scratch.plain[:0], size+padding)[:size], &r.scratch.plain
	switch r.codec {
	case format.Lz4, format.Lz4Raw:
		plain, err = inflateLZ4(r.scratch.plain, body)
	case format.LZO:
		err = errors.New("it is compressed with LZO; save the file with Snappy or zstd")
	default:
		plain, err = parquet.LookupCompressionCodec(r.codec).Decode(r.scratch.plain, body)
	}
	if err == nil && len(plain) != size {
		err = errParquetSizes
	}
	return plain, err
}

// inflateLZ4 reads Hadoop's blocks, each after its two sizes, or else one bare
// block: writers have meant both by LZ4.
func inflateLZ4(dst, src []byte) ([]byte, error) {
	for done, rest := 0, src; len(rest) >= 8; {
		plain, size := int(binary.BigEndian.Uint32(rest)), int(binary.BigEndian.Uint32(rest[4:]))
		if size > len(rest)-8 {
			break
		}
		if n, err := lz4.UncompressBlock(rest[8:8+size], dst[done:]); err != nil || n != plain {
			break
		}
		if done, rest = done+plain, rest[8+size:]; len(rest) == 0 {
			return dst[:done], nil
		}
	}
	n, err := lz4.UncompressBlock(src, dst)
	return dst[:n], err
}

func (r *pageReader) loadDictionary(h *format.PageHeader, body []byte) (err error) {
	if body, err = r.inflate(body, int(h.UncompressedPageSize)); err != nil {
		return err
	}
	r.dictionary, err = r.unpack(format.Plain, body, int(h.DictionaryPageHeader.V.NumValues))
	r.scratch.keep(&r.store.dictionary)
	return err
}

// load makes a data page the current one.
func (r *pageReader) load(h *format.PageHeader, body []byte) (err error) {
	var rep, def []byte
	size, encoding, n := int(h.UncompressedPageSize), h.DataPageHeader.V.Encoding, int(h.DataPageHeader.V.NumValues)
	if v2 := &h.DataPageHeaderV2.V; h.Type == format.DataPageV2 { // its levels are not compressed
		i, j := v2.RepetitionLevelsByteLength, v2.RepetitionLevelsByteLength+v2.DefinitionLevelsByteLength
		rep, def, body, encoding, n = body[:i], body[i:j], body[j:], v2.Encoding, int(v2.NumValues)
		if !v2.IsCompressed.Valid || v2.IsCompressed.V {
			body, err = r.inflate(body, size-int(j))
		}
	} else if body, err = r.inflate(body, size); err == nil {
		if r.maxDef > 0 && h.DataPageHeader.V.DefinitionLevelEncoding != format.RLE {
			return errors.New("its nulls are in the obsolete encoding BIT_PACKED")
		}
		cut := func(top byte) (levels []byte) {
			if top > 0 {
				end := 4 + int(binary.LittleEndian.Uint32(body))
				levels, body = body[4:end:len(body)], body[end:]
			}
			return levels
		}
		rep = cut(r.maxRep)
		def = cut(r.maxDef)
	}
	if r.unread -= int64(n); err != nil || n < 0 || r.unread < 0 {
		return cmp.Or(err, errParquetSizes)
	}
	if r.rep, err = unpackLevels(&r.store.rep, rep, r.maxRep, n); err != nil {
		return err
	}
	if r.def, err = unpackLevels(&r.store.def, def, r.maxDef, n); err != nil {
		return err
	}
	present := n
	if r.maxDef > 0 {
		present = bytes.Count(r.def, []byte{r.maxDef})
	}
	if present == n {
		r.def = nil
	}
	r.entries, r.indexed = n, encoding == format.PlainDictionary || encoding == format.RLEDictionary //nolint:staticcheck // older files have it
	switch {
	case present == 0:
		r.indexed, r.values = false, packed{offsets: []uint32{0}}
	case r.indexed:
		if r.store.indices, err = parquet.RLEDictionary.DecodeInt32(r.store.indices, body); err == nil && len(r.store.indices) < present {
			err = errParquetSizes
		}
		r.indices, r.values = r.store.indices, r.dictionary
	default:
		r.values, err = r.unpack(encoding, body, present)
		r.scratch.keep(&r.store.values)
	}
	return err
}

func unpackLevels(store *[]byte, src []byte, top byte, n int) (_ []byte, err error) {
	if top == 0 {
		return nil, nil
	}
	if *store, err = (&rle.Encoding{BitWidth: bits.Len8(top)}).DecodeLevels(*store, src); err != nil || len(*store) < n {
		return nil, cmp.Or(err, errParquetSizes)
	}
	return (*store)[:n], nil
}

// unpack decodes n values into their plain form, with a byte for a truth value.
func (r *pageReader) unpack(encoding format.Encoding, src []byte, n int) (p packed, err error) {
	e, dst := parquet.LookupEncoding(encoding), r.scratch.unpacked[:0]
	switch {
	case r.physical == format.ByteArray:
		if p.data, p.offsets, err = e.DecodeByteArray(nil, src, nil); err == nil && len(p.offsets) <= n && n > 0 {
			err = errParquetSizes
		}
		return p, err
	case r.physical == format.Boolean:
		src, err = e.DecodeBoolean(nil, src)
		for i := range min(n, 8*len(src)) {
			dst = append(dst, src[i/8]>>(i%8)&1)
		}
	case encoding == format.Plain:
		dst = src
	case encoding == format.DeltaBinaryPacked: // in 64 bits, of which a 32-bit column is the lower half
		var wide []int64
		wide, err = e.DecodeInt64(nil, src)
		for _, x := range wide {
			dst = binary.LittleEndian.AppendUint64(dst, uint64(x))[:len(dst)+r.size]
		}
	case encoding == format.ByteStreamSplit && r.physical == format.Double:
		var x []float64
		x, err = e.DecodeDouble(sliceOf[float64](dst[:cap(dst)]), src)
		dst = bytesOf(x)
	case encoding == format.ByteStreamSplit && r.physical == format.Float:
		var x []float32
		x, err = e.DecodeFloat(sliceOf[float32](dst[:cap(dst)]), src)
		dst = bytesOf(x)
	default:
		dst, err = e.DecodeFixedLenByteArray(dst, src, r.size)
	}
	if encoding != format.Plain || r.physical == format.Boolean {
		r.scratch.unpacked, r.scratch.latest = dst, &r.scratch.unpacked
	}
	if err != nil || n < 0 || len(dst) < n*r.size {
		return p, cmp.Or(err, errParquetSizes)
	}
	return packed{data: dst[:n*r.size]}, nil
}
