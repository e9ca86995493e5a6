package pgwire

import (
	"regexp"
	"strings"
)

type tokenKind int

const (
	symbol tokenKind = iota
	// word is a keyword, a name without quotes, or a number.
	word
	quotedName
	// plainString is in single quotes. Other strings, such as E'\n' and $$text$$, are otherString.
	plainString
	otherString
	parameter
)

type token struct {
	kind tokenKind
	// space holds the blanks and comments before the token.
	space, text string
}

// word returns a word in lower case, and nothing for any other token.
func (t token) word() string {
	if t.kind != word {
		return ""
	}
	return strings.ToLower(t.text)
}

// value returns what a name or a plain string stands for, and the text of any other token.
func (t token) value() string {
	switch t.kind {
	case word:
		return t.word()
	case quotedName, plainString:
		quote := t.text[:1]
		return strings.ReplaceAll(strings.TrimSuffix(t.text[1:], quote), quote+quote, quote)
	default:
		return t.text
	}
}

// tokens is a statement. Its methods take any index, and find an empty symbol outside the statement.
type tokens []token

func (ts tokens) at(i int) token {
	if i < 0 || i >= len(ts) {
		return token{}
	}
	return ts[i]
}

func (ts tokens) word(i int) string { return ts.at(i).word() }

// name returns the name at i, whether or not it is in quotes.
func (ts tokens) name(i int) string {
	if t := ts.at(i); t.kind == word || t.kind == quotedName {
		return t.value()
	}
	return ""
}

func (ts tokens) is(i int, symbol string) bool { return ts.at(i).text == symbol }

// isSet reports whether the token at i is the whole argument of ANY or ALL.
func (ts tokens) isSet(i int) bool {
	return (ts.word(i-2) == "any" || ts.word(i-2) == "all") && ts.is(i-1, "(") && ts.is(i+1, ")")
}

func (ts tokens) String() string {
	var text strings.Builder
	for _, t := range ts {
		text.WriteString(t.space)
		text.WriteString(t.text)
	}
	return text.String()
}

var (
	dollarQuote      = regexp.MustCompile(`\A\$(?:[A-Za-z_][A-Za-z_0-9]*)?\$`)
	parameterPattern = regexp.MustCompile(`\A\$[0-9]+`)
)

// lex splits SQL into tokens. A string or comment that is not closed becomes the last token, for DuckDB to refuse.
func lex(sql string) (ts tokens) {
	for {
		space := spaceLength(sql)
		if space == len(sql) {
			return ts
		}
		kind, length := nextToken(sql[space:])
		ts = append(ts, token{kind, sql[:space], sql[space : space+length]})
		sql = sql[space+length:]
	}
}

func spaceLength(sql string) (length int) {
	for {
		rest := strings.TrimLeft(sql[length:], " \t\r\n\f")
		length = len(sql) - len(rest)
		if comment := commentLength(rest); comment > 0 {
			length += comment
		} else {
			return length
		}
	}
}

// commentLength returns the length of the comment at the start of sql, or 0 if there is none or it is not closed.
func commentLength(sql string) int {
	if strings.HasPrefix(sql, "--") {
		if end := strings.IndexAny(sql, "\r\n"); end >= 0 {
			return end
		}
		return len(sql)
	}
	for i, depth := 0, 0; i < len(sql); {
		switch {
		case strings.HasPrefix(sql[i:], "/*"):
			i, depth = i+2, depth+1
		case depth == 0:
			return 0
		case strings.HasPrefix(sql[i:], "*/"):
			if i, depth = i+2, depth-1; depth == 0 {
				return i
			}
		default:
			i++
		}
	}
	return 0
}

func nextToken(sql string) (kind tokenKind, length int) {
	switch {
	case sql[0] == '\'':
		return plainString, quotedLength(sql, false)
	case sql[0] == '"':
		return quotedName, quotedLength(sql, false)
	case strings.HasPrefix(sql, "E'") || strings.HasPrefix(sql, "e'"):
		return otherString, 1 + quotedLength(sql[1:], true)
	case strings.HasPrefix(sql, "/*"):
		return symbol, len(sql)
	case strings.HasPrefix(sql, "::"):
		return symbol, 2
	case sql[0] == '$':
		if quote := dollarQuote.FindString(sql); quote != "" {
			_, rest, _ := strings.Cut(sql[len(quote):], quote)
			return otherString, len(sql) - len(rest)
		}
		if number := parameterPattern.FindString(sql); number != "" {
			return parameter, len(number)
		}
		return symbol, 1
	}
	for length < len(sql) && inWord(sql[length]) {
		length++
	}
	if length == 0 {
		return symbol, 1
	}
	return word, length
}

func inWord(c byte) bool {
	return c >= 0x80 || c == '_' || c == '$' || '0' <= c && c <= '9' || 'a' <= c|0x20 && c|0x20 <= 'z'
}

// quotedLength returns the length of the quoted text at the start of sql, in which a doubled quote stands for itself.
func quotedLength(sql string, backslashEscapes bool) int {
	for i := 1; i < len(sql); i++ {
		switch {
		case backslashEscapes && sql[i] == '\\', sql[i] == sql[0] && i+1 < len(sql) && sql[i+1] == sql[0]:
			i++
		case sql[i] == sql[0]:
			return i + 1
		}
	}
	return len(sql)
}

// splitStatements returns the statements between the semicolons, without the empty ones.
func splitStatements(ts tokens) (statements []tokens) {
	start := 0
	for i := 0; i <= len(ts); i++ {
		if i == len(ts) || ts.is(i, ";") {
			if i > start {
				statements = append(statements, ts[start:i:i])
			}
			start = i + 1
		}
	}
	return statements
}
