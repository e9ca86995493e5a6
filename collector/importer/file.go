package importer

import (
	"bufio"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"io"
	"slices"

	"github.com/gpudyno/gpudyno/client"
	"github.com/gpudyno/gpudyno/collector"
	"github.com/gpudyno/gpudyno/collector/internal/textfile"
	"github.com/gpudyno/gpudyno/schemas"
)

// fileImport is the state of importing one file. A format's read function works on it.
type fileImport struct {
	File
	hub     *client.Client
	options Options
	// source is where the file's rows are published. They become visible when Import closes the source.
	source *collector.Source
	// sourceRow becomes the file's row in the sources table.
	sourceRow schemas.Source
	// warnings and notes go into the file's Result.
	warnings, notes []string
	// prometheus is shared by all files of the import.
	prometheus *prometheusFiles
	incrementalState
}

// read detects the file's format, and calls that format's read function.
func (imp *fileImport) read(ctx context.Context) error {
	file, err := imp.open()
	if err != nil {
		return err
	}
	defer file.Close()
	start, err := peekStart(file.Reader, imp.Path)
	if err != nil {
		return err
	}
	format, err := imp.detectFormat(start)
	if err != nil {
		return err
	}
	imp.sourceRow.Kind = format.Name
	if format.incremental {
		err = format.read(ctx, imp, file)
	} else {
		err = imp.readAndHash(ctx, format, file)
	}
	// If the format's reader has rejected the file, a more specific explanation may be possible.
	if _, isExplained := errors.AsType[unsupportedError](err); errors.Is(err, errUnknownFormat) && !isExplained {
		if unsupported, found := findUnsupported(probablyUnsupported, start); found {
			return unsupported.explain(imp.Path)
		}
	}
	return err
}

// readAndHash calls the format's read function, and sets ContentHash to the SHA-256 of the whole content.
func (imp *fileImport) readAndHash(ctx context.Context, format Format, content io.Reader) error {
	hash := sha256.New()
	if err := format.read(ctx, imp, io.TeeReader(content, hash)); err != nil {
		return err
	}
	// Hash whatever the reader left unread. A gzip file that is cut off is not an error if the reader accepted it.
	if _, err := io.Copy(hash, content); err != nil && !errors.Is(err, io.ErrUnexpectedEOF) {
		return err
	}
	imp.sourceRow.ContentHash = hex.EncodeToString(hash.Sum(nil))
	return nil
}

// openFile reads the decompressed content of a file.
type openFile struct {
	*bufio.Reader
	io.Closer
}

// open opens the file from its start.
func (imp *fileImport) open() (openFile, error) {
	file, err := imp.Open()
	if err != nil {
		return openFile{}, err
	}
	plain, err := textfile.Decompress(&progressReader{Reader: file, imp: imp})
	if err != nil {
		return openFile{}, errors.Join(err, file.Close())
	}
	return openFile{bufio.NewReaderSize(plain, startBytes), file}, nil
}

// progressReader reports the bytes read so far to Options.Progress.
type progressReader struct {
	io.Reader
	imp   *fileImport
	bytes int64
}

func (p *progressReader) Read(buffer []byte) (int, error) {
	n, err := p.Reader.Read(buffer)
	if p.bytes += int64(n); p.imp.options.Progress != nil {
		p.imp.options.Progress(p.imp.Path, p.bytes)
	}
	return n, err
}

func (imp *fileImport) warnIf(condition bool, warning string) {
	if condition {
		imp.warnings = append(imp.warnings, warning)
	}
}

// batcher collects rows, and publishes them in full batches. Call flush after the last row.
type batcher[T schemas.Event] struct {
	source *collector.Source
	rows   []T
}

func (b *batcher[T]) add(ctx context.Context, row *T) error {
	// Most files have a few rows or very many, so skip the sizes in between.
	if len(b.rows) == cap(b.rows) && len(b.rows) >= 64 {
		b.rows = slices.Grow(b.rows, collector.BatchRows-len(b.rows))
	}
	if b.rows = append(b.rows, *row); len(b.rows) < collector.BatchRows {
		return nil
	}
	return b.flush(ctx)
}

func (b *batcher[T]) flush(ctx context.Context) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	err := collector.Publish(ctx, b.source, b.rows...)
	b.rows = b.rows[:0]
	return err
}
