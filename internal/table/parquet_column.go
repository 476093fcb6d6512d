package table

import (
	"encoding/hex"
	"fmt"
	"math"
	"math/big"
	"strconv"
	"time"

	"github.com/parquet-go/parquet-go"
	"github.com/parquet-go/parquet-go/format"
)

// A parquetColumn reads the values of one column and converts them.
type parquetColumn struct {
	number  func(parquet.Value) float64 // nil unless the type is numeric
	text    func(parquet.Value) string  // nil for a nested column
	why     string                      // that its type makes it a label
	sampled bool                        // its values may change its role
	native  bool                        // its pages hold floats or signed integers, for readNumbers
	pageReader
}

func newParquetColumn(c *parquet.Column) parquetColumn {
	if !c.Leaf() || c.MaxRepetitionLevel() > 0 {
		return parquetColumn{why: whyText}
	}
	col := parquetColumn{pageReader: pageReader{leaf: c.Index()}}
	var logical format.LogicalTypeValue
	if t := c.Type().LogicalType(); t != nil {
		logical = t.Value
	}
	kind := c.Type().Kind()
	if col.text = dateText(logical, kind); col.text != nil {
		col.why = whyDate
		return col
	}
	switch t := logical.(type) {
	case *format.DecimalType:
		col.text = func(v parquet.Value) string { return decimalText(v, int(t.Scale)) }
		col.sampled = true
		col.number = func(v parquet.Value) float64 {
			x, _ := strconv.ParseFloat(col.text(v), 64) // well formed, and ±Inf if too large
			return x
		}
	case *format.Float16Type:
		col.number = func(v parquet.Value) float64 { return halfFloat(v.ByteArray()) }
	case *format.UUIDType:
		col.why, col.text = whyIdentifier, func(v parquet.Value) string { return hex.EncodeToString(v.ByteArray()) }
	case *format.IntType:
		col.setPhysical(kind, !t.IsSigned)
	default:
		col.setPhysical(kind, false)
	}
	if col.text == nil {
		col.text = func(v parquet.Value) string { return numberLabel(col.number(v)) }
	}
	return col
}

// setPhysical sets the conversions of a type that means what it stores.
func (col *parquetColumn) setPhysical(kind parquet.Kind, unsigned bool) {
	switch {
	case kind == parquet.Double:
		col.native, col.number = true, parquet.Value.Double
	case kind == parquet.Float:
		col.native, col.number = true, func(v parquet.Value) float64 { return float64(v.Float()) }
	case kind == parquet.Boolean:
		col.why, col.text = whyText, func(v parquet.Value) string { return strconv.FormatBool(v.Boolean()) }
	case kind != parquet.Int32 && kind != parquet.Int64:
		col.why, col.sampled, col.text = whyText, true, func(v parquet.Value) string { return string(v.ByteArray()) }
	case unsigned:
		mask := uint64(math.MaxUint64)
		if kind == parquet.Int32 {
			mask = math.MaxUint32
		}
		col.sampled, col.number = true, func(v parquet.Value) float64 { return float64(v.Uint64() & mask) }
		col.text = func(v parquet.Value) string { return strconv.FormatUint(v.Uint64()&mask, 10) }
	default:
		col.sampled, col.native, col.number = true, true, func(v parquet.Value) float64 { return float64(signed(v)) }
		col.text = func(v parquet.Value) string { return strconv.FormatInt(signed(v), 10) }
	}
}

// readLabels fills out with the column's next cells.
func (col *parquetColumn) readLabels(out []string) error {
	return col.each(len(out), func(i int, v parquet.Value) error {
		if out[i] = ""; !v.IsNull() {
			out[i] = col.text(v)
		}
		return nil
	})
}

func signed(v parquet.Value) int64 {
	if v.Kind() == parquet.Int32 {
		return int64(v.Int32())
	}
	return v.Int64()
}

// dateText returns the conversion of a date or time to ISO 8601, or nil for
// other types.
func dateText(logical format.LogicalTypeValue, kind parquet.Kind) func(parquet.Value) string {
	const day, stamp = 24 * 60 * 60, "2006-01-02T15:04:05.999999999"
	since := func(unit format.TimeUnit, layout string) func(parquet.Value) string {
		perSecond := map[string]int64{"MILLIS": 1e3, "MICROS": 1e6, "NANOS": 1e9}[unit.String()]
		return func(v parquet.Value) string {
			return time.Unix(signed(v)/perSecond, signed(v)%perSecond*(1e9/perSecond)).UTC().Format(layout)
		}
	}
	switch t := logical.(type) {
	case *format.DateType:
		return func(v parquet.Value) string { return time.Unix(signed(v)*day, 0).UTC().Format(time.DateOnly) }
	case *format.TimeType:
		return since(t.Unit, "15:04:05.999999999")
	case *format.TimestampType:
		if t.IsAdjustedToUTC {
			return since(t.Unit, time.RFC3339Nano)
		}
		return since(t.Unit, stamp)
	}
	if kind != parquet.Int96 {
		return nil
	}
	return func(v parquet.Value) string { // Spark's: nanoseconds, then the Julian day
		const julian1970 = 2440588
		w := v.Int96()
		return time.Unix((int64(w[2])-julian1970)*day, int64(w[1])<<32|int64(w[0])).UTC().Format(stamp)
	}
}

// decimalText returns an integer, stored as such or in big-endian two's
// complement, times 10^-scale.
func decimalText(v parquet.Value, scale int) string {
	n := new(big.Int)
	if k := v.Kind(); k == parquet.Int32 || k == parquet.Int64 {
		n.SetInt64(signed(v))
	} else if b := v.ByteArray(); n.SetBytes(b).Bit(max(0, 8*len(b)-1)) == 1 {
		n.Sub(n, new(big.Int).Lsh(big.NewInt(1), uint(8*len(b))))
	}
	if scale == 0 {
		return n.String()
	}
	return fmt.Sprintf("%ve%d", n, -scale)
}
