package cuda

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// CUPTIPaths lists what a program might load as CUPTI, best first. A Python wheel's copy leads,
// as the program may come to need just that one. The last are names for the loader's path.
func CUPTIPaths(program string) []string {
	var root string
	if program != "" {
		root = filepath.Dir(filepath.Dir(program))
	}
	var wheels, others, names []string
	for major := NewestUsable(); major >= oldestMajor; major-- {
		names = append(names, fmt.Sprintf("libcupti.so.%d", major))
	}
	for _, dir := range toolkitDirs(root) {
		for _, name := range names {
			path := filepath.Join(dir, name)
			if _, err := os.Stat(path); err != nil || slices.Contains(wheels, path) || slices.Contains(others, path) {
				continue
			}
			if strings.Contains(dir, "-packages/") {
				wheels = append(wheels, path)
			} else {
				others = append(others, path)
			}
		}
	}
	return slices.Concat(wheels, others, names)
}

// CUPTIVersion loads the first of paths that can be loaded.
func CUPTIVersion(paths []string) (path string, apiVersion uint32, err error) {
	for _, path := range paths {
		lib, failed := openLibrary(path)
		if err = cmp.Or(err, failed); failed != nil {
			continue
		}
		var version func(*uint32) int32
		if bind(lib, &version, "cuptiGetVersion"); lib.missing == nil {
			version(&apiVersion)
		}
		return path, apiVersion, lib.missing
	}
	return "", 0, cmp.Or(err, fmt.Errorf("the driver is older than CUDA %d", oldestMajor))
}
