package table

import (
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/parquet-go/parquet-go/encoding/thrift"
	"github.com/parquet-go/parquet-go/format"
)

// A parquetField is a column at the top of a Parquet file's schema.
type parquetField struct {
	elements     []format.SchemaElement // its own, and those below it
	leaf, leaves int                    // its columns in a row group: the first, and their number
	parquetType                         // of the last of them

	maxRep, maxDef byte // the levels of a value
	listDef        byte // the least definition level of a list's element

	column, width int // its columns in the contents: the first, and their number
}

func (f *parquetField) name() string { return f.elements[0].Name }

// nested reports whether the field holds records, or lists other than of numbers.
func (f *parquetField) nested() bool {
	return f.leaves != 1 || f.maxRep > 1 || f.maxRep == 0 && len(f.elements) > 1 || f.maxRep == 1 && f.decode == nil
}

// readFooter returns the metadata of a file, if its sizes fit the file's. Runs of
// one value pack tightly, so the limit on expansion counts a cell as a byte.
func readFooter(s *source) (*format.FileMetaData, error) {
	var tail [8]byte
	_, err := s.at.ReadAt(tail[:], s.size-8)
	length := int64(binary.LittleEndian.Uint32(tail[:]))
	if err != nil || string(tail[4:]) != "PAR1" || length > s.size-12 {
		return nil, errParquetSizes
	}
	footer, meta := make([]byte, length), new(format.FileMetaData)
	if _, err = s.at.ReadAt(footer, s.size-8-length); err == nil {
		err = thrift.NewDecoder(compact.NewReaderFromBytes(footer)).Decode(meta)
	}
	if err != nil {
		return nil, fmt.Errorf("the Parquet file is cut short or damaged: %w", err)
	}
	var rows, cells float64
	for _, g := range meta.RowGroups {
		rows += float64(max(0, g.NumRows))
		for c := range g.Columns {
			m := &g.Columns[c].MetaData
			if g.Columns[c].FilePath != "" {
				return nil, errors.New("this Parquet file only describes others; give those, or their folder")
			}
			if start, end := extent(m); g.NumRows > 0 && (start < 0 || end < start || end > s.size) || m.NumValues < g.NumRows {
				return nil, errParquetSizes
			}
			cells += float64(m.NumValues)
		}
	}
	switch {
	case rows != float64(meta.NumRows):
		return nil, errParquetSizes
	case cells > float64(s.expansionLimit(s.size)):
		return nil, errExpansion
	}
	return meta, nil
}

// parquetFields divides a schema, which lists its tree depth first.
func parquetFields(schema []format.SchemaElement) (fields []*parquetField) {
	for i, leaf := 1, 0; i < len(schema); {
		f, start := &parquetField{leaf: leaf, width: 1}, i
		for open := 1; open > 0; i++ {
			e := &schema[i]
			if open += int(e.NumChildren.V) - 1; e.NumChildren.V == 0 && e.Type.Valid {
				f.leaves, f.parquetType = f.leaves+1, newParquetType(e)
			}
			if e.RepetitionType.V != format.Required {
				f.maxDef++
			}
			if e.RepetitionType.V == format.Repeated {
				f.maxRep, f.listDef = f.maxRep+1, f.maxDef
			}
		}
		f.elements, leaf = schema[start:i], leaf+f.leaves
		fields = append(fields, f)
	}
	return fields
}

func lookUp(meta *format.FileMetaData, key string) string {
	for _, pair := range meta.KeyValueMetadata {
		if pair.Key == key {
			return pair.Value
		}
	}
	return ""
}

// pandasLabels returns the columns in which pandas saved its index, or periods, durations
// and unordered categories as bare numbers, with the reason that each is a label.
func pandasLabels(text string) map[string]string {
	var meta struct {
		Index   []any `json:"index_columns"`
		Columns []struct {
			Name     string `json:"field_name"`
			Type     string `json:"numpy_type"`
			Kind     string `json:"pandas_type"`
			Metadata struct{ Ordered bool }
		} `json:"columns"`
	}
	if json.Unmarshal([]byte(text), &meta) != nil {
		return nil
	}
	labels := map[string]string{}
	for _, c := range meta.Columns {
		if strings.HasPrefix(c.Type, "timedelta") || strings.HasPrefix(c.Type, "period") {
			labels[c.Name] = whyDate
		} else if c.Kind == "categorical" && !c.Metadata.Ordered {
			labels[c.Name] = whyText
		}
	}
	for _, index := range meta.Index {
		if name, ok := index.(string); ok {
			labels[name] = whyIdentifier
		}
	}
	return labels
}

// metadataFor returns what Arrow and pandas record of the file, made true of one
// with only the kept fields, and with the widened ones as doubles. What others
// record goes, unless nothing has changed.
func (d *parquetDecoder) metadataFor(kept, widened []int) (pairs []format.KeyValue, err error) {
	defer damaged("Parquet", &err)
	if len(kept) == len(d.fields) && widened == nil {
		return d.meta.KeyValueMetadata, nil
	}
	const dropped = "dropped"
	fates := map[string]string{} // by name: that, or a new type
	for i := range d.fields {
		fates[d.fields[i].name()] = dropped
	}
	for _, i := range kept {
		delete(fates, d.fields[i].name())
	}
	for _, i := range widened {
		fates[d.fields[i].name()] = map[bool]string{true: "float64", false: "object"}[d.fields[i].maxRep == 0]
	}
	var pandas map[string]any
	text := []byte("{}")
	if json.Unmarshal([]byte(lookUp(d.meta, pandasKey)), &pandas) == nil && pandas != nil {
		for _, key := range []string{"columns", "index_columns"} {
			list, _ := pandas[key].([]any)
			pandas[key] = slices.DeleteFunc(list, func(item any) bool {
				name, _ := item.(string)
				if column, ok := item.(map[string]any); ok {
					if name, _ = column["field_name"].(string); fates[name] != "" {
						column["pandas_type"], column["numpy_type"], column["metadata"] = fates[name], fates[name], nil
					}
				}
				return fates[name] == dropped
			})
		}
		text, err = json.Marshal(pandas)
		pairs = append(pairs, format.KeyValue{Key: pandasKey, Value: string(text)})
	}
	if s := parseArrowSchema(lookUp(d.meta, arrowKey), len(d.fields)); s != nil {
		pairs = append(pairs, format.KeyValue{Key: arrowKey, Value: s.edited(kept, widened, string(text))})
	}
	return pairs, err
}
