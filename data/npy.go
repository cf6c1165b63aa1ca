package data

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"strconv"
	"strings"

	"codeberg.org/sbinet/npyio/npy"
	"github.com/x448/float16"
)

func readArray[T arrayNumber](r *npy.Reader) (func(int) float64, error) {
	var values []T
	err := r.Read(&values)
	return func(i int) float64 { return float64(values[i]) }, err
}

// readAs reads an array as unsigned integers of its size, and converts those.
func readAs[T uint8 | uint16](element string, convert func(T) float64) func(*npy.Reader) (func(int) float64, error) {
	return func(r *npy.Reader) (func(int) float64, error) {
		r.Header.Descr.Type = strings.Replace(r.Header.Descr.Type, element, "u"+element[1:], 1)
		at, err := readArray[T](r)
		return func(i int) float64 { return convert(T(at(i))) }, err
	}
}

func halfFloat(bits uint16) float64 { return float64(float16.Frombits(bits).Float32()) }

var arrayReaders = map[string]func(*npy.Reader) (func(int) float64, error){
	"b1": readAs("b1", func(truth uint8) float64 { return float64(truth) }), "f2": readAs("f2", halfFloat),
	"f4": readArray[float32], "f8": readArray[float64],
	"i1": readArray[int8], "i2": readArray[int16], "i4": readArray[int32], "i8": readArray[int64],
	"u1": readArray[uint8], "u2": readArray[uint16], "u4": readArray[uint32], "u8": readArray[uint64],
}

func (r *Reader) openNPY(in io.Reader) error {
	content, err := readBounded(in)
	if err != nil {
		return err
	}
	// From version 2 on the header's length has four bytes, and the library allocates it unchecked.
	if len(content) < 12 || content[6] > 1 && (content[10] != 0 || content[11] != 0) {
		return errors.New("not a readable .npy file: its header is damaged")
	}
	if content[6] == 3 { // it differs from version 2 only in the encoding of fields' names
		content[6] = 2
	}
	array, err := npy.NewReader(bytes.NewReader(content))
	if err != nil {
		return fmt.Errorf("not a readable .npy file: %w", err)
	}
	described := array.Header.Descr
	element := strings.Trim(described.Type, "<>|='")
	read := arrayReaders[element]
	shape := append(described.Shape, 1)
	if read == nil || len(shape) < 2 || len(shape) > 3 {
		return fmt.Errorf("a table needs an array of numbers with one or two axes, not %q of shape %v",
			described.Type, described.Shape)
	}
	rows, columns := shape[0], shape[1]
	if rows < 0 || columns < 1 || rows > len(content)/columns/int(element[1]-'0') {
		return fmt.Errorf("the file is too short for an array of shape %v", described.Shape)
	}
	if err := checkWidth(columns); err != nil {
		return err
	}
	at, err := read(array)
	if err != nil {
		return err
	}
	r.note("a NumPy array: the columns are called 1, 2, …")
	row := 0
	r.next = func() (int, error) {
		if row == rows {
			return 0, io.EOF
		}
		for j, c := range r.columns {
			index := row*columns + j
			if described.Fortran {
				index = j*rows + row
			}
			if element == "b1" {
				c.addText(strconv.FormatBool(at(index) != 0))
			} else {
				c.addNumber(at(index))
			}
		}
		row++
		return row, nil
	}
	return r.setColumns(numbered(columns))
}

type arrayNumber interface {
	int8 | int16 | int32 | int64 | uint8 | uint16 | uint32 | uint64 | float32 | float64
}
