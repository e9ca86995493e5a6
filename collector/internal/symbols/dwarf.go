package symbols

import (
	"debug/dwarf"
	"slices"

	"github.com/gpudyno/gpudyno/schemas"
)

// maxReferences limits the chain from an inlined function to its declaration, which a damaged file could make endless.
const maxReferences = 8

// debugFrames returns the function at an address and the functions that are inlined there, outermost first. It returns
// nil if DWARF has no line for the address.
func (b *Binary) debugFrames(address uint64) []schemas.StackFrame {
	if b.debug == nil {
		return nil
	}
	entries := b.debug.Reader()
	unit, err := entries.SeekPC(address)
	if err != nil {
		return nil
	}
	lines, err := b.debug.LineReader(unit)
	if err != nil || lines == nil {
		return nil
	}
	line, found := lineAt(lines, address)
	if !found {
		return nil
	}
	var frames []schemas.StackFrame
	for _, function := range b.functionsAt(entries, address) {
		// An inlined function's entry says where its caller called it.
		if file, ok := function.Val(dwarf.AttrCallFile).(int64); ok && len(frames) > 0 && uint64(file) < uint64(len(lines.Files())) {
			number, _ := function.Val(dwarf.AttrCallLine).(int64)
			setLine(&frames[len(frames)-1], lines.Files()[file], int(number))
		}
		frames = append(frames, schemas.StackFrame{File: b.path, Function: b.nameOf(function)})
	}
	if len(frames) == 0 {
		frames = append(frames, schemas.StackFrame{File: b.path})
	}
	setLine(&frames[len(frames)-1], line.File, line.Line)
	return frames
}

// lineAt reads a unit's whole line table. LineReader.SeekPC assumes that the table is sorted, which it is not if the unit
// has several sections, as for an optimized main or a template.
func lineAt(lines *dwarf.LineReader, address uint64) (line dwarf.LineEntry, found bool) {
	var entry dwarf.LineEntry
	for previous := (dwarf.LineEntry{EndSequence: true}); lines.Next(&entry) == nil; previous = entry {
		if !found && !previous.EndSequence && previous.Address <= address && address < entry.Address {
			line, found = previous, true
		}
	}
	return line, found
}

func setLine(frame *schemas.StackFrame, file *dwarf.LineFile, line int) {
	if file != nil {
		frame.File, frame.Line = file.Name, schemas.Opt[int32]{V: int32(line), Valid: line > 0}
	}
}

// functionsAt reads the entries of one unit, and returns those of the functions that contain an address, outermost first.
func (b *Binary) functionsAt(entries *dwarf.Reader, address uint64) (functions []*dwarf.Entry) {
	for {
		entry, err := entries.Next()
		if err != nil || entry == nil || entry.Tag == dwarf.TagCompileUnit {
			return functions
		}
		if entry.Tag != dwarf.TagSubprogram && entry.Tag != dwarf.TagInlinedSubroutine {
			continue
		}
		ranges, _ := b.debug.Ranges(entry) // an entry without ranges contains nothing
		if slices.ContainsFunc(ranges, func(r [2]uint64) bool { return r[0] <= address && address < r[1] }) {
			if entry.Tag == dwarf.TagSubprogram {
				functions = functions[:0]
			}
			functions = append(functions, entry)
		}
	}
}

// nameOf returns a function's name. The mangled name is preferred, because it includes the class.
func (b *Binary) nameOf(function *dwarf.Entry) (name string) {
	for range maxReferences {
		if mangled, ok := function.Val(dwarf.AttrLinkageName).(string); ok {
			return functionName(mangled)
		}
		if plain, ok := function.Val(dwarf.AttrName).(string); ok {
			name = plain
		}
		origin, ok := function.Val(dwarf.AttrAbstractOrigin).(dwarf.Offset)
		if !ok {
			if origin, ok = function.Val(dwarf.AttrSpecification).(dwarf.Offset); !ok {
				break
			}
		}
		entries := b.debug.Reader()
		entries.Seek(origin)
		if function, _ = entries.Next(); function == nil {
			break
		}
	}
	return name
}
