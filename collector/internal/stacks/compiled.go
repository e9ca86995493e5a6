package stacks

import (
	"encoding/binary"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/gpudyno/gpudyno/collector/internal/redact"
	"github.com/gpudyno/gpudyno/collector/internal/symbols"
	"github.com/gpudyno/gpudyno/schemas"
)

// maxKnownStacks limits the stacks that are remembered for a compiled program. Beyond it, they are looked up anew.
const maxKnownStacks = 1 << 14

// Segment is a range of addresses that holds a file's code. Subtracting Bias gives an address as the file has it.
type Segment struct{ Start, End, Bias uint64 }

type mappedSegment struct {
	Segment
	path string
}

// Compiled turns the return addresses of one C, C++ or Go process into stacks. Its zero value is ready for use.
type Compiled struct {
	segments []mappedSegment
	binaries map[string]*symbols.Binary

	stacks      map[string]*Stack
	files       map[string]*sourceFile
	sourceBytes int
	guard       fileGuard
}

// Map takes note of a segment of the file at path. It replaces those that were at its addresses.
func (c *Compiled) Map(segment Segment, path string) {
	mapped := mappedSegment{segment, path}
	if slices.Contains(c.segments, mapped) {
		return
	}
	c.segments = slices.DeleteFunc(c.segments, func(old mappedSegment) bool { return old.Start < segment.End && segment.Start < old.End })
	c.segments, c.stacks = append(c.segments, mapped), nil
}

// Stack returns the stack of the given addresses, which run from the innermost outward. It returns nil if no frame is
// known to be the program's own.
func (c *Compiled) Stack(addresses []uint64) *Stack {
	if c.stacks == nil || len(c.stacks) >= maxKnownStacks || c.sourceBytes >= maxSourceBytes {
		c.stacks, c.files, c.sourceBytes = map[string]*Stack{}, map[string]*sourceFile{}, 0
	}
	key, _ := binary.Append(nil, binary.NativeEndian, addresses) // cannot fail for a slice of integers
	stack, known := c.stacks[string(key)]
	if !known {
		frames := c.frames(addresses)
		if slices.ContainsFunc(frames, func(f *schemas.StackFrame) bool { return f.Library == "" }) {
			stack = &Stack{Frames: frames}
		}
		c.stacks[string(key)] = stack
	}
	return stack
}

func (c *Compiled) frames(addresses []uint64) (frames []*schemas.StackFrame) {
	for _, address := range slices.Backward(addresses) {
		at := slices.IndexFunc(c.segments, func(s mappedSegment) bool { return s.Start < address && address <= s.End })
		if at < 0 {
			continue // generated code, or no address at all
		}
		segment := c.segments[at]
		for _, frame := range c.binary(segment.path).Frames(address - segment.Bias) {
			if frame.Library == "" && frame.Line.V > 0 {
				frame.Text = hideCommentSecrets(c.file(frame.File, segment.path).text(int(frame.Line.V)))
			}
			frames = append(frames, &frame)
		}
	}
	for len(frames) > 0 && symbols.Internal(*frames[len(frames)-1]) {
		frames = frames[:len(frames)-1]
	}
	return frames
}

func (c *Compiled) binary(path string) *symbols.Binary {
	if c.binaries[path] == nil {
		if c.binaries == nil {
			c.binaries = map[string]*symbols.Binary{}
		}
		c.binaries[path] = symbols.Open(path)
	}
	return c.binaries[path]
}

// file returns a source file, which has no lines if it was edited after the binary was built.
func (c *Compiled) file(path, binaryPath string) *sourceFile {
	if c.files[path] == nil {
		c.files[path] = readGuarded(&c.guard, &sourceFile{path: path}, func() *sourceFile {
			var built time.Time
			if info, err := os.Stat(binaryPath); err == nil {
				built = info.ModTime()
			}
			file := &sourceFile{path: path}
			file.load(built, false)
			return file
		})
		c.sourceBytes += c.files[path].bytes
	}
	return c.files[path]
}

// hideCommentSecrets does for the comments of C and Go what sourceFile.text has done for literals.
func hideCommentSecrets(line string) string {
	for _, opening := range []string{"//", "/*"} {
		if code, comment, found := strings.Cut(line, opening); found {
			line = code + opening + redact.Text(comment)
		}
	}
	return line
}
