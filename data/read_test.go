package data

import (
	"bytes"
	"compress/gzip"
	"errors"
	"fmt"
	"io"
	"math"
	"slices"
	"strings"
	"testing"
	"time"

	"codeberg.org/sbinet/npyio/npy"
	"github.com/parquet-go/parquet-go"
	"github.com/xuri/excelize/v2"
	"golang.org/x/text/encoding/unicode"
	"gonum.org/v1/gonum/mat"
	"gorgonia.org/tensor"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func parse(text string, o Options) (*Table, error) {
	r, err := NewReader(strings.NewReader(text), "file", o)
	if err != nil {
		return nil, err
	}
	defer r.Close()
	return r.Next(math.MaxInt)
}

// dump writes each column as name:kind=cells, or the first error in reading or using it.
func dump(text string, o Options) string {
	t, err := parse(text, o)
	if err != nil {
		return err.Error()
	}
	var columns []string
	for _, c := range t.Columns {
		if c.Problem != nil {
			return c.Problem.Error()
		}
		var cells []string
		for row := range t.Rows {
			cells = append(cells, c.Label(row))
		}
		columns = append(columns, fmt.Sprintf("%s:%s=%s", c.Name, c.Kind, strings.Join(cells, "|")))
	}
	return strings.Join(columns, " ")
}

const (
	clean = "day,size,site\n2024-01-31,1234.5,north\n2024-02-01,,south\n2024-02-02,-0.25,north\n"
	want  = "day:time=2024-01-31|2024-02-01|2024-02-02 size:number=1234.5||-0.25 site:category=north|south|north"
)

func day(month time.Month, day int) time.Time {
	return time.Date(2024, month, day, 0, 0, 0, 0, time.UTC)
}

func TestSpellingsOfOneTable(t *testing.T) {
	respelled := func(pairs ...string) string { return strings.NewReplacer(pairs...).Replace(clean) }
	var zipped, columnar bytes.Buffer
	zipper := gzip.NewWriter(&zipped)
	must(zipper.Write([]byte(clean)))
	must(0, zipper.Close())
	type row struct {
		Day  time.Time `parquet:"day,timestamp(microsecond)"`
		Size *float64  `parquet:"size,optional"`
		Site string    `parquet:"site"`
	}
	must(0, parquet.Write(&columnar, []row{
		{day(1, 31), new(1234.5), "north"}, {day(2, 1), nil, "south"}, {day(2, 2), new(-0.25), "north"},
	}))
	book := excelize.NewFile()
	for i, cells := range [][]any{
		{"A title"}, {}, {"day", "size", "site"}, {day(1, 31), 1234.5, "north"}, {day(2, 1), nil, "south"},
		{day(2, 2), -0.25, "north"},
	} {
		must(0, book.SetSheetRow("Sheet1", fmt.Sprint("A", i+1), &cells))
	}

	for name, text := range map[string]string{
		"clean":           clean,
		"gzip":            zipped.String(),
		"Parquet":         columnar.String(),
		"workbook":        must(book.WriteToBuffer()).String(),
		"byte-order mark": "\ufeff" + clean,
		"UTF-16": must(unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(respelled(",",
			"\t"))),
		"CRLF": respelled("\n", "\r\n"),
		"CR":   respelled("\n", "\r"),
		"German": respelled(",", ";", "1234.5", "1.234,5", "-0.25", "-0,25", "2024-01-31", "31.01.2024",
			"2024-02-01", "01.02.2024", "2024-02-02", "2.2.2024"),
		"American": respelled("1234.5", `"$1,234.50"`, "-0.25", "(0.25)", "2024-01-31", "1/31/2024",
			"2024-02-01", "2/1/2024", "2024-02-02", `"Feb 2nd, 2024"`),
		"French": respelled(",", "|", "1234.5", "1\u202f234,5 €", "-0.25", "−0,25", "2024-01-31", "31/01/2024",
			"2024-02-01", "01/02/2024"),
		"aligned":         respelled(",,", "   ---\t", ",", "    ", "\n", "  \n  "),
		"spaces":          respelled(",,", " , N/A , ", ",", " , "),
		"titles":          "Survey, 2024\n\nsep=,\n# a comment, with, many, commas\n" + clean,
		"padded title":    "Survey,,\n,,\n" + clean + ",,\n",
		"units":           respelled("site\n", "site\n,(kg),\n"),
		"footer":          clean + "\nTotal,1234.25,\nSource: a survey,,\n",
		"comment header":  "# made by a script\n# " + clean,
		"comment row":     respelled("south\n", "south\n# checked\n\n"),
		"repeated header": respelled("south\n", "south\nday,size,site\n"),
		"trailing commas": respelled("\n", ",\n"),
	} {
		if got := dump(text, Options{}); got != want {
			t.Errorf("%s: %s", name, got)
		}
	}
}

func TestWhatAFileMeans(t *testing.T) {
	book := excelize.NewFile()
	must(0, book.SetSheetCol("Sheet1", "A1", &[]any{"x", 1.234, 1.25, "2,5"}))
	var array bytes.Buffer
	must(0, npy.Write(&array, mat.NewDense(2, 2, []float64{1, 2, 3, math.NaN()})))
	for _, c := range []struct {
		text    string
		options Options
		want    string
	}{
		{"1,2.5\n3,4\n", Options{}, "1:number=1|3 2:number=2.5|4"},
		{array.String(), Options{}, "1:number=1|3 2:number=2|"},
		{"0,1,2\n5,3,4\n1,1,8\n", Options{}, "0:number=5|1 1:number=3|1 2:number=4|8"},
		{",x\n0,5\n1,6\n", Options{}, "1:identifier=0|1 x:number=5|6"},
		{"x y\n1 5 7\n2 6 8\n", Options{}, "1:identifier=1|2 x:number=5|6 y:number=7|8"},
		{"x,x\n1,2\n", Options{}, "x:number=1 x (2):number=2"},
		{"x\n1\n2\n", Options{}, "x:number=1|2"},
		{"a,b\nNone,x\nsome,\"two\nlines\"\n", Options{}, "a:category=None|some b:category=x|two\nlines"},
		{"site,gene\nNORTH,Aa\nnorth,aa\nnorth.,AA\nnorth,aa\n", Options{}, "site:category=north|north|north|north " +
			"gene:category=Aa|aa|AA|aa"},
		{"grade,x\nGood,1\nPoor,1\nAverage,1\n", Options{}, "grade:category=Good|Poor|Average"},
		{"x\n1,5\n2\n3,25\n", Options{}, "x:number=1.5|2|3.25"},
		{"sample,400,410,420\na,1,5,2\nb,3,1,2\n", Options{}, "sample:category=a|b 400:number=1|3"},
		{"a,7,3\nb,1,2\n", Options{Header: new(1)}, "a:category=b 7:number=1"},
		{"t,y\n15-Jan-60,1\n15-Jan-24,2\n", Options{}, "t:time=1960-01-15|2024-01-15"},
		{"tag,x\n#1,5\n#2,6\n", Options{}, "tag:category=#1|#2 x:number=5|6"},
		{"x;y\n1.234;0,5\n12;1,234\n", Options{}, "x:number=1234|12 y:number=0.5|1.234"},
		{"x;y\n1,234;1\n5;2\n", Options{}, `file, line 2, column "x": ` +
			`"1,234" could hold a decimal mark or a thousands separator; say Decimal`},
		{"x;y\n1,234;1\n5;2\n", Options{Decimal: Point}, "x:number=1234|5"},
		{"t,y\n01/02/2024,1\n03/04/2024,2\n", Options{}, `line 2, column "t": ` +
			`"01/02/2024" could have the day or the month first; say Dates`},
		{"t,y\n01/02/2024,1\n03/04/2024,2\n", Options{Dates: MonthFirst}, "t:time=2024-01-02|2024-03-04"},
		{"t,y\n01/11/2023,1\n01/12/2023,2\n01/01/2024,2\n", Options{}, "t:time=2023-11-01|2023-12-01|2024-01-01"},
		{"t,y\n2024-03-31T01:30:00+02:00,1\n2024Q3,2\n", Options{}, "t:time=2024-03-30 23:30:00|2024-07-01"},
		{"x,y\n1,1\n2,2\n3x,3\n", Options{}, `file, line 4, column "x": "3x" is not a number`},
		{"x,y\nl,1\n2,2\n3,3\n", Options{}, `file, line 2, column "x": "l" is not a number`},
		{"x,y\n1,1\ninf,2\n3,3\n", Options{}, `line 3, column "x": "inf" is not a number`},
		{"x,y\n1,1\n2,2,5\n3,3\n4,4\n", Options{}, "line 3: 3 cells in a table of 2 columns"},
		{"x,y\n1,a\n2,\"b\n3,c\n4,d\n", Options{}, "line 3: a quote opens here"},
		{"x,y\n1,caf\xe9\n", Options{}, "line 2: the text is not UTF-8; try Encoding=windows-1252"},
		{"x,y\n1,caf\xe9\n", Options{Encoding: "windows-1252"}, "y:category=café"},
		{"seat,x\n1A,1\n1B,2\n2A,3\n5%,4\n3A,5\n", Options{}, "seat:category=1A|1B|2A|5%|3A"},
		{"grade,x\nA,1\nB,2\nA,3\n3,4\n3*,5\n", Options{}, "grade:category=A|B|A|3|3*"},
		{"a,b,c,site\n,,,north\n1,2,3,south\n4,5,6,north\n", Options{}, "a:number=|1|4"},
		{"price,tag\n1.659,a\n1.729,\"1,2\"\n1.559,b\n", Options{}, "price:number=1.659|1.729|1.559"},
		{must(book.WriteToBuffer()).String(), Options{Decimal: Comma}, "x:number=1.234|1.25|2.5"},
		{"x,y\n1,a\n2,\"b\n3,c\n4,\"d\"\n", Options{}, "line 3: a quote opens here"},
		{"x,y\n1,\"Flat 2\n12, High Street\"\n2,b\n", Options{}, "x:number=1|2"},
		{"x,y\n1,\"C:\\data\\\"\n2,\"b\"\n", Options{}, `y:category=C:\data\|b`},
		{"x,y\n1,\"a \\\"b\\\", c\"\n2,\"b\"\n", Options{}, `y:category=a "b", c|b`},
		{"A title,,\nPrice,Close,Close\nTicker,A,B\nDate,,\n2024-01-02,1,2\n2024-01-03,3,4\n",
			Options{}, "Close A:number=1|3 Close B:number=2|4"},
		{",x\n0,5\n1,6\n0,7\n", Options{}, "1:identifier=0|1|0"},
		{"x,y\n１２,-999.0\n-999,mm\n3,4\n",
			Options{Missing: []string{"y=-999", "MM"}}, "x:number=12|-999|3 y:number=||4"},
		{"x,,y\n5,0,1\n6,1,2\n7,0,3\n", Options{}, "2:number=0|1|0"},
		{"d,x\nJan-01,1\nJan-02,2\nJan-03,3\n", Options{}, "d:category"},
		{"Sample info,Sample info,Result value\nSample x,Sample z,Result y\n1,2,3\n4,5,6\n",
			Options{}, "Sample x:number=1|4"},
		{"", Options{}, "empty"},
		{"x,y\n", Options{}, "no rows"},
		{"PAR1 and no more", Options{}, "not a readable Parquet file"},
		{strings.Repeat("x,", MaxColumns) + "x\n", Options{}, "limit of 20000"},
		{"x,y\n1," + strings.Repeat("a", MaxCellBytes+1), Options{}, "limit of 1 MB"},
		{strings.Repeat("\n", 2*MaxLineBytes), Options{}, "limit of 16 MB"},
	} {
		if got := dump(c.text, c.options); !strings.Contains(got, c.want) {
			t.Errorf("%.60q gives %.200s, want %s", c.text, got, c.want)
		}
	}
}

func TestPartsRememberWhatEarlierOnesShowed(t *testing.T) {
	r := must(NewReader(strings.NewReader("t;x\n31/01/2024;0,5\n01/02/2024;1.234\n"), "file", Options{}))
	must(r.Next(1))
	second := must(r.Next(1))
	if _, err := r.Next(1); second.Columns[0].Label(0) != "2024-02-01" || second.Columns[1].Label(0) != "1234" ||
		!errors.Is(err, io.EOF) {
		t.Errorf("the second part is %s, %s, followed by %v",
			second.Columns[0].Label(0), second.Columns[1].Label(0), err)
	}
}

func TestEncoderUsesTrainingStatistics(t *testing.T) {
	training := must(parse("x,site\n1,a\n3,b\nNA,a\n2,a\n", Options{}))
	e := Encoder{
		must(NumberFeature(training, training.Columns[0], false)), CategoryFeature(training,
			training.Columns[1], MaxLevels),
	}
	codes := must(e.Codes(must(parse(" SITE ,other,X\nB,0,2\nunseen,0,\n", Options{}))))
	if got := e.Append(e.Append(nil, codes, 0), codes, 1); !slices.Equal(got,
		[]float32{0, 0, -0.75, 0.75, 0, 1, 0, 0}) {
		t.Errorf("the coordinates are %v", got)
	}
}

func TestTimelineSortsBySeriesAndTime(t *testing.T) {
	table := must(parse("id,t,x\nb,20240301,1\na,20240105,2\na,20240101,3\nb,20240228,4\na,20240103,\na,,5\n",
		Options{}))
	line := must(Clock{Time: "t", ID: "id"}.Timeline(table))
	if !slices.Equal(line.Rows, []int{2, 4, 1, 3, 0}) || !line.Dated || line.Times[2] != days(day(1, 1)) {
		t.Errorf("the timeline is %+v", line)
	}
}

func TestClockTimesThatPassMidnightAreRefused(t *testing.T) {
	table := must(parse("id,t,x\na,23:50,1\nb,23:50,2\na,00:10,3\nb,00:10,4\n", Options{}))
	if _, err := (Clock{Time: "t", ID: "id"}).Timeline(table); err == nil ||
		!strings.Contains(err.Error(), "line 4: the clock times seem to pass midnight") {
		t.Errorf("the error is %v", err)
	}
}

func TestParquetKeepsLongIdentifiersAndFineTimes(t *testing.T) {
	type row struct {
		ID uint64    `parquet:"id"`
		T  time.Time `parquet:"t,timestamp(microsecond)"`
	}
	var file bytes.Buffer
	must(0, parquet.Write(&file, []row{
		{math.MaxUint64, day(1, 1)}, {math.MaxUint64 - 1, day(1, 1).Add(100 * time.Microsecond)},
	}))
	columns := must(parse(file.String(), Options{Verbatim: []string{"id"}})).Columns
	if gap := (columns[1].Numbers[1] - columns[1].Numbers[0]) *
		secondsPerDay; columns[0].Label(1) != "18446744073709551614" || math.Abs(gap-1e-4) > 1e-6 {
		t.Errorf("the second row has the id %s, and comes %g s after the first", columns[0].Label(1), gap)
	}
}

func TestAmbiguousSpellingIsUnseen(t *testing.T) {
	training := must(parse("gene,x\nAa,1\naa,2\n", Options{}))
	f := CategoryFeature(training, training.Columns[0], MaxLevels)
	if row, label := f.Unseen(must(parse("gene,x\naa,1\nNA,2\nAA,3\n", Options{}))); row != 2 || label != "AA" {
		t.Errorf("the first unseen level is %q, in row %d", label, row)
	}
}

func TestLabelThatLooksLikeANumberMatchesAlone(t *testing.T) {
	training := must(parse("seat,x\n1A,1\n1B,2\n2A,3\n", Options{}))
	f := CategoryFeature(training, training.Columns[0], MaxLevels)
	if codes := must(Encoder{f}.Codes(must(parse("seat,x\n1B,1\n", Options{})))); codes[0][0] != 1 {
		t.Errorf("1B has the code %v among %q", codes[0][0], f.Levels)
	}
}

func TestFromTensor(t *testing.T) {
	table := must(FromTensor(tensor.New(tensor.WithShape(2, 2), tensor.WithBacking([]float32{1, 2, 3, 4})), "a", "b"))
	if got := must(table.Column("b")).Numbers; !slices.Equal(got, []float64{2, 4}) {
		t.Errorf("the second column is %v", got)
	}
	if _, err := FromTensor(tensor.New(tensor.WithShape(2), tensor.WithBacking([]int{1, 2})), "a"); err == nil {
		t.Error("a vector of integers is accepted")
	}
}

func FuzzRead(f *testing.F) {
	for _, seed := range []string{
		clean, "a title\nx;y\nkg;m\n1,5;2.000\nTotal;3\n",
		"# x y\n1 2\n3 \"a b\" c\n", "t\n01/02/2024\n", ",x\n0,(1.5K)\n",
	} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		table, err := parse(text, Options{Verbatim: []string{"x"}})
		if err != nil {
			if strings.Contains(err.Error(), "runtime error") &&
				!slices.ContainsFunc([]string{"PK", "PAR1", "\x93", "\x1f"}, func(magic string) bool {
					return strings.HasPrefix(text, magic)
				}) {
				t.Fatal(err)
			}
			return
		}
		for i, c := range table.Describe().Columns {
			if column := table.Columns[i]; len(column.Numbers)+len(column.Codes) != table.Rows ||
				c.Missing > table.Rows {
				t.Errorf("column %q does not have %d rows", c.Name, table.Rows)
			}
		}
	})
}

func FuzzNumber(f *testing.F) {
	f.Add(1234.5, "1,234.5")
	f.Fuzz(func(t *testing.T, v float64, text string) {
		if got, _, ok := parseNumber(fmt.Sprint(v)); v*0 == 0 && (!ok || got != v) {
			t.Errorf("%v reads as %v", v, got)
		}
		if got, _, ok := parseNumber(text); ok && math.IsNaN(got) {
			t.Errorf("%q reads as NaN", text)
		}
	})
}
