// Package checkpoints is the run folder and the format of its files.
package checkpoints

import (
	"bufio"
	"bytes"
	"crypto/sha256"
	"encoding/binary"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"
	"strconv"
	"strings"
)

// Format is the version of the files that this release writes.
const Format = 2

// Tensor is an array of float32 or, if F64 is set, of float64.
type Tensor struct {
	Shape []int
	F32   []float32
	F64   []float64
}

// File is the content of a safetensors file.
type File struct {
	Metadata map[string]string
	Tensors  map[string]Tensor
}

// NewFile makes an empty file.
func NewFile() *File { return &File{map[string]string{}, map[string]Tensor{}} }

// Version is the format of a file that was read.
func (f *File) Version() int {
	version, _ := strconv.Atoi(f.Metadata["format_version"]) // the checksum refuses a damaged one
	return version
}

// SetJSON stores a value in the metadata.
func (f *File) SetJSON(key string, value any) error {
	text, err := json.Marshal(value)
	f.Metadata[key] = string(text)
	return err
}

// JSON reads a value from the metadata.
func (f *File) JSON(key string, value any) error {
	if err := json.Unmarshal([]byte(f.Metadata[key]), value); err != nil {
		return fmt.Errorf("its %q entry is missing or malformed: %w", key, err)
	}
	return nil
}

// Float32 returns a tensor that must have the given number of entries.
func (f *File) Float32(name string, size int) ([]float32, error) {
	if values := f.Tensors[name].F32; len(values) == size {
		return values, nil
	}
	return nil, fmt.Errorf("its tensor %q is missing or has the wrong size", name)
}

type entry struct {
	Dtype   string `json:"dtype"`
	Shape   []int  `json:"shape"`
	Offsets [2]int `json:"data_offsets"`
}

const checksumPrefix = `"checksum":"`

// blankChecksum stands in the checksum's place while the file is hashed.
var blankChecksum = strings.Repeat("0", 2*sha256.Size)

// checksum hashes a whole file, and says where in it the checksum stands.
func checksum(content []byte) (sum string, at int) {
	at = bytes.Index(content, []byte(checksumPrefix)) + len(checksumPrefix)
	h := sha256.New()
	h.Write(content[:min(at, len(content))])
	h.Write([]byte(blankChecksum))
	h.Write(content[min(at+len(blankChecksum), len(content)):])
	return hex.EncodeToString(h.Sum(nil)), at
}

// Encode returns the file's bytes, with the format version and a checksum in its metadata.
func (f *File) Encode() ([]byte, error) {
	var content bytes.Buffer
	err := f.encodeTo(&content)
	return content.Bytes(), err
}

// encodeTo goes through the tensors twice, first for the checksum, so that it never holds a copy of them.
func (f *File) encodeTo(w io.Writer) error {
	header, err := f.header()
	if err != nil {
		return err
	}
	hash := sha256.New()
	if err := f.writeWith(header, hash); err != nil {
		return err
	}
	_, at := checksum(header)
	hex.Encode(header[at:], hash.Sum(nil))
	return f.writeWith(header, w)
}

// header has a blank checksum.
func (f *File) header() ([]byte, error) {
	metadata := maps.Clone(f.Metadata)
	metadata["format_version"] = strconv.Itoa(Format)
	metadata["checksum"] = blankChecksum
	entries := map[string]any{"__metadata__": metadata}
	start := 0
	for _, name := range slices.Sorted(maps.Keys(f.Tensors)) {
		t, dtype := f.Tensors[name], "F32"
		if t.F64 != nil {
			dtype = "F64"
		}
		end := start + 4*len(t.F32) + 8*len(t.F64)
		entries[name] = entry{dtype, t.Shape, [2]int{start, end}}
		start = end
	}
	text, err := json.Marshal(entries)
	text = append(text, bytes.Repeat([]byte{' '}, -len(text)&7)...)
	return append(binary.LittleEndian.AppendUint64(nil, uint64(len(text))), text...), err
}

func (f *File) writeWith(header []byte, w io.Writer) error {
	buffered := bufio.NewWriterSize(w, 1<<18)
	_, _ = buffered.Write(header) // Flush reports any error
	for _, name := range slices.Sorted(maps.Keys(f.Tensors)) {
		writeNumbers(buffered, f.Tensors[name].F32)
		writeNumbers(buffered, f.Tensors[name].F64)
	}
	return buffered.Flush()
}

func writeNumbers[T float32 | float64](w *bufio.Writer, values []T) {
	var encoded []byte
	for part := range slices.Chunk(values, 1<<12) {
		encoded, _ = binary.Append(encoded[:0], binary.LittleEndian, part) // floats have a fixed size
		_, _ = w.Write(encoded)
	}
}

// NewerError reports a file that a later release wrote.
type NewerError struct{ Format int }

func (e NewerError) Error() string {
	return fmt.Sprintf("it has format version %d, and this release reads up to version %d; use a newer nsde",
		e.Format, Format)
}

// Decode parses and verifies what [File.Encode] wrote.
func Decode(content []byte) (*File, error) {
	if len(content) < 8 || binary.LittleEndian.Uint64(content) > uint64(len(content)-8) {
		return nil, errors.New("it is cut short")
	}
	end := 8 + int(binary.LittleEndian.Uint64(content))
	var header map[string]json.RawMessage
	f := NewFile()
	body := content[end:]
	if json.Unmarshal(content[8:end], &header) != nil || json.Unmarshal(header["__metadata__"], &f.Metadata) != nil {
		return nil, errors.New("its header is damaged")
	}
	if f.Version() > Format {
		return nil, NewerError{f.Version()}
	}
	if sum, _ := checksum(content); sum != f.Metadata["checksum"] {
		return nil, errors.New("it is damaged: its checksum does not match")
	}
	delete(header, "__metadata__")
	total := 0
	for name, text := range header {
		var e entry
		err := json.Unmarshal(text, &e)
		size := e.Offsets[1] - e.Offsets[0]
		total += size
		outside := e.Offsets[0] < 0 || size < 0 || e.Offsets[1] < 0 || e.Offsets[1] > len(body)
		if err != nil || outside || total > len(body) {
			return nil, fmt.Errorf("its tensor %q is malformed", name)
		}
		t := Tensor{Shape: e.Shape}
		if e.Dtype == "F64" {
			t.F64 = make([]float64, size/8)
			_, err = binary.Decode(body[e.Offsets[0]:], binary.LittleEndian, t.F64)
		} else {
			t.F32 = make([]float32, size/4)
			_, err = binary.Decode(body[e.Offsets[0]:], binary.LittleEndian, t.F32)
		}
		f.Tensors[name] = t
		if err != nil {
			return nil, err
		}
	}
	return f, nil
}
