package devicecode

import (
	"regexp"
	"slices"
	"strings"
)

type kind int

const (
	// A variable is also any statement that is none of the other kinds, such as a typedef.
	variable kind = iota
	function
	// A method is a function that is declared inside a class.
	method
	class
	// A macroCall is a macro that stands for whole declarations.
	macroCall
)

// declaration is a piece of a file that can be removed as a whole.
type declaration struct {
	kind   kind
	tokens []token
	// conditions are the tokens of the #if and #pragma lines among them.
	conditions []token
	// head has the words that can say where the code runs, such as __device__, with macros expanded.
	head map[string]bool
	// names are what it declares. For a variable or a class, they may include more.
	names []string
	// methods are the declarations of a class's methods.
	methods []*declaration
	// isVariant is set if a macroCall may declare a specialization or an overload, which device code can use although it
	// has no __device__. Without it, the kernel might still compile, and compute something else.
	isVariant bool
	// A needed declaration is one that the kernel may use, directly or not.
	needed, removed bool
}

// deviceMacroPattern matches the usual names of macros for __device__, which a header that is not read may define.
var deviceMacroPattern = regexp.MustCompile(`^[A-Z0-9_]*(HOST_?DEVICE|_DEVICE|_API)_*$`)

func (d *declaration) isDeviceCode() bool {
	for word := range d.head {
		if slices.Contains([]string{"__device__", "__global__", "__constant__", "__shared__", "__managed__"}, word) || deviceMacroPattern.MatchString(word) {
			return true
		}
	}
	return false
}

// isHostCode reports whether the declaration is a function or a variable that device code cannot use.
func (d *declaration) isHostCode() bool {
	has := func(words ...string) bool {
		return slices.ContainsFunc(words, func(word string) bool { return d.head[word] })
	}
	switch {
	case d.isDeviceCode() || has("constexpr", "consteval", "typedef", "using", "static_assert", "namespace"):
		return false
	case d.kind == variable:
		return !has("const", "struct", "class", "union", "enum", "template")
	case d.kind == function:
		// `const int n(4);` looks like a function's prototype.
		return d.tokens[len(d.tokens)-1].text == "}" || !has("const")
	}
	return d.kind == method && !has("virtual")
}

// maxNesting stops the splitting of absurdly deep namespaces and classes.
const maxNesting = 64

// split returns the declarations in code, including those inside namespaces.
func (u *Unit) split(code []token, depth int) (declarations []*declaration) {
	for len(code) > 0 && depth < maxNesting {
		if open := scopeStart(code); open > 0 {
			end := skipBrackets(code, open)
			declarations, code = append(declarations, u.split(code[open+1:max(open+1, end-1)], depth+1)...), code[end:]
			continue
		}
		if slices.Contains([]string{";", "}", ":", "public", "protected", "private"}, code[0].text) {
			code = code[1:]
			continue
		}
		d := u.readMacroCall(code)
		if d == nil {
			d = u.readDeclaration(code, depth)
		}
		declarations, code = append(declarations, d), code[len(d.tokens):]
	}
	return declarations
}

// scopeStart returns the index of the opening brace if code starts with a namespace or with extern "C" {, and else 0.
func scopeStart(code []token) int {
	if code[0].text == "extern" && textAt(code, 2) == "{" {
		return 2
	}
	if code[0].text == "namespace" || code[0].text == "inline" && textAt(code, 1) == "namespace" {
		if at := slices.IndexFunc(code, func(t token) bool { return t.text == "{" || t.text == ";" }); textAt(code, at) == "{" {
			return at
		}
	}
	return 0
}

func isUpperCase(word string) bool { return word == strings.ToUpper(word) }

// variantPattern matches, in tokens that are joined by spaces, a specialization of a class or of a constant, or a
// constexpr function.
var variantPattern = regexp.MustCompile(`\b(?:struct|class) (?:\w+ :: )*(\w+) <|\bconstexpr [^;{(=]*?(\w+) (?:<[^;{(=]*> [(=]|\()`)

