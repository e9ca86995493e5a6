// Package devicecode turns a CUDA file that was written for nvcc into one that NVRTC compiles. NVRTC has no host
// compiler, no standard headers, and few of the names that those define.
//
// The package is not a compiler: it reads every branch of an #if, and goes by names alone. So it removes at first only
// what a kernel cannot use: host functions, host variables, host headers and the other kernels. Anything else is
// removed only after the compiler has refused it, and never if the kernel may need it. Removed code becomes white
// space, so every line keeps its number.
package devicecode

import (
	"maps"
	"os"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

// Unit is a source and its headers, cut down for one kernel.
type Unit struct {
	// files[0] is the source.
	files []*file
	// macros has the tokens of all definitions of each macro.
	macros map[string][]string
	// declared has the declarations of each name.
	declared map[string][]*declaration
	// used has the words of the code that the kernel needs.
	used map[string]bool
	// conditions are the tokens of the source's #if and #pragma lines that are in no declaration.
	conditions []token
	// conflicts are the standard types that the source defines in its own way.
	conflicts map[string]bool
	// standardHeaders has those that the compiler has asked for. The rest are left out, as they would hide the toolkit's
	// headers of the same names.
	standardHeaders map[string]string
}

type file struct {
	path, text   string
	info         os.FileInfo
	tokens       []token
	includes     []*include
	declarations []*declaration
}

// Extract reads a source and the headers that it includes from dirs. path is the source's name in the compiler's
// messages, and kernel is a function's name with any template arguments.
func Extract(source, path, kernel string, dirs []string) *Unit {
	u := &Unit{macros: map[string][]string{}, declared: map[string][]*declaration{}, used: map[string]bool{}, conflicts: map[string]bool{}}
	u.standardHeaders = map[string]string{}
	u.read(source, path, nil, dirs)
	for _, f := range u.files {
		f.declarations = u.split(structure(f.tokens), 0)
		u.assignConditions(f)
		for _, d := range f.declarations {
			if d.removed = d.isHostCode(); !d.removed {
				for _, name := range d.names {
					u.declared[name] = append(u.declared[name], d)
				}
			}
		}
	}
	u.markNeeded(kernel)
	return u
}

// assignConditions gives each #if and #pragma to the declaration that it is in.
func (u *Unit) assignConditions(f *file) {
	rest := f.declarations
	for _, t := range f.tokens {
		if !t.isDirective() {
			continue
		}
		for len(rest) > 0 && rest[0].tokens[0].offset < t.offset && !rest[0].holds(t.offset) {
			rest = rest[1:]
		}
		switch name, tokens := directiveParts(t); {
		case name != "if" && name != "elif" && name != "pragma":
		case len(rest) > 0 && rest[0].holds(t.offset):
			rest[0].conditions = append(rest[0].conditions, tokens...)
		case f == u.files[0]:
			u.conditions = append(u.conditions, tokens...)
		}
	}
}

// markNeeded follows names from the kernel to everything that it may use, and removes the other kernels.
func (u *Unit) markNeeded(kernel string) {
	u.use(slices.Concat(scan(kernel, ""), u.conditions, []token{{text: "operator"}}))
	name, _, _ := strings.Cut(kernel, "<")
	name = strings.TrimSpace(name[strings.LastIndex(name, ":")+1:])
	found := slices.ContainsFunc(u.declared[name], func(d *declaration) bool { return d.kind == function && d.head["__global__"] })
	for _, f := range u.files {
		for _, d := range f.declarations {
			// A macro can put a name together, so the names that it declares are unknown.
			if isKernel := d.head["__global__"]; !found && isKernel || d.kind == macroCall && d.isDeviceCode() && !isKernel {
				u.need(d)
			}
		}
	}
	for _, f := range u.files {
		for _, d := range f.declarations {
			d.removed = d.removed || d.kind == function && d.head["__global__"] && !d.needed
		}
	}
}

func (u *Unit) use(tokens []token) {
	for word := range u.expand(tokens) {
		if u.used[word] {
			continue
		}
		u.used[word] = true
		for _, d := range u.declared[word] {
			if d.kind != macroCall || (d.isDeviceCode() || d.isVariant) && !d.head["__global__"] {
				u.need(d)
			}
		}
	}
}

// need marks a declaration as needed, without the host methods of a class.
func (u *Unit) need(d *declaration) {
	if d.needed {
		return
	}
	d.needed = true
	tokens := slices.Clone(d.tokens)
	for _, m := range d.methods {
		if m.needed = !m.isHostCode(); !m.needed {
			tokens = slices.DeleteFunc(tokens, func(t token) bool { return m.holds(t.offset) })
		}
	}
	u.use(append(tokens, d.conditions...))
}

func (d *declaration) holds(offset int) bool {
	return d.tokens[0].offset <= offset && offset <= d.tokens[len(d.tokens)-1].offset
}

// Uses reports whether a word is in the kernel, or in the functions, types and macros that the kernel may use.
func (u *Unit) Uses(word string) bool { return u.used[word] }

// Expects reports whether the kernel uses a name that neither a declaration nor a standard header gives it.
func (u *Unit) Expects(name string) bool {
	return u.used[name] && u.declared[name] == nil && standardMacros[name] == ""
}

var (
	errorPattern    = regexp.MustCompile(`(?m)^(.+?)\((\d+)\): (?:catastrophic )?error(?: #\S+)?: (.*)`)
	headerPattern   = regexp.MustCompile(`open source file "([^"]+)"`)
	conflictPattern = regexp.MustCompile(`^(?:invalid redeclaration of type name )?"(\w+)" (?:\(declared|has already been declared)`)
)

// RemoveErrors removes the code that a compiler's log has errors in, unless the kernel may need it. It reports whether
// anything changed, so that another compilation may succeed.
func (u *Unit) RemoveErrors(log string) (changed bool) {
	for _, parts := range errorPattern.FindAllStringSubmatch(log, -1) {
		line, _ := strconv.Atoi(parts[2]) // a number that is too large matches no line
		at, message := position{parts[1], line}, parts[3]
		if name := conflictPattern.FindStringSubmatch(message); name != nil && standardTypes[name[1]] != "" && !u.conflicts[name[1]] {
			u.conflicts[name[1]], changed = true, true
			continue
		}
		if name := headerPattern.FindStringSubmatch(message); name != nil {
			_, given := u.standardHeaders[name[1]]
			if text, isStandard := standardHeader(name[1]); isStandard && !given {
				u.standardHeaders[name[1]], changed = text, true
				continue
			}
		}
		for _, f := range u.files {
			changed = f.removeAt(at, message) || changed
		}
	}
	return changed
}

func (f *file) removeAt(at position, message string) (changed bool) {
	for _, i := range f.includes {
		if i.position == at && i.isSystem && i.replacement == i.text && !IsToolkitHeader(i.name) && headerPattern.MatchString(message) {
			i.replacement, i.missing, changed = "", true, true
		}
	}
	for _, top := range f.declarations {
		// An assertion outside any function can rule out a configuration.
		if top.removed || top.head["static_assert"] && strings.HasPrefix(message, "static assertion failed") {
			continue
		}
		for _, d := range append([]*declaration{top}, top.methods...) {
			first, last := d.tokens[0], d.tokens[len(d.tokens)-1]
			if !d.needed && !d.removed && first.file == at.file && first.line <= at.line && at.line <= last.line {
				d.removed, changed = true, true
			}
		}
	}
	return changed
}

// Text returns what to compile: the source, and by name the headers that are to be given to the compiler with it.
func (u *Unit) Text() (source string, headers map[string]string) {
	headers = maps.Clone(u.standardHeaders)
	for i, f := range u.files[1:] {
		headers[headerName(i+1)] = "#line 1 " + strconv.Quote(f.path) + "\n" + f.remainingText()
	}
	return u.prelude() + "#line 1 " + strconv.Quote(u.files[0].path) + "\n" + u.files[0].remainingText(), headers
}

// remainingText returns the file with spaces for the removed code. Directives stay, even inside a removed function.
func (f *file) remainingText() string {
	text := []byte(f.text)
	for _, top := range f.declarations {
		for _, d := range append([]*declaration{top}, top.methods...) {
			if !d.removed {
				continue
			}
			first, _ := slices.BinarySearchFunc(f.tokens, d.tokens[0].offset, func(t token, offset int) int { return t.offset - offset })
			for i := first; i < len(f.tokens) && d.holds(f.tokens[i].offset); i++ {
				if t := f.tokens[i]; !t.isDirective() {
					blank(text[t.offset : t.offset+len(t.text)])
				}
			}
		}
	}
	var result strings.Builder
	from := 0
	for _, i := range f.includes {
		result.Write(text[from:i.offset])
		result.WriteString(i.replacement + strings.Repeat("\n", strings.Count(i.text, "\n")-strings.Count(i.replacement, "\n")))
		from = i.offset + len(i.text)
	}
	return result.String() + string(text[from:]) + "\n"
}

func blank(text []byte) {
	for i, c := range text {
		if c != '\n' {
			text[i] = ' '
		}
	}
}
