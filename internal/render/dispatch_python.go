package render

import (
	_ "embed"
	"encoding/json"
	"maps"
	"slices"
	"strconv"
	"strings"
	"text/template"
)

//go:embed dispatch.py.tmpl
var pythonText string

var pythonTemplate = template.Must(template.New("python").Funcs(template.FuncMap{"literal": pythonLiteral, "tuple": pythonTuple}).Parse(pythonText))

// pythonLiteral writes anything that has a JSON form as a Python literal, in ASCII and on one line.
func pythonLiteral(value any) (string, error) {
	text, err := json.Marshal(value)
	if err != nil {
		return "", err
	}
	return pythonValue(decodeJSON(string(text))), nil
}

// pythonTuple is like pythonLiteral, but makes a tuple of a list.
func pythonTuple(value any) (string, error) {
	text, err := pythonLiteral(value)
	if items, isList := strings.CutPrefix(text, "["); isList {
		if items = strings.TrimSuffix(items, "]"); items != "" && !strings.Contains(items, ",") {
			items += ","
		}
		return "(" + items + ")", err
	}
	return text, err
}

// decodeJSON keeps the text of numbers. It returns nil for a missing value.
func decodeJSON(text string) (value any) {
	decoder := json.NewDecoder(strings.NewReader(text))
	decoder.UseNumber()
	_ = decoder.Decode(&value) // stored values are valid JSON, or empty for null
	return value
}

func pythonValue(value any) string {
	var items []string
	switch value := value.(type) {
	case json.Number:
		return value.String()
	case string:
		// Python has each of Go's escape sequences.
		return strconv.QuoteToASCII(value)
	case bool:
		if value {
			return "True"
		}
		return "False"
	case []any:
		for _, item := range value {
			items = append(items, pythonValue(item))
		}
		return "[" + strings.Join(items, ", ") + "]"
	case map[string]any:
		for _, key := range slices.Sorted(maps.Keys(value)) {
			items = append(items, pythonValue(key)+": "+pythonValue(value[key]))
		}
		return "{" + strings.Join(items, ", ") + "}"
	}
	return "None"
}
