package stacks

import (
	"slices"
	"strings"
)

// maxScopeDepth is the deepest indentation that Python allows.
const maxScopeDepth = 100

// scope is a class or function in a Python file.
type scope struct {
	// prefix is what Python puts before the name to qualify it, such as "Model." or "train.<locals>.".
	prefix, name        string
	isClass             bool
	firstLine, lastLine int
	indent              int
}

// inner returns the prefix of the names that are defined in the scope.
func (s scope) inner() string {
	if s.isClass {
		return s.prefix + s.name + "."
	}
	return s.prefix + s.name + ".<locals>."
}

// qualify returns the qualified name of the function that runs a line, or only its name if the scopes do not have it.
func qualify(scopes []scope, line int, function string) string {
	for _, s := range slices.Backward(scopes) {
		switch {
		case line < s.firstLine || line > s.lastLine || function == "<module>":
		case s.name == function:
			return s.prefix + function
		case strings.HasPrefix(function, "<"): // a lambda or a comprehension
			return s.inner() + function
		}
	}
	return function
}

// findScopes lists the classes and functions of a file by their indentation, in the order of their first lines.
func findScopes(lines []string) (scopes []scope) {
	var open []int // indexes into scopes
	var state lexer
	for i, line := range lines {
		code := strings.TrimLeft(line, " \t\f")
		if !state.continues() && code != "" && code[0] != '#' {
			indent := len(line) - len(code)
			for len(open) > 0 && scopes[open[len(open)-1]].indent >= indent {
				scopes[open[len(open)-1]].lastLine, open = i, open[:len(open)-1]
			}
			if name, isClass := definedName(code); name != "" && len(open) < maxScopeDepth {
				s := scope{name: strings.Clone(name), isClass: isClass, firstLine: i + 1, lastLine: len(lines), indent: indent}
				if len(open) > 0 {
					s.prefix = scopes[open[len(open)-1]].inner()
				}
				scopes, open = append(scopes, s), append(open, len(scopes))
			}
		}
		state.scan(code)
	}
	return scopes
}

// definedName returns the name that a def or class statement defines, or "".
func definedName(statement string) (name string, isClass bool) {
	const maxNameBytes = 256
	rest, isClass := strings.CutPrefix(statement, "class ")
	if !isClass {
		var isFunction bool
		if rest, isFunction = strings.CutPrefix(strings.TrimPrefix(statement, "async "), "def "); !isFunction {
			return "", false
		}
	}
	if end := strings.IndexAny(rest, "(:"); end >= 0 && end <= maxNameBytes {
		return strings.TrimSpace(rest[:end]), isClass
	}
	return "", false
}

// lexer follows strings and brackets from line to line, to tell where statements begin.
type lexer struct {
	quote     string
	brackets  int
	backslash bool
}

func (l *lexer) continues() bool { return l.quote != "" || l.brackets > 0 || l.backslash }

func (l *lexer) scan(line string) {
	l.backslash = false
	for i := 0; i < len(line); i++ {
		switch c := line[i]; {
		case c == '\\':
			i++
			l.backslash = i == len(line)
		case l.quote != "":
			if strings.HasPrefix(line[i:], l.quote) {
				i, l.quote = i+len(l.quote)-1, ""
			}
		case c == '#':
			return
		case c == '"' || c == '\'':
			if l.quote = line[i : i+1]; strings.HasPrefix(line[i:], strings.Repeat(l.quote, 3)) {
				l.quote = line[i : i+3]
				i += 2
			}
		case c == '(' || c == '[' || c == '{':
			l.brackets++
		case c == ')' || c == ']' || c == '}':
			l.brackets--
		}
	}
}
