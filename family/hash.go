package family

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

	"github.com/nsde/nsde/data"
)

const rowCount = "rows"

// Hashes identify training data, part by part. The keys name the parts in a message.
type Hashes map[string]string

// HashColumns identifies some rows by the codes of the model's inputs and targets.
func (c *Core) HashColumns(rows int, inputs, targets data.Codes) Hashes {
	all := Hashes{rowCount: fmt.Sprint(rows)}
	codes := slices.Concat(inputs, targets)
	for j, f := range slices.Concat(c.Inputs, c.Targets) {
		all.Add(fmt.Sprintf("column %q", f.Name), codes[j], f.Levels)
	}
	return all
}

// Add identifies one more part, by its codes and the levels that they stand for.
func (h Hashes) Add(name string, values []float64, levels []string) {
	const chunk = 1 << 10
	hash := sha256.New()
	hash.Write(fmt.Appendf(nil, "%q", levels))
	buffer := make([]byte, 0, 8*chunk)
	for part := range slices.Chunk(values, chunk) {
		buffer = buffer[:0]
		for _, v := range part {
			if math.IsNaN(v) {
				v = math.NaN()
			}
			buffer = binary.LittleEndian.AppendUint64(buffer, math.Float64bits(v))
		}
		hash.Write(buffer)
	}
	h[name] = hex.EncodeToString(hash.Sum(nil)[:16])
}

// check names what has changed since before.
func (h Hashes) check(before Hashes) error {
	if h[rowCount] != before[rowCount] {
		return fmt.Errorf("it has %s usable rows, and had %s", h[rowCount], before[rowCount])
	}
	all := maps.Clone(h)
	maps.Copy(all, before)
	changed := slices.DeleteFunc(slices.Sorted(maps.Keys(all)), func(key string) bool { return h[key] == before[key] })
	if len(changed) == 0 {
		return nil
	}
	return errors.New("it differs in " + strings.Join(changed, ", "))
}
