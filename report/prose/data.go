package prose

import (
	"fmt"
	"strconv"
	"strings"

	"github.com/nsde/nsde/data"
)

// Description shows how a file was read.
func Description(source string, d data.Description) Section {
	s := Section{
		Title:  fmt.Sprintf("%s: %s, %s", source, plural(d.Rows, "row"), plural(len(d.Columns), "column")),
		Headed: true,
	}
	s.row("column", "kind", "missing", "mean", "values")
	s.say("Read as: %s.", strings.Join(d.Notes, "; "))
	for _, c := range d.Columns {
		mean, values := "", ""
		if c.Mean != nil {
			mean = strconv.FormatFloat(*c.Mean, 'g', 7, 64)
		}
		if c.Min != "" {
			values = c.Min + " to " + c.Max
		} else if c.Levels > 0 {
			values = fmt.Sprint(c.Levels, " distinct")
		}
		s.row(c.Name, string(c.Kind), strconv.Itoa(c.Missing), mean, values)
		if c.Problem != "" {
			s.say("%s", c.Problem)
		}
	}
	return s
}

// Briefly is [Description] in one line.
func Briefly(t *data.Table) string {
	d := t.Describe()
	counts := map[data.Kind]int{}
	missing := 0
	for _, c := range d.Columns {
		counts[c.Kind]++
		missing += c.Missing
	}
	var kinds []string
	for _, kind := range []data.Kind{data.Number, data.Category, data.Time, data.Identifier, data.Text, data.Empty} {
		if counts[kind] > 0 {
			kinds = append(kinds, fmt.Sprint(counts[kind], " ", kind))
		}
	}
	return fmt.Sprintf("%s: %s; columns: %s; %s (%s)", t.Source, plural(d.Rows, "row"), strings.Join(kinds, ", "),
		plural(missing, "missing cell"), strings.Join(d.Notes, "; "))
}
