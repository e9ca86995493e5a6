// Package redact replaces passwords, tokens and API keys in text that is about to be stored. It recognizes a secret by
// the name of its key, flag or variable, by its position in a URL, or by its issuer's prefix.
package redact

import (
	"regexp"
	"strings"
)

// placeholder replaces each secret.
const placeholder = "[redacted]"

// secretPatterns match the secrets that can be recognized without a name. The first group is the text before the
// secret, and the second group the text after it.
var secretPatterns = []*regexp.Regexp{
	// A URL's user and password. A password may contain a slash, but a port number must not be taken for a password.
	regexp.MustCompile(`(://)(?:[^\s/:@"']*:\d*[^\d\s/"'][^\s"']*|[^\s/?#"']+)(@)`),
	regexp.MustCompile(`(://(?:hooks\.slack\.com/services|discord\.com/api/webhooks)/)[\w/-]+()`),
	regexp.MustCompile(`((?:^|\s)(?:-u|--user)[ =]["']?[^\s:"']+:)[^\s"']+()`),
	regexp.MustCompile(`(\bwandb login (?:--\S+ )*)[\w][\w-]+()`),
	regexp.MustCompile(`(\b[Bb]earer )[\w.~+/=-]{8,}()`),
	regexp.MustCompile(`()-----BEGIN [A-Z ]*PRIVATE KEY-----(?s:.*?)(?:-----END [A-Z ]*PRIVATE KEY-----|$)()`),
	regexp.MustCompile(`()\b(?:hf_[A-Za-z\d]{30,}|sk-[\w-]{20,}|gh[posu]_[A-Za-z\d]{30,}|github_pat_\w{30,}|glpat-[\w-]{20,}|AKIA[A-Z\d]{16}|xox[abp]-[\w-]{10,}|eyJ[\w-]+\.eyJ[\w-]+\.[\w-]*)()`),
}

var (
	// assignment matches a name and the separator before its value, in forms such as NAME=x, "name": x, ["NAME"] = x,
	// --flag x and '--flag', 'x'.
	assignment = regexp.MustCompile(`([\w.-]+)(?:(?:\\*["']\]?)?[ \t]*(?::=|=>|[=:])[ \t]*|(\\*["'],\s*|(?:\s|\\\n|\x00)+))`)
	// unquotedEnd matches the end of an unquoted value: white space, or the next pair of a query string or list.
	unquotedEnd = regexp.MustCompile(`[,;)\]}"']*(?:[\s\x00]|$)|[,;&][\w.-]+=`)
	// scheme matches the word before the credentials in an Authorization header.
	scheme       = regexp.MustCompile(`^(?i:bearer|basic|token|digest) +`)
	openingQuote = regexp.MustCompile(`^b?(\\*["'])`)
)

// Text returns free text, such as a command line or an annotation, with each secret replaced by "[redacted]".
func Text(text string) string {
	if !mayHoldSecret(text) {
		return text
	}
	text = hideLoginPasswords(hideUnnamed(text))
	var result strings.Builder
	multiline := strings.Contains(text, "\n")
	copied := 0
	for at := 0; ; {
		match := assignment.FindStringSubmatchIndex(text[at:])
		if match == nil {
			return result.String() + text[copied:]
		}
		nameAt, name, spaced := at+match[2], text[at+match[2]:at+match[3]], match[4] >= 0
		at += match[1]
		rest := text[at:]
		switch {
		case secrecyOf(name) == harmless || isWorkingDirectory(name, rest):
			continue
		case spaced && (name[0] != '-' || strings.HasPrefix(strings.TrimLeft(rest, `\"'`), "--")):
			continue // a word of a sentence, or a flag without a value
		case text[at-1] == ':' && strings.HasPrefix(rest, ":"):
			continue // a C++ namespace
		}
		start, end := leadingValue(rest, multiline && (nameAt == 0 || text[nameAt-1] == '\n'))
		if isSecret(name, rest[start:end]) {
			result.WriteString(text[copied:at+start] + placeholder)
			at += end
			copied = at
		}
	}
}

// hideUnnamed replaces the secrets that secretPatterns match.
func hideUnnamed(text string) string {
	for _, pattern := range secretPatterns {
		text = pattern.ReplaceAllString(text, "${1}"+placeholder+"${2}")
	}
	return text
}

// leadingValue returns the bounds of the value at the start of text, without its quotes. With wholeLine, an unquoted
// value extends to the end of the line, as in the output of env.
func leadingValue(text string, wholeLine bool) (start, end int) {
	if match := openingQuote.FindStringSubmatch(text); match != nil {
		start = len(match[0])
		return start, start + closingQuote(text[start:], match[1])
	}
	if wholeLine {
		line, _, _ := strings.Cut(text, "\n")
		return 0, len(line)
	}
	start = len(scheme.FindString(text))
	end = start + bracketedLength(text[start:])
	return start, end + unquotedEnd.FindStringIndex(text[end:])[0]
}

// closingQuote returns the index of the next unescaped quote, or else the length of the text.
func closingQuote(text, quote string) int {
	for i := 0; i < len(text); i++ {
		if strings.HasPrefix(text[i:], quote) {
			return i
		}
		if text[i] == '\\' {
			i++
		}
	}
	return len(text)
}

// bracketedLength returns the length of the list, tuple or dictionary at the start of text, or 0.
func bracketedLength(text string) int {
	depth := 0
	for i := range len(text) {
		switch text[i] {
		case '[', '{', '(':
			depth++
		case ']', '}', ')':
			if depth--; depth == 0 {
				return i + 1
			}
		}
		if depth <= 0 {
			return 0
		}
	}
	return len(text)
}
