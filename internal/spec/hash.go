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

// includePattern matches an #include line, and also a #define whose value is a header's name.
var includePattern = regexp.MustCompile(`(?m)^[ \t]*#[ \t]*(?:include|define[ \t]+\w+)[ \t]*(["<])([^">\n]+)[">]`)

// headerNamePattern finds the names of headers in options and parameter values. Such a header reaches the compiler
// through --pre-include or #include MACRO.
var headerNamePattern = regexp.MustCompile(`[\w./-]+\.(?:h|hh|hpp|hxx|cuh|inl|inc|cu)\b`)

// SourceHash returns the SHA-256, in hex, of the source and of every header that it includes from IncludeDirs,
// directly or indirectly, even under an #if that is false. Moving the files does not change the hash.
func (s *Spec) SourceHash() string {
	return fmt.Sprintf("%x", sha256.Sum256([]byte(strings.Join(s.sourceAndHeaders(), "\x00"))))
}

// sourceAndHeaders returns the text of the source, and then the text of each header once.
func (s *Spec) sourceAndHeaders() (texts []string) {
	seen := map[string]bool{}
	var add func(text, includingDir string)
	add = func(text, includingDir string) {
		texts = append(texts, text)
		for _, include := range includePattern.FindAllStringSubmatch(text, -1) {
			dirs := s.IncludeDirs
			if include[1] == `"` && includingDir != "" {
				dirs = slices.Concat([]string{includingDir}, dirs)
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
	for _, name := range headerNamePattern.FindAllString(settings, -1) {
		if path, header, ok := findHeader(name, s.IncludeDirs); ok && !seen[path] {
			seen[path] = true
			add(header, filepath.Dir(path))
		}
	}
	return texts
}

// Mentions reports whether a name is in the source or its headers.
func (s *Spec) Mentions(name string) bool {
	return slices.ContainsFunc(s.sourceAndHeaders(), regexp.MustCompile(`\b`+regexp.QuoteMeta(name)+`\b`).MatchString)
}

func findHeader(name string, dirs []string) (path, text string, ok bool) {
	if filepath.IsAbs(name) {
		dirs = []string{""}
	}
	for _, dir := range dirs {
		// Resolve symbolic links, so that headers that include each other through a link are recognized as already
		// seen.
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

// Hash returns the SHA-256, in hex, of everything in the spec that can affect a configuration's time or correctness.
// The parameters' values, the restrictions and the default are left out, so that a search space can be widened
// without losing its tuning history. Each call reads the headers and the buffers' files again.
//
// Hashes are stored with every trial, so a change to what is written here orphans all stored history.
func (s *Spec) Hash() string {
	hash := sha256.New()
	fmt.Fprintf(hash, "source %s %t\nkernel %q\nsizes %q %d\n", s.SourceHash(), s.fromT1, s.Kernel, s.sizeNames, s.ProblemSize)
	for _, a := range s.Arguments {
		a.writeToHash(hash, "argument")
	}
	for _, a := range s.Constants {
		a.writeToHash(hash, "constant")
	}
	for _, at := range slices.Sorted(maps.Keys(s.Expected)) {
		s.Expected[at].writeToHash(hash, "expected")
	}
	for _, f := range append([]formula{s.geometry.block, s.geometry.grid, s.geometry.shared, s.maxRegisters, s.cache}, s.options...) {
		fmt.Fprintf(hash, "formula %q\n", f.Text)
	}
	fmt.Fprintf(hash, "checks %d %t %v %q\n", slices.Sorted(slices.Values(s.Outputs)), s.Unchecked, s.Tolerance, s.referenceText)
	return fmt.Sprintf("%x", hash.Sum(nil))
}

func (a Argument) writeToHash(hash io.Writer, role string) {
	fmt.Fprintln(hash, role, a.Name, a.Type, a.Count, a.Random, a.Low, a.High, a.Iota, a.Formula, a.Blank, a.Bits, a.File != "")
	if a.typeParameter != "" {
		fmt.Fprintln(hash, "type", a.typeParameter)
	}
	if a.File == "" {
		return
	}
	file, err := a.openFile()
	if err == nil {
		defer file.Close()
		_, err = io.Copy(hash, file)
	}
	// If the file has become unreadable since the spec was loaded, the hash differs from that of any readable file.
	fmt.Fprintln(hash, err == nil)
}
