package data

import (
	"bytes"
	"cmp"
	"fmt"
	"io"
	"math"
	"math/big"
	"os"
	"strings"
	"time"

	"github.com/parquet-go/parquet-go"
	"github.com/parquet-go/parquet-go/format"
)

// readBounded reads a binary format that needs random access.
func readBounded(in io.Reader) ([]byte, error) {
	content, err := io.ReadAll(io.LimitReader(in, MaxSheetBytes+1))
	if int64(len(content)) > MaxSheetBytes {
		return nil, fmt.Errorf("it is larger than the limit of %d GB", MaxSheetBytes>>30)
	}
	return content, err
}

func seekable(in, buffered io.Reader) (io.ReaderAt, int64, error) {
	if file, ok := in.(*os.File); ok {
		if info, err := file.Stat(); err == nil && info.Mode().IsRegular() {
			return file, info.Size(), nil
		}
	}
	content, err := readBounded(buffered)
	return bytes.NewReader(content), int64(len(content)), err
}

func (r *Reader) openParquet(in, buffered io.Reader) error {
	content, size, err := seekable(in, buffered)
	if err != nil {
		return err
	}
	file, err := parquet.OpenFile(content, size)
	if err != nil {
		return fmt.Errorf("not a readable Parquet file: %w", err)
	}
	r.note("Parquet")
	var names []string
	adders := map[int]func(parquet.Value){}
	for index, path := range file.Schema().Columns() {
		leaf, _ := file.Schema().Lookup(path...)
		if leaf.MaxRepetitionLevel > 0 {
			r.note("the list column %q is passed over", path[0])
			continue
		}
		at, add := len(names), parquetCell(leaf.Node.Type())
		names = append(names, strings.Join(path, "."))
		adders[index] = func(v parquet.Value) {
			if v.IsNull() {
				r.columns[at].addText("")
			} else {
				add(r.columns[at], v)
			}
		}
	}

	rows := parquet.MultiRowGroup(file.RowGroups()...).Rows()
	r.closers = append(r.closers, rows)
	buffer, line := make([]parquet.Row, 256), 0
	var ready []parquet.Row
	r.next = func() (int, error) {
		for len(ready) == 0 {
			n, err := rows.ReadRows(buffer)
			if ready = buffer[:n]; n == 0 {
				return 0, cmp.Or(err, io.EOF)
			}
		}
		for _, v := range ready[0] {
			if add := adders[v.Column()]; add != nil {
				add(v)
			}
		}
		ready, line = ready[1:], line+1
		return line, nil
	}
	return r.setColumns(names)
}

// parquetCell returns the function that adds a value of the given type to a column.
func parquetCell(t parquet.Type) func(*cells, parquet.Value) {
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
	case *format.DecimalType:
		return number(func(v parquet.Value) float64 {
			digits := big.NewInt(whole(v))
			if t.Kind() == parquet.ByteArray || t.Kind() == parquet.FixedLenByteArray {
				stored := v.ByteArray() // big-endian two's complement
				if digits.SetBytes(stored); stored[0] >= 0x80 {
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
