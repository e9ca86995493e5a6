package owntable

import (
	"bytes"
	"compress/gzip"
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/memory"
	"github.com/apache/arrow-go/v18/parquet/pqarrow"
	"github.com/google/uuid"
	"github.com/gpudyno/gpudyno/schemas"
	"golang.org/x/text/encoding/unicode"
)

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// expect compares a file's table, as "name TYPE, ...: cell|cell; ...", and checks that one of its messages has a text. If
// that text is empty, it must have no warning.
func expect(t *testing.T, content string, options Options, want, message string) {
	t.Helper()
	table, err := Read(strings.NewReader(content), options)
	if err != nil {
		t.Errorf("%.200q: %v", content, err)
		return
	}
	var columns, rows []string
	for _, c := range table.Columns {
		columns = append(columns, c.Name+" "+c.Type)
	}
	for _, row := range table.Rows {
		var cells []string
		must(t, json.Unmarshal([]byte(row.Cells), &cells))
		rows = append(rows, strings.Join(cells, "|"))
	}
	if got := strings.Join(columns, ", ") + ": " + strings.Join(rows, "; "); got != want {
		t.Errorf("%.200q\n got: %s\nwant: %s", content, got, want)
	}
	if said := fmt.Sprint(table.Warnings, table.Notes); !strings.Contains(said, message) || message == "" && table.Warnings != nil {
		t.Errorf("%.200q gave the messages %s, want %q", content, said, message)
	}
}

const cleanCSV = "user_name,budget,since\nann,1200.5,2026-01-31\nbjörn,7,2026-02-01\n"

func TestSpreadsheetsFormsGiveTheSameTable(t *testing.T) {
	utf16, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(strings.ReplaceAll(cleanCSV, ",", "\t"))
	must(t, err)
	var zipped bytes.Buffer
	zipper := gzip.NewWriter(&zipped)
	_, err = zipper.Write([]byte(cleanCSV))
	must(t, errors.Join(err, zipper.Close()))
	for _, content := range []string{
		cleanCSV, utf16, zipped.String(), "\ufeff" + strings.ReplaceAll(cleanCSV, "\n", "\r\n"), strings.ReplaceAll(cleanCSV, "\n", "\r"), strings.TrimSpace(cleanCSV),
		strings.ReplaceAll(cleanCSV, ",", "|"), strings.ReplaceAll(cleanCSV, ",", " , "), strings.ReplaceAll(cleanCSV, "\n", ",,\n\n,,,\n"),
		"```csv\n" + cleanCSV + "```\n", "sep=;\n" + strings.ReplaceAll(cleanCSV, ",", ";"), "Teams,,\n,,\n" + cleanCSV, "Teams\nExported,today\n\n" + cleanCSV,
		"User Name;Budget (€);SINCE\nann;1.200,5 €;31.01.2026\nbjörn;7 €;1.2.2026\n",
		"user_name,budget,since\n\"ann\",\"$1,200.5\",1/31/2026\nuser_name,budget,since\nbjörn,$7,2/1/2026\n",
		"\tuser_name\tbudget\tsince\n\tann\t1\u00a0200,5\t31/01/2026\n\tbjörn\t7\t01/02/2026\n",
		"user_name,budget,since\nann,1200.5,31-Jan-26\nbjörn,7,\"February 1, 2026\"\n",
		`[{"user_name": "ann", "budget": 1200.5, "since": "2026-01-31"}, {"since": "2026-02-01", "budget": 7, "user_name": "bj\u00f6rn"}]`,
		`{"user_name": "ann", "budget": 1200.5, "since": "2026-01-31"}` + "\n\n" + `{"user_name": "björn", "budget": 7, "since": "2026-02-01"}`,
	} {
		expect(t, content, Options{}, "user_name VARCHAR, budget DOUBLE, since DATE: ann|1200.5|2026-01-31; björn|7|2026-02-01", "")
	}
}

