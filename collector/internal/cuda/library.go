// Package cuda calls the CUDA driver, NVRTC and parts of NVML. It loads them at run time, so that gpudyno
// builds and starts without them.
package cuda

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"

	"github.com/ebitengine/purego"
)

// library is a loaded shared library. missing is the error for the first required function that it lacks.
type library struct {
	name    string
	handle  uintptr
	missing error
}

func openLibrary(name string) (*library, error) {
	handle, err := purego.Dlopen(name, purego.RTLD_NOW|purego.RTLD_LOCAL)
	return &library{name: name, handle: handle}, err
}

// bindOptional points a func variable at a symbol, and reports whether the symbol exists. If not, the variable
// stays nil.
func bindOptional[F any](l *library, function *F, symbol string) bool {
	address, err := purego.Dlsym(l.handle, symbol)
	if err == nil {
		purego.RegisterFunc(function, address)
	}
	return err == nil
}

// bind is like bindOptional, and records a missing symbol in l.missing.
func bind[F any](l *library, function *F, symbol string) {
	if !bindOptional(l, function, symbol) && l.missing == nil {
		l.missing = fmt.Errorf("%s has no %s; gpudyno needs CUDA 12 or later", l.name, symbol)
	}
}

// toolkitDirs lists the folders that may hold CUDA's libraries. It looks under the given roots, then under the
// usual toolkit locations, then in the nvidia wheels of the active Python environment.
func toolkitDirs(roots ...string) []string {
	roots = append(roots, os.Getenv("CUDA_HOME"), os.Getenv("CUDA_PATH"), os.Getenv("CONDA_PREFIX"), "/usr/local/cuda", os.Getenv("VIRTUAL_ENV"))
	if python, err := exec.LookPath("python3"); err == nil {
		roots = append(roots, filepath.Dir(filepath.Dir(python)))
	}
	var dirs []string
	for _, root := range roots {
		if root != "" {
			wheels, _ := filepath.Glob(filepath.Join(root, "lib/python3*/*-packages/nvidia/*/lib")) // a root that is not a valid pattern matches nothing
			dirs = append(append(dirs, filepath.Join(root, "lib64"), filepath.Join(root, "lib"), filepath.Join(root, "extras/CUPTI/lib64")), wheels...)
		}
	}
	return dirs
}

// headerDirs returns the folders of the toolkit's headers, given the folders of its libraries with NVRTC's first. It
// prefers a toolkit that has headers of NVRTC's major version.
func headerDirs(libraryDirs []string, major int32) []string {
	var otherVersion []string
	for _, dir := range libraryDirs {
		// The toolkit has them in include, and conda under targets. Wheels for CUDA 12 have a folder for each package.
		for _, pattern := range []string{"../include", "../targets/*/include", "../../cuda_runtime/include"} {
			found, _ := filepath.Glob(filepath.Join(dir, pattern, "cuda_fp16.h")) // a folder that is not a valid pattern matches nothing
			if dir == "" || found == nil {
				continue
			}
			include := filepath.Dir(found[0])
			dirs := []string{include, filepath.Join(include, "cccl")}
			if filepath.Base(filepath.Dir(include)) == "cuda_runtime" {
				for _, wheel := range []string{"cuda_cccl", "cuda_nvcc", "curand"} {
					dirs = append(dirs, filepath.Join(include, "../..", wheel, "include"))
				}
			}
			if isOfMajor(include, major) {
				return dirs
			}
			if otherVersion == nil {
				otherVersion = dirs
			}
		}
	}
	return otherVersion
}

var runtimeVersionPattern = regexp.MustCompile(`#define\s+CUDART_VERSION\s+(\d+)\d{3}\b`)

// isOfMajor reports whether a folder's headers are not known to belong to another major version of CUDA.
func isOfMajor(include string, major int32) bool {
	text, _ := os.ReadFile(filepath.Join(include, "cuda_runtime_api.h")) // without the file, the version is unknown
	version := runtimeVersionPattern.FindSubmatch(text)
	return version == nil || string(version[1]) == fmt.Sprint(major)
}
