package stacks

import (
	"cmp"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/gpudyno/gpudyno/schemas"
)

const (
	// maxKnownFrames and maxSourceBytes limit what is remembered of a process's code. Beyond either, it is read anew.
	maxKnownFrames = 1 << 16
	maxSourceBytes = 32 << 20
	// firstQualifiedVersion is the first minor version of Python 3 whose code objects have a qualified name.
	firstQualifiedVersion = 11
	// commandFile is the file name of the program of `python -c`, and also of most code that is given to exec.
	commandFile = "<string>"
)

// PythonFrame is a frame as the interpreter describes it. Line is a decimal number, which is 0 if it is unknown.
type PythonFrame struct{ Line, File, Function string }

// Python completes the frames of one Python process, with their libraries and source text. Its zero value is ready for use.
type Python struct {
	minorVersion               int
	program, prefix, directory string
	// started is when the process began to use CUDA. A file that changed later may not be the code that runs.
	started time.Time

	frames      map[PythonFrame]*schemas.StackFrame
	files       map[string]*sourceFile
	sourceBytes int
	guard       fileGuard
}

// Set takes note of a setting that the process has sent.
func (p *Python) Set(name, value string) {
	switch name {
	case "python_minor_version":
		p.minorVersion, _ = strconv.Atoi(value) // the tracer writes a number
		p.started = time.Now()
	case "python_program":
		p.program = value
	case "python_prefix":
		p.prefix = value
	case "python_directory":
		p.directory = value
	}
}

// Stack returns the stack of the given frames, which run from the innermost outward.
func (p *Python) Stack(raw []PythonFrame) *Stack {
	if p.frames == nil || len(p.frames) >= maxKnownFrames || p.sourceBytes >= maxSourceBytes {
		p.frames, p.files, p.sourceBytes = map[PythonFrame]*schemas.StackFrame{}, map[string]*sourceFile{}, 0
	}
	frames := make([]*schemas.StackFrame, 0, len(raw))
	for _, r := range slices.Backward(raw) {
		if p.frames[r] == nil {
			r = PythonFrame{strings.Clone(r.Line), strings.Clone(r.File), strings.Clone(r.Function)} // lets the rest of the stack's text go
			p.frames[r] = p.complete(r)
		}
		frames = append(frames, p.frames[r])
	}
	if p.program == "-c" {
		claimCommand(frames)
	}
	return &Stack{Frames: frames}
}

// claimCommand marks the frames of the program of `python -c` as the user's own.
func claimCommand(frames []*schemas.StackFrame) {
	for depth, frame := range frames {
		switch {
		case frame.File != commandFile:
		case frame.Function == "<module>" && depth > 0: // given to exec
		case strings.HasPrefix(frame.Function, "__create_fn__"): // written by dataclasses
		case depth == 0 && len(frames) > 1 && strings.HasSuffix(frames[1].File, "/multiprocessing/spawn.py"): // starts a worker
		default:
			own := *frame
			own.Library, frames[depth] = "", &own
		}
	}
}

func (p *Python) complete(raw PythonFrame) *schemas.StackFrame {
	file := p.file(raw.File)
	frame := &schemas.StackFrame{File: validText(file.path), Function: raw.Function, Library: validText(file.library)}
	if line, err := strconv.ParseInt(raw.Line, 10, 32); err == nil && line > 0 {
		frame.Line = schemas.Some(int32(line))
		if file.library == "" {
			frame.Text = file.text(int(line))
		}
		if p.minorVersion < firstQualifiedVersion {
			frame.Function = qualify(file.scopes, int(line), raw.Function)
		}
	}
	frame.Function = cmp.Or(validText(frame.Function), "?")
	return frame
}

func (p *Python) file(name string) *sourceFile {
	if file := p.files[name]; file != nil {
		return file
	}
	file := &sourceFile{path: name}
	if strings.HasPrefix(name, "<") {
		file.library = libraryOfGenerated(name)
	} else {
		if file.path = filepath.Clean(name); !filepath.IsAbs(name) {
			file.path = filepath.Join(p.directory, name)
		}
		file.library = libraryByPath(file.path, p.prefix)
		if wantScopes := p.minorVersion < firstQualifiedVersion; file.library == "" || wantScopes {
			read, started := *file, p.started
			file = readGuarded(&p.guard, file, func() *sourceFile {
				if read.library == "" {
					read.library = libraryByRecord(read.path)
				}
				if read.library == "" || wantScopes {
					read.load(started, wantScopes)
				}
				return &read
			})
			p.sourceBytes += file.bytes
		}
	}
	p.files[name] = file
	return file
}

func validText(text string) string { return strings.ToValidUTF8(text, "\uFFFD") }
