package data

import (
	"bytes"
	"errors"
	"fmt"
	"math"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/parquet-go/parquet-go"
	"github.com/parquet-go/parquet-go/compress"
	"github.com/parquet-go/parquet-go/format"
	"github.com/xuri/excelize/v2"
	"gonum.org/v1/gonum/floats"
)

func caseText(name string) string { return string(must(os.ReadFile("testdata/cases/" + name))) }

// outline writes the rows, and each column as name:kind=least..greatest, with its mean or its levels.
func outline(text string, o Options) string {
	t, err := parse(text, o)
	if err != nil {
		return err.Error()
	}
	parts := []string{fmt.Sprint(t.Rows, " rows")}
	for _, c := range t.Describe().Columns {
		part := fmt.Sprintf("%s:%s=%s..%s", c.Name, c.Kind, c.Min, c.Max)
		if c.Mean != nil {
			part += fmt.Sprintf(" mean %.7g", *c.Mean)
		}
		if c.Levels > 0 {
			part = fmt.Sprintf("%s:%s of %d", c.Name, c.Kind, c.Levels)
		}
		parts = append(parts, strings.TrimSpace(fmt.Sprintf("%s (%d missing) %s", part, c.Missing, c.Problem)))
	}
	return strings.Join(parts, "; ")
}

func TestCases(t *testing.T) {
	for _, c := range []struct {
		file    string
		options Options
		want    []string
	}{
		{"hidden-sheet.xlsx", Options{}, []string{"6 rows; x:number=0..5"}},
		{"hidden-sheet.xlsx", Options{Sheet: "lookup"}, []string{"3 rows; x:number=100..300"}},
		{"mmm-yy.xlsx", Options{}, []string{"t:time=2020-01-01..2022-06-01"}},
		{"code-format.xlsx", Options{}, []string{"t:number=10120..10920"}},
		{"merged.xlsx", Options{}, []string{"30 rows; patient:category of 3 (0 missing)"}},
		{"formulas-and-errors.xlsx", Options{}, []string{
			`line 2, column "formula": the formulas have no stored values`,
			"ref:number=1..6 mean 3.6 (1 missing);", "hhmm:number=930",
		}},
		{"float16.parquet", Options{}, []string{"h:number", "g:number"}},
		{"float16.npy", Options{}, []string{"mean 4.5", "mean 5.5", "mean 6.5"}},
		{"time-ms.parquet", Options{}, []string{"t:time=1970-01-01 09:00:00..1970-01-01 09:29:00"}},
		{"time-us.parquet", Options{}, []string{"t:time=1970-01-01 09:00:00..1970-01-01 09:29:00"}},
		{"concat-index.parquet", Options{}, []string{"__index_level_0__:identifier"}},
		{"range-index.parquet", Options{}, []string{"30 rows; year:number=1990..2019"}},
		{"duplicate-names.parquet", Options{}, []string{"x:number=1..3 mean 2 ", "x (2):number=1.5..3.5"}},
		{"no-rows.parquet", Options{}, []string{"has no rows"}},
		{"arrays.npz", Options{}, []string{".npz archive"}},
		{"dotted-month-first.csv", Options{Dates: MonthFirst}, []string{"d:time=2024-01-01..2024-01-08"}},
		{"dotted-month-first.csv", Options{}, []string{"d:time=2024-01-01..2024-08-01 (0 missing);"}},
		{"mmm-yy.csv", Options{}, []string{"d:time=2024-01-01..2024-06-01"}},
		{"multiline-address.csv", Options{}, []string{"3 rows", "address:category of 3", "x:number=2..4"}},
		{"r-write-table.txt", Options{}, []string{"a:number=1.5..3.5 mean 2.5"}},
		{"three-header-rows.csv", Options{}, []string{
			"40 rows; Date:time", "Close:number=48.291..52.171 mean 50.38997",
		}},
		{"spots.csv", Options{}, []string{"62 rows; LABEL:", "POSITION_X:number"}},
		{"buoy.txt", Options{Missing: []string{"MM"}}, []string{
			"60 rows; YY:", "WVHT:number", "mean 1009.786 (1 missing)",
		}},
		{"buoy.txt", Options{Missing: []string{"PRESS=MM"}}, []string{`did you mean "PRES"`}},
		{"one-curve.xvg", Options{}, []string{"40 rows; 1:number", "mean 1.492864"}},
		{"angle.dat", Options{}, []string{"400 rows; time:number", "chi:number"}},
		{"dose-zero.txt", Options{Missing: []string{"DV=0"}}, []string{
			"TIME:number=0..146 mean 72.55556 (0 missing)", "(260 missing)",
		}},
	} {
		got := outline(caseText(c.file), c.options)
		for _, want := range c.want {
			if !strings.Contains(got, want) {
				t.Errorf("%s gives %s, want %s", c.file, got, want)
			}
		}
	}
}