// readMacroCall returns nil unless code starts with a macro that is a whole statement, which needs no semicolon.
func (u *Unit) readMacroCall(code []token) *declaration {
	name, end := code[0].text, 1
	if textAt(code, 1) == "(" {
		end = skipBrackets(code, 1)
	}
	_, known := u.macros[name]
	expansion, next := u.expand(code[:1]), textAt(code, end)
	standsAlone := next == ";" || end > 1 && (end == len(code) || code[end].isWord() && code[end].line > code[end-1].line)
	isStatement := expansion[";"] || expansion["{"] || expansion["}"] || known && next == ";" ||
		!known && standsAlone && (name == "_Pragma" || code[0].isWord() && isUpperCase(name))
	if !isStatement || next == "{" {
		return nil
	}
	d := &declaration{kind: macroCall, tokens: code[:end], head: u.expand(code[:end])}
	d.names = wordsOf(code[1:end])
	for word := range d.head {
		for _, parts := range variantPattern.FindAllStringSubmatch(strings.Join(u.macros[word], " "), -1) {
			d.names, d.isVariant = append(d.names, parts[1]+parts[2]), true
		}
	}
	return d
}

// isAttribute reports whether a word before a parenthesis is something other than a function's name.
func (u *Unit) isAttribute(word string) bool {
	body := u.macros[word]
	return strings.HasPrefix(word, "__") && strings.HasSuffix(word, "__") || slices.Contains(body, "__attribute__") ||
		slices.Contains(body, "__launch_bounds__") || slices.Contains(body, "__align__") || slices.Contains(body, "alignas") ||
		slices.Contains([]string{"alignas", "decltype", "__declspec", "static_assert", "requires", "explicit", "C10_LAUNCH_BOUNDS_1", "C10_LAUNCH_BOUNDS_2"}, word)
}

// readDeclaration reads the function, class or other statement that code starts with.
func (u *Unit) readDeclaration(code []token, depth int) *declaration {
	d := &declaration{}
	var head []token
	// name is the last word so far that may be a declared name, and inValue is set after an equals sign.
	name, inValue, end := "", false, 0
	for done := false; !done && end < len(code); {
		t, at := code[end], end
		end = skipBrackets(code, at)
		switch {
		case d.kind == function && t.text == "{":
			// A constructor's list of initializers can have braces too.
			done = !slices.Contains([]string{",", "{", "catch"}, textAt(code, end))
		case d.kind == function:
			head, done = append(head, t), t.text == ";"
		case t.text == ";" || t.text == "," || t.text == "=" || t.text == "[" || t.text == ":":
			d.names, name = append(d.names, name), ""
			inValue, done = t.text == "=" || inValue && t.text != ",", t.text == ";"
		case inValue:
		case t.text == "<":
			end = skipAngles(code, at)
		case t.text == "operator":
			d.kind, d.names = function, []string{t.text}
		case t.text == "(" && (textAt(code, at+1) == "*" || textAt(code, at+1) == "&"):
			d.names, inValue = append(d.names, wordsOf(code[at:end])...), true
		case t.text == "(" && name != "" && !u.isAttribute(name):
			d.kind, d.names = function, []string{name}
		case t.text == "{":
			d.names, name = append(d.names, name), ""
			u.readBraces(d, head, code[at+1:max(at+1, end-1)], depth)
		case t.isWord():
			if d.kind != class && slices.Contains([]string{"struct", "class", "union", "enum"}, name) || t.text == "final" {
				d.names = append(d.names, name, t.text)
			}
			head, name = append(head, t), t.text
		}
	}
	d.tokens, d.head = code[:end], u.expand(head)
	d.names = slices.DeleteFunc(d.names, func(name string) bool {
		return slices.Contains([]string{"", "struct", "class", "union", "enum"}, name)
	})
	return d
}

// readBraces reads the members of a class or an enum. Other braces hold a variable's value.
func (u *Unit) readBraces(d *declaration, head, inside []token, depth int) {
	switch words := wordsOf(head); {
	case slices.Contains(words, "enum"):
		d.names = append(d.names, wordsOf(inside)...)
	case slices.Contains(words, "struct") || slices.Contains(words, "class") || slices.Contains(words, "union"):
		d.kind = class
		for _, member := range u.split(inside, depth+1) {
			if member.kind == function {
				member.kind, d.methods = method, append(d.methods, member)
			}
			d.methods = append(d.methods, member.methods...)
		}
	}
}

func wordsOf(tokens []token) (words []string) {
	for _, t := range tokens {
		if t.isWord() {
			words = append(words, t.text)
		}
	}
	return words
}

// expand returns the tokens' texts, with those in every definition of each macro among them.
func (u *Unit) expand(tokens []token) map[string]bool {
	texts := map[string]bool{}
	var add func(string)
	add = func(text string) {
		if !texts[text] {
			texts[text] = true
			for _, inner := range u.macros[text] {
				add(inner)
			}
		}
	}
	for _, t := range tokens {
		add(t.text)
	}
	return texts
}