func TestColumnsGetTheTypeOfAllTheirValues(t *testing.T) {
	berlin := time.FixedZone("Berlin", 3600)
	for _, c := range []struct {
		content       string
		options       Options
		want, message string
	}{
		{"a,b\n007,+49\n008,+1\n", Options{}, "a VARCHAR, b VARCHAR: 007|+49; 008|+1", ""},
		{"a\n17\n007\n", Options{}, "a VARCHAR: 17; 007", `"007" on line 3 is not a number`},
		{"a\n12345678901234567890\n", Options{}, "a VARCHAR: 12345678901234567890", ""},
		{"JobID,account,grant id,paid\n1,2,3,-4\n", Options{}, "jobid VARCHAR, account VARCHAR, grant_id VARCHAR, paid BIGINT: 1|2|3|-4", ""},
		{"Driver Version\n535.10\n", Options{Text: []string{"driver version"}}, "driver_version VARCHAR: 535.10", ""},
		{"a,b,c\nNA,N/A,\nEU,1e3,\n", Options{}, "a VARCHAR, b DOUBLE, c VARCHAR: NA||; EU|1e3|", `"N/A" on line 2 is taken for NULL`},
		{"a,b\nTrue,12%\nFALSE,-1.5%\n", Options{}, "a BOOLEAN, b DOUBLE: true|12; false|-1.5", `"12%" on line 2 is read as 12`},
		{"a\n$1\n2€\n", Options{}, "a VARCHAR: $1; 2€", `"2€" on line 3 is not a number`},
		{"a,b\nx,1.234\n", Options{}, "a VARCHAR, b DOUBLE: x|1.234", ""},
		{"a;b\nx;1.234\n", Options{}, "a VARCHAR, b VARCHAR: x|1.234", "could be 1.234 or 1234; give --decimal-mark"},
		{"a,b\nx,\"1,234\"\n", Options{}, "a VARCHAR, b VARCHAR: x|1,234", "could be 1234 or 1.234"},
		{"a;b\n0,5;1.234\n", Options{}, "a DOUBLE, b BIGINT: 0.5|1234", ""},
		{"a;b\nx;1,234\n", Options{Decimals: DecimalComma}, "a VARCHAR, b DOUBLE: x|1.234", ""},
		{"a\n01/02/2026\n", Options{}, "a VARCHAR: 01/02/2026", "could be 2026-02-01 or 2026-01-02; give --date-order"},
		{"a\n01/02/2026\n", Options{Dates: MonthFirst}, "a DATE: 2026-01-02", ""},
		{"a,b\n01/02/2026,13/02/2026\n", Options{}, "a DATE, b DATE: 2026-02-01|2026-02-13", ""},
		{"a,b,c\n1/2/2026,13/2/2026,2/13/2026\n", Options{}, "a VARCHAR, b DATE, c DATE: 1/2/2026|2026-02-13|2026-02-13", "could be"},
		{"a\n13/02/2026\n02/13/2026\n", Options{}, "a VARCHAR: 13/02/2026; 02/13/2026", "on line 3 is not a date"},
		{"a\n26/03/01\n", Options{}, "a VARCHAR: 26/03/01", "which part is the year"},
		{"a\n3/1/26\n", Options{Dates: MonthFirst}, "a DATE: 2026-03-01", ""},
		{"a\n2026-02-28\n2026-02-30\n", Options{}, "a VARCHAR: 2026-02-28; 2026-02-30", "is not a date"},
		{"a\n2026-03-01T10:00:00Z\n2026-03-01 10:00-05\n3/31/2026 1:05 pm\n2026-03-02\n", Options{Zone: berlin},
			"a TIMESTAMP: 2026-03-01 10:00:00; 2026-03-01 15:00:00; 2026-03-31 12:05:00; 2026-03-01 23:00:00", "on line 4 is taken for 2026-03-31 12:05:00 UTC"},
		{",2026,%\n0,a\n", Options{}, "column_1 BIGINT, _2026 VARCHAR, column_3 VARCHAR: 0|a|", ""},
		{",a\n0,x\n", Options{}, "column_1 BIGINT, a VARCHAR: 0|x", ""},
		{"a,b\nx,1\ny,2\nTotal,3\n", Options{}, "a VARCHAR, b BIGINT: x|1; y|2", "line 4 is taken for the sum"},
		{"a;b;c\nx;33,3%;7\ny;66,6%;7\nSum;100%;7\n", Options{}, "a VARCHAR, b DOUBLE, c BIGINT: x|33.3|7; y|66.6|7", "line 4 is taken for the sum"},
		{"op,flops\nadd,1\nexp,8\nsum,1\n", Options{}, "op VARCHAR, flops BIGINT: add|1; exp|8; sum|1", "is not the sum of the rows above it"},
		{"job_id,step_id\n1234.0,7.0\n,7.batch\n", Options{}, "job_id VARCHAR, step_id VARCHAR: 1234|7.0; |7.batch", "is read as 1234"},
		{"a;b;c;d\n1'234 567.5e-2;-.5;0.5;12,345,678\n", Options{}, "a DOUBLE, b DOUBLE, c DOUBLE, d BIGINT: 1234567.5e-2|-.5|0.5|12345678", ""},
		{"a;b;c;d;e;f;g;h\n1.;e5;1e;1e+-2;0 123;1 23;1234 567;1 2345\n", Options{},
			"a VARCHAR, b VARCHAR, c VARCHAR, d VARCHAR, e VARCHAR, f VARCHAR, g VARCHAR, h VARCHAR: 1.|e5|1e|1e+-2|0 123|1 23|1234 567|1 2345", ""},
		{"a\n2026-03-01 10:00:00.25\n2026-03-01T10:00:00\n2026-03-01T10:00:00-02:00\n", Options{Zone: berlin},
			"a TIMESTAMP: 2026-03-01 09:00:00.25; 2026-03-01 09:00:00; 2026-03-01 12:00:00", ""},
		{"a,b\nx,y\nsum,z\n", Options{}, "a VARCHAR, b VARCHAR: x|y; sum|z", ""},
		{"a,b\n", Options{}, "a VARCHAR, b VARCHAR: ", ""},
		{"name\nann\nSmith, J\nbob\n", Options{}, "name VARCHAR: ann; Smith, J; bob", ""},
		{"ann,1\n", Options{Header: []string{"Who", "n"}}, "who VARCHAR, n BIGINT: ann|1", ""},
		{`[{"a": "12", "b": {"c": [1, null]}}, {"a": null, "d": true}]`, Options{}, `a VARCHAR, b VARCHAR, d BOOLEAN: 12|{"c":[1,null]}|; ||true`, ""},
	} {
		expect(t, c.content, c.options, c.want, c.message)
	}
}

