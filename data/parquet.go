package data

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strconv"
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

// parquetColumn is a column of the table, and the leaf of the file's schema that it comes from.
type parquetColumn struct {
	name string
	// leaf is nil for a range that pandas keeps in the metadata.
	leaf  *parquet.Column
	index pandasIndex
	// isHalf and durationUnit say what the library's type of the leaf does not.
	isHalf       bool
	durationUnit time.Duration
}

func (r *Reader) parquetLeaves(group *parquet.Column) (columns []parquetColumn) {
	for _, c := range group.Columns() {
		switch {
		case c.MaxRepetitionLevel() > 0:
			r.note("the list column %q is passed over", c.Path()[0])
		case c.Leaf():
			columns = append(columns, parquetColumn{name: strings.Join(c.Path(), "."), leaf: c})
		default:
			columns = append(columns, r.parquetLeaves(c)...)
		}
	}
	return columns
}

// parquetColumns puts pandas' index first, where its CSV files have it.
func (r *Reader) parquetColumns(file *parquet.File) (columns []parquetColumn) {
	rest := r.parquetLeaves(file.Root())
	durations := durationUnits(file)
	halves := halfFloats(file)
	for i, c := range rest {
		rest[i].durationUnit = durations[c.name]
		rest[i].isHalf = halves[c.leaf.Index()]
	}
	for _, level := range pandasIndexes(file) {
		at := slices.IndexFunc(rest, func(c parquetColumn) bool { return c.name == level.Name })
		if level.isRange && at < 0 {
			columns = append(columns, parquetColumn{name: level.Name, index: level})
		} else if !level.isRange && at >= 0 {
			columns = append(columns, rest[at])
			rest = slices.Delete(rest, at, at+1)
		}
	}
	return append(columns, rest...)
}

func checkCodecs(file *parquet.File) error {
	for _, group := range file.Metadata().RowGroups {
		for _, chunk := range group.Columns {
			if codec := chunk.MetaData.Codec; codec == format.Lz4 || codec == format.LZO {
				const advice = "write it again with snappy, zstd, gzip or LZ4_RAW"
				return fmt.Errorf("the file is valid, but nsde's Parquet library cannot read its legacy %v "+
					"compression; %s", codec, advice)
			}
		}
	}
	return nil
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
	if err := checkCodecs(file); err != nil {
		return err
	}
	r.note("Parquet")
	columns := r.parquetColumns(file)
	var names []string
	for _, c := range columns {
		names = append(names, c.name)
	}
	if err := r.setColumns(withoutTuples(names)); err != nil {
		return err
	}
	var adders []func(row int64) error
	for j, c := range columns {
		r.columns[j].aliases = []string{fold(c.name)}
		if pandasIndexName.MatchString(c.name) { // in pandas' CSV files it has no name
			r.columns[j].aliases = []string{strconv.Itoa(j + 1)}
		}
		adders = append(adders, r.parquetAdder(c, r.columns[j]))
	}
	var row int64
	r.next = func() (int, error) {
		if row >= file.NumRows() || len(adders) == 0 {
			return 0, io.EOF
		}
		for _, add := range adders {
			if err := add(row); err != nil {
				return 0, err
			}
		}
		row++
		return int(row), nil
	}
	return nil
}

// parquetAdder returns the function that adds a column's next value to its cells.
func (r *Reader) parquetAdder(c parquetColumn, to *cells) func(row int64) error {
	if c.leaf == nil {
		return func(row int64) error {
			to.addText(strconv.FormatInt(c.index.Start+row*c.index.Step, 10))
			return nil
		}
	}
	values := &pageValues{pages: c.leaf.Pages(), buffer: make([]parquet.Value, 128)}
	r.closers = append(r.closers, values.pages)
	add := parquetCell(c)
	return func(int64) error {
		v, err := values.next()
		switch {
		case errors.Is(err, io.EOF):
			return fmt.Errorf("the column %q is cut short", c.name)
		case err != nil:
			return err
		case v.IsNull():
			to.addText("")
		default:
			add(to, v)
		}
		return nil
	}
}

// pageValues reads a column's values one at a time.
type pageValues struct {
	pages         parquet.Pages
	page          parquet.Page
	values        parquet.ValueReader
	buffer, ready []parquet.Value
}

func (p *pageValues) next() (v parquet.Value, err error) {
	for len(p.ready) == 0 {
		if p.values == nil {
			parquet.Release(p.page)
			if p.page, err = p.pages.ReadPage(); err != nil {
				return v, err
			}
			p.values = p.page.Values()
		}
		n, err := p.values.ReadValues(p.buffer)
		p.ready = p.buffer[:n]
		if errors.Is(err, io.EOF) || n == 0 && err == nil {
			p.values = nil
		} else if err != nil {
			return v, err
		}
	}
	v, p.ready = p.ready[0], p.ready[1:]
	return v, nil
}
