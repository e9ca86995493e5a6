package main

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/gpudyno/gpudyno/collector/importer"
)

// inputs turns the paths that a user gave into files that can be read more than once.
type inputs struct {
	stdin  io.Reader
	sizes  map[string]int64
	spools []*os.File
}

func (in *inputs) files(path string) (files []importer.File, err error) {
	if path == "-" {
		return in.spool(path, in.stdin)
	}
	info, err := stat(path)
	switch {
	case err != nil:
		return nil, err
	case info.Mode().IsRegular():
		return []importer.File{in.file(path, info.Size())}, nil
	case !info.IsDir():
		pipe, err := os.Open(path)
		if err != nil {
			return nil, err
		}
		defer pipe.Close()
		return in.spool(path, pipe)
	}
	err = fs.WalkDir(os.DirFS(path), ".", func(name string, entry fs.DirEntry, err error) error {
		if hidden := name != "." && strings.HasPrefix(filepath.Base(name), "."); hidden && entry.IsDir() {
			return fs.SkipDir
		} else if err != nil || hidden {
			return err
		}
		info, err := stat(filepath.Join(path, name))
		if err == nil && info.Mode().IsRegular() {
			files = append(files, in.file(filepath.Join(path, name), info.Size()))
			files[len(files)-1].Optional = true
		}
		return err
	})
	return files, err
}

func (in *inputs) file(path string, size int64) importer.File {
	in.sizes[path] = size
	return importer.File{Path: path, Open: func() (io.ReadCloser, error) { return os.Open(path) }}
}

// spool copies a stream to a temporary file, which has no name and so cannot be left behind.
func (in *inputs) spool(path string, stream io.Reader) ([]importer.File, error) {
	spool, err := os.CreateTemp("", "gpudyno-")
	if err != nil {
		return nil, err
	}
	in.spools = append(in.spools, spool)
	unlinked := os.Remove(spool.Name())
	size, err := io.Copy(spool, stream)
	in.sizes[displayName(path)] = size
	open := func() (io.ReadCloser, error) { return io.NopCloser(io.NewSectionReader(spool, 0, size)), nil }
	return []importer.File{{Path: displayName(path), Open: open}}, cmp.Or(err, unlinked)
}

// name is what a run of the path's own is called after.
func (*inputs) name(path string) string {
	if absolute, err := filepath.Abs(path); err == nil && path != "-" {
		return absolute
	}
	return displayName(path)
}

func (in *inputs) close() {
	for _, spool := range in.spools {
		spool.Close()
	}
}

func stat(path string) (fs.FileInfo, error) {
	info, err := os.Stat(path)
	if err != nil {
		return nil, fmt.Errorf("cannot read %s: %w; check the path", path, errors.Unwrap(err))
	}
	return info, nil
}

// open opens one file that the user named, or standard input for "-".
func (a *app) open(path string) (io.ReadCloser, error) {
	if path == "-" {
		return io.NopCloser(a.stdin), nil
	}
	if info, err := stat(path); err != nil {
		return nil, err
	} else if info.IsDir() {
		return nil, fmt.Errorf("%s is a folder; name a file", path)
	}
	return os.Open(path)
}

func displayName(path string) string {
	if path == "-" {
		return "stdin"
	}
	return path
}
