package render

import (
	"encoding/json"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/gpudyno/gpudyno/schemas"
)

// macro is a definition for the C preprocessor.
type macro struct{ name, value string }

var (
	cIdentifier = regexp.MustCompile(`^[A-Za-z_]\w*$`)
	// cSafeText matches numbers, names and types. Values can come from imported files, so anything else, which
	// might run as code or spill onto the next line, is quoted.
	cSafeText = regexp.MustCompile(`^[\w .,:<>*+-]*$`)
	// shellSafeWord matches a word that needs no quotes in a shell.
	shellSafeWord = regexp.MustCompile(`^[\w=.,:+-]+$`)
	// standardNames are common names in the C++ library that a parameter might have too.
	standardNames = strings.Fields("array count data first list map max min pair queue second set size span stack string swap tuple type value vector width")
)

// macrosOf returns a macro for each parameter of a configuration, sorted by name. An array also gets a macro
// for each element. The warnings name the parameters that were left out or quoted.
func macrosOf(config schemas.Config) (macros []macro, warnings []string) {
	for _, name := range slices.Sorted(maps.Keys(config)) {
		if !cIdentifier.MatchString(name) {
			warnings = append(warnings, fmt.Sprintf("the parameter %q is left out, because it is not a valid macro name", name))
			continue
		}
		value := cValue(config[name])
		if macros = append(macros, macro{name, value}); strings.Contains(value, `"`) {
			warnings = append(warnings, name+" is given as a string literal, because it is not a plain number, name or type")
		}
		elements, _ := elementsOf(config[name])
		for i, element := range elements {
			macros = append(macros, macro{fmt.Sprintf("%s_%d", name, i), cValue(element)})
		}
	}
	return macros, warnings
}

// clashWarnings names the macros that break the C++ library. They cannot be constants instead, as kernels test them with #if.
func clashWarnings(macros []macro) (warnings []string) {
	for _, m := range macros {
		if slices.Contains(standardNames, m.name) {
			warnings = append(warnings, "the macro "+m.name+" breaks later code that uses this name from the C++ library; --format cpp writes a header without macros")
		}
	}
	return warnings
}

func elementsOf(value schemas.JSON) (elements []schemas.JSON, isArray bool) {
	isArray = strings.HasPrefix(string(value), "[") && json.Unmarshal([]byte(value), &elements) == nil
	return elements, isArray
}

func cValue(value schemas.JSON) string {
	if elements, isArray := elementsOf(value); isArray {
		texts := make([]string, len(elements))
		for i, element := range elements {
			texts[i] = cValue(element)
		}
		return "{" + strings.Join(texts, ", ") + "}"
	}
	switch text := value.String(); {
	case value == "true":
		return "1"
	case value == "false":
		return "0"
	case cSafeText.MatchString(text):
		return text
	default:
		return cString(text)
	}
}

// cString returns a C string literal. It escapes in octal, because a hexadecimal escape would also consume any
// digits that follow it.
func cString(text string) string {
	var literal strings.Builder
	for _, b := range []byte(text) {
		// Two question marks can start a trigraph.
		if b < ' ' || b > '~' || b == '"' || b == '\\' || b == '?' {
			fmt.Fprintf(&literal, `\%03o`, b)
		} else {
			literal.WriteByte(b)
		}
	}
	return `"` + literal.String() + `"`
}

func writeCompilerFlags(p *Page, macros []macro) {
	words := make([]string, len(macros))
	for i, m := range macros {
		if words[i] = "-D" + m.name + "=" + m.value; !shellSafeWord.MatchString(words[i]) {
			words[i] = "'" + strings.ReplaceAll(words[i], "'", `'\''`) + "'"
		}
	}
	p.Line(strings.Join(words, " "))
}

// writeCHeader writes no include guard, because C allows a macro to be redefined with the same value.
func writeCHeader(p *Page, comments []string, macros []macro) {
	for _, comment := range comments {
		p.Line("/* " + strings.ReplaceAll(comment, "*", " * ") + " */")
	}
	for _, m := range macros {
		p.Line("#define " + m.name + " " + m.value)
	}
}
