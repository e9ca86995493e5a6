// Package outline finds the kernels, constants and macros in CUDA text. It is no compiler: it
// expands nothing and reads both sides of an #if, which is enough for a draft that a person checks.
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
	// Aliases gives the text that a #define, typedef, using or constant stands for.
	Aliases map[string]string
	// Macros are the names that the text leaves to whoever compiles it.
	Macros []Macro
	words  map[string]bool
}

// Kernel is the definition of a __global__ function.
type Kernel struct {
	// Name has its namespaces.
	Name                 string
	Template, Parameters []Variable
	// Axes is 1 to 3, by the last of x, y and z in which it reads its position.
	Axes int
	// DynamicShared is set if it declares extern __shared__ memory.
	DynamicShared bool
}

// Variable is a declared name.
type Variable struct {
	// Type has no qualifiers. It is "typename" for a template's type.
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
	// Default is its value under the #ifndef.
	Default string
	// Switch is set if only #if reads it.
	Switch bool
}

var (
	noise        = regexp.MustCompile(`(?s)//[^\n]*|/\*.*?\*/|"(?:[^"\\\n]|\\.)*"|'(?:[^'\\\n]|\\.)'`)
	directive    = regexp.MustCompile(`(?m)^[ \t]*#[ \t]*(\w*)(.*)`)
	tokenPattern = regexp.MustCompile(`[\w]+(?:\.\d\w*)?|::|->|[<>=!]=|\S`)
	namePattern  = regexp.MustCompile(`^[A-Za-z_]\w*$`)
)

// Read outlines a source and its headers.
func Read(texts []string) File {
	text := noise.ReplaceAllString(strings.ReplaceAll(strings.Join(texts, "\n"), "\\\n", " "), " ")
	code := tokens(tokenPattern.FindAllString(directive.ReplaceAllString(text, ""), -1))
	f := File{Aliases: map[string]string{}, words: map[string]bool{}}
	for _, word := range tokenPattern.FindAllString(text, -1) {
		f.words[word] = true
	}
	f.declarations(code, "")
	f.findMacros(code, directive.FindAllStringSubmatch(text, -1))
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

// group returns what is inside the bracket at open, and the position after its partner.
func (t tokens) group(open int) (inside tokens, next int) {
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

// split cuts at the commas that are in no bracket.
func (t tokens) split() (parts []tokens) {
	start := 0
	for i := 0; i < len(t); i++ {
		switch t[i] {
		case "(", "[", "{", "<":
			_, next := t.group(i)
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

// declarations reads the statements outside functions.
func (f *File) declarations(code tokens, namespace string) {
	for len(code) > 0 {
		end := slices.IndexFunc(code, func(token string) bool { return token == ";" || token == "{" })
		if end < 0 {
			return
		}
		head, body, next := code[:end], tokens(nil), end+1
		if code[end] == "{" {
			body, next = code.group(end)
		}
		switch {
		case code[end] == ";":
			f.statement(head, namespace)
		case head.at(0) == "namespace" && len(head) > 1:
			f.declarations(body, namespace+strings.Join(head[1:], "")+"::")
		case head.String() == "namespace" || head.String() == "extern":
			f.declarations(body, namespace)
		case slices.Contains(head, "__global__"):
			if k, ok := kernel(head, body); ok {
				k.Name = namespace + k.Name
				f.Kernels = append(f.Kernels, k)
			}
		}
		code = code[next:]
	}
}

func (f *File) statement(head tokens, namespace string) {
	if head.at(0) == "using" && head.at(2) == "=" {
		f.Aliases[head[1]] = head[3:].String()
		return
	}
	typeName := ""
	for i, part := range head.split() {
		if i > 0 {
			part = slices.Concat(tokens{typeName}, part)
		}
		v := variable(part)
		switch typeName = v.Type; {
		case head[0] == "typedef" && v.Pointers == 0:
			f.Aliases[v.Name] = v.Type
		case v.Default != "":
			f.Aliases[v.Name] = v.Default
		case slices.Contains(head, "__constant__") && namespace == "":
			f.Constants = append(f.Constants, v)
		}
	}
}

func kernel(head, body tokens) (k Kernel, ok bool) {
	if at := slices.Index(head, "template"); at >= 0 && head.at(at+1) == "<" {
		template, next := head.group(at + 1)
		if len(template) == 0 {
			return k, false // a specialisation, which its template stands for
		}
		k.Template, head = variables(template), head[next:]
	}
	// The parameters come last, after __launch_bounds__(…) and the like.
	for i := 0; i < len(head); i++ {
		if head[i] == "(" {
			inside, next := head.group(i)
			if name := head.at(i - 1); namePattern.MatchString(name) && name != "noexcept" && !strings.HasSuffix(name, "__") {
				k.Name, k.Parameters = name, variables(inside)
			}
			i = next - 1
		}
	}
	k.Axes = 1
	for i, token := range body {
		if (token == "blockIdx" || token == "threadIdx") && body.at(i+1) == "." {
			k.Axes = max(k.Axes, slices.Index([]string{"x", "y", "z"}, body.at(i+2))+1)
		}
		k.DynamicShared = k.DynamicShared || token == "extern" && body.at(i+1) == "__shared__"
	}
	return k, k.Name != ""
}

func variables(list tokens) (variables []Variable) {
	for _, part := range list.split() {
		if part.String() != "void" {
			variables = append(variables, variable(part))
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

func variable(t tokens) (v Variable) {
	if at := slices.Index(t, "="); at >= 0 {
		t, v.Default = t[:at], t[at+1:].String()
	}
	var words tokens
	for i := 0; i < len(t); i++ {
		switch token := t[i]; {
		case token == "[":
			inside, next := t.group(i)
			v.Lengths, i = append(v.Lengths, inside.String()), next-1
		case token == "__align__" && t.at(i+1) == "(":
			_, next := t.group(i + 1)
			i = next - 1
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
