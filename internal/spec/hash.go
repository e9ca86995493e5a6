package spec

import (
	"crypto/sha256"
	"fmt"
	"io"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
)

// includePattern also takes a macro that names a header.
var includePattern = regexp.MustCompile(`(?m)^[ \t]*#[ \t]*(?:include|define[ \t]+\w+)[ \t]*(["<])([^">\n]+)[">]`)

// headerName finds headers in options and parameters, which reach the compiler by --pre-include or #include MACRO.
var headerName = regexp.MustCompile(`[\w./-]+\.(?:h|hh|hpp|hxx|cuh|inl|inc|cu)\b`)

// SourceHash is the SHA-256, in hex, of the source and of the headers that it includes from
// IncludeDirs, directly or not, and whatever #if they are under. Where the files lie does not count.
func (s *Spec) SourceHash() string {
	return fmt.Sprintf("%x", sha256.Sum256([]byte(strings.Join(s.texts(), "\x00"))))
}

// texts returns the source, and then each of its headers once.
func (s *Spec) texts() (texts []string) {
	seen := map[string]bool{}
	var add func(text, beside string)
	add = func(text, beside string) {
		texts = append(texts, text)
		for _, include := range includePattern.FindAllStringSubmatch(text, -1) {
			dirs := s.IncludeDirs
			if include[1] == `"` && beside != "" {
				dirs = slices.Concat([]string{beside}, dirs)
			}
			if path, header, ok := findHeader(include[2], dirs); ok && !seen[path] {
				seen[path] = true
				add(header, filepath.Dir(path))
			}
		}
	}
	add(s.Source, "")
	settings := fmt.Sprint(s.Parameters)
	for _, option := range s.options {
		settings += " " + option.Text
	}
	for _, name := range headerName.FindAllString(settings, -1) {
		if path, header, ok := findHeader(name, s.IncludeDirs); ok && !seen[path] {
			seen[path] = true
			add(header, filepath.Dir(path))
		}
	}
	return texts
}

// Mentions reports whether a name is in the source or its headers.
func (s *Spec) Mentions(name string) bool {
	return slices.ContainsFunc(s.texts(), regexp.MustCompile(`\b`+regexp.QuoteMeta(name)+`\b`).MatchString)
}

func findHeader(name string, dirs []string) (path, text string, ok bool) {
	if filepath.IsAbs(name) {
		dirs = []string{""}
	}
	for _, dir := range dirs {
		// With links resolved, headers that include each other through one still come to an end.
		path, err := filepath.EvalSymlinks(filepath.Join(dir, name))
		if info, statErr := os.Stat(path); err != nil || statErr != nil || !info.Mode().IsRegular() {
			continue
		}
		if content, err := os.ReadFile(path); err == nil {
			return path, string(content), true
		}
	}
	return "", "", false
}

// Hash is the SHA-256, in hex, of all in the spec that a configuration's time or correctness
// depends on. The parameters' values, the restrictions and the default are not part of it, so a
// widened space keeps its history. Each call reads the headers and the buffers' files.
func (s *Spec) Hash() string {
	hash := sha256.New()
	fmt.Fprintf(hash, "source %s %t\nkernel %q\nsizes %q %d\n", s.SourceHash(), s.kernelTuner, s.Kernel, s.sizeNames, s.ProblemSize)
	for _, a := range s.Arguments {
		a.describe(hash, "argument")
	}
	for _, a := range s.Constants {
		a.describe(hash, "constant")
	}
	for _, at := range slices.Sorted(maps.Keys(s.Expected)) {
		s.Expected[at].describe(hash, "expected")
	}
	for _, f := range append([]formula{s.geometry.block, s.geometry.grid, s.geometry.shared, s.maxRegisters, s.cache}, s.options...) {
		fmt.Fprintf(hash, "formula %q\n", f.Text)
	}
	fmt.Fprintf(hash, "checks %d %t %v %q\n", slices.Sorted(slices.Values(s.Outputs)), s.Unchecked, s.Tolerance, s.referenceText)
	return fmt.Sprintf("%x", hash.Sum(nil))
}

func (a Argument) describe(hash io.Writer, role string) {
	fmt.Fprintln(hash, role, a.Name, a.Type, a.Count, a.Random, a.Low, a.High, a.Iota, a.Formula, a.Blank, a.Bits, a.File != "")
	if a.File == "" {
		return
	}
	file, err := a.openFile()
	if err == nil {
		defer file.Close()
		_, err = io.Copy(hash, file)
	}
	// A file that was lost since the spec loaded gives a hash that no readable one has.
	fmt.Fprintln(hash, err == nil)
}
