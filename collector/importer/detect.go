package importer

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"regexp"
	"slices"
	"strings"

	"github.com/gpudyno/gpudyno/collector/internal/loosejson"
	"github.com/gpudyno/gpudyno/collector/internal/textfile"
)

// errUnknownFormat says that a file is in none of the formats. In a folder, such a file is skipped.
var errUnknownFormat error = unknownFormatError{}

// IsUnknownFormat reports whether an import failed because a file is in none of the formats.
func IsUnknownFormat(err error) bool { return errors.Is(err, errUnknownFormat) }

type unknownFormatError struct{}

func (unknownFormatError) Error() string {
	titles := make([]string, len(formats))
	for i, format := range formats {
		titles[i] = format.Title
	}
	last := len(titles) - 1
	return "not " + strings.Join(titles[:last], ", ") + " or " + titles[last]
}

// startBytes is how much of a file the signatures see. It is enough for the header of a typical trace.
const startBytes = 16 << 10

// fileStart is the first startBytes of a file, after gzip decompression.
type fileStart struct {
	// bytes is the content as it is. text is the same content as UTF-8, without a byte order mark.
	bytes, text string
	path        string
}

// peekStart returns the start of a file without consuming it.
func peekStart(content *bufio.Reader, path string) (fileStart, error) {
	start, err := content.Peek(startBytes)
	if err != nil && !errors.Is(err, io.EOF) && !errors.Is(err, io.ErrUnexpectedEOF) {
		return fileStart{}, err
	}
	text, _ := io.ReadAll(textfile.Decode(bytes.NewReader(start))) // the start may end in the middle of a character
	return fileStart{bytes: string(start), text: string(text), path: path}, nil
}

// detectFormat chooses the format whose read function gets the file.
func (imp *fileImport) detectFormat(start fileStart) (Format, error) {
	if unsupported, found := findUnsupported(certainlyUnsupported, start); found {
		return Format{}, unsupported.explain(imp.Path)
	}
	if start.bytes == "" {
		return Format{}, fmt.Errorf("it is empty, and so %w", errUnknownFormat)
	}
	for _, format := range formats {
		if format.signature != nil && format.signature(start) {
			return format, nil
		}
	}
	if isJSONObject(start) {
		key, err := imp.firstKnownJSONKey()
		if err != nil {
			return Format{}, err
		}
		for _, format := range formats {
			if slices.Contains(format.jsonKeys, key) {
				return format, nil
			}
		}
	}
	for _, format := range formats {
		if format.fallback != nil && format.fallback(start) {
			return format, nil
		}
	}
	return Format{}, errUnknownFormat
}

// firstKnownJSONKey returns the file's first top-level key that is among the jsonKeys of any format, or "".
// It opens the file a second time, because the key may come long after the start.
func (imp *fileImport) firstKnownJSONKey() (string, error) {
	var keys []string
	for _, format := range formats {
		keys = append(keys, format.jsonKeys...)
	}
	file, err := imp.open()
	if err != nil {
		return "", err
	}
	defer file.Close()
	return loosejson.FirstKey(textfile.Decode(file), keys...), nil
}

// magic matches a file that starts with prefix. If any parts are given, the start must also contain one of them.
func magic(prefix string, parts ...string) func(fileStart) bool {
	return func(start fileStart) bool {
		contains := func(part string) bool { return strings.Contains(start.bytes, part) }
		return strings.HasPrefix(start.bytes, prefix) && (parts == nil || slices.ContainsFunc(parts, contains))
	}
}

// hasText matches a file whose start, as text, matches a regular expression.
func hasText(pattern string) func(fileStart) bool {
	compiled := regexp.MustCompile(pattern)
	return func(start fileStart) bool { return compiled.MatchString(start.text) }
}

func isJSONObject(start fileStart) bool { return strings.HasPrefix(strings.TrimSpace(start.text), "{") }

// jsonArrayStart matches an array that is empty or holds arrays or objects. It does not match a log that starts with
// [N/A], or with a title in brackets.
var jsonArrayStart = regexp.MustCompile(`^\s*\[\s*(?:[\[\]{]|$)`)

// mayBeJSON is also true if the start is all white space, since JSON may follow.
func mayBeJSON(start fileStart) bool {
	return isJSONObject(start) || jsonArrayStart.MatchString(start.text) || strings.TrimSpace(start.text) == ""
}
