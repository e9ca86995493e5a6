package pgwire

import (
	"context"
	"database/sql"
	"encoding/binary"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"math/big"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/gpudyno/gpudyno/analytics"
	"github.com/jackc/pgx/v5/pgtype"
	wire "github.com/jeroenrinzema/psql-wire"
	"github.com/jeroenrinzema/psql-wire/codes"
)

// maxDecimalDigits is the most that DuckDB's DECIMAL holds.
const maxDecimalDigits = 38

// parameterNumber returns the n of a token $n, or 0 for any other token.
func parameterNumber(t token) int {
	if t.kind != parameter {
		return 0
	}
	n, _ := strconv.ParseUint(t.text[1:], 10, 16) // a larger number becomes the largest, which the protocol can still count
	return int(n)
}

// withCasts returns a statement in which each parameter is text that is cast to a type, if it has one.
// So no value ever becomes part of the SQL.
func withCasts(text tokens, duckTypes []string) string {
	text = slices.Clone(text)
	for i, t := range text {
		n := parameterNumber(t)
		if n == 0 {
			continue
		}
		switch duckType := duckTypes[n-1]; {
		case duckType == "":
		case strings.HasSuffix(duckType, "[]"):
			text[i].text = "CAST(" + t.text + "::VARCHAR::JSON::VARCHAR[] AS " + duckType + ")"
		default:
			text[i].text = "CAST(" + t.text + "::VARCHAR AS " + duckType + ")"
		}
	}
	return text.String()
}

// duckTypesOf returns the types to cast parameters to before their values are known. A parameter without a type gets none.
func duckTypesOf(parameters []valueType) []string {
	duckTypes := make([]string, len(parameters))
	for i, t := range parameters {
		if t.pgType != nil {
			duckTypes[i] = t.duckType()
		}
	}
	return duckTypes
}

// sampleArguments returns values with which a query can be described. Functions such as round and quantile_cont refuse
// a NULL for their constant, so numbers are 1.
func sampleArguments(parameters []valueType) []*string {
	samples := make([]*string, len(parameters))
	for i, t := range parameters {
		if t.Category == "N" {
			samples[i] = new(map[bool]string{false: "1", true: "[1]"}[t.array])
		}
	}
	return samples
}

// inferParameters gives a type to each parameter that has none: the one that DuckDB infers from its use, or else text.
func inferParameters(ctx context.Context, conn *sql.Conn, text tokens, parameters []valueType) {
	if !slices.Contains(parameters, valueType{}) {
		return
	}
	// DuckDB cannot infer the list in x = ANY($1), but it can infer the element in x = ($1).
	text, isArray := slices.Clone(text), map[int]bool{}
	for i, t := range text {
		if n := parameterNumber(t); n > 0 && parameters[n-1].pgType == nil && text.isSet(i) {
			text[i-2].text, isArray[n-1] = "", true
		}
	}
	// An error that remains once the parameters are text is reported by the caller's next step.
	described, _ := analytics.Describe(ctx, conn, withCasts(text, duckTypesOf(parameters)), nil)
	inferred := make([]string, len(parameters))
	copy(inferred, described.Parameters)
	for i := range parameters {
		if parameters[i].pgType == nil {
			parameters[i] = typeOf(analytics.StreamedType(inferred[i]))
			parameters[i].array = parameters[i].array || isArray[i]
		}
	}
}

// duckType returns the type that a parameter is cast to. DuckDB has no decimal without a fixed scale, so that
// depends on the values, and is DOUBLE where they do not fit.
func (t valueType) duckType(values ...*string) string {
	name := t.duckTypes[0]
	if t.OID == pgtype.NumericOID {
		name = decimalType(values)
	}
	if t.array {
		return name + "[]"
	}
	return name
}

func decimalType(values []*string) string {
	wholeDigits, scale := 1, 0
	for _, value := range values {
		if value == nil {
			continue
		}
		whole, fraction, _ := strings.Cut(strings.TrimLeft(*value, "+-"), ".")
		if strings.Trim(whole+fraction, "0123456789") != "" {
			return "DOUBLE"
		}
		wholeDigits, scale = max(wholeDigits, len(whole)), max(scale, len(fraction))
	}
	if wholeDigits+scale > maxDecimalDigits {
		return "DOUBLE"
	}
	return fmt.Sprintf("DECIMAL(%d, %d)", wholeDigits+scale, scale)
}

