package fusion

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"strings"

	"github.com/goccy/go-yaml"
	"github.com/goccy/go-yaml/ast"
	"github.com/goccy/go-yaml/lexer"
	"github.com/goccy/go-yaml/parser"
	"github.com/goccy/go-yaml/token"
)

// These bound the time and the memory of reading a file. A node takes from 3 marks to about 30.
const (
	maxGraphFileBytes = 64 << 20
	maxMarks          = 4_000_000
	maxNesting        = 16
	maxYAMLKeys       = 10_000
)

// countMarks counts the characters that can start or end a value.
func countMarks(text []byte) (marks int) {
	for _, mark := range []byte("[]{},:\n") {
		marks += bytes.Count(text, []byte{mark})
	}
	return marks + bytes.Count(text, []byte("- "))
}

// item is a value of a YAML or JSON file, as it was typed.
type item struct {
	line int
	// key is its name in a mapping.
	key   string
	shape itemShape
	text  string
	items []item
}

type itemShape byte

const (
	nullItem itemShape = iota
	textItem
	listItem
	mappingItem
)

// lineError is an error in a line of the file.
type lineError struct {
	line int
	error
}

func (it item) errorf(format string, args ...any) error {
	return lineError{it.line, fmt.Errorf(format, args...)}
}

// jsonTree reads valid JSON.
type jsonTree struct {
	text    []byte
	decoder *json.Decoder
	// line is that of the byte at counted.
	line, counted int
}

func parseJSON(text []byte) (item, error) {
	if problem, ok := errors.AsType[*json.SyntaxError](json.Unmarshal(text, new(json.RawMessage))); ok {
		return item{}, lineError{1 + bytes.Count(text[:max(problem.Offset-1, 0)], []byte("\n")), fmt.Errorf("not valid JSON: %w", problem)}
	}
	t := jsonTree{text: text, decoder: json.NewDecoder(bytes.NewReader(text)), line: 1}
	t.decoder.UseNumber()
	return t.next(0)
}

func (t *jsonTree) next(depth int) (it item, err error) {
	first, err := t.decoder.Token()
	offset := int(t.decoder.InputOffset())
	t.line, t.counted = t.line+bytes.Count(t.text[t.counted:offset], []byte("\n")), offset
	it.line = t.line
	switch {
	case err != nil || first == nil:
		return it, err
	case depth > maxNesting:
		return it, it.errorf("values are nested over %d deep", maxNesting)
	case first == json.Delim('['):
		it.shape = listItem
	case first == json.Delim('{'):
		it.shape = mappingItem
	default:
		it.shape, it.text = textItem, fmt.Sprint(first)
		return it, nil
	}
	for t.decoder.More() {
		var key item
		if it.shape == mappingItem {
			if key, err = t.next(depth); err != nil {
				return it, err
			}
		}
		value, err := t.next(depth + 1)
		if err != nil {
			return it, err
		}
		value.key = key.text
		it.items = append(it.items, value)
	}
	_, err = t.decoder.Token()
	return it, err
}

// checkYAML refuses what would take the parser a time that grows with its square.
func checkYAML(tokens token.Tokens) error {
	type block struct{ column, keys int }
	var open []block
	brackets, empty := 0, 0
	for _, t := range tokens {
		switch t.Type {
		case token.SequenceStartType, token.MappingStartType:
			brackets++
		case token.SequenceEndType, token.MappingEndType:
			brackets--
		case token.SequenceEntryType, token.MappingValueType:
			start, keys := t, 0
			if t.Type == token.MappingValueType && t.Prev != nil {
				start, keys = t.Prev, 1
			}
			column := start.Position.Column
			if t.Next != nil && t.Next.Position.Line > t.Position.Line && t.Next.Position.Column <= column {
				empty++
			}
			if brackets > 0 {
				continue
			}
			for len(open) > 0 && open[len(open)-1].column >= column {
				if last := open[len(open)-1]; last.column == column {
					keys += last.keys
				}
				open = open[:len(open)-1]
			}
			if open = append(open, block{column, keys}); keys > maxYAMLKeys {
				return lineError{t.Position.Line, fmt.Errorf(`a YAML mapping takes %d keys at most; make it a list, with "- " before each`, maxYAMLKeys)}
			}
		}
		if brackets+len(open) > maxNesting {
			return lineError{t.Position.Line, fmt.Errorf("values are nested over %d deep", maxNesting)}
		}
		if empty > maxYAMLKeys {
			return lineError{t.Position.Line, fmt.Errorf("over %d values are empty, which is the limit; leave them out", maxYAMLKeys)}
		}
	}
	return nil
}

func parseYAML(text string) (item, error) {
	tokens := lexer.Tokenize(text)
	if err := checkYAML(tokens); err != nil {
		return item{}, err
	}
	file, err := parser.Parse(tokens, 0, parser.AllowDuplicateMapKey()) // the reader finds those, in any spelling
	if problem, ok := errors.AsType[yaml.Error](err); ok && problem.GetToken() != nil {
		line, hint := problem.GetToken().Position.Line, ""
		if lines := strings.Split(text, "\n"); line >= 1 && line <= len(lines) && strings.Count(lines[line-1], "[")+strings.Count(lines[line-1], "{") > 1 {
			hint = `; inside [ ] or { }, put quotes around a value such as "f32[M, N]"`
		}
		return item{}, lineError{line, fmt.Errorf("not valid YAML: %s%s", problem.GetMessage(), hint)}
	}
	if err != nil {
		return item{}, fmt.Errorf("not valid YAML: %w", err)
	}
	root := item{line: 1}
	for _, document := range file.Docs {
		if document.Body == nil || document.Body.Type() == ast.DirectiveType {
			continue
		}
		if root.shape != nullItem {
			return root, lineError{document.Body.GetToken().Position.Line, errors.New("a file holds one graph, and this starts a second YAML document")}
		}
		if root, err = yamlItem(document.Body); err != nil {
			return root, err
		}
	}
	return root, nil
}

func yamlItem(node ast.Node) (item, error) {
	it := item{line: node.GetToken().Position.Line}
	switch node := node.(type) {
	case *ast.NullNode:
	case *ast.LiteralNode:
		it.shape, it.text = textItem, strings.TrimSpace(node.Value.Value)
	case *ast.StringNode, *ast.IntegerNode, *ast.FloatNode, *ast.BoolNode, *ast.InfinityNode, *ast.NanNode:
		it.shape, it.text = textItem, node.GetToken().Value
	case *ast.SequenceNode:
		it.shape = listItem
		for _, value := range node.Values {
			child, err := yamlItem(value)
			if err != nil {
				return it, err
			}
			it.items = append(it.items, child)
		}
	case *ast.MappingNode:
		it.shape = mappingItem
		for _, pair := range node.Values {
			child, err := yamlItem(pair.Value)
			if err != nil {
				return it, err
			}
			child.key, child.line = pair.Key.GetToken().Value, pair.Key.GetToken().Position.Line
			it.items = append(it.items, child)
		}
	default:
		return it, it.errorf("anchors, aliases and tags are not read; put quotes around a value that starts with a symbol")
	}
	return it, nil
}
