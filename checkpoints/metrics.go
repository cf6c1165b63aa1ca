package checkpoints

import (
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"math"
	"math/bits"
	"os"
	"slices"
	"time"

	"google.golang.org/protobuf/encoding/protowire"
)

// Record is one check of a run's progress. The losses are in the model's units.
type Record struct {
	Update      int     `json:"update"`
	Epoch       float64 `json:"epoch"`
	TrainLoss   float64 `json:"train_loss"`
	HeldOutLoss float64 `json:"held_out_loss"`
	Rate        float64 `json:"learning_rate"`
}

const metricsHeader = "update,epoch,train_loss,held_out_loss,learning_rate"

// WriteMetrics brings metrics.csv and the TensorBoard events in line with a run's
// history. The checkpoint holds that history, so no resume doubles or loses a line.
func (w *Writer) WriteMetrics(history []Record) error {
	table := []byte(metricsHeader + "\n")
	for _, r := range history {
		table = fmt.Appendf(table, "%d,%.6g,%.8g,%.8g,%.6g\n", r.Update, r.Epoch, r.TrainLoss, r.HeldOutLoss, r.Rate)
	}
	if err := metricsFile.Write(w.Dir, table); err != nil {
		return err
	}
	return w.writeEvents(history)
}

// writeEvents appends, as a running TensorBoard expects. An event's size does not
// depend on its time, so the size of the file says how many it already has.
func (w *Writer) writeEvents(history []Record) (err error) {
	events := eventsOf(history)
	file, err := os.OpenFile(eventsFile.Path(w.Dir), os.O_WRONLY, 0)
	if err != nil { // it is new, or another user's
		return eventsFile.Write(w.Dir, slices.Concat(events...))
	}
	defer func() { err = errors.Join(err, file.Close()) }()
	info, err := file.Stat()
	if err != nil {
		return err
	}
	var size int64
	for _, e := range events {
		if size+int64(len(e)) > info.Size() {
			if _, err := file.WriteAt(e, size); err != nil {
				return err
			}
		}
		size += int64(len(e))
	}
	return file.Truncate(size)
}

func eventsOf(history []Record) [][]byte {
	const fileVersion, summary = 3, 5
	events := [][]byte{event(0, fileVersion, []byte("brain.Event:2"))}
	for _, r := range history {
		scalars := scalar(nil, "loss/train", r.TrainLoss)
		scalars = scalar(scalars, "loss/held_out", r.HeldOutLoss)
		scalars = scalar(scalars, "learning_rate", r.Rate)
		events = append(events, event(r.Update, summary, scalars))
	}
	return events
}

func field(to []byte, number protowire.Number, content []byte) []byte {
	return protowire.AppendBytes(protowire.AppendTag(to, number, protowire.BytesType), content)
}

// scalar appends a Summary.Value with a tag and a simple_value.
func scalar(to []byte, tag string, v float64) []byte {
	value := protowire.AppendTag(field(nil, 1, []byte(tag)), 2, protowire.Fixed32Type)
	return field(to, 1, protowire.AppendFixed32(value, math.Float32bits(float32(v))))
}

// event is a tensorflow.Event, framed as a TFRecord.
func event(step int, kind protowire.Number, content []byte) []byte {
	now := float64(time.Now().UnixMicro()) / 1e6
	message := protowire.AppendFixed64(protowire.AppendTag(nil, 1, protowire.Fixed64Type), math.Float64bits(now))
	message = protowire.AppendVarint(protowire.AppendTag(message, 2, protowire.VarintType), uint64(step))
	message = field(message, kind, content)
	var framed []byte
	for _, part := range [][]byte{binary.LittleEndian.AppendUint64(nil, uint64(len(message))), message} {
		crc := crc32.Checksum(part, crc32.MakeTable(crc32.Castagnoli))
		framed = binary.LittleEndian.AppendUint32(append(framed, part...), bits.RotateLeft32(crc, -15)+0xa282ead8)
	}
	return framed
}
