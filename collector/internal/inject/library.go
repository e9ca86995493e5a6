// Package inject holds the C library that the CUDA driver loads into a traced process, and decodes the stream that the
// library sends.
package inject

import (
	"context"
	"crypto/sha256"
	"embed"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"time"
)

//go:embed src
var sources embed.FS

// fileName includes a hash of the C sources, so that a library built by another version, whose stream may differ, is
// never used.
func fileName() string {
	hash := sha256.New()
	names, _ := fs.Glob(sources, "src/*") // embedded files can always be read
	for _, name := range names {
		text, _ := sources.ReadFile(name)
		hash.Write(text)
	}
	return fmt.Sprintf("libgpudyno-trace-%s-%x.so", runtime.GOARCH, hash.Sum(nil)[:8])
}

// Library returns the path of the built library. It looks beside the executable first, and then in cacheDir, where it
// compiles the library on first use.
func Library(ctx context.Context, cacheDir string) (string, error) {
	name := fileName()
	if self, err := os.Executable(); err == nil && exists(filepath.Join(filepath.Dir(self), name)) {
		return filepath.Join(filepath.Dir(self), name), nil
	}
	if cacheDir == "" {
		return "", errors.New("the tracer has no folder to be built in; set HOME or XDG_CACHE_HOME")
	}
	path, err := filepath.Abs(filepath.Join(cacheDir, name))
	if err != nil || exists(path) {
		return path, err
	}
	if err := compile(ctx, path); err != nil {
		return "", fmt.Errorf("build the tracer: %w", err)
	}
	return path, nil
}

func exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}

// compile builds the library in a temporary folder and renames it to path, because the ranks of a job all compile at
// once.
func compile(ctx context.Context, path string) error {
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return fmt.Errorf("%w; set XDG_CACHE_HOME to a folder that you can write to", err)
	}
	dir, err := os.MkdirTemp(filepath.Dir(path), "build-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	if err := os.CopyFS(dir, sources); err != nil {
		return err
	}
	files, _ := fs.Glob(sources, "src/*.c") // the pattern is well formed
	cc := exec.CommandContext(ctx, "cc", append(files, "-o", "built", "-std=gnu11", "-O2", "-shared", "-fPIC", "-fvisibility=hidden", "-pthread", "-Wl,-z,nodelete", "-ldl")...)
	cc.Dir = dir
	if output, err := cc.CombinedOutput(); err != nil {
		compilerOutput := strings.TrimRight("\n"+string(output), "\n")
		return fmt.Errorf("%w; install a C compiler, or put %s from another host beside gpudyno%s", err, filepath.Base(path), compilerOutput)
	}
	return os.Rename(filepath.Join(dir, "built"), path)
}

// Schedule says when to record: from Start, for Length (forever if Length is zero), and again after each Period.
// With Watch, the library chooses short windows itself, from Start on.
type Schedule struct {
	Start          time.Time
	Length, Period time.Duration
	Watch          bool
}

// HookVariable is the environment variable that names a library for the CUDA driver to load. It can name only one tool.
const HookVariable = "CUDA_INJECTION64_PATH"

// NoStacks is the setting that, added to an Environment, keeps the library from taking call stacks.
const NoStacks = "GPUDYNO_TRACE_NO_STACKS=1"

// Environment returns the variables that make CUDA processes load the library and send their records to socket.
func Environment(library, socket string, cuptiPaths []string, s Schedule) []string {
	watch := 0
	if s.Watch {
		watch = 1
	}
	return []string{
		HookVariable + "=" + library,
		"NVTX_INJECTION64_PATH=" + library,
		"GPUDYNO_TRACE_SOCKET=" + socket,
		"GPUDYNO_TRACE_CUPTI=" + strings.Join(cuptiPaths, ":"),
		fmt.Sprintf("GPUDYNO_TRACE_SCHEDULE=%d %d %d %d", s.Start.UnixNano(), s.Length, s.Period, watch),
	}
}
