package pgwire

import (
	"cmp"
	"context"
	"encoding/binary"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/jackc/pgx/v5/pgtype"
	wire "github.com/jeroenrinzema/psql-wire"
	"github.com/jeroenrinzema/psql-wire/codes"
	"github.com/jeroenrinzema/psql-wire/pkg/types"
)

// The messages of COPY TO, which the library lacks.
const (
	copyOutResponse types.ServerMessage = 'H'
	copyData        types.ServerMessage = 'd'
	copyDone        types.ServerMessage = 'c'
)

// The binary format starts with a signature, flags and the length of an extension, and ends with a row of -1 columns.
const binaryHeader, binaryTrailer = "PGCOPY\n\xff\r\n\x00" + "\x00\x00\x00\x00" + "\x00\x00\x00\x00", "\xff\xff"

// copyFormat holds the options of a COPY.
type copyFormat struct {
	// name is "text", "csv" or "binary".
	name, delimiter, null string
	header                bool
	// escapes is for the text format.
	escapes *strings.Replacer
}

// prepareCopy takes COPY {(query) | table [(columns)]} TO STDOUT [options].
func (s *session) prepareCopy(ctx context.Context, source, options tokens, parameterOIDs []uint32) (*wire.PreparedStatement, error) {
	format, err := parseCopyOptions(options)
	if err != nil {
		return nil, err
	}
	switch open, last := slices.IndexFunc(source, func(t token) bool { return t.text == "(" }), len(source)-1; {
	case open < 0 || !source.is(last, ")"):
		source = lex("FROM " + source.String())
	case open == 0:
		source = source[1:last]
	default:
		source = lex("SELECT " + source[open+1:last].String() + " FROM " + source[:open].String())
	}
	q, err := s.describe(ctx, source, parameterOIDs)
	if err != nil {
		return nil, err
	}
	return s.queryStatement(q, nil, func(ctx context.Context, r *result, writer wire.DataWriter) error {
		s.writer.StartBatch(batchBytes)
		sent, err := s.copyOut(r, format, q.wireColumns(), wire.TypeMap(ctx))
		if flushErr := s.writer.EndBatch(); err != nil || flushErr != nil {
			return cmp.Or(err, flushErr)
		}
		return writer.Complete(fmt.Sprint("COPY ", sent))
	}), nil
}

