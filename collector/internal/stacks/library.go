package stacks

import (
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"sync"
	"syscall"
)

const (
	standardLibrary = "python"
	// maxFolderEntries limits the search for installed packages in a folder, which may hold a whole data set.
	maxFolderEntries = 4096
)

var (
	standardPath = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`/lib(?:64)?/python3(?:\.\d+t?|\d+\.zip)/`) })
	// inductorPath matches the files that torch.compile writes, whose names are hashes, wherever its cache is.
	inductorPath = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`/torchinductor_[^/]*/|/\w\w/c[a-z2-7]{51}\.py$`) })
)

// libraryOfGenerated returns the library of code whose file name is in angle brackets, or "" if the user typed it.
func libraryOfGenerated(name string) string {
	for _, typed := range []string{"<stdin", "<python-input-", "<ipython-input-", "<console>"} {
		if strings.HasPrefix(name, typed) {
			return ""
		}
	}
	if strings.HasPrefix(name, "<eval_with_key>") {
		return "torch"
	}
	return standardLibrary
}

// libraryByPath returns the installed package that a file belongs to, or "" if its path does not tell. prefix is Python's sys.prefix.
func libraryByPath(path, prefix string) string {
	// The last of these folders counts, as an environment can be inside another.
	at := max(strings.LastIndex(path, "/site-packages/"), strings.LastIndex(path, "/dist-packages/"))
	switch {
	case at >= 0:
		return topLevelName(path[at+len("/site-packages/"):])
	case standardPath().MatchString(path):
		return standardLibrary
	case inductorPath().MatchString(path):
		return "torch"
	case strings.Contains(path, "/modules/transformers_modules/"): // code that came with a model
		return "transformers_modules"
	case prefix != "" && filepath.Dir(path) == filepath.Join(prefix, "bin") && filepath.Ext(path) == "": // a package's command
		return filepath.Base(path)
	}
	return ""
}

// libraryByRecord returns the package whose installer lists a file, or "" for the user's own file. A project that is
// installed in editable mode stays in its own folder, and so is the user's.
func libraryByRecord(path string) string {
	for dir := filepath.Dir(path); dir != filepath.Dir(dir); dir = filepath.Dir(dir) {
		if relative := path[len(dir)+1:]; isInstalledIn(dir, relative) {
			return topLevelName(relative)
		}
	}
	return ""
}

func topLevelName(relative string) string {
	name, rest, _ := strings.Cut(relative, "/")
	if strings.HasSuffix(name, ".egg") && rest != "" {
		return topLevelName(rest)
	}
	return strings.TrimSuffix(name, ".py")
}

// isInstalledIn reports whether an installer put a file into dir, as `pip install --target` and Bazel do.
func isInstalledIn(dir, relative string) bool {
	folder, err := os.OpenFile(dir, os.O_RDONLY|syscall.O_DIRECTORY, 0)
	if err != nil {
		return false
	}
	defer folder.Close()
	names, _ := folder.Readdirnames(maxFolderEntries) // an unreadable folder lists nothing
	for _, name := range names {
		if strings.HasSuffix(name, ".dist-info") {
			if record, _ := readSmallFile(filepath.Join(dir, name, "RECORD")); strings.Contains("\n"+record, "\n"+relative+",") {
				return true
			}
		}
	}
	return false
}
