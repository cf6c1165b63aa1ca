package data

import (
	"bufio"
	"bytes"
	"encoding/csv"
	"errors"
	"fmt"
	"io"
	"regexp"
	"slices"
	"strings"

	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/htmlindex"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/runes"
	"golang.org/x/text/transform"

	"github.com/nsde/nsde/setting"
)

type delimiter struct {
	name string
	mark rune
}

// delimiters are in order of preference, for files that two of them fit equally.
var delimiters = []delimiter{{"tab", '\t'}, {"semicolon", ';'}, {"bar", '|'}, {"comma", ','}, {"space", ' '}}

func (o Options) asksFor(d delimiter) bool {
	return o.Delimiter == d.name || o.Delimiter == string(d.mark)
}

// oneColumnWithCommas is a name above numbers with decimal commas, which would pass for a title above two columns.
var oneColumnWithCommas = regexp.MustCompile(`^\pL[^,;\t|\n]*\n(?:-?\d+,\d+\r?\n|-?\d*\r?\n)*-?\d*,?\d*$`)

// sampleBytes is how much of a text decides its delimiter.
const sampleBytes = 256 << 10

// meter counts lines and bytes, and refuses text past the limits.
type meter struct {
	io.Reader
	lines, total, sinceRecord, quotes int64
	ended                             bool
}

func (m *meter) Read(p []byte) (int, error) {
	n, err := m.Reader.Read(p)
	m.total += int64(n)
	m.sinceRecord += int64(n)
	if at := bytes.IndexByte(p[:n], 0); at >= 0 {
		n = at
		err = setting.Errorf("this is not text; for UTF-16 without a byte-order mark, say {encoding utf-16le}")
	}
	m.lines += int64(bytes.Count(p[:n], []byte{'\n'}))
	m.quotes += int64(bytes.Count(p[:n], []byte{'"'}))
	m.ended = errors.Is(err, io.EOF)
	switch {
	case errors.Is(err, encoding.ErrInvalidUTF8):
		err = setting.Errorf("the text is not UTF-8; try {encoding windows-1252}")
	case errors.Is(err, io.ErrUnexpectedEOF):
		err = errors.New("the file is cut short")
	case m.sinceRecord > MaxLineBytes:
		err = fmt.Errorf("a row is longer than the limit of %d MB, or a quote is never closed", MaxLineBytes>>20)
	case m.total > MaxTextBytes:
		err = fmt.Errorf("the text is longer than the limit of %d GB", MaxTextBytes>>30)
	case err == nil || errors.Is(err, io.EOF):
		return n, err
	}
	return n, lineError{int(m.lines) + 1, err}
}

func replacing(in io.Reader, old, replacement rune) io.Reader {
	return transform.NewReader(in, runes.Map(func(r rune) rune {
		if r == old {
			return replacement
		}
		return r
	}))
}

func (d delimiter) reader(in io.Reader) *csv.Reader {
	if d.mark == ' ' {
		in = replacing(in, '\t', ' ')
	}
	r := csv.NewReader(in)
	r.Comma = d.mark
	r.LazyQuotes = true
	r.FieldsPerRecord = -1
	r.TrimLeadingSpace = d.mark != '\t'
	return r
}

// fit scores a delimiter by how evenly it splits the sample, and how many of the
// pieces are then numbers or dates.
func (d delimiter) fit(sample []byte) float64 {
	r := d.reader(bytes.NewReader(sample))
	widths := map[int]int{}
	var rows, pieces, clean, best int
	var parser dateParser
	for rows < 100 {
		fields, err := r.Read()
		if err != nil {
			break
		}
		if rows == 0 && (strings.HasPrefix(fields[0], "#") || strings.HasPrefix(fields[0], "@") && d.mark == ' ') {
			continue
		}
		if d.mark == ' ' {
			fields = withoutTrailingBlanks(fields)
		}
		rows++
		if len(fields) < 2 {
			continue
		}
		widths[len(fields)]++
		best = max(best, widths[len(fields)])
		for _, field := range fields[:min(len(fields), 12)] {
			pieces++
			if classify(strings.TrimSpace(field), &parser) <= valueCell {
				clean++
			}
		}
	}
	if best == 0 {
		return 0
	}
	// Spaces occur in all kinds of text, so they must fit clearly better.
	return float64(best)/float64(rows) + float64(clean)/float64(pieces) - map[rune]float64{' ': 0.3}[d.mark]
}

