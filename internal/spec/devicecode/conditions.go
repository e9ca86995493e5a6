package devicecode

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
)

var (
	// libraryVersionPattern matches the version macros of libraries whose headers are always left out.
	libraryVersionPattern = regexp.MustCompile(`^(TORCH|CUDNN|NCCL|CUBLAS|CUFFT|CUSPARSE|CUSOLVER|PY)_(VER|MAJOR|MINOR)`)
	// buildMacroPattern matches the macros that come from the compiler or its options, and from no header.
	buildMacroPattern  = regexp.MustCompile(`^(_|(defined|true|false|and|or|not|N?DEBUG|WIN32|WIN64|USE_ROCM)$)`)
	macroOptionPattern = regexp.MustCompile(`(?:^| )(?:-[DU]|--(?:un)?define-macro)[= ]?(\w+)`)
)

// CheckConditions returns an error if the kernel's code depends on an #if whose macro a header that was left out may
// define. The compiler would take the other branch without a word. options are the compiler's.
func (u *Unit) CheckConditions(options []string) error {
	known, tested := map[string]bool{}, map[string]bool{}
	for _, parts := range macroOptionPattern.FindAllStringSubmatch(strings.Join(options, " "), -1) {
		known[parts[1]] = true
	}
	u.walkConditions(func(_ *file, t token, open []token) {
		for _, macro := range open {
			tested[macro.text] = true
		}
		// A definition with a value, under a test of the same name, is only a default. One without is an include guard.
		if name, words := definition(t); words == 1 || !slices.ContainsFunc(open, func(macro token) bool { return macro.text == name }) {
			known[name] = true
		}
	})
	missing := u.MissingHeaders()
	known["CUDA_VERSION"] = !slices.Contains(missing, "cuda.h") || known["CUDA_VERSION"]
	var err error
	u.walkConditions(func(f *file, t token, open []token) {
		at := slices.IndexFunc(open, func(macro token) bool {
			name := macro.text
			return (missing != nil || libraryVersionPattern.MatchString(name)) && !known[name] && standardMacros[name] == "" && !buildMacroPattern.MatchString(name)
		})
		if at < 0 || err != nil {
			return
		}
		if name, _ := definition(t); !u.used[name] && !tested[name] && !f.isNeededAt(t.offset) {
			return
		}
		macro, header := open[at], "a header that NVRTC cannot compile"
		if !libraryVersionPattern.MatchString(macro.text) {
			header = strings.Join(missing, " or ") + ", which was not found in the folders that the spec lists under include,"
		}
		err = fmt.Errorf("%s(%d): the kernel depends on the macro %s, and %s may define it; add -D%[3]s=VALUE or -U%[3]s to the spec's options",
			macro.file, macro.line, macro.text, header)
	})
	return err
}

// definition returns the macro that a #define defines, and the number of tokens after "define".
func definition(t token) (macro string, words int) {
	if t.isDirective() {
		if name, rest := directiveParts(t); name == "define" && len(rest) > 0 {
			return rest[0].text, len(rest)
		}
	}
	return "", 0
}

// isNeededAt reports whether the kernel may use the code at an offset, or the user's header that is included there.
func (f *file) isNeededAt(offset int) bool {
	return slices.ContainsFunc(f.declarations, func(d *declaration) bool { return d.needed && d.holds(offset) }) ||
		slices.ContainsFunc(f.includes, func(i *include) bool { return i.offset == offset && i.replacement != "" && i.replacement != i.text })
}

// walkConditions visits each token with the macros that the #if and #elif lines around it test.
func (u *Unit) walkConditions(visit func(f *file, t token, open []token)) {
	for _, f := range u.files {
		var open []token
		var starts []int
		for _, t := range f.tokens {
			name, rest := "", []token(nil)
			if t.isDirective() {
				name, rest = directiveParts(t)
			}
			switch {
			case strings.HasPrefix(name, "if"):
				starts = append(starts, len(open))
				fallthrough
			case strings.HasPrefix(name, "elif") && len(starts) > 0:
				for _, word := range rest {
					if word.text == "__has_include" {
						break // the words after it are parts of a path
					}
					if word.position = t.position; word.isWord() {
						open = append(open, word)
					}
				}
			case name == "endif" && len(starts) > 0:
				open, starts = open[:starts[len(starts)-1]], starts[:len(starts)-1]
			default:
				visit(f, t, open)
			}
		}
	}
}
