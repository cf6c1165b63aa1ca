package data

import (
	"encoding/base64"
	"encoding/json"
	"regexp"
	"slices"
	"strings"
	"time"

	flatbuffers "github.com/google/flatbuffers/go"
	"github.com/parquet-go/parquet-go"
	"github.com/parquet-go/parquet-go/format"
)

// pandasIndex is a level of a frame's index: a stored column, or a range that only the metadata hold.
type pandasIndex struct {
	Name              string
	Start, Stop, Step int64
	isRange           bool
}

// pandasIndexes reads index_columns, as pandas' developer guide describes it.
func pandasIndexes(file *parquet.File) (levels []pandasIndex) {
	var metadata struct {
		IndexColumns []json.RawMessage `json:"index_columns"`
	}
	text, _ := file.Lookup("pandas")
	_ = json.Unmarshal([]byte(text), &metadata) // other writers have none
	for _, entry := range metadata.IndexColumns {
		var level pandasIndex
		if json.Unmarshal(entry, &level.Name) != nil {
			level.isRange = json.Unmarshal(entry, &level) == nil
		}
		// Tools that filter rows keep the metadata, and the range then no longer fits.
		fits := level.Step != 0 && (level.Stop-level.Start+level.Step-sign(level.Step))/level.Step == file.NumRows()
		if level.Name != "" && (!level.isRange || fits) {
			levels = append(levels, level)
		}
	}
	return levels
}

var tuple = regexp.MustCompile(`^\('(.*', '.*)'\)$`)

// withoutTuples names columns with several levels, such as ('Close', 'ABCD'), as they are named in a CSV file.
func withoutTuples(names []string) []string {
	var levels [][]string
	var places []int
	for j, name := range names {
		match := tuple.FindStringSubmatch(name)
		if match == nil {
			continue
		}
		parts := strings.Split(match[1], "', '")
		if levels != nil && len(parts) != len(levels) {
			return names
		}
		levels = padded(levels, len(parts), nil)
		for i, part := range parts {
			levels[i] = append(levels[i], part)
		}
		places = append(places, j)
	}
	if levels == nil {
		return names
	}
	names = slices.Clone(names)
	for i, name := range joinLevels(levels) {
		names[places[i]] = name
	}
	return names
}

func sign(n int64) int64 { return min(max(n, -1), 1) }

// halfFloats marks the leaves of type FLOAT16, by their index.
func halfFloats(file *parquet.File) map[int]bool {
	halves := map[int]bool{}
	for _, element := range file.Metadata().Schema {
		if element.Type.Valid {
			_, isHalf := element.LogicalType.Value.(*format.Float16Type)
			halves[len(halves)] = isHalf
		}
	}
	return halves
}

// The slots and values below are those of Arrow's Message.fbs and Schema.fbs.
const (
	messageHeaderSlot = 2
	schemaFieldsSlot  = 1
	fieldNameSlot     = 0
	fieldTypeKindSlot = 2
	fieldTypeSlot     = 3
	durationUnitSlot  = 0
	durationType      = 18
)

var arrowUnits = []time.Duration{time.Second, time.Millisecond, time.Microsecond, time.Nanosecond}

func vtableOffset(slot int) flatbuffers.VOffsetT { return flatbuffers.VOffsetT(4 + 2*slot) }

func slotOffset(t flatbuffers.Table, slot int) flatbuffers.UOffsetT {
	return flatbuffers.UOffsetT(t.Offset(vtableOffset(slot)))
}

func subtable(t flatbuffers.Table, at flatbuffers.UOffsetT) flatbuffers.Table {
	return flatbuffers.Table{Bytes: t.Bytes, Pos: t.Indirect(at)}
}

// durationUnits finds the columns of durations. Parquet has no such type, so pandas and
// Polars store integers, and say what those are in an Arrow schema.
func durationUnits(file *parquet.File) map[string]time.Duration {
	text, _ := file.Lookup("ARROW:schema")
	content, err := base64.StdEncoding.DecodeString(text)
	if err != nil || len(content) < 16 {
		return nil
	}
	if slices.Equal(content[:4], []byte{0xff, 0xff, 0xff, 0xff}) { // a marker may precede the length
		content = content[4:]
	}
	message := subtable(flatbuffers.Table{Bytes: content[4:]}, 0)
	schema := subtable(message, message.Pos+slotOffset(message, messageHeaderSlot))
	fields := slotOffset(schema, schemaFieldsSlot)
	units := map[string]time.Duration{}
	for i := range schema.VectorLen(fields) {
		field := subtable(schema, schema.Vector(fields)+flatbuffers.UOffsetT(4*i))
		if field.GetByteSlot(vtableOffset(fieldTypeKindSlot), 0) == durationType {
			duration := subtable(field, field.Pos+slotOffset(field, fieldTypeSlot))
			name := field.String(field.Pos + slotOffset(field, fieldNameSlot))
			units[name] = arrowUnits[duration.GetInt16Slot(vtableOffset(durationUnitSlot), 1)]
		}
	}
	return units
}
