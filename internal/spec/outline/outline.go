// Package outline finds the kernels, constants and macros in CUDA source. It is not a compiler: it expands no macros
// and reads both branches of an #if. That is enough to draft a spec, which a person then checks.
package outline

import (
	"regexp"
	"slices"
	"strings"
)

// File is what a source and its headers declare.
type File struct {
	Kernels []Kernel
	// Constants are the __constant__ variables that have no initializer.
	Constants []Variable
	// Aliases maps the name of a #define, typedef, using or constant to the text that it stands for.
	Aliases map[string]string
	// Ambiguous has the aliases that are defined in several ways.
	Ambiguous map[string]bool
	// Structs has the fields of each struct that has no base class and is no template.
	Structs map[string][]Variable
	// Macros are the names that the source expects to be defined when it is compiled.
	Macros []Macro
	words  map[string]bool
}

// Kernel is the definition of a __global__ function.
type Kernel struct {
	// Name includes the kernel's namespaces.
	Name                 string
	Template, Parameters []Variable
	// Axes is the number of dimensions of the kernel's launch: 3 if it reads the z of blockIdx or threadIdx, 2 if it
	// reads y, or else 1.
	Axes int
	// DynamicShared is set if the kernel declares extern __shared__ memory.
	DynamicShared bool

	body tokens
	// maxThreads is the first argument of __launch_bounds__.
	maxThreads string
}

// Variable is a declared name.
type Variable struct {
	// Type is without qualifiers such as const. It is "typename" for a template's type parameter.
	Type, Name string
	// Pointers counts the stars, and Lengths holds what is in each pair of brackets.
	Pointers int
	Lengths  []string
	Const    bool
	Default  string
}

// Macro is a name that is used and never declared, or that is defined only under its own #ifndef.
type Macro struct {
	Name string
	// Default is the value that the macro gets under the #ifndef.
	Default string
	// Switch is set if the macro is used only in #if conditions.
	Switch bool
}

var (
	commentOrLiteralPattern = regexp.MustCompile(`(?s)//[^\n]*|/\*.*?\*/|"(?:[^"\\\n]|\\.)*"|'(?:[^'\\\n]|\\.)'`)
	directivePattern        = regexp.MustCompile(`(?m)^[ \t]*#[ \t]*(\w*)(.*)`)
	tokenPattern            = regexp.MustCompile(`[\w]+(?:\.\d\w*)?|::|->|[<>=!]=|\S`)
	namePattern             = regexp.MustCompile(`^[A-Za-z_]\w*$`)
)

// Read outlines a source and its headers.
func Read(texts []string) File {
	text := commentOrLiteralPattern.ReplaceAllString(strings.ReplaceAll(strings.Join(texts, "\n"), "\\\n", " "), " ")
	code := tokens(tokenPattern.FindAllString(directivePattern.ReplaceAllString(text, ""), -1))
	f := File{Aliases: map[string]string{}, Ambiguous: map[string]bool{}, Structs: map[string][]Variable{}, words: map[string]bool{}}
	for _, word := range tokenPattern.FindAllString(text, -1) {
		f.words[word] = true
	}
	f.readDeclarations(code, "")
	f.findMacros(code, directivePattern.FindAllStringSubmatch(text, -1))
	return f
}

// Mentions reports whether the word occurs outside comments and strings.
func (f File) Mentions(word string) bool { return f.words[word] }

type tokens []string

func (t tokens) at(i int) string {
	if i < 0 || i >= len(t) {
		return ""
	}
	return t[i]
}

func (t tokens) String() string { return strings.Join(t, " ") }

// bracketed returns the tokens inside the bracket at index open, and the index after the matching closing bracket.
func (t tokens) bracketed(open int) (inside tokens, next int) {
	closer := map[string]string{"(": ")", "[": "]", "{": "}", "<": ">"}[t[open]]
	for i, depth := open, 0; i < len(t); i++ {
		switch t[i] {
		case t[open]:
			depth++
		case closer:
			if depth--; depth == 0 {
				return t[open+1 : i], i + 1
			}
		}
	}
	return t[open+1:], len(t)
}

// splitAtCommas splits the tokens at the commas that are outside all brackets.
func (t tokens) splitAtCommas() (parts []tokens) {
	start := 0
	for i := 0; i < len(t); i++ {
		switch t[i] {
		case "(", "[", "{", "<":
			_, next := t.bracketed(i)
			i = next - 1
		case ",":
			parts, start = append(parts, t[start:i]), i+1
		}
	}
	if start < len(t) {
		parts = append(parts, t[start:])
	}
	return parts
}

// readDeclarations reads the statements that are outside functions.
func (f *File) readDeclarations(code tokens, namespace string) {
	for len(code) > 0 {
		end := slices.IndexFunc(code, func(token string) bool { return token == ";" || token == "{" })
		if end < 0 {
			return
		}
		head, body, next := code[:end], tokens(nil), end+1
		if code[end] == "{" {
			body, next = code.bracketed(end)
		}
		switch {
		case code[end] == ";":
			f.readStatement(head, namespace)
		case head.at(0) == "namespace" && len(head) > 1:
			f.readDeclarations(body, namespace+strings.Join(head[1:], "")+"::")
		case head.String() == "namespace" || head.String() == "extern":
			f.readDeclarations(body, namespace)
		case slices.Contains(head, "__global__"):
			if k, ok := parseKernel(head, body); ok {
				k.Name = namespace + k.Name
				f.Kernels = append(f.Kernels, k)
			}
		case len(head) > 1 && (head[0] == "struct" || head[0] == "class") && !slices.Contains(head, ":"):
			f.Structs[head[len(head)-1]] = readFields(body)
		case head.at(0) == "typedef" && head.at(1) == "struct" && !slices.Contains(head, ":"):
			f.Structs[code.at(next)] = readFields(body)
		}
		code = code[next:]
	}
}

