package train

import (
	"crypto/sha256"
	"encoding/binary"
	"encoding/hex"
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"
)

const rowCount = "rows"

// hashData identifies the data, column by column.
func (t *task) hashData() map[string]string {
	m, all := t.model, map[string]string{rowCount: fmt.Sprint(t.rows.Len())}
	for j, f := range m.Inputs {
		all[fmt.Sprintf("column %q", f.Name)] = hashColumn(t.rows.Inputs[j], f.Levels)
	}
	for k, f := range m.Targets {
		values := t.rows.Targets[k]
		if m.Series != nil {
			values = slices.Concat(values, t.rows.From[k])
			all["the times"] = hashColumn(t.rows.Gap, nil)
		}
		all[fmt.Sprintf("column %q", f.Name)] = hashColumn(values, f.Levels)
	}
	return all
}

// hashColumn identifies a column's codes and levels.
func hashColumn(values []float64, levels []string) string {
	h, buffer := sha256.New(), make([]byte, 0, 8<<10)
	h.Write(fmt.Appendf(nil, "%q", levels))
	for part := range slices.Chunk(values, 1<<10) {
		buffer = buffer[:0]
		for _, v := range part {
			if math.IsNaN(v) {
				v = math.NaN()
			}
			buffer = binary.LittleEndian.AppendUint64(buffer, math.Float64bits(v))
		}
		h.Write(buffer)
	}
	return hex.EncodeToString(h.Sum(nil)[:16])
}

// changedData names what differs between two sets of hashes.
func changedData(now, then map[string]string) string {
	if now[rowCount] != then[rowCount] {
		return fmt.Sprintf("it has %s usable rows, and had %s", now[rowCount], then[rowCount])
	}
	all := maps.Clone(now)
	maps.Copy(all, then)
	changed := slices.DeleteFunc(slices.Sorted(maps.Keys(all)), func(key string) bool { return now[key] == then[key] })
	if len(changed) == 0 {
		return ""
	}
	return "it differs in " + strings.Join(changed, ", ")
}