func (r *Reader) openText(in io.Reader) error {
	decoder := encoding.UTF8Validator
	if r.options.Encoding != "" {
		named, err := htmlindex.Get(r.options.Encoding)
		if err != nil {
			return setting.Errorf("unknown {encoding} %q; try windows-1252, utf-16le or shift_jis", r.options.Encoding)
		}
		decoder = named.NewDecoder()
	}
	metered := &meter{Reader: transform.NewReader(in, unicode.BOMOverride(decoder))}
	buffered := bufio.NewReaderSize(metered, sampleBytes)
	sample, err := buffered.Peek(sampleBytes)
	if err != nil && !errors.Is(err, io.EOF) {
		return err
	}
	var text io.Reader = buffered
	// Excel saves such line ends for old Macs.
	if bytes.Count(sample, []byte{'\r'}) > 2*bytes.Count(sample, []byte{'\n'}) &&
		!bytes.Contains(sample, []byte("\r\n")) {
		text = replacing(text, '\r', '\n')
		sample = bytes.ReplaceAll(sample, []byte{'\r'}, []byte{'\n'})
	}

	chosen := delimiter{"comma", ','}
	best := 0.5
	for _, d := range delimiters {
		if r.options.asksFor(d) {
			chosen = d
			break
		}
		if score := d.fit(sample); score > best+1e-9 {
			chosen, best = d, score
		}
	}
	if r.options.Delimiter == "" && oneColumnWithCommas.Match(sample) {
		chosen = delimiter{"semicolon", ';'}
	}
	r.note("%s-separated text", chosen.name)
	r.decimal = func(seen [marks]int) string {
		if chosen.mark == ',' || chosen.mark != ';' && seen[maybeComma] == 0 {
			return Point
		}
		return ""
	}

	if chosen.escapesQuotes(sample) {
		text = transform.NewReader(text, unescaper{})
	}
	records := chosen.reader(text)
	records.ReuseRecord = true
	return r.openGrid(chosen.mark == ' ', func() (record, error) {
		fields, err := records.Read()
		metered.sinceRecord = 0
		if err != nil {
			return record{}, err
		}
		line, column := records.FieldPos(0)
		for _, field := range fields {
			if len(field) > MaxCellBytes {
				return record{}, lineError{
					line, fmt.Errorf("a cell is longer than the limit of %d MB, or a quote is never closed",
						MaxCellBytes>>20),
				}
			}
			if swallowsRows(field, chosen.mark, metered.ended && metered.quotes%2 == 1) {
				return record{}, lineError{line, errors.New("a quote opens here and is not closed in its cell")}
			}
		}
		if len(fields) == 1 && fields[0] == "" && column > 1 {
			fields = nil // a line of spaces is blank, and "" is an empty cell
		}
		return record{line: line, cells: fields}, nil
	})
}

// swallowsRows tells a stray opening quote from a cell with line breaks: most later
// lines within the cell then look like rows, with delimiters and numbers. So do those of
// an address, but that is short, starts with text, and ends at a quote of its own.
func swallowsRows(field string, mark rune, unpaired bool) bool {
	first, rest, broken := strings.Cut(field, "\n")
	if !broken {
		return false
	}
	lines := strings.Split(strings.TrimSpace(rest), "\n")
	numbers := 0
	for _, line := range lines {
		pieces := strings.Split(line, string(mark))
		if len(pieces) > 1 && slices.ContainsFunc(pieces, isNumber) {
			numbers++
		}
	}
	opensAnother := strings.Contains(rest, string(mark)+`"`) || strings.Contains(field, "\n\"")
	startsWithText := first != "" && !strings.HasPrefix(first, string(mark))
	likeAnAddress := len(lines) <= 5 && startsWithText && !unpaired && !opensAnother
	return 2*numbers > len(lines) && !likeAnAddress || len(lines) > 1000
}