func (f *File) addAlias(name, text string) {
	if other, known := f.Aliases[name]; !known {
		f.Aliases[name] = text
	} else if other != text {
		f.Ambiguous[name] = true
	}
}

func (v Variable) typeText() string { return v.Type + strings.Repeat(" *", v.Pointers) }

// readFields returns the data members in the body of a struct.
func readFields(body tokens) (fields []Variable) {
	for len(body) > 0 {
		end := slices.IndexFunc(body, func(token string) bool { return token == ";" || token == "{" })
		if end < 0 {
			break
		}
		statement, next := body[:end], end+1
		if body[end] == "{" {
			_, next = body.bracketed(end)
		}
		if body = body[next:]; statement.at(1) == ":" { // public:
			statement = statement[2:]
		}
		head, _, _ := strings.Cut(statement.String(), "=")
		if len(statement) < 2 || strings.Contains(head, "(") || slices.Contains(statement, "operator") ||
			slices.Contains([]string{"static", "using", "typedef", "enum", "friend", "template"}, statement[0]) {
			continue
		}
		var first Variable
		for i, part := range statement.splitAtCommas() {
			if i > 0 {
				part = slices.Concat(tokens{first.Type}, part)
			}
			v := parseVariable(part)
			if i == 0 {
				first = v
			}
			if v.Const = first.Const; v.Name != "" {
				fields = append(fields, v)
			}
		}
	}
	return fields
}

// readStatement records the aliases and __constant__ variables that one statement declares.
func (f *File) readStatement(head tokens, namespace string) {
	if head.at(0) == "using" && head.at(2) == "=" {
		f.addAlias(head[1], parseVariable(append(slices.Clone(head[3:]), "name")).typeText())
		return
	}
	typeName := ""
	for i, part := range head.splitAtCommas() {
		if i > 0 {
			part = slices.Concat(tokens{typeName}, part)
		}
		v := parseVariable(part)
		switch typeName = v.Type; {
		case head[0] == "typedef" && v.Pointers == 0:
			f.addAlias(v.Name, v.Type)
		case v.Default != "":
			f.addAlias(v.Name, v.Default)
		case slices.Contains(head, "__constant__") && namespace == "":
			f.Constants = append(f.Constants, v)
		}
	}
}

func parseKernel(head, body tokens) (k Kernel, ok bool) {
	if at := slices.Index(head, "template"); at >= 0 && head.at(at+1) == "<" {
		template, next := head.bracketed(at + 1)
		if len(template) == 0 {
			return k, false // skip a specialization, as its template is listed already
		}
		k.Template, head = parseVariables(template), head[next:]
	}
	// The parameter list is the last pair of parentheses, after attributes such as __launch_bounds__(…).
	for i := 0; i < len(head); i++ {
		if head[i] == "(" {
			inside, next := head.bracketed(i)
			if name := head.at(i - 1); namePattern.MatchString(name) && name != "noexcept" && !strings.HasSuffix(name, "__") {
				k.Name, k.Parameters = name, parseVariables(inside)
			} else if name == "__launch_bounds__" && len(inside) > 0 {
				k.maxThreads = inside.splitAtCommas()[0].String()
			}
			i = next - 1
		}
	}
	k.Axes, k.body = 1, body
	for i, token := range body {
		if (token == "blockIdx" || token == "threadIdx") && body.at(i+1) == "." {
			k.Axes = max(k.Axes, slices.Index([]string{"x", "y", "z"}, body.at(i+2))+1)
		}
		k.DynamicShared = k.DynamicShared || token == "extern" && body.at(i+1) == "__shared__"
	}
	return k, k.Name != ""
}

func parseVariables(list tokens) (variables []Variable) {
	for _, part := range list.splitAtCommas() {
		if part.String() != "void" {
			variables = append(variables, parseVariable(part))
		}
	}
	return variables
}

var (
	qualifiers = []string{
		"volatile", "restrict", "__restrict", "__restrict__", "__grid_constant__", "__constant__", "__device__",
		"static", "extern", "constexpr", "typedef", "struct", "enum", "signed", "std", "cuda", "::", "&", "(", ")",
	}
	typeWords = []string{"int", "long", "short", "char", "float", "double", "bool"}
)

func parseVariable(t tokens) (v Variable) {
	if at := slices.Index(t, "="); at >= 0 {
		t, v.Default = t[:at], t[at+1:].String()
	}
	var words tokens
	for i := 0; i < len(t); i++ {
		switch token := t[i]; {
		case token == "[":
			inside, next := t.bracketed(i)
			v.Lengths, i = append(v.Lengths, inside.String()), next-1
		case token == "__align__" && t.at(i+1) == "(":
			_, next := t.bracketed(i + 1)
			i = next - 1
		case t.at(i+1) == "::" && slices.Contains([]string{"torch", "at", "c10"}, token):
		case token == "*":
			v.Pointers++
		case token == "const":
			v.Const = v.Const || v.Pointers == 0
		case token == "class":
			words = append(words, "typename")
		case !slices.Contains(qualifiers, token):
			words = append(words, token)
		}
	}
	if last := words.at(len(words) - 1); len(words) > 1 && namePattern.MatchString(last) && !slices.Contains(typeWords, last) {
		v.Name, words = last, words[:len(words)-1]
	}
	v.Type = words.String()
	return v
}