func TestAWorkbookReadsAsItsCSV(t *testing.T) {
	for _, name := range []string{"percent", "bool", "midnight"} {
		if got, want := dump(caseText(name+".xlsx"), Options{}), dump(caseText(name+".csv"), Options{}); got != want {
			t.Errorf("%s.xlsx gives %s, want %s", name, got, want)
		}
	}
}

func TestGapsOfTheCases(t *testing.T) {
	for _, c := range []struct {
		file, time string
		seconds    float64
		count      int
	}{
		{"elapsed-hours.xlsx", "t", 7200, 29},
		{"subsecond-100ms.xlsx", "t", 0.1, 29},
		{"buoy.txt", "YY,MM,DD,hh,mm", 600, 59},
		{"newest-first.csv", "year,month,day", secondsPerDay, 99},
		{"clock-change.csv", "time", 3600, 58},
	} {
		line := must(Clock{Time: c.time}.Timeline(must(parse(caseText(c.file), Options{}))))
		times := slices.Compact(pick(line.Times, line.Rows))
		gaps := floats.SubTo(make([]float64, len(times)-1), times[1:], times[:len(times)-1])
		isOff := func(gap float64) bool { return math.Abs(gap*secondsPerDay-c.seconds) > 1e-6 }
		if len(gaps) != c.count || !line.Dated || slices.ContainsFunc(gaps, isOff) {
			t.Errorf("%s gives %+v", c.file, line)
		}
	}
}

func TestSpellingsOfATime(t *testing.T) {
	for text, want := range map[string]string{
		"9:30 AM": "1970-01-01 09:30:00", "9:30pm": "1970-01-01 21:30:00", "20240101T090000Z": "2024-01-01 09:00:00",
		"2024-W01": "2024-01-01", "2021W01": "2021-01-04", "2020-W53-7": "2021-01-03", "Jan-24": "2024-01-01",
		"1 days 02:00:00.5": "1970-01-02 02:00:00.5", "-1 days +23:00:00": "1969-12-31 23:00:00",
		"26:00:00":   "1970-01-02 02:00:00",
		"２０２４／０１／３１": "2024-01-31", "01.31.2024": "2024-01-31",
	} {
		if got := dump("x,t\n1,"+text+"\n", Options{}); got != "x:number=1 t:time="+want {
			t.Errorf("%s gives %s", text, got)
		}
	}
}

func TestATimeFromSeveralColumns(t *testing.T) {
	const header = "y,m,d,h,name,date,compact,clock,quarter\n"
	table := must(parse(header+"99,12,31,23.5,Dec,1999-12-31,19991231,23:30,4\n"+
		"0,1,1,0.5,january,2000-01-01,20000101,0:30,1\n", Options{}))
	want := must(parse("t,x\n1999-12-31 23:30,1\n2000-01-01 00:30,2\n", Options{})).Columns[0].Numbers
	for _, columns := range []string{"y,m,d,h", "y,name,d,clock", "date,clock", "compact,h"} {
		if times := must(Clock{Time: columns}.Timeline(table)).Times; !slices.Equal(times, want) {
			t.Errorf("%s gives %v", columns, times)
		}
	}
	for columns, mention := range map[string]string{
		"y,d,m":     `line 2, column "d": 31 is not a month`,
		"y,quarter": "does not seem to hold a month",
		"date,date": "is not a clock time",
	} {
		if _, err := (Clock{Time: columns}).Timeline(table); err == nil ||
			!strings.Contains(err.Error(), mention) {
			t.Errorf("%s gives %v", columns, err)
		}
	}
}

