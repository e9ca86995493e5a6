package pgwire

import (
	"cmp"
	"encoding/json"
	"regexp"
	"slices"
	"strings"

	"github.com/jackc/pgx/v5/pgtype"
)

// pgType is one of PostgreSQL's scalar types, with its array type.
type pgType struct {
	OID, ArrayOID uint32
	// Name is the name in pg_type, and SQLName the one that format_type gives.
	Name, SQLName string
	// Bytes is the size of a value, or -1 if that varies.
	Bytes int16
	// Category is the letter for the kind of type in pg_type.
	Category string
	// duckTypes lists the DuckDB types that clients see as this one. A parameter of this type becomes the first.
	duckTypes []string
}

// pgTypes lists the types of results and parameters. A DuckDB type is shown as the first row that has it.
var pgTypes = []pgType{
	{pgtype.TextOID, pgtype.TextArrayOID, "text", "text", -1, "S", []string{"VARCHAR"}},
	{pgtype.BoolOID, pgtype.BoolArrayOID, "bool", "boolean", 1, "B", []string{"BOOLEAN"}},
	{pgtype.Int2OID, pgtype.Int2ArrayOID, "int2", "smallint", 2, "N", []string{"SMALLINT", "TINYINT", "UTINYINT"}},
	{pgtype.Int4OID, pgtype.Int4ArrayOID, "int4", "integer", 4, "N", []string{"INTEGER", "USMALLINT"}},
	{pgtype.Int8OID, pgtype.Int8ArrayOID, "int8", "bigint", 8, "N", []string{"BIGINT", "UINTEGER"}},
	{pgtype.Float4OID, pgtype.Float4ArrayOID, "float4", "real", 4, "N", []string{"FLOAT"}},
	{pgtype.Float8OID, pgtype.Float8ArrayOID, "float8", "double precision", 8, "N", []string{"DOUBLE"}},
	{pgtype.NumericOID, pgtype.NumericArrayOID, "numeric", "numeric", -1, "N", []string{"DECIMAL", "UBIGINT", "HUGEINT", "UHUGEINT"}},
	{pgtype.ByteaOID, pgtype.ByteaArrayOID, "bytea", "bytea", -1, "U", []string{"BLOB"}},
	{pgtype.DateOID, pgtype.DateArrayOID, "date", "date", 4, "D", []string{"DATE"}},
	{pgtype.TimeOID, pgtype.TimeArrayOID, "time", "time without time zone", 8, "D", []string{"TIME"}},
	{pgtype.TimestampOID, pgtype.TimestampArrayOID, "timestamp", "timestamp without time zone", 8, "D", []string{"TIMESTAMP"}},
	{pgtype.TimestamptzOID, pgtype.TimestamptzArrayOID, "timestamptz", "timestamp with time zone", 8, "D", []string{"TIMESTAMP WITH TIME ZONE"}},
	{pgtype.IntervalOID, pgtype.IntervalArrayOID, "interval", "interval", 16, "T", []string{"INTERVAL"}},
	{pgtype.UUIDOID, pgtype.UUIDArrayOID, "uuid", "uuid", 16, "U", []string{"UUID"}},
	{pgtype.JSONOID, pgtype.JSONArrayOID, "json", "json", -1, "U", []string{"JSON"}},
	{pgtype.JSONBOID, pgtype.JSONBArrayOID, "jsonb", "jsonb", -1, "U", []string{"JSON"}},
	{pgtype.VarcharOID, pgtype.VarcharArrayOID, "varchar", "character varying", -1, "S", []string{"VARCHAR"}},
	{pgtype.BPCharOID, pgtype.BPCharArrayOID, "bpchar", "character", -1, "S", []string{"VARCHAR"}},
	{pgtype.NameOID, pgtype.NameArrayOID, "name", "name", 64, "S", []string{"VARCHAR"}},
	{pgtype.OIDOID, pgtype.OIDArrayOID, "oid", "oid", 4, "N", []string{"BIGINT"}},
}

// valueType is the type of a column or parameter.
type valueType struct {
	*pgType
	array bool
}

func (t valueType) oid() uint32 {
	if t.array {
		return t.ArrayOID
	}
	return t.OID
}

func (t valueType) width() int16 {
	if t.array {
		return -1
	}
	return t.Bytes
}

// typeOf returns the type that clients see for a type from analytics.StreamedType. One that PostgreSQL lacks is text.
func typeOf(duckType string) valueType {
	element, array := strings.CutSuffix(duckType, "[]")
	at := slices.IndexFunc(pgTypes, func(t pgType) bool { return slices.Contains(t.duckTypes, element) })
	return valueType{&pgTypes[max(at, 0)], array}
}

