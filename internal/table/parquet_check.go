package table

import (
	"bufio"
	"encoding/binary"
	"errors"
	"io"
	"math"

	"github.com/parquet-go/parquet-go"
	"github.com/parquet-go/parquet-go/encoding/thrift"
	"github.com/parquet-go/parquet-go/format"
)

// The library allocates whatever sizes a Parquet file states, so they are checked
// here first.

var errParquetSizes = errors.New("the Parquet file is cut short or damaged: the sizes that it states do not fit")

func checkFooter(s *source) error {
	var length [4]byte
	if _, err := s.at.ReadAt(length[:], s.size-8); err != nil || int64(binary.LittleEndian.Uint32(length[:])) > s.size {
		return errParquetSizes
	}
	return nil
}

// checkSizes refuses a file that claims far more than its size could hold. Runs
// of one value pack tightly, so the limit on expansion counts a cell as a byte.
func checkSizes(f *parquet.File, s *source) error {
	var unpacked, rows float64
	in := bufio.NewReaderSize(nil, 256)
	for _, g := range f.Metadata().RowGroups {
		rows += math.Abs(float64(g.NumRows))
		var values float64
		for c := range g.Columns {
			bytes, n, err := sumPages(&g.Columns[c].MetaData, s, in)
			if err != nil {
				return err
			}
			unpacked, values = unpacked+bytes, values+n
		}
		if limit := float64(s.expansionLimit(s.size)); max(unpacked, values, rows*float64(len(g.Columns))) > limit {
			return errExpansion
		}
	}
	if rows != float64(f.NumRows()) {
		return errParquetSizes
	}
	return nil
}

// sumPages adds up the bytes and values that the pages of a column chunk claim.
func sumPages(chunk *format.ColumnMetaData, s *source, in *bufio.Reader) (bytes, values float64, err error) {
	start := chunk.DataPageOffset
	if chunk.DictionaryPageOffset != 0 {
		start = chunk.DictionaryPageOffset
	}
	if start < 0 || chunk.TotalCompressedSize > s.size-start {
		return 0, 0, errParquetSizes
	}
	section := io.NewSectionReader(s.at, start, chunk.TotalCompressedSize)
	decoder := thrift.NewDecoder(new(thrift.CompactProtocol).NewReader(in))
	for at := int64(0); at < section.Size(); {
		var h format.PageHeader
		if in.Reset(section); decoder.Decode(&h) != nil || h.CompressedPageSize < 0 {
			return 0, 0, errParquetSizes
		}
		if at, err = section.Seek(int64(h.CompressedPageSize)-int64(in.Buffered()), io.SeekCurrent); err != nil || at > section.Size() {
			return 0, 0, errParquetSizes
		}
		bytes += math.Abs(float64(h.UncompressedPageSize))
		values += math.Abs(float64(max(h.DataPageHeader.V.NumValues, h.DataPageHeaderV2.V.NumValues, h.DictionaryPageHeader.V.NumValues)))
	}
	return bytes, values, nil
}
