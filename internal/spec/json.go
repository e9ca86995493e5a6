package spec

import (
	"encoding/json"
	"errors"
	"fmt"
	"strings"
)

// jsonValue is a JSON value with its place in the file. One that is left out or null has no content,
// and for a place, that of the object that lacks it.
type jsonValue struct {
	where string
	// text is a string's content, or a number or bool as it was written.
	text   string
	items  []jsonValue
	fields map[string]jsonValue
	list   bool
}

// get finds a field, in any case.
func (v jsonValue) get(key string) jsonValue {
	if field, ok := v.fields[strings.ToLower(key)]; ok {
		return field
	}
	return jsonValue{where: v.where}
}

func (v jsonValue) is(word string) bool { return strings.EqualFold(v.text, word) }

// each returns a list's items. Any other value is a list of itself.
func (v jsonValue) each() []jsonValue {
	if v.text != "" || v.fields != nil {
		return []jsonValue{v}
	}
	return v.items
}

// need returns the text of a field that must be there.
func (v jsonValue) need(key string) (string, error) {
	field := v.get(key)
	if field.text == "" {
		return "", field.fail("%s is missing, or is not a single value", key)
	}
	return field.text, nil
}

func (v jsonValue) fail(format string, args ...any) error {
	return fmt.Errorf("%s: %w", v.where, fmt.Errorf(format, args...))
}

type jsonParser struct {
	*json.Decoder
	path, text string
	// line is that of the byte at counted.
	line, counted int
}

func parseJSON(path, text string) (jsonValue, error) {
	// Only Unmarshal tells just where a mistake is.
	if syntax, ok := errors.AsType[*json.SyntaxError](json.Unmarshal([]byte(text), new(json.RawMessage))); ok {
		return jsonValue{}, fmt.Errorf("%s:%d: not valid JSON: %w", path, 1+strings.Count(text[:max(syntax.Offset-1, 0)], "\n"), syntax)
	}
	p := jsonParser{Decoder: json.NewDecoder(strings.NewReader(text)), path: path, text: text, line: 1}
	p.UseNumber()
	return p.value()
}

func (p *jsonParser) value() (v jsonValue, err error) {
	token, err := p.Token()
	at := int(p.InputOffset())
	p.line, p.counted = p.line+strings.Count(p.text[p.counted:at], "\n"), at
	v.where = fmt.Sprintf("%s:%d", p.path, p.line)
	switch token {
	case nil:
		return v, err
	case json.Delim('['):
		v.list = true
	case json.Delim('{'):
		v.fields = map[string]jsonValue{}
	default:
		v.text = strings.TrimSpace(fmt.Sprint(token))
		return v, nil
	}
	for p.More() {
		item, err := p.value()
		if err != nil {
			return v, err
		}
		if v.list {
			v.items = append(v.items, item)
			continue
		}
		key := strings.ToLower(item.text)
		if _, repeated := v.fields[key]; repeated {
			return v, item.fail("the key %s is repeated", item.text)
		}
		if v.fields[key], err = p.value(); err != nil {
			return v, err
		}
	}
	_, err = p.Token()
	return v, err
}
