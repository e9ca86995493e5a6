package symbols

import (
	"debug/buildinfo"
	"debug/elf"
	"debug/gosym"
	"encoding/binary"
	"slices"
	"strings"

	"github.com/gpudyno/gpudyno/schemas"
)

// readGo reads a Go program's line table, which stripping leaves in place, and the list of its modules.
func (b *Binary) readGo(file *elf.File) {
	section := file.Section(".gopclntab")
	if section == nil {
		section = file.Section(".data.rel.ro.gopclntab") // in a position-independent executable
	}
	info, err := buildinfo.ReadFile(b.path)
	if section == nil || err != nil {
		return
	}
	b.goModule = info.Main.Path
	for _, module := range info.Deps {
		b.goDependencies = append(b.goDependencies, module.Path)
	}
	table, err := section.Data()
	if err != nil {
		return
	}
	if start := b.goTextStart(file, section.Addr, table); start != 0 {
		b.goTable, _ = gosym.NewTable(nil, gosym.NewLineTable(table, start)) // without it, ELF's symbols remain
	}
}

// goTextStart returns the address from which the line table counts, or 0. With cgo, that is not the start of .text.
//
// A stripped program has the address only in the runtime's module data, which starts with a pointer to the table and
// one to the table's function names.
func (b *Binary) goTextStart(file *elf.File, tableAddress uint64, table []byte) uint64 {
	if at := slices.IndexFunc(b.functions, func(s elf.Symbol) bool { return s.Name == "runtime.text" }); at >= 0 {
		return b.functions[at].Value
	}
	const word, namesOffsetAt, textAt = 8, 32, 22 * 8
	order := binary.LittleEndian
	start := order.AppendUint64(order.AppendUint64(nil, tableAddress), tableAddress+order.Uint64(table[namesOffsetAt:]))
	for _, name := range []string{".go.module", ".noptrdata"} {
		section := file.Section(name)
		if section == nil {
			continue
		}
		data, _ := section.Data() // an unreadable section has no match
		for at := 0; at+textAt+word <= len(data); at += word {
			if string(data[at:at+len(start)]) == string(start) {
				return order.Uint64(data[at+textAt:])
			}
		}
	}
	return 0
}

func (b *Binary) goFrame(address uint64) (frame schemas.StackFrame, isGo bool) {
	if b.goTable == nil {
		return frame, false
	}
	file, line, function := b.goTable.PCToLine(address)
	if function == nil {
		return frame, false
	}
	return schemas.StackFrame{File: file, Line: schemas.Opt[int32]{V: int32(line), Valid: line > 0}, Function: function.Name}, true
}

// libraryOfGo returns the module that a Go function belongs to, "go" for the standard library, or "" for the program's
// own code.
func (b *Binary) libraryOfGo(function string) string {
	if strings.Contains(function, "._Cfunc_") || strings.Contains(function, "._C2func_") || strings.Contains(function, "._cgo") {
		return "cgo"
	}
	path := (&gosym.Sym{Name: function}).PackageName()
	path = strings.ReplaceAll(path, "%2e", ".") // the linker escapes the dots in a path's last element
	within := func(module string) bool { return module != "" && strings.HasPrefix(path+"/", module+"/") }
	longest := ""
	for _, module := range b.goDependencies {
		if within(module) && len(module) > len(longest) {
			longest = module
		}
	}
	if path == "main" || within(b.goModule) && len(b.goModule) > len(longest) {
		return ""
	}
	if longest == "" {
		return "go"
	}
	return longest
}
