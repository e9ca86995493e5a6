package outline

import (
	"regexp"
	"slices"
	"strings"
)

var (
	// tunableNamePattern matches the names that people give to tuning macros, as opposed to variables.
	tunableNamePattern = regexp.MustCompile(`^[A-Z][A-Z0-9_]*$|^(block|tile|use|num)_|unroll|_per_|_factor$|^(tile|items|threads|pad|padding|width|vec|stages)(_|$)`)
	// builtInNamePattern matches the names that the compiler, the standard headers or Kernel Tuner define.
	builtInNamePattern = regexp.MustCompile(`^(_|CU|NV|M_|FLT_|DBL_|(NULL|NAN|INFINITY|HUGE_VALF?|NDEBUG|defined|and|or|not|true|false|kernel_tuner)$)|^(U?(INT\d*|L?LONG|SHRT|CHAR)|SIZE)_M(IN|AX)$`)
	definitionPattern  = regexp.MustCompile(`^\s*(\w+)(\([^)]*\))?(.*)`)
	definedTestPattern = regexp.MustCompile(`\bdefined\s*\(?\s*\w+`)
)

// findMacros fills in Macros, and adds each #define to Aliases. A directive has three strings: its whole text, its
// name (such as "define"), and the text after the name.
func (f *File) findMacros(code tokens, directives [][]string) {
	declared, used := declaredNames(code), slices.Clone(code)
	for _, k := range f.Kernels {
		for _, v := range slices.Concat(k.Template, k.Parameters) {
			declared[v.Name] = true
		}
	}
	var testedByIf tokens
	guard := ""
	for _, d := range directives {
		switch parts := definitionPattern.FindStringSubmatch(d[2]); {
		case d[1] == "ifndef":
			guard = strings.TrimSpace(d[2])
		case d[1] == "if" || d[1] == "elif":
			testedByIf = append(testedByIf, tokenPattern.FindAllString(definedTestPattern.ReplaceAllString(d[2], ""), -1)...)
		case d[1] == "pragma":
			used = append(used, tokenPattern.FindAllString(strings.TrimPrefix(strings.TrimSpace(d[2]), "unroll"), -1)...)
		case d[1] == "define" && parts != nil:
			name, value := parts[1], strings.TrimSpace(parts[3])
			// Kernels written for Kernel Tuner keep all their defaults under one guard.
			if (name == guard || guard == "kernel_tuner") && value != "" && parts[2] == "" && !declared[name] {
				f.Macros = append(f.Macros, Macro{Name: name, Default: value})
			}
			if parts[2] == "" {
				f.addAlias(name, value)
			}
			declared[name] = true
			arguments := tokenPattern.FindAllString(parts[2], -1)
			used = append(used, slices.DeleteFunc(tokenPattern.FindAllString(value, -1), func(word string) bool { return slices.Contains(arguments, word) })...)
		default:
			guard = ""
		}
	}
	for i, name := range slices.Concat(used, testedByIf) {
		onlyTested := i >= len(used)
		if !declared[name] && !builtInNamePattern.MatchString(name) && namePattern.MatchString(name) && (tunableNamePattern.MatchString(name) || slices.Contains(testedByIf, name)) {
			f.Macros, declared[name] = append(f.Macros, Macro{Name: name, Switch: onlyTested}), true
		}
	}
}

var numberTypePattern = regexp.MustCompile(`^(u?(char|short|int|long)|float|double|half|bool|void|const)\d*$|_t$`)

// declaredNames finds the names that the code declares itself. A name counts if it appears anywhere in a position
// that only a variable, function or type can have.
func declaredNames(code tokens) map[string]bool {
	declared := map[string]bool{}
	// inDeclaration is set within a statement such as `int a, b;`, and depth counts that statement's open brackets.
	inDeclaration, depth := false, 0
	for i, name := range code {
		before, after := code.at(i-1), code.at(i+1)
		switch {
		case name == ";" || name == "{":
			inDeclaration = false
		case name == "(" || name == "[":
			depth++
		case name == ")" || name == "]":
			depth--
		case !inDeclaration && namePattern.MatchString(before) && namePattern.MatchString(name) && before != "return":
			inDeclaration, depth = true, 0
		case inDeclaration && depth == 0 && (after == "," || after == ";") && (before == "," || before == "*" && code.at(i-2) == ","):
			declared[name] = true
		}
		afterType := namePattern.MatchString(before) && !slices.Contains([]string{"return", "else", "case", "const", "__shared__", "typedef"}, before) ||
			(before == "*" || before == "&") && numberTypePattern.MatchString(code.at(i-2))
		if afterType || slices.Contains([]string{".", "->", "::"}, before) || slices.Contains([]string{"=", "(", "[", ".", "->", "::"}, after) {
			declared[name] = true
		}
		if name == "enum" || name == "typedef" {
			end := i + slices.IndexFunc(code[i:], func(token string) bool { return token == ";" })
			if name == "typedef" {
				declared[code.at(end-1)] = true
				continue
			}
			for _, member := range code[i:max(end, i)] {
				declared[member] = true
			}
		}
	}
	return declared
}