func typeWithOID(oid uint32) (valueType, bool) {
	at := slices.IndexFunc(pgTypes, func(t pgType) bool { return t.OID == oid || t.ArrayOID == oid })
	return valueType{&pgTypes[max(at, 0)], at >= 0 && pgTypes[at].ArrayOID == oid}, at >= 0
}

var (
	floatSpellings = map[string]string{"inf": "Infinity", "-inf": "-Infinity", "nan": "NaN", "-nan": "NaN"}
	arrayEscapes   = strings.NewReplacer(`\`, `\\`, `"`, `\"`)
	// needsQuotes matches the elements that PostgreSQL puts in quotes in an array.
	needsQuotes = regexp.MustCompile(`(?i)^$|^null$|[{},"\\\s\v]`)
)

// format turns a cell from analytics.Stream into PostgreSQL's text for the value.
func (t valueType) format(cell []byte) (string, error) {
	if !t.array {
		return t.formatScalar(string(cell)), nil
	}
	var elements []*string
	if err := json.Unmarshal(cell, &elements); err != nil {
		return "", err
	}
	texts := make([]string, len(elements))
	for i, element := range elements {
		if texts[i] = "NULL"; element != nil {
			if texts[i] = t.formatScalar(*element); needsQuotes.MatchString(texts[i]) {
				texts[i] = `"` + arrayEscapes.Replace(texts[i]) + `"`
			}
		}
	}
	return "{" + strings.Join(texts, ",") + "}", nil
}

func (t *pgType) formatScalar(text string) string {
	switch t.OID {
	case pgtype.BoolOID:
		return text[:1]
	case pgtype.Float4OID, pgtype.Float8OID:
		return cmp.Or(floatSpellings[text], strings.TrimSuffix(text, ".0"))
	case pgtype.NumericOID:
		if whole, fraction, _ := strings.Cut(text, "."); whole == "" || whole == "-" {
			return whole + "0." + fraction
		}
	case pgtype.ByteaOID:
		return `\x` + text
	case pgtype.IntervalOID:
		return strings.Replace(text, "month", "mon", 1)
	case pgtype.DateOID, pgtype.TimestampOID, pgtype.TimestamptzOID:
		if date, clock, found := strings.Cut(text, " (BC)"); found {
			return date + clock + " BC"
		}
	}
	return text
}

// encodeFromText makes a connection's types take PostgreSQL's text for a value, in whichever format the client asks for.
func encodeFromText(types *pgtype.Map) {
	plain := pgtype.NewMap()
	for _, t := range pgTypes {
		if t.Category == "S" || t.OID == pgtype.JSONOID {
			// Their binary format is their text, but that of their arrays is not.
			wrapCodec(types, plain, t.ArrayOID)
		} else {
			wrapCodec(types, plain, t.OID, t.ArrayOID)
		}
	}
}

func wrapCodec(types, plain *pgtype.Map, oids ...uint32) {
	for _, oid := range oids {
		original, _ := plain.TypeForOID(oid)
		types.RegisterType(&pgtype.Type{Name: original.Name, OID: oid, Codec: textCodec{original.Codec, plain, oid}})
	}
}

// textCodec turns text into the binary format. The text format needs no codec, because pgtype sends a string as it is.
type textCodec struct {
	pgtype.Codec
	plain *pgtype.Map
	oid   uint32
}

func (c textCodec) PlanEncode(*pgtype.Map, uint32, int16, any) pgtype.EncodePlan { return c }

func (c textCodec) Encode(text any, buffer []byte) ([]byte, error) {
	if text == nil {
		return nil, nil
	}
	return convert(c.plain, c.oid, pgtype.TextFormatCode, pgtype.BinaryFormatCode, []byte(text.(string)), buffer)
}

// convert appends a value to buffer in another of PostgreSQL's formats.
func convert(types *pgtype.Map, oid uint32, from, to int16, source, buffer []byte) ([]byte, error) {
	// By default, pgtype reads an infinite time as a value that it cannot write.
	var value any
	switch oid {
	case pgtype.DateOID:
		value = new(pgtype.Date)
	case pgtype.TimestampOID:
		value = new(pgtype.Timestamp)
	case pgtype.TimestamptzOID:
		value = new(pgtype.Timestamptz)
	default:
		known, _ := types.TypeForOID(oid)
		decoded, err := known.Codec.DecodeValue(types, oid, from, source)
		if err != nil {
			return nil, err
		}
		return types.Encode(oid, to, decoded, buffer)
	}
	if err := types.Scan(oid, from, source, value); err != nil {
		return nil, err
	}
	return types.Encode(oid, to, value, buffer)
}
