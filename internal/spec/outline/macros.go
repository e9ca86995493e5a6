package outline

import (
	"regexp"
	"slices"
	"strings"
)

var (
	// tunableLooking matches the names that people give to macros, and not to variables.
	tunableLooking = regexp.MustCompile(`^[A-Z][A-Z0-9_]*$|^(block|tile|use|num)_|unroll|_per_|_factor$|^(tile|items|threads|pad|padding|width|vec|stages)(_|$)`)
	provided       = regexp.MustCompile(`^(_|CU|NV|M_|FLT_|DBL_|(NULL|NAN|INFINITY|HUGE_VALF?|NDEBUG|defined|and|or|not|true|false|kernel_tuner)$)|^(U?(INT\d*|L?LONG|SHRT|CHAR)|SIZE)_M(IN|AX)$`)
	definition     = regexp.MustCompile(`^\s*(\w+)(\([^)]*\))?(.*)`)
	definedTest    = regexp.MustCompile(`\bdefined\s*\(?\s*\w+`)
)

// findMacros is given each directive as its whole text, its name and the rest.
func (f *File) findMacros(code tokens, directives [][]string) {
	declared, used := declaredNames(code), slices.Clone(code)
	for _, k := range f.Kernels {
		for _, v := range slices.Concat(k.Template, k.Parameters) {
			declared[v.Name] = true
		}
	}
	var tested tokens
	guard := ""
	for _, d := range directives {
		switch parts := definition.FindStringSubmatch(d[2]); {
		case d[1] == "ifndef":
			guard = strings.TrimSpace(d[2])
		case d[1] == "if" || d[1] == "elif":
			tested = append(tested, tokenPattern.FindAllString(definedTest.ReplaceAllString(d[2], ""), -1)...)
		case d[1] == "pragma":
			used = append(used, tokenPattern.FindAllString(strings.TrimPrefix(strings.TrimSpace(d[2]), "unroll"), -1)...)
		case d[1] == "define" && parts != nil:
			name, value := parts[1], strings.TrimSpace(parts[3])
			// Kernels written for Kernel Tuner keep all their defaults under one guard.
			if (name == guard || guard == "kernel_tuner") && value != "" && parts[2] == "" && !declared[name] {
				f.Macros = append(f.Macros, Macro{Name: name, Default: value})
			}
			if _, known := f.Aliases[name]; !known && parts[2] == "" {
				f.Aliases[name] = value
			}
			declared[name] = true
			arguments := tokenPattern.FindAllString(parts[2], -1)
			used = append(used, slices.DeleteFunc(tokenPattern.FindAllString(value, -1), func(word string) bool { return slices.Contains(arguments, word) })...)
		default:
			guard = ""
		}
	}
	for i, name := range slices.Concat(used, tested) {
		onlyTested := i >= len(used)
		if !declared[name] && !provided.MatchString(name) && namePattern.MatchString(name) && (tunableLooking.MatchString(name) || slices.Contains(tested, name)) {
			f.Macros, declared[name] = append(f.Macros, Macro{Name: name, Switch: onlyTested}), true
		}
	}
}

var vectorOrNumber = regexp.MustCompile(`^(u?(char|short|int|long)|float|double|half|bool|void|const)\d*$|_t$`)

// declaredNames finds the names that stand somewhere as only a variable, function or type can.
func declaredNames(code tokens) map[string]bool {
	declared := map[string]bool{}
	// listing is set in a statement such as `int a, b;`, and depth counts its open brackets.
	listing, depth := false, 0
	for i, name := range code {
		before, after := code.at(i-1), code.at(i+1)
		switch {
		case name == ";" || name == "{":
			listing = false
		case name == "(" || name == "[":
			depth++
		case name == ")" || name == "]":
			depth--
		case !listing && namePattern.MatchString(before) && namePattern.MatchString(name) && before != "return":
			listing, depth = true, 0
		case listing && depth == 0 && (after == "," || after == ";") && (before == "," || before == "*" && code.at(i-2) == ","):
			declared[name] = true
		}
		afterType := namePattern.MatchString(before) && !slices.Contains([]string{"return", "else", "case", "const", "__shared__", "typedef"}, before) ||
			(before == "*" || before == "&") && vectorOrNumber.MatchString(code.at(i-2))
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