// parseCopyOptions reads both (FORMAT csv, HEADER true) and the older CSV HEADER.
func parseCopyOptions(options tokens) (f copyFormat, err error) {
	options = slices.DeleteFunc(slices.Clone(options), func(t token) bool {
		return slices.Contains([]string{"(", ")", ",", "with", "as", "format"}, strings.ToLower(t.text))
	})
	f.name = "text"
	texts := map[string]string{}
	for i := 0; i < len(options); i++ {
		next := options.at(i + 1)
		switch name, value := strings.ToLower(options[i].value()), strings.ToLower(next.value()); {
		case name == "text" || name == "csv" || name == "binary":
			f.name = name
		case name == "header":
			off := slices.Contains([]string{"false", "off", "0"}, value)
			if f.header = !off; off || slices.Contains([]string{"true", "on", "1"}, value) {
				i++
			}
		case name == "encoding" && (value == "utf8" || value == "utf-8"):
			i++
		case (name == "delimiter" || name == "null") && next.kind == plainString:
			texts[name], i = next.value(), i+1
		case (name == "delimiter" || name == "null") && next.kind == otherString: // such as E'\t'
			if texts[name], err = strconv.Unquote(`"` + strings.Trim(next.text[1:], "'") + `"`); err != nil || next.text[0] == '$' {
				return f, withCode(codes.Syntax, "write the %s in plain quotes", name)
			}
			i++
		default:
			return f, withCode(codes.FeatureNotSupported, "COPY has no option %.40s here; it has FORMAT, HEADER, DELIMITER and NULL, and writes UTF-8", options[i].text)
		}
	}
	f.delimiter, f.null = cmp.Or(texts["delimiter"], ","), texts["null"]
	if f.name == "text" {
		if _, given := texts["null"]; !given {
			f.null = `\N`
		}
		f.delimiter = cmp.Or(texts["delimiter"], "\t")
		f.escapes = strings.NewReplacer(`\`, `\\`, "\b", `\b`, "\f", `\f`, "\n", `\n`, "\r", `\r`, "\t", `\t`, "\v", `\v`, f.delimiter, `\`+f.delimiter)
	}
	if len(f.delimiter) != 1 || inWord(f.delimiter[0]) || strings.ContainsAny(f.delimiter, "\r\n\"\\.") || strings.ContainsAny(f.null, "\r\n\""+f.delimiter) {
		return f, withCode(codes.InvalidParameterValue, "the delimiter must be one character such as a comma or a tab, and the text for NULL cannot hold it")
	}
	return f, nil
}

// copyOut sends a result as the data of a COPY, and returns its number of rows.
func (s *session) copyOut(r *result, f copyFormat, columns wire.Columns, typeMap *pgtype.Map) (sent int, err error) {
	// Clients expect a message for each row. The binary header is part of the first, and the line of names is a row.
	code, data, end := wire.TextFormat, []byte(nil), ""
	if f.name == "binary" {
		code, data, end = wire.BinaryFormat, []byte(binaryHeader), binaryTrailer
	} else if f.header {
		names := make([]any, len(columns))
		for i, column := range columns {
			names[i] = column.Name
		}
		data = f.appendLine(nil, names)
	}
	s.writer.Start(copyOutResponse)
	s.writer.AddByte(byte(code))
	s.writer.AddInt16(int16(len(columns)))
	for range columns {
		s.writer.AddInt16(int16(code))
	}
	if err := s.writer.End(); err != nil {
		return 0, err
	}
	send := func() error {
		s.writer.Start(copyData)
		s.writer.AddBytes(data)
		data = data[:0]
		return s.writer.End()
	}
	if code == wire.TextFormat && f.header {
		if err := send(); err != nil {
			return 0, err
		}
	}
	sent, err = s.eachBatch(r, allRows, func(rows [][]any) (err error) {
		for _, row := range rows {
			if code == wire.TextFormat {
				data = f.appendLine(data, row)
			} else if data, err = appendBinaryRow(data, row, columns, typeMap); err != nil {
				return err
			}
			if err := send(); err != nil {
				return err
			}
		}
		return nil
	})
	if data = append(data, end...); err == nil && len(data) > 0 {
		err = send()
	}
	if err != nil {
		return sent, err
	}
	s.writer.Start(copyDone)
	return sent, s.writer.End()
}

// appendLine writes a row as text or CSV. encoding/csv would not do, because it cannot tell an empty string from NULL.
func (f copyFormat) appendLine(line []byte, row []any) []byte {
	for i, cell := range row {
		if i > 0 {
			line = append(line, f.delimiter...)
		}
		text, present := cell.(string)
		switch {
		case !present:
			text = f.null
		case f.name == "text":
			text = f.escapes.Replace(text)
		case text == f.null || text == `\.` && len(row) == 1 || strings.ContainsAny(text, "\"\r\n") || strings.Contains(text, f.delimiter):
			text = `"` + strings.ReplaceAll(text, `"`, `""`) + `"`
		}
		line = append(line, text...)
	}
	return append(line, '\n')
}

func appendBinaryRow(data []byte, row []any, columns wire.Columns, typeMap *pgtype.Map) (_ []byte, err error) {
	data = binary.BigEndian.AppendUint16(data, uint16(len(row)))
	for i, cell := range row {
		data = append(data, "\xff\xff\xff\xff"...) // the length of NULL
		if start := len(data); cell != nil {
			if data, err = typeMap.Encode(columns[i].Oid, pgtype.BinaryFormatCode, cell, data); err != nil {
				return nil, err
			}
			binary.BigEndian.PutUint32(data[start-4:], uint32(len(data)-start))
		}
	}
	return data, nil
}