func parquetFile(t testing.TB) string {
	schema := arrow.NewSchema([]arrow.Field{
		{Name: "Code", Type: arrow.BinaryTypes.String, Nullable: true}, {Name: "job_id", Type: arrow.PrimitiveTypes.Float64, Nullable: true},
		{Name: "n", Type: arrow.PrimitiveTypes.Uint64, Nullable: true}, {Name: "x", Type: arrow.PrimitiveTypes.Float64, Nullable: true},
		{Name: "price", Type: &arrow.Decimal128Type{Precision: 9, Scale: 2}, Nullable: true}, {Name: "ok", Type: arrow.FixedWidthTypes.Boolean, Nullable: true},
		{Name: "i", Type: arrow.PrimitiveTypes.Int32, Nullable: true},
		{Name: "day", Type: arrow.FixedWidthTypes.Date32, Nullable: true}, {Name: "ts", Type: &arrow.TimestampType{Unit: arrow.Millisecond, TimeZone: "Europe/Berlin"}, Nullable: true},
	}, nil)
	table, err := array.TableFromJSON(memory.DefaultAllocator, schema, []string{
		`[{"Code": "12", "job_id": 1234567, "n": 3, "x": 2, "price": "1.25", "ok": true, "i": -7, "day": "2026-03-01", "ts": "2026-03-01T10:00:00.5Z"}, {}]`})
	must(t, err)
	var file bytes.Buffer
	must(t, pqarrow.WriteTable(table, &file, 1, nil, pqarrow.NewArrowWriterProperties(pqarrow.WithStoreSchema())))
	return file.String()
}

func TestParquetKeepsItsTypes(t *testing.T) {
	expect(t, parquetFile(t), Options{}, "code VARCHAR, job_id VARCHAR, n BIGINT, x DOUBLE, price DOUBLE, ok BOOLEAN, i BIGINT, day DATE, ts TIMESTAMP: "+
		"12|1234567|3|2|1.25|true|-7|2026-03-01|2026-03-01 10:00:00.5; ||||||||", "")
}

