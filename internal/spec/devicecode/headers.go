package devicecode

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
)

// include is an #include directive.
type include struct {
	token
	name     string
	isSystem bool
	// replacement is the text that the compiler gets in the directive's place.
	replacement string
	// missing is set if the compiler did not find the header.
	missing bool
}

var (
	includePattern = regexp.MustCompile(`^#\s*include\s*(["<])([^">\n]+)[">]`)

	cHeaders = strings.Fields(`assert.h ctype.h errno.h float.h inttypes.h limits.h math.h memory.h stdarg.h stdbool.h stddef.h stdint.h stdio.h
		stdlib.h string.h time.h`)
	// hostHeaderPattern matches the headers of the C++ library, which have no extension, and those of the system and of
	// libraries that only host code calls. NVRTC has what a kernel needs of CUDA's runtime built in.
	hostHeaderPattern = regexp.MustCompile(`^[a-z_]+$|^(sys|bits|arpa|netinet|linux|GL|nvtx3|cub/device|thrust)/|^(` +
		`unistd|strings|signal|glob|dlfcn|sched|fcntl|getopt|pthread|dirent|malloc|omp|mpi|nccl|nvml|nvrtc|nvToolsExt\w*|Python|helper_(cuda|functions|timer|string|image)|` +
		`cublas\w*|cudnn\w*|cufft\w*|cusparse\w*|cusolver\w*|curand|cuda_(runtime|runtime_api|profiler_api|gl_interop|occupancy)|` +
		`device_(launch_parameters|functions|atomic_functions))\.h$`)
	pytorchHeaderPattern = regexp.MustCompile(`^(torch|ATen|c10|THC|pybind11)/`)
	pytorchCUDAPattern   = regexp.MustCompile(`^(ATen|c10)/cuda/`)
	toolkitHeaderPattern = regexp.MustCompile(`^(cuda_(fp\d+|bf16|pipeline\w*|awbarrier\w*)\.h$|(mma|curand_kernel)\.h$|cooperative_groups|(cuda|cub|crt|nv)/)`)
)

// IsToolkitHeader reports whether a header is one of the CUDA toolkit's for device code.
func IsToolkitHeader(name string) bool { return toolkitHeaderPattern.MatchString(name) }

// IsPyTorchHeader reports whether a header is one of PyTorch's, none of which NVRTC compiles.
func IsPyTorchHeader(name string) bool { return pytorchHeaderPattern.MatchString(name) }

// headerName is the name under which the compiler gets the text of files[index].
func headerName(index int) string { return fmt.Sprint("gpudyno_header_", index) }

// read adds a file and then the headers that it includes. info is nil for the source, whose folder is the first of dirs.
func (u *Unit) read(text, path string, info os.FileInfo, dirs []string) {
	f, dir := &file{path: path, text: text, info: info, tokens: scan(text, path)}, ""
	if info != nil {
		dir = filepath.Dir(path)
	}
	u.files = append(u.files, f)
	for _, t := range f.tokens {
		if !t.isDirective() {
			continue
		}
		if parts := includePattern.FindStringSubmatch(t.text); parts != nil {
			i := &include{token: t, name: parts[2], isSystem: parts[1] == "<"}
			i.replacement, f.includes = u.resolve(i, dir, dirs), append(f.includes, i)
		} else if name, rest := directiveParts(t); name == "define" && len(rest) > 0 {
			body := u.macros[rest[0].text]
			for _, inner := range rest[1:] {
				body = append(body, inner.text)
			}
			u.macros[rest[0].text] = body
		}
	}
}

// resolve reads a header if it is the user's, and returns the text that takes the place of its #include.
func (u *Unit) resolve(i *include, includingDir string, dirs []string) string {
	// Of CUB, the prelude includes the parts that the kernel uses.
	if IsPyTorchHeader(i.name) || i.name == "cub/cub.cuh" {
		return ""
	}
	searched := dirs
	switch {
	case IsToolkitHeader(i.name) && i.isSystem:
		return i.text
	case filepath.IsAbs(i.name):
		searched = []string{""}
	case !i.isSystem && includingDir != "":
		searched = slices.Concat([]string{includingDir}, dirs)
	}
	for _, dir := range searched {
		path := filepath.Join(dir, i.name)
		info, err := os.Stat(path)
		if err != nil || !info.Mode().IsRegular() {
			continue
		}
		index := slices.IndexFunc(u.files, func(f *file) bool { return f.info != nil && os.SameFile(f.info, info) })
		if index < 0 {
			text, err := os.ReadFile(path)
			if err != nil {
				break // the compiler reports it
			}
			index = len(u.files)
			u.read(strings.ReplaceAll(strings.TrimPrefix(string(text), "\ufeff"), "\r\n", "\n"), path, info, dirs)
		}
		return `#include "` + headerName(index) + `"`
	}
	if slices.Contains(cHeaders, i.name) || hostHeaderPattern.MatchString(i.name) {
		return ""
	}
	return i.text
}

// MissingHeaders lists the headers in angle brackets that were left out because the compiler did not find them.
func (u *Unit) MissingHeaders() (names []string) {
	for _, f := range u.files {
		for _, i := range f.includes {
			if i.missing && !slices.Contains(names, i.name) {
				names = append(names, i.name)
			}
		}
	}
	return names
}

// Includes reports whether the source or one of its headers includes a header whose name matches.
func (u *Unit) Includes(matches func(name string) bool) bool {
	return slices.ContainsFunc(u.files, func(f *file) bool {
		return slices.ContainsFunc(f.includes, func(i *include) bool { return matches(i.name) })
	})
}
