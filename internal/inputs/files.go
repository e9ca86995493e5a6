package inputs

import (
	"cmp"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/gpudyno/gpudyno/collector/importer"
)

// fileSet turns paths into files that can be read more than once, as the importer needs. It must be closed.
type fileSet struct {
	stdin io.Reader
	// sizes has the bytes of each file, by its importer.File.Path.
	sizes     map[string]int64
	tempFiles []*os.File
}

// add returns the file at path, or all the files under it if it is a folder.
func (s *fileSet) add(path string) ([]importer.File, error) {
	if path == "-" {
		return s.addStream(path, s.stdin)
	}
	info, err := stat(path)
	switch {
	case err != nil:
		return nil, err
	case info.Mode().IsRegular():
		return []importer.File{s.addFile(path, info)}, nil
	case info.IsDir():
		return s.addFolder(path)
	}
	pipe, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer pipe.Close()
	return s.addStream(path, pipe)
}

func (s *fileSet) addFile(path string, info fs.FileInfo) importer.File {
	s.sizes[path] = info.Size()
	return importer.File{Path: path, Modified: info.ModTime(), Open: func() (io.ReadCloser, error) { return os.Open(path) }}
}

// addFolder skips hidden files and folders. It marks the rest as optional, so that a file of an unknown format does not fail the import.
func (s *fileSet) addFolder(dir string) (files []importer.File, err error) {
	err = fs.WalkDir(os.DirFS(dir), ".", func(name string, entry fs.DirEntry, err error) error {
		hidden := name != "." && strings.HasPrefix(filepath.Base(name), ".")
		if hidden && entry.IsDir() {
			return fs.SkipDir
		}
		if err != nil || hidden {
			return err
		}
		path := filepath.Join(dir, name)
		info, err := stat(path) // unlike entry, this follows a symbolic link
		if err == nil && info.Mode().IsRegular() {
			file := s.addFile(path, info)
			file.Optional = true
			files = append(files, file)
		}
		return err
	})
	return files, err
}

// addStream copies a stream to a temporary file. The file is unlinked at once, so that not even a crash leaves it behind.
func (s *fileSet) addStream(path string, stream io.Reader) ([]importer.File, error) {
	temp, err := os.CreateTemp("", "gpudyno-")
	if err != nil {
		return nil, err
	}
	s.tempFiles = append(s.tempFiles, temp)
	unlinkErr := os.Remove(temp.Name())
	size, err := io.Copy(temp, stream)
	s.sizes[DisplayName(path)] = size
	open := func() (io.ReadCloser, error) { return io.NopCloser(io.NewSectionReader(temp, 0, size)), nil }
	return []importer.File{{Path: DisplayName(path), Modified: time.Now(), Open: open}}, cmp.Or(err, unlinkErr)
}

func (s *fileSet) close() {
	for _, temp := range s.tempFiles {
		temp.Close()
	}
}
