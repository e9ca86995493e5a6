package worker

import (
	"bytes"
	"debug/elf"
	"encoding/binary"
	"errors"
	"fmt"
	"slices"

	"github.com/gpudyno/gpudyno/internal/spec"
)

// parameter is the value of one of a kernel's parameters.
type parameter struct {
	name  string
	bytes []byte
}

// packParameters returns what a compiled kernel is launched with. values has each argument's bits or device pointer.
// The fields of a struct go where the compiler has put them, and the rest of the struct is zero.
func packParameters(cubin []byte, arguments []spec.Argument, values []uint64) (parameters []parameter, err error) {
	var layout []uint64
	if slices.ContainsFunc(arguments, func(a spec.Argument) bool { return a.Role == spec.Struct }) {
		if layout, err = readLayout(cubin); err != nil {
			return nil, fmt.Errorf("read the layout of the kernel's structs: %w", err)
		}
	}
	for i, a := range arguments {
		value := binary.LittleEndian.AppendUint64(nil, values[i])[:a.Width()]
		switch a.Role {
		case spec.Whole:
			parameters = append(parameters, parameter{a.Name, value})
		case spec.Struct:
			parameters = append(parameters, parameter{a.Name, make([]byte, layout[i])})
		case spec.Field:
			whole := parameters[len(parameters)-1]
			if layout[i]+uint64(len(value)) > uint64(len(whole.bytes)) {
				return nil, fmt.Errorf("%s is beyond the end of %s", a.Name, whole.name)
			}
			copy(whole.bytes[layout[i]:], value)
		}
	}
	return parameters, nil
}

// readLayout returns the array that a spec.Launch's Probe defines. A cubin is an ELF file.
func readLayout(cubin []byte) ([]uint64, error) {
	file, err := elf.NewFile(bytes.NewReader(cubin))
	if err != nil {
		return nil, err
	}
	symbols, err := file.Symbols()
	if err != nil {
		return nil, err
	}
	at := slices.IndexFunc(symbols, func(s elf.Symbol) bool { return s.Name == spec.LayoutSymbol && int(s.Section) < len(file.Sections) })
	if at < 0 {
		return nil, errors.New("the compiler has left out " + spec.LayoutSymbol)
	}
	data, err := file.Sections[symbols[at].Section].Data()
	if err != nil {
		return nil, err
	}
	layout := make([]uint64, symbols[at].Size/8)
	_, err = binary.Decode(data[symbols[at].Value:], binary.LittleEndian, layout)
	return layout, err
}

// checkSignature returns an error if the spec's arguments differ in number or size from the kernel's parameters. The
// kernel would otherwise read garbage.
func checkSignature(sizes []int, parameters []parameter) error {
	if len(sizes) != len(parameters) {
		return fatalError{fmt.Errorf("the kernel takes %d arguments, and args lists %d", len(sizes), len(parameters))}
	}
	for i, p := range parameters {
		if len(p.bytes) != sizes[i] {
			return fatalError{fmt.Errorf("the kernel's argument %d has %d bytes, and %s in args has %d; check its type and the order", i+1, sizes[i], p.name, len(p.bytes))}
		}
	}
	return nil
}