// argument returns the text that DuckDB gets for a parameter, or nil for NULL, and the type to cast it to.
func (t valueType) argument(types *pgtype.Map, parameter wire.Parameter) (text *string, duckType string, err error) {
	source, format := parameter.Value(), int16(parameter.Format())
	if source == nil {
		return nil, t.duckType(), nil
	}
	if !t.array {
		text, err = t.scalarArgument(types, format, source)
		return text, t.duckType(text), err
	}
	elements, err := splitArray(types, t.ArrayOID, format, source)
	if err != nil {
		return nil, "", err
	}
	texts := make([]*string, len(elements))
	for i, element := range elements {
		if element != nil {
			if texts[i], err = t.scalarArgument(types, format, element); err != nil {
				return nil, "", err
			}
		}
	}
	list, err := json.Marshal(texts)
	return new(string(list)), t.duckType(texts...), err
}

// splitArray returns the elements of an array, each still in the array's format.
func splitArray(types *pgtype.Map, oid uint32, format int16, source []byte) ([][]byte, error) {
	// The header of the binary format says how many elements to allocate, so compare it with the size first.
	if format == pgtype.BinaryFormatCode && len(source) >= 20 {
		if dimensions, length := binary.BigEndian.Uint32(source), binary.BigEndian.Uint32(source[12:]); dimensions > 1 || int(length) > len(source) {
			return nil, errManyDimensions
		}
	}
	var array pgtype.Array[pgtype.UndecodedBytes]
	if err := types.Scan(oid, format, source, &array); err != nil {
		return nil, err
	}
	if len(array.Dims) > 1 {
		return nil, errManyDimensions
	}
	elements := make([][]byte, len(array.Elements))
	for i, element := range array.Elements {
		elements[i] = element
	}
	return elements, nil
}

// withExponent matches a number such as 1.5E-7, if it is short enough to write out.
var withExponent = regexp.MustCompile(`\A[-+]?[0-9.]{1,40}[eE][-+]?[0-9]{1,2}\z`)

var errManyDimensions = errors.New("an array must have one dimension")

func (t *pgType) scalarArgument(types *pgtype.Map, format int16, source []byte) (*string, error) {
	text := string(source)
	switch {
	case t.OID == pgtype.ByteaOID:
		var bytes []byte
		err := types.Scan(t.OID, format, source, &bytes)
		escaped := make([]byte, 0, len(`\x00`)*len(bytes))
		for i := range bytes {
			escaped = hex.AppendEncode(append(escaped, `\x`...), bytes[i:i+1])
		}
		return new(string(escaped)), err
	case t.Category == "S" || t.OID == pgtype.JSONOID:
	case t.OID == pgtype.JSONBOID:
		text = strings.TrimPrefix(text, "\x01") // the binary format's version
	case format == pgtype.BinaryFormatCode:
		encoded, err := convert(types, t.OID, format, pgtype.TextFormatCode, source, nil)
		if text = string(encoded); err != nil {
			return nil, err
		}
	case t.OID == pgtype.NumericOID && withExponent.MatchString(text):
		if number, ok := new(big.Rat).SetString(text); ok {
			decimals, _ := number.FloatPrec()
			text = number.FloatString(decimals)
		}
	case t.duckTypes[0] == "SMALLINT" || t.duckTypes[0] == "INTEGER" || t.duckTypes[0] == "BIGINT":
		// DuckDB would round a fraction, and so find rows that the client did not ask for.
		if _, err := strconv.ParseInt(strings.TrimSpace(text), 10, 64); err != nil {
			return nil, fmt.Errorf("%.50q is not an integer", text)
		}
	}
	if !utf8.ValidString(text) {
		return nil, errors.New("it is not UTF-8")
	}
	return &text, nil
}

// arguments converts the parameters that a client has bound.
func (q *query) arguments(parameters []wire.Parameter) (texts []*string, duckTypes []string, err error) {
	if len(parameters) != len(q.parameters) {
		return nil, nil, withCode(codes.ProtocolViolation, "the query takes %d parameters, but got %d", len(q.parameters), len(parameters))
	}
	texts, duckTypes = make([]*string, len(parameters)), make([]string, len(parameters))
	types := pgtype.NewMap()
	for i, t := range q.parameters {
		if texts[i], duckTypes[i], err = t.argument(types, parameters[i]); err != nil {
			return nil, nil, withCode(codes.InvalidTextRepresentation, "parameter $%d is no %s: %v", i+1, t.SQLName, err)
		}
	}
	return texts, duckTypes, nil
}
