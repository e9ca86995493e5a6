// Package cuda calls the CUDA driver and NVRTC, which it finds at run time, so that gpudyno
// builds and starts without them.
package cuda

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"

	"github.com/ebitengine/purego"
)

// library is a loaded shared library. It remembers the first function that it lacks.
type library struct {
	name    string
	handle  uintptr
	missing error
}

func openLibrary(name string) (*library, error) {
	handle, err := purego.Dlopen(name, purego.RTLD_NOW|purego.RTLD_LOCAL)
	return &library{name: name, handle: handle}, err
}

// optional binds function, a pointer to a func variable, and leaves it nil if the symbol is missing.
func optional[F any](l *library, function *F, symbol string) bool {
	address, err := purego.Dlsym(l.handle, symbol)
	if err == nil {
		purego.RegisterFunc(function, address)
	}
	return err == nil
}

func bind[F any](l *library, function *F, symbol string) {
	if !optional(l, function, symbol) && l.missing == nil {
		l.missing = fmt.Errorf("%s has no %s; gpudyno needs CUDA 12 or later", l.name, symbol)
	}
}

// toolkitDirs lists the folders that may hold CUDA's libraries: those under the roots given, those
// of a toolkit, then those of the nvidia wheels in the active Python environment.
func toolkitDirs(roots ...string) []string {
	roots = append(roots, os.Getenv("CUDA_HOME"), os.Getenv("CUDA_PATH"), os.Getenv("CONDA_PREFIX"), "/usr/local/cuda", os.Getenv("VIRTUAL_ENV"))
	if python, err := exec.LookPath("python3"); err == nil {
		roots = append(roots, filepath.Dir(filepath.Dir(python)))
	}
	var dirs []string
	for _, root := range roots {
		if root != "" {
			wheels, _ := filepath.Glob(filepath.Join(root, "lib/python3*/*-packages/nvidia/*/lib")) // an odd root matches nothing
			dirs = append(append(dirs, filepath.Join(root, "lib64"), filepath.Join(root, "lib"), filepath.Join(root, "extras/CUPTI/lib64")), wheels...)
		}
	}
	return dirs
}
