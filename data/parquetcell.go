package data

import (
	"encoding/binary"
	"fmt"
	"math"
	"math/big"
	"strconv"
	"time"

	"github.com/parquet-go/parquet-go"
	"github.com/parquet-go/parquet-go/format"
)

// parquetCell returns the function that adds one of a column's values to its cells.
func parquetCell(column parquetColumn) func(*cells, parquet.Value) {
	t := column.leaf.Type()
	number := func(read func(parquet.Value) float64) func(*cells, parquet.Value) {
		return func(c *cells, v parquet.Value) { c.addNumber(read(v)) }
	}
	date := func(read func(parquet.Value) time.Time) func(*cells, parquet.Value) {
		return func(c *cells, v parquet.Value) { c.addText(formatTime(read(v))) }
	}
	whole := func(v parquet.Value) int64 {
		if t.Kind() == parquet.Int32 {
			return int64(v.Int32())
		}
		return v.Int64()
	}
	duration := func(unit time.Duration) func(*cells, parquet.Value) {
		return func(c *cells, v parquet.Value) {
			c.addText(formatDuration(time.Duration(whole(v)) * unit))
			c.setStored(strconv.FormatInt(whole(v), 10))
		}
	}
	if column.isHalf {
		return func(c *cells, v parquet.Value) {
			c.addNumber(halfFloat(binary.LittleEndian.Uint16(v.ByteArray())))
			c.setStored(v.String())
		}
	}
	if column.durationUnit != 0 {
		return duration(column.durationUnit)
	}
	var logical any
	if t.LogicalType() != nil {
		logical = t.LogicalType().Value
	}
	switch logical := logical.(type) {
	case *format.DateType:
		return date(func(v parquet.Value) time.Time { return time.Unix(whole(v)*secondsPerDay, 0) })
	case *format.TimestampType:
		unit := logical.Unit.Value.Duration()
		perSecond := int64(time.Second / unit)
		return date(func(v parquet.Value) time.Time {
			return time.Unix(v.Int64()/perSecond, v.Int64()%perSecond*int64(unit))
		})
	case *format.TimeType:
		return duration(logical.Unit.Value.Duration())
	case *format.DecimalType:
		return number(func(v parquet.Value) float64 {
			digits := big.NewInt(whole(v))
			if t.Kind() == parquet.ByteArray || t.Kind() == parquet.FixedLenByteArray {
				stored := v.ByteArray() // big-endian two's complement
				digits.SetBytes(stored)
				if stored[0] >= 0x80 {
					digits.Sub(digits, new(big.Int).Lsh(big.NewInt(1), uint(8*len(stored))))
				}
			}
			value, _ := digits.Float64()
			return value / math.Pow10(int(logical.Scale))
		})
	case *format.IntType:
		if !logical.IsSigned {
			return parquetInteger(func(v parquet.Value) uint64 { return v.Uint64() & (1<<logical.BitWidth - 1) })
		}
	}
	switch t.Kind() {
	case parquet.Float:
		return number(func(v parquet.Value) float64 { return float64(v.Float()) })
	case parquet.Double:
		return number(parquet.Value.Double)
	case parquet.Int32, parquet.Int64:
		return parquetInteger(whole)
	case parquet.Int96: // the old timestamp: nanoseconds within a Julian day
		return date(func(v parquet.Value) time.Time {
			const julian1970 = 2440588
			return time.Unix((int64(v.Int96()[2])-julian1970)*secondsPerDay, v.Int96().Int64())
		})
	}
	return func(c *cells, v parquet.Value) { c.addText(v.String()) }
}

func parquetInteger[T int64 | uint64](read func(parquet.Value) T) func(*cells, parquet.Value) {
	return func(c *cells, v parquet.Value) {
		if c.verbatim { // an identifier may have more digits than a float
			c.addText(fmt.Sprint(read(v)))
		} else {
			c.addNumber(float64(read(v)))
		}
	}
}
