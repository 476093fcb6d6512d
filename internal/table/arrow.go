package table

import (
	"encoding/base64"
	"encoding/binary"
	"slices"
)

// An arrowSchema is the Arrow message that pyarrow and Polars keep in a Parquet
// file, for the types that Parquet lacks. It is a FlatBuffer after eight bytes of
// framing. Its methods panic if it is malformed.
type arrowSchema []byte

// Keys of a Parquet file's metadata.
const arrowKey, pandasKey = "ARROW:schema", "pandas"

// Slots of tables, and members of the union Type, in Arrow's Message.fbs and Schema.fbs.
const (
	messageHeader, schemaFields, schemaMetadata     = 2, 1, 2
	pairKey, pairValue                              = 0, 1
	fieldTypeTag, fieldType, fieldChildren          = 2, 3, 5
	arrowFloat, arrowDuration, arrowDoublePrecision = 3, 18, 2
)

// parseArrowSchema returns nil unless text is a schema of so many fields.
func parseArrowSchema(text string, fields int) (s arrowSchema) {
	s, err := base64.StdEncoding.DecodeString(text)
	if err != nil || len(s) < 8 || int32(s.word(0)) != -1 || s.word(s.fields()) != fields {
		return nil
	}
	return s
}

func (s arrowSchema) word(at int) int   { return int(binary.LittleEndian.Uint32(s[at:])) }
func (s arrowSchema) follow(at int) int { return at + s.word(at) }
func (s arrowSchema) set(at, word int)  { binary.LittleEndian.PutUint32(s[at:], uint32(word)) }

// slot returns where a table keeps its slot i, or 0 if it leaves it out.
func (s arrowSchema) slot(table, i int) int {
	vtable := s[table-int(int32(s.word(table))):]
	if 4+2*i >= int(binary.LittleEndian.Uint16(vtable)) || binary.LittleEndian.Uint16(vtable[4+2*i:]) == 0 {
		return 0
	}
	return table + int(binary.LittleEndian.Uint16(vtable[4+2*i:]))
}

func (s arrowSchema) schema() int { return s.follow(s.slot(s.follow(8), messageHeader)) }

// fields returns where the vector of fields starts, with its length.
func (s arrowSchema) fields() int { return s.follow(s.slot(s.schema(), schemaFields)) }

func (s arrowSchema) field(i int) int { return s.follow(s.fields() + 4 + 4*i) }

func (s arrowSchema) isDuration(i int) bool {
	return s[s.slot(s.field(i), fieldTypeTag)] == arrowDuration
}

// edited returns the text of the schema with only the kept fields, which are in
// order, and with the widened ones, or their elements, as float64. pandas takes
// the place of its copy of that metadata.
func (s arrowSchema) edited(kept, widened []int, pandas string) string {
	s = append(slices.Clone(s), make([]byte, -len(s)&7)...)
	double := len(s) + 8 // a FloatingPoint, after its vtable
	s = append(s, 6, 0, 8, 0, 4, 0, 0, 0, 8, 0, 0, 0, arrowDoublePrecision, 0, 0, 0)
	text := len(s)
	s = append(binary.LittleEndian.AppendUint32(s, uint32(len(pandas))), pandas+"\x00"...)
	s = append(s, make([]byte, -len(s)&7)...)
	s.set(4, len(s)-8)
	if pairs := s.slot(s.schema(), schemaMetadata); pairs != 0 {
		for i := range s.word(s.follow(pairs)) {
			pair := s.follow(s.follow(pairs) + 4 + 4*i)
			if key := s.follow(s.slot(pair, pairKey)); string(s[key+4:][:s.word(key)]) == pandasKey {
				s.set(s.slot(pair, pairValue), text-s.slot(pair, pairValue))
			}
		}
	}
	for _, i := range widened {
		f := s.field(i)
		if children := s.slot(f, fieldChildren); children != 0 && s.word(s.follow(children)) == 1 {
			f = s.follow(s.follow(children) + 4)
		}
		s[s.slot(f, fieldTypeTag)] = arrowFloat
		s.set(s.slot(f, fieldType), double-s.slot(f, fieldType))
	}
	for to, from := range kept {
		at := s.fields() + 4 + 4*to
		s.set(at, s.field(from)-at)
	}
	s.set(s.fields(), len(kept))
	return base64.StdEncoding.EncodeToString(s)
}
