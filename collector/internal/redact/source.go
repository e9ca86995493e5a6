package redact

import (
	"regexp"
	"strings"
)

var (
	// literalOrComment matches a string literal, which may go on in the next line, or a comment. \x60 is Go's backquote.
	literalOrComment = regexp.MustCompile(`"""(.*?)(?:"""|$)|'''(.*?)(?:'''|$)|"((?:\\.?|[^"\\])*)"?|'((?:\\.?|[^'\\])*)'?|\x60([^\x60]*)\x60?|#(.*)`)
	// receiver matches, at the end of some code, the name that a following literal is given to, as in name=, name: str =,
	// ["name"] = and ("name", .
	receiver = regexp.MustCompile(`([\w.-]+)(?:["']\]?\s*(?:,|:|==?)|\s*(?::\s*[\w\[\]]+\s*)?(?::=|==?|:))\s*[bfruBFRU]{0,2}$`)
	// assignedOrCalled matches a name that is assigned to or called.
	assignedOrCalled = regexp.MustCompile(`(\w+)(?:["']\])?\s*[=:(]`)
	variableName     = regexp.MustCompile(`^[A-Z]+(?:_[A-Z]+)+$`)
	// longWord matches what may be a key that has no name and no known prefix.
	longWord = regexp.MustCompile(`[A-Za-z\d]{24,}`)
	// encodedWord matches what may be a key in Base64, as AWS's are, or in its form for URLs.
	encodedWord = regexp.MustCompile(`[\w/+-]{32,}`)
)

// PythonLine returns a line of Python with each secret replaced by "[redacted]". Unlike Text it leaves expressions as
// they are, such as the right side of token = logits.argmax(), because only literals and comments hold values.
func PythonLine(line string) string {
	var result strings.Builder
	copied := 0
	for _, match := range literalOrComment.FindAllStringSubmatchIndex(line, -1) {
		group := 2
		for match[group] < 0 {
			group += 2
		}
		value := line[match[group]:match[group+1]]
		if line[match[0]] != '#' && isSecretLiteral(line[:match[0]], value) {
			value = placeholder
		}
		result.WriteString(line[copied:match[group]] + encodedWord.ReplaceAllStringFunc(Text(value), hideIfRandom))
		copied = match[group+1]
	}
	return longWord.ReplaceAllStringFunc(hideUnnamed(result.String()+line[copied:]), func(word string) string {
		if digits := len(word) - len(strings.Map(withoutDigit, word)); digits >= minKeyDigits {
			return placeholder
		}
		return word
	})
}

func hideIfRandom(word string) string {
	if strings.Contains(word, "AIza") || looksRandom(word) {
		return placeholder
	}
	return word
}

// minKeyDigits tells a random key from a long name, such as Qwen2ForSequenceClassification.
const minKeyDigits = 4

func withoutDigit(r rune) rune {
	if r >= '0' && r <= '9' {
		return -1
	}
	return r
}

// isSecretLiteral judges a string literal by the code before it.
func isSecretLiteral(before, value string) bool {
	if !mayHoldSecret(before) || value == "" {
		return false
	}
	if match := receiver.FindStringSubmatch(before); match != nil && isSecret(match[1], value) {
		return true
	}
	// The literal may be part of an expression, as in password = os.getenv("DB_PASSWORD", "...") or auth=("me", "...").
	for _, match := range assignedOrCalled.FindAllStringSubmatch(before, -1) {
		if name := match[1]; (secrecyOf(name) == secret || name == "auth" || name == "login") && !variableName.MatchString(value) {
			return true
		}
	}
	return false
}