func TestEvenStepsRefuseRowsThatRunBackwards(t *testing.T) {
	rows := func(header string, cell func(i int) string) string {
		for i := range 30 {
			header += fmt.Sprintf("\n%s,%d", cell(i), 100-i)
		}
		return header
	}
	falling := rows("when,x", func(i int) string { return fmt.Sprint("2024-01-", 31-i) })
	for _, c := range []struct {
		text   string
		ignore []string
		want   string
	}{
		{caseText("newest-first.csv"), nil, "line 3 year,month,day"},
		{caseText("buoy.txt"), nil, " YY,MM,DD,hh,mm"},
		{falling, nil, " when"},
		{rows("Time (s),x", func(i int) string { return fmt.Sprint(30 - i) }), nil, " Time (s)"},
		{falling, []string{"when"}, "<nil>"},
		{rows("hour,t", func(i int) string { return fmt.Sprint(i * 12 % 24) }), nil, "<nil>"},
		{rows("T,x", func(i int) string { return fmt.Sprint(30 - i) }), nil, "<nil>"},
		{rows("day,sunrise,x", func(i int) string { return fmt.Sprintf("2024-03-%d,06:%d", 1+i, 59-i) }), nil, "<nil>"},
		{caseText("midnight.csv"), nil, "<nil>"},
	} {
		found := Clock{Step: 1, Ignore: c.ignore}.FindDisorder(must(parse(c.text, Options{})), []string{"t", "x"})
		if !strings.Contains(fmt.Sprint(found), c.want) {
			t.Errorf("%.30q gives %v", c.text, found)
		}
	}
}

func book(sheets ...[][]any) string {
	file := excelize.NewFile()
	for i, rows := range sheets {
		name := fmt.Sprint("Sheet", i+1)
		must(file.NewSheet(name))
		for line, cells := range rows {
			must(0, file.SetSheetRow(name, fmt.Sprint("A", line+1), &cells))
		}
	}
	return must(file.WriteToBuffer()).String()
}

func TestTheSheetWithTheTableIsChosen(t *testing.T) {
	table := [][]any{{"site", "x", "y"}}
	for i := range 40 {
		table = append(table, []any{"north", i, i * i})
	}
	for name, c := range map[string]struct {
		first [][]any
		rows  int
	}{
		"cover": {[][]any{{"A survey"}, {"Author", "the lab"}, {"Version", 3}, {"Year", 2024}}, 40},
		"codebook": {[][]any{
			{"variable", "meaning"}, {"site", "where"}, {"x", "dose"}, {"y", "response"},
		}, 40},
		"a table of labels": {append([][]any{{"plot", "seed", "yield"}},
			slices.Repeat([][]any{{"a", "b", 2.5}}, 10)...), 10},
		"a small table": {[][]any{{"a", "b"}, {1, 2}, {3, 4}}, 2},
		"new rows":      {[][]any{{"site", "x"}, {"south", 1}}, 1},
	} {
		if got := must(parse(book(c.first, table), Options{})); got.Rows != c.rows {
			t.Errorf("after %s: %d rows, and the notes %q", name, got.Rows, got.Notes)
		}
	}
}

