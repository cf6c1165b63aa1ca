package data

import (
	"bytes"
	"slices"
	"strings"

	"golang.org/x/text/transform"
)

// withoutDirectives rewrites the first lines of aligned text, as simulation programs write it.
// PLUMED's "#! FIELDS" becomes a commented header. Its other settings go, and so do those of
// GROMACS and xmgrace, which start with @, with the comments above them.
func withoutDirectives(opening []record) []record {
	var kept []record
	inPreamble := slices.ContainsFunc(opening, func(rec record) bool { return isNumber(rec.cells[0]) })
	for _, rec := range opening {
		first := rec.cells[0]
		inPreamble = inPreamble && !isNumber(first)
		switch {
		case inPreamble && first == "#!" && len(rec.cells) > 2 && rec.cells[1] == "FIELDS":
			rec.cells = append([]string{"#" + rec.cells[2]}, rec.cells[3:]...)
		case inPreamble && first == "#!":
			continue
		case inPreamble && strings.HasPrefix(first, "@"):
			kept = slices.DeleteFunc(kept, func(above record) bool { return strings.HasPrefix(above.cells[0], "#") })
			continue
		case first == "#" && len(rec.cells) > 1:
			rec.cells = append([]string{"#" + rec.cells[1]}, rec.cells[2:]...)
		}
		kept = append(kept, rec)
	}
	return kept
}

var escapedQuote = []byte(`\"`)

// escapesQuotes reports whether a quote within a cell is written \", as R's write.table and
// Spark have it. In a path such as "C:\data\" it is not, and then the text is valid as it is.
func (d delimiter) escapesQuotes(sample []byte) bool {
	if !bytes.Contains(sample, escapedQuote) {
		return d.mark == ' '
	}
	return d.quotingFaults(bytes.ReplaceAll(sample, escapedQuote, []byte(`""`))) < d.quotingFaults(sample)
}

func (d delimiter) quotingFaults(sample []byte) (count int) {
	r := d.reader(bytes.NewReader(sample))
	r.LazyQuotes = false
	for r.InputOffset() < int64(len(sample)) {
		before := r.InputOffset()
		if _, err := r.Read(); r.InputOffset() == before {
			break
		} else if err != nil {
			count++
		}
	}
	return count
}

// unescaper rewrites \" as "", which RFC 4180 has for it.
type unescaper struct{ transform.NopResetter }

func (unescaper) Transform(to, from []byte, atEnd bool) (written, read int, err error) {
	n := min(len(to), len(from))
	if n < len(from) {
		err = transform.ErrShortDst
	}
	if n > 0 && from[n-1] == '\\' && (n < len(from) || !atEnd) {
		n--
		if err == nil {
			err = transform.ErrShortSrc
		}
	}
	copy(to, bytes.ReplaceAll(from[:n], escapedQuote, []byte(`""`)))
	return n, n, err
}
