package devicecode

import (
	"regexp"
	"strconv"
	"strings"
)

// position is a place as the compiler reports it, which follows #line directives.
type position struct {
	file string
	line int
}

// token is a word, a literal, a symbol, or a whole preprocessor directive.
type token struct {
	text   string
	offset int
	position
}

func (t token) isDirective() bool { return strings.HasPrefix(t.text, "#") }

func (t token) isWord() bool {
	return t.text != "" && isLetter(t.text[0]) && !strings.HasSuffix(t.text, `"`)
}

func isLetter(c byte) bool {
	return c == '_' || c == '$' || c >= 0x80 || 'a' <= c|0x20 && c|0x20 <= 'z'
}

func isDigit(c byte) bool { return '0' <= c && c <= '9' }

var linePattern = regexp.MustCompile(`^#\s*line\s+(\d+)(?:\s+(".*"))?`)

// scan splits text into tokens, and skips comments. It accepts any text.
func scan(text, path string) (tokens []token) {
	at := position{path, 1}
	for offset := 0; offset < len(text); {
		length, isToken := nextToken(text[offset:])
		if text[offset] == '#' {
			length = directiveLength(text[offset:])
		}
		t := token{text[offset : offset+length], offset, at}
		if isToken {
			tokens = append(tokens, t)
		}
		offset, at.line = offset+length, at.line+strings.Count(t.text, "\n")
		if !t.isDirective() {
			continue
		}
		if parts := linePattern.FindStringSubmatch(t.text); parts != nil {
			next, _ := strconv.Atoi(parts[1]) // the compiler refuses a number that is too large
			at.line = next - 1
			if file, err := strconv.Unquote(parts[2]); err == nil {
				at.file = file
			}
		}
	}
	return tokens
}

// directiveLength returns the length of the directive that text starts with, up to its last line's break.
func directiveLength(text string) (length int) {
	for length < len(text) && text[length] != '\n' {
		n, _ := nextToken(text[length:])
		length += n
	}
	return length
}

// nextToken returns the length of what text starts with. isToken is false for white space and comments.
func nextToken(text string) (length int, isToken bool) {
	through := func(from int, end string) int {
		if at := strings.Index(text[from:], end); at >= 0 {
			return from + at + len(end)
		}
		return len(text)
	}
	switch c := text[0]; {
	case strings.HasPrefix(text, "\\\n"):
		return 2, false
	case c <= ' ':
		return 1, false
	case strings.HasPrefix(text, "/*"):
		return through(2, "*/"), false
	case strings.HasPrefix(text, "//"):
		for length = 2; length < len(text) && (text[length] != '\n' || text[length-1] == '\\'); {
			length++
		}
		return length, false
	case c == '"' || c == '\'':
		for length = 1; length < len(text) && text[length] != c && text[length] != '\n'; length++ {
			if text[length] == '\\' {
				length++
			}
		}
		if length < len(text) && text[length] == c {
			length++
		}
		return min(length, len(text)), true
	case strings.HasPrefix(text, `R"`):
		const maxDelimiter = 16
		if delimiter, _, found := strings.Cut(text[2:min(len(text), 3+maxDelimiter)], "("); found {
			return through(2, ")"+delimiter+`"`), true
		}
	case isLetter(c) || isDigit(c):
		for length < len(text) && (isLetter(text[length]) || isDigit(text[length]) || isDigit(c) && (text[length] == '\'' || text[length] == '.')) {
			length++
		}
		return length, true
	case strings.HasPrefix(text, "::"):
		return 2, true
	}
	return 1, true
}

// directiveParts returns a directive's name, such as "define", and the tokens after it.
func directiveParts(directive token) (name string, rest []token) {
	rest = scan(strings.ReplaceAll(directive.text, "#", " "), "")
	if len(rest) == 0 {
		return "", nil
	}
	return rest[0].text, rest[1:]
}

// structure returns the tokens whose brackets pair up. It leaves out the directives and what is under #if 0. If the
// branches of an #if each open or close a bracket, it keeps only the first branch.
func structure(tokens []token) (code []token) {
	type branch struct {
		start                int
		disabled, unbalanced bool
	}
	var open []branch
	for _, t := range tokens {
		if !t.isDirective() {
			code = append(code, t)
			continue
		}
		switch name, rest := directiveParts(t); {
		case strings.HasPrefix(name, "if"):
			open = append(open, branch{start: len(code), disabled: name == "if" && len(rest) == 1 && rest[0].text == "0"})
		case len(open) > 0 && (name == "endif" || strings.HasPrefix(name, "el")):
			b, depth := &open[len(open)-1], 0
			for _, inside := range code[b.start:] {
				depth += nesting(inside)
			}
			if b.disabled || b.unbalanced && depth != 0 {
				code = code[:b.start]
			}
			if *b = (branch{start: len(code), unbalanced: b.unbalanced || depth != 0 && !b.disabled}); name == "endif" {
				open = open[:len(open)-1]
			}
		}
	}
	return code
}

func nesting(t token) int {
	switch t.text {
	case "(", "[", "{":
		return 1
	case ")", "]", "}":
		return -1
	}
	return 0
}

// skipBrackets returns the index after the bracket that closes code[open].
func skipBrackets(code []token, open int) int {
	for i, depth := open, 0; i < len(code); i++ {
		if depth += nesting(code[i]); depth <= 0 {
			return i + 1
		}
	}
	return len(code)
}

// skipAngles returns the index after the > that closes the < at code[open], or open+1 if that < is a comparison.
func skipAngles(code []token, open int) int {
	for i, depth := open, 0; i < len(code) && code[i].text != ";"; i = skipBrackets(code, i) {
		switch code[i].text {
		case "<":
			depth++
		case ">":
			if depth--; depth == 0 {
				return i + 1
			}
		}
	}
	return open + 1
}

func textAt(code []token, i int) string {
	if i < 0 || i >= len(code) {
		return ""
	}
	return code[i].text
}