func TestNumberFormats(t *testing.T) {
	for code, want := range map[string]cellKind{
		"0.0%": percentCell, `0.0"%"`: plainCell, `0\ "days"`: plainCell, "[Red]0.00": plainCell, "0.00E+00": plainCell,
		"General": plainCell,
		"mmm":     dateCell, "[$-409]d/m/yy h:mm AM/PM;@": dateCell, `yyyy"年"m"月"`: dateCell,
		"mm:ss.0": clockCell, "[mm]": clockCell,
	} {
		if got := codeKind(code); got != want {
			t.Errorf("%s is of kind %d, want %d", code, got, want)
		}
	}
	if got := dateCell.text(43830.5, true); got != "2024-01-01 12:00:00" {
		t.Errorf("a date that counts from 1904 is %s", got)
	}
}

func TestAColumnOfPercentsHasOneScale(t *testing.T) {
	file := excelize.NewFile()
	for i, cells := range [][]any{{"share", "plain"}, {0.1, 0.1}, {0.2, 0.2}, {0.3, 0.3}, {0.4, 0.4}, {"0.5", 0.5}} {
		must(0, file.SetSheetRow("Sheet1", fmt.Sprint("A", i+1), &cells))
	}
	percent := must(file.NewStyle(&excelize.Style{NumFmt: 9}))
	must(0,
		errors.Join(file.SetCellStyle("Sheet1", "A3", "A5", percent), file.SetCellStyle("Sheet1", "B3", "B3", percent)))
	if got := dump(must(file.WriteToBuffer()).String(), Options{}); got != "share:number=10|20|30|40|50 "+
		"plain:number=0.1|0.2|0.3|0.4|0.5" {
		t.Error(got)
	}
}

func TestEmptyRows(t *testing.T) {
	for text, want := range map[string]string{
		"title,\n,\nx,y\n,\n1,2\n\n  \n,\n3,4\n,\n":          "x:number=|1||3| y:number=|2||4|",
		"x,y\n1,2\n,\n3,4\nSource: us,\n,\n":                 "x:number=1||3 y:number=2||4",
		"x\n1\n\"\"\n\n2\n":                                  "x:number=1||2",
		"x\ty\n1\t2\n\t\n":                                   "x:number=1| y:number=2|",
		book([][]any{{"x", "y"}, {1, 2}, {}, {3, 4}, {nil}}): "x:number=1||3 y:number=2||4",
	} {
		if got := dump(text, Options{EmptyRows: true}); got != want {
			t.Errorf("%.60q gives %s, want %s", text, got, want)
		}
	}
}

func TestBooleansMatchTheirNumbers(t *testing.T) {
	words := must(parse("b,x\nTRUE,1\nFALSE,2\n", Options{}))
	numbers := must(parse("b,x\n1,1\n0,2\n", Options{}))
	both := Encoder{
		CategoryFeature(words, words.Columns[0], MaxLevels), must(NumberFeature(numbers, numbers.Columns[0], false)),
	}
	for _, table := range []*Table{words, numbers} {
		if codes := must(both.Codes(table)); fmt.Sprint(codes) != "[[1 0] [1 0]]" {
			t.Errorf("the codes are %v", codes)
		}
	}
}

func TestColumnsWithLevelsInParquet(t *testing.T) {
	got := withoutTuples([]string{"Date", "('Close', 'A')", "('High', 'A')"})
	if !slices.Equal(got, []string{"Date", "Close", "High"}) {
		t.Errorf("the names are %q", got)
	}
}

// legacyLZ4 labels pages as the deprecated codec.
type legacyLZ4 struct{ compress.Codec }

func (legacyLZ4) CompressionCodec() format.CompressionCodec { return format.Lz4 }

func TestLegacyLZ4IsNamed(t *testing.T) {
	var file bytes.Buffer
	must(0, parquet.Write(&file, []struct{ X float64 }{{1}}, parquet.Compression(legacyLZ4{&parquet.Lz4Raw})))
	if got := dump(file.String(), Options{}); !strings.Contains(got, "library cannot read its legacy LZ4") {
		t.Error(got)
	}
}
