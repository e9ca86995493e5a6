// Package symbols turns addresses in a compiled program into stack frames, from the program's ELF symbols, its DWARF
// information or Go's line table.
package symbols

import (
	"cmp"
	"debug/dwarf"
	"debug/elf"
	"debug/gosym"
	"path/filepath"
	"slices"
	"sort"

	"github.com/gpudyno/gpudyno/schemas"
	"github.com/ianlancetaylor/demangle"
)

// maxDebugBytes limits the DWARF information that is read from one file, as it is held in memory. A file with more
// gets function names only.
const maxDebugBytes = 256 << 20

// Binary is an executable or a shared library. It is not safe for concurrent use.
type Binary struct {
	path string
	// library is the name of the installed library that the whole file is, or "" for a file of the user's.
	library string
	// functions is sorted by address.
	functions []elf.Symbol
	debug     *dwarf.Data
	goTable   *gosym.Table
	// goDependencies lists the paths of the modules that a Go program was built from, apart from its own.
	goDependencies []string
	goModule       string
	known          map[uint64][]schemas.StackFrame
}

// Open reads what a file says about its code. A file that is missing or damaged has no symbols.
func Open(path string) (b *Binary) {
	b = &Binary{path: path, library: libraryOfBinary(path), known: map[uint64][]schemas.StackFrame{}}
	defer ignoreDamage()
	file, err := elf.Open(path)
	if err != nil {
		return b
	}
	defer file.Close()
	symbols, err := file.Symbols()
	if err != nil {
		symbols, _ = file.DynamicSymbols() // a static executable has none
	}
	b.functions = slices.DeleteFunc(symbols, func(s elf.Symbol) bool { return elf.ST_TYPE(s.Info) != elf.STT_FUNC || s.Section == elf.SHN_UNDEF })
	slices.SortStableFunc(b.functions, func(a, b elf.Symbol) int { return cmp.Or(cmp.Compare(a.Value, b.Value), cmp.Compare(a.Size, b.Size)) })
	if b.library != "" {
		return b
	}
	b.readGo(file)
	if debugBytes(file) <= maxDebugBytes {
		b.debug, _ = file.DWARF() // most programs have none
	}
	return b
}

// ignoreDamage is deferred around calls of the packages under debug/, which document that they may panic on a malformed
// file. That must not end the recording.
func ignoreDamage() { _ = recover() }

func debugBytes(file *elf.File) (bytes uint64) {
	for _, name := range []string{".debug_info", ".debug_str", ".debug_line"} {
		if section := file.Section(name); section != nil {
			bytes += min(section.Size, maxDebugBytes+1)
		}
	}
	return bytes
}

// Frames describes the call that returns to an address, given as in the file. There are several frames, outermost first,
// where functions were inlined. The frames have no StackID, Depth or Text, and the caller must not change them.
func (b *Binary) Frames(returnAddress uint64) []schemas.StackFrame {
	frames, done := b.known[returnAddress]
	if !done {
		// The return address may belong to the next line, or to the next function.
		if frames = b.describe(returnAddress - 1); frames == nil {
			frames = []schemas.StackFrame{{File: b.path, Function: unknownFunction, Library: cmp.Or(b.library, filepath.Base(b.path))}}
		}
		b.known[returnAddress] = frames
	}
	return frames
}

// unknownFunction names code without a symbol. It counts as a library, since it may be a CUDA runtime that was linked in.
const unknownFunction = "(no symbol)"

func (b *Binary) describe(address uint64) []schemas.StackFrame {
	defer ignoreDamage()
	symbol := b.symbolAt(address)
	frames := b.debugFrames(address)
	if frame, isGo := b.goFrame(address); isGo {
		if len(frames) == 0 {
			frames = append(frames, frame)
		}
		for i := range frames {
			frames[i].Library = b.libraryOfGo(frames[i].Function)
		}
		return frames
	}
	if len(frames) == 0 {
		if symbol == "" {
			return nil
		}
		frames = append(frames, schemas.StackFrame{File: b.path})
	}
	if symbol != "" {
		frames[0].Function = functionName(symbol)
	}
	for i := range frames {
		frames[i].Function = cmp.Or(frames[i].Function, unknownFunction)
		frames[i].Library = cmp.Or(b.library, libraryOfNative(frames[i]))
	}
	return frames
}

func (b *Binary) symbolAt(address uint64) string {
	next := sort.Search(len(b.functions), func(i int) bool { return b.functions[i].Value > address })
	if next == 0 || address-b.functions[next-1].Value >= b.functions[next-1].Size {
		return ""
	}
	return b.functions[next-1].Name
}

// functionName demangles a symbol, and leaves out its parameters and the suffix of a compiler's clone.
func functionName(symbol string) string {
	return demangle.Filter(symbol, demangle.NoParams, demangle.NoTemplateParams, demangle.NoClones, demangle.MaxLength(10))
}
