package table

import (
	"encoding/binary"
	"encoding/hex"
	"fmt"
	"math/big"
	"strconv"
	"strings"
	"time"

	"github.com/parquet-go/parquet-go/deprecated"
	"github.com/parquet-go/parquet-go/format"
)

// A parquetType converts the stored bytes of a column's values.
type parquetType struct {
	physical format.Type
	element                          // its size is 0 where that varies, and its decode nil unless it is a plain number
	text     func(raw []byte) string // of one value
	why      string                  // that the type makes a label
	spelt    bool                    // the text may be read as a number
}

func newParquetType(e *format.SchemaElement) parquetType {
	t := parquetType{physical: e.Type.V, why: whyText}
	t.size = map[format.Type]int{
		format.Boolean: 1, format.Int32: 4, format.Int64: 8, format.Int96: 12, format.Float: 4, format.Double: 8, format.FixedLenByteArray: int(e.TypeLength.V),
	}[t.physical]
	number := func(kind string) parquetType {
		t.element, t.why = elements[kind+strconv.Itoa(t.size)], ""
		t.text = t.element.text
		return t
	}
	logical := logicalType(e)
	if t.text = dateText(logical, t.physical); t.text != nil {
		t.why = whyDate
		return t
	}
	switch l := logical.(type) {
	case *format.DecimalType:
		t.why, t.spelt, t.text = "", true, func(raw []byte) string { return decimalText(raw, t.physical, int(l.Scale)) }
		return t
	case *format.Float16Type:
		return number("f")
	case *format.UUIDType:
		t.why, t.text = whyIdentifier, func(raw []byte) string {
			return fmt.Sprintf("%x-%x-%x-%x-%x", raw[:4], raw[4:6], raw[6:8], raw[8:10], raw[10:])
		}
		return t
	case *format.IntType:
		if !l.IsSigned {
			return number("u")
		}
	}
	switch t.physical {
	case format.Float, format.Double:
		return number("f")
	case format.Int32, format.Int64:
		return number("i")
	case format.Boolean:
		t.text = func(raw []byte) string { return strconv.FormatBool(raw[0] != 0) }
	case format.FixedLenByteArray:
		t.text = hex.EncodeToString
	default:
		t.spelt, t.text = true, func(raw []byte) string { return string(raw) }
	}
	return t
}

// logicalType returns what a column's values mean, from either of the format's
// two ways to say it.
func logicalType(e *format.SchemaElement) format.LogicalTypeValue {
	if e.LogicalType.Value != nil || !e.ConvertedType.Valid {
		return e.LogicalType.Value
	}
	milli, micro := format.TimeUnit{Value: new(format.MilliSeconds)}, format.TimeUnit{Value: new(format.MicroSeconds)}
	return map[deprecated.ConvertedType]format.LogicalTypeValue{
		deprecated.Decimal:         &format.DecimalType{Scale: e.Scale.V},
		deprecated.Date:            new(format.DateType),
		deprecated.TimeMillis:      &format.TimeType{Unit: milli},
		deprecated.TimeMicros:      &format.TimeType{Unit: micro},
		deprecated.TimestampMillis: &format.TimestampType{IsAdjustedToUTC: true, Unit: milli},
		deprecated.TimestampMicros: &format.TimestampType{IsAdjustedToUTC: true, Unit: micro},
		deprecated.Uint32:          new(format.IntType),
		deprecated.Uint64:          new(format.IntType),
	}[e.ConvertedType.V]
}

// signed returns a little-endian integer of four or eight bytes.
func signed(raw []byte) int64 {
	if len(raw) == 4 {
		return int64(int32(binary.LittleEndian.Uint32(raw)))
	}
	return int64(binary.LittleEndian.Uint64(raw))
}

// dateText returns the conversion of a date or time to ISO 8601, or nil for
// other types.
func dateText(logical format.LogicalTypeValue, physical format.Type) func([]byte) string {
	const day, stamp = 24 * 60 * 60, "2006-01-02T15:04:05.999999999"
	since := func(unit format.TimeUnit, layout string) func([]byte) string {
		perSecond := map[string]int64{"MILLIS": 1e3, "MICROS": 1e6, "NANOS": 1e9}[unit.String()]
		return func(raw []byte) string {
			return time.Unix(signed(raw)/perSecond, signed(raw)%perSecond*(1e9/perSecond)).UTC().Format(layout)
		}
	}
	switch t := logical.(type) {
	case *format.DateType:
		return func(raw []byte) string { return time.Unix(signed(raw)*day, 0).UTC().Format(time.DateOnly) }
	case *format.TimeType:
		return since(t.Unit, "15:04:05.999999999")
	case *format.TimestampType:
		if t.IsAdjustedToUTC {
			return since(t.Unit, time.RFC3339Nano)
		}
		return since(t.Unit, stamp)
	}
	if physical != format.Int96 {
		return nil
	}
	return func(raw []byte) string { // Spark's: nanoseconds, then the Julian day
		const julian1970 = 2440588
		return time.Unix((signed(raw[8:])-julian1970)*day, signed(raw[:8])).UTC().Format(stamp)
	}
}

// decimalText returns an integer, stored as such or in big-endian two's
// complement, times 10^-scale.
func decimalText(raw []byte, physical format.Type, scale int) string {
	const mostDigits = 100 // Arrow's widest decimal has 76
	n := new(big.Int)
	if physical == format.Int32 || physical == format.Int64 {
		n.SetInt64(signed(raw))
	} else if n.SetBytes(raw).Bit(max(0, 8*len(raw)-1)) == 1 {
		n.Sub(n, new(big.Int).Lsh(big.NewInt(1), uint(8*len(raw))))
	}
	switch {
	case scale == 0:
		return n.String()
	case scale < 0 || scale > mostDigits:
		return fmt.Sprintf("%ve%d", n, -scale)
	}
	sign := "-"[:max(0, -n.Sign())]
	digits := n.Abs(n).String()
	digits = strings.Repeat("0", max(0, scale+1-len(digits))) + digits
	return sign + digits[:len(digits)-scale] + "." + digits[len(digits)-scale:]
}
