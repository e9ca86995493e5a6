package stacks

import (
	"io"
	"os"
	"strings"
	"syscall"
	"time"

	"github.com/gpudyno/gpudyno/collector/internal/redact"
)

const (
	maxFileBytes = 4 << 20
	// maxLineBytes is the longest line that has a text. Longer ones are data, and slow to search for secrets.
	maxLineBytes = 4 << 10
	maxTextRunes = 200
)

// sourceFile is what is known of a file that a frame names.
type sourceFile struct {
	path, library string
	// lines is set only for the user's own files, and scopes only if Python does not qualify names itself.
	lines  []string
	scopes []scope
	// bytes is about how much memory the two take.
	bytes int
}

// load reads the file unless it has changed since a time.
func (f *sourceFile) load(unchangedSince time.Time, wantScopes bool) {
	content, modified := readSmallFile(f.path)
	// A time in the future comes from a file server's clock, or an archive, and not from an edit.
	if modified.After(unchangedSince) && !modified.After(time.Now()) {
		return
	}
	lines := strings.Split(strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(strings.TrimPrefix(content, "\uFEFF")), "\n")
	if wantScopes {
		f.scopes = findScopes(lines)
	}
	const stringBytes, scopeBytes = 16, 100
	if f.library == "" {
		f.lines, f.bytes = lines, len(content)+stringBytes*len(lines)
	}
	f.bytes += scopeBytes * len(f.scopes)
}

// text returns a line as it is stored: trimmed, without secrets, and not too long.
func (f *sourceFile) text(line int) string {
	if line > len(f.lines) || len(f.lines[line-1]) > maxLineBytes || strings.Contains(f.lines[line-1], "\x00") {
		return ""
	}
	text := []rune(redact.PythonLine(strings.TrimSpace(f.lines[line-1])))
	if len(text) > maxTextRunes {
		text = append(text[:maxTextRunes-1], '…')
	}
	return string(text)
}

// readSmallFile returns a regular file's content and time of change, or nothing. It never opens a pipe or a device.
func readSmallFile(path string) (content string, modified time.Time) {
	info, err := os.Stat(path)
	if err != nil || !info.Mode().IsRegular() || info.Size() > maxFileBytes {
		return "", time.Time{}
	}
	file, err := os.OpenFile(path, os.O_RDONLY|syscall.O_NONBLOCK, 0)
	if err != nil {
		return "", time.Time{}
	}
	defer file.Close()
	bytes := make([]byte, info.Size())
	if _, err := io.ReadFull(file, bytes); err != nil {
		return "", time.Time{}
	}
	return string(bytes), info.ModTime()
}