func TestBadFilesAreRefusedWithTheirCause(t *testing.T) {
	var wide strings.Builder
	for i := range schemas.MaxOwnColumns + 1 {
		fmt.Fprintf(&wide, "c%d,", i)
	}
	for _, c := range [][2]string{
		{" \n,,\n", "it is empty"}, {"a\nbj\xf6rn\n", "line 2 is not UTF-8"}, {"a\x00,\x00b\x00", "line 1 is not UTF-8"}, {"PK\x03\x04", "workbook"},
		{"a,b\n1,\"x\n2,y\n", "line 2 has a quote"}, {"a,b\n1,2\n3,4,5\n", `line 3 has "5" in column 3`}, {"a,,c\n1,2,3\n", "column 2, which has no name"},
		{"Exported,today\na,b,c\n1,2,3\n", "remove the lines above the header"}, {"ann,12\nbob,13\n", "name the columns with --columns"},
		{"Team,team\na,b\n", "would both be called team"},
		{`[{"a": 1}, 2]`, "row 2: each row must be an object"}, {`[{"a": 1}`, "does not end"}, {`{"a": 1} x`, "row 2"}, {`{"a": 1, "a": 2}`, "twice"}, {"[]", "no columns"},
		{parquetFile(t)[:100], "damaged or cut off"},
		{wide.String(), "more than 200 columns"}, {"a\n" + strings.Repeat("x\n", maxRows+1), "a million rows"},
		{"a,b,c,d,e,f,g,h,i,j,k\n" + strings.Repeat("x,y\n", maxRows), "10 million cells"},
		{"a\n" + strings.Repeat("x", maxRowBytes+1), "line 2 has more than 256 KiB"}, {"a\n\"" + strings.Repeat("x\n", maxRowBytes) + `"`, "line 2 has more than 256 KiB"},
		{strings.Repeat("x", maxBytes+1), "more than 64 MiB"},
	} {
		if _, err := Read(strings.NewReader(c[0]), Options{}); err == nil || !strings.Contains(err.Error(), c[1]) {
			t.Errorf("%.60q gave %v, want %q", c[0], err, c[1])
		}
	}
	if _, err := Read(strings.NewReader(cleanCSV), Options{Text: []string{"nope"}}); err == nil || !strings.Contains(err.Error(), "the columns are user_name, budget, since") {
		t.Errorf("an unknown column gave %v", err)
	}
}

func BenchmarkRead(b *testing.B) {
	for name, form := range map[string][2]string{
		"program":     {"u%d,team%d,%d,%d.25,%s,%s\n", time.DateTime},
		"spreadsheet": {"u%d;team%d;%d;%d,25;%s;%s\n", "02.01.2006 15:04"},
	} {
		content := fmt.Appendf(nil, "%s\n", strings.Join(strings.Fields("user team n x day ts"), form[0][3:4]))
		for i := range maxRows {
			ts := time.Unix(1.8e9+int64(i)*17, 0).UTC().Format(form[1])
			content = fmt.Appendf(content, form[0], i%5000, i%40, i, i%1000, ts[:len(time.DateOnly)], ts)
		}
		b.Run(name, func(b *testing.B) {
			for b.Loop() {
				_, err := Read(bytes.NewReader(content), Options{})
				must(b, err)
			}
		})
	}
}

// Whatever Read accepts, the hub must accept too.
func FuzzRead(f *testing.F) {
	for _, seed := range []string{cleanCSV, "T\n\nÄ b;İ;3\n1.234,5 €;1/2/2026 3:04 PM;\"x\"\"\"\n", `[{"a": [1], "b": "\ud800"}, {"c": -1e3}]`, parquetFile(f)} {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, content []byte) {
		table, err := Read(bytes.NewReader(content), Options{})
		if err != nil {
			return
		}
		columns, err := json.Marshal(table.Columns)
		must(t, err)
		_, err = schemas.OwnDefinition{Name: "t", Kind: schemas.OwnKindTable, Columns: schemas.JSON(columns)}.Check()
		if must(t, err); len(table.Rows) > 0 {
			message, err := schemas.Encode(uuid.Nil, 1, table.Rows[:min(len(table.Rows), 3)])
			must(t, err)
			_, err = schemas.Decode(message)
			must(t, err)
		}
	})
}
