package predict

import (
	"crypto/sha256"
	"encoding/binary"
	"encoding/hex"
	"errors"
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"
)

const rowCount = "rows"

// Hashes identify training data, column by column.
type Hashes map[string]string

// Hash identifies labelled rows.
func (info *Info) Hash(rows *Rows) Hashes {
	all := Hashes{rowCount: fmt.Sprint(rows.Len())}
	for j, f := range info.Inputs {
		all[fmt.Sprintf("column %q", f.Name)] = hashColumn(rows.Inputs[j], f.Levels)
	}
	for k, f := range info.Targets {
		values := rows.Targets[k]
		if info.Series != nil {
			values = slices.Concat(values, rows.From[k])
			all["the times"] = hashColumn(rows.Gap, nil)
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

// check names what has changed since then.
func (now Hashes) check(then Hashes) error {
	if now[rowCount] != then[rowCount] {
		return fmt.Errorf("it has %s usable rows, and had %s", now[rowCount], then[rowCount])
	}
	all := maps.Clone(now)
	maps.Copy(all, then)
	changed := slices.DeleteFunc(slices.Sorted(maps.Keys(all)), func(key string) bool { return now[key] == then[key] })
	if len(changed) == 0 {
		return nil
	}
	return errors.New("it differs in " + strings.Join(changed, ", "))
}
