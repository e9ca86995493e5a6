package ingest

import (
	"archive/tar"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"github.com/gpudyno/gpudyno/ingest/internal/archive"
)

// Backup writes a tar file of all that the log held at the call. Unpacked into an empty folder, it is a data folder. It
// takes along those of the folder's files named by also that exist. Nothing is written to out before all files are open.
func (p *Pipeline) Backup(ctx context.Context, out io.Writer, also ...string) error {
	files, err := p.openBackup(ctx, also)
	defer func() {
		for _, file := range files {
			file.Close()
		}
	}()
	packed := tar.NewWriter(out)
	for _, file := range files {
		if err == nil {
			err = p.pack(packed, file)
		}
	}
	if err != nil {
		return fmt.Errorf("back up: %w", err)
	}
	return packed.Close()
}

// openBackup brings the archive up to date. Its files are opened at once, so that it can change again while they are sent.
func (p *Pipeline) openBackup(ctx context.Context, also []string) (files []*os.File, err error) {
	release, err := p.holdArchive(ctx)
	if err != nil {
		return nil, err
	}
	defer release()
	if err := p.Sync(ctx); err != nil {
		return nil, err
	}
	if _, err := p.archive().Sweep(ctx); err != nil {
		return nil, err
	}
	if err := p.archive().Move(ctx, archive.Policy{}); err != nil {
		return nil, err
	}
	names, err := p.archive().Contents(ctx)
	if err != nil {
		return nil, err
	}
	for i, name := range names {
		names[i] = filepath.Join(archiveDir, name)
	}
	for _, name := range slices.Concat([]string{labelFile}, also, names) {
		file, err := os.Open(p.folder.path(name))
		if err == nil {
			files = append(files, file)
		} else if !errors.Is(err, fs.ErrNotExist) || !slices.Contains(also, name) {
			return files, err
		}
	}
	return files, nil
}

func (p *Pipeline) pack(packed *tar.Writer, file *os.File) error {
	info, err := file.Stat()
	if err != nil {
		return err
	}
	name, err := filepath.Rel(p.folder.dir, file.Name())
	if err != nil {
		return err
	}
	if err := packed.WriteHeader(&tar.Header{Name: name, Size: info.Size(), Mode: 0o600, ModTime: info.ModTime()}); err != nil {
		return err
	}
	_, err = io.Copy(packed, file)
	return err
}
