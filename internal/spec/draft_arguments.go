package spec

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/gpudyno/gpudyno/internal/spec/expr"
	"github.com/gpudyno/gpudyno/internal/spec/outline"
)

var (
	vectorTypePattern = regexp.MustCompile(`^(?:__nv_|__)?(u?)(char|short|int|long|longlong|float|double|half|bfloat16)([1-4])$`)
	outputNamePattern = regexp.MustCompile(`(?i)out|dst|dest|result`)
	accessorPattern   = regexp.MustCompile(`^(?:Generic)?PackedTensorAccessor(32|64)? < ([\w ]+) , ([1-8])(?: , \w+(?: , (\w+))?)? >$`)
)

// elementType translates a C type to the name that a spec uses, which may be a parameter's. For a vector type such as
// float4, name is the type of one lane, and lanes is an extra dimension for the buffer's shape.
func (d *draft) elementType(written string) (name string, lanes []string, t Type, known bool) {
	name = d.expand(written)
	if parts := vectorTypePattern.FindStringSubmatch(name); parts != nil {
		if name, lanes = strings.Replace(parts[2], "longlong", "long", 1), parts[3:]; parts[1] != "" {
			name = "unsigned " + name
		}
	}
	t, known = parseType(name)
	for depth := 0; known && lanes == nil && depth < maxAliasDepth; depth++ {
		if _, isParameter := d.parameter(written); isParameter {
			return written, nil, t, true
		}
		written = d.file.Aliases[written]
	}
	return name, lanes, t, known
}

// fieldsOf returns the fields of a struct that the source defines, or of a vector type.
func (d *draft) fieldsOf(written string) (fields []outline.Variable, isStruct bool) {
	name, lanes, _, _ := d.elementType(written)
	if name == "dim3" {
		name, lanes = "unsigned", []string{"3"}
	}
	if lanes == nil {
		fields, isStruct = d.file.Structs[name]
		return fields, isStruct
	}
	for _, axis := range "xyzw"[:lanes[0][0]-'0'] {
		fields = append(fields, outline.Variable{Type: name, Name: string(axis)})
	}
	return fields, true
}

// maxStructDepth keeps a draft within the nesting that a spec may have.
const maxStructDepth = 3

// argumentLines declares a kernel's arguments or, at a depth above 0, the fields of a struct among them.
func (d *draft) argumentLines(variables []outline.Variable, depth int) (lines []string) {
	// Only inputs get random content. If the signature uses const, the buffers without it are outputs. Otherwise the
	// name decides.
	usesConst := slices.ContainsFunc(variables, func(v outline.Variable) bool {
		return v.Const && (v.Pointers > 0 || accessorPattern.MatchString(v.Type))
	})
	for i, v := range variables {
		v.Name = cmp.Or(v.Name, fmt.Sprint("argument_", i))
		isInput := v.Const || !usesConst && !outputNamePattern.MatchString(v.Name)
		fields, isStruct := d.fieldsOf(v.Type)
		var inner []string
		switch accessor := accessorPattern.FindStringSubmatch(d.expandAliases(v.Type)); {
		case v.Pointers > 0 || v.Lengths != nil && depth == 0:
			lines = append(lines, "- "+d.bufferLine(v, isInput, depth == 0))
			continue
		case accessor != nil:
			index, each := "int"+cmp.Or(accessor[1], "64"), strings.Repeat(", "+blank, int(accessor[3][0]-'0'))[2:]
			if accessor[4] != "" {
				index = accessor[4]
			}
			inner = []string{
				"- " + d.bufferLine(outline.Variable{Type: accessor[2], Name: "data_"}, isInput, false),
				fmt.Sprintf("- %s sizes_ = [%s]", index, each), fmt.Sprintf("- %s strides_ = [%s]  # in elements", index, each),
			}
			v.Type = "PackedTensorAccessor"
		case isStruct && len(fields) > 0 && v.Lengths == nil && depth < maxStructDepth:
			inner = d.argumentLines(fields, depth+1)
		default:
			lines = append(lines, "- "+d.scalarLine(v))
			continue
		}
		lines = append(lines, fmt.Sprintf("- %s %s:", v.Type, v.Name))
		for _, line := range inner {
			lines = append(lines, "    "+line)
		}
	}
	return lines
}

func (d *draft) scalarLine(v outline.Variable) string {
	name, lanes, t, known := d.elementType(v.Type)
	switch {
	case !known || lanes != nil:
		return fmt.Sprintf("%s %s = %[1]s  # %[3]s: give a number type, or list the fields as for a struct", blank, v.Name, d.unknownType(v.Type))
	case v.Lengths != nil:
		return fmt.Sprintf("%s %s = [%s]  # %s values", name, v.Name, blank, strings.Join(v.Lengths, " * "))
	case t.Encoding != Bool && !t.isFloat() && problemSizePattern.MatchString(v.Name) && !d.isParameter(v.Name):
		if !slices.Contains(d.sizes, v.Name) {
			d.sizes = append(d.sizes, v.Name)
		}
		return name + " " + v.Name
	case v.Name == d.limit && slices.Contains(d.sizes, v.Name):
		return name + " " + v.Name
	}
	return name + " " + v.Name + " = " + blank
}

// unknownType says why a draft cannot name a type.
func (d *draft) unknownType(written string) string {
	if strings.Contains(d.expand(written), blank) {
		return written + " has several definitions"
	}
	return written + " is no number type"
}

// knowsAllLengths reports whether no value in the arguments can make the kernel reach outside a buffer.
func (d *draft) knowsAllLengths() bool {
	return d.limit != "" && !slices.ContainsFunc(d.kernel.Parameters, func(v outline.Variable) bool {
		return (v.Pointers > 0 || v.Lengths != nil) && d.lengths[v.Name] == ""
	})
}

func (d *draft) bufferLine(v outline.Variable, isInput, isArgument bool) string {
	name, lanes, t, known := d.elementType(v.Type)
	length := blank
	if isArgument && d.lengths[v.Name] != "" && v.Pointers+len(v.Lengths) == 1 {
		length = d.lengths[v.Name]
	}
	text := fmt.Sprintf("%s[%s]", v.Name, strings.Join(append([]string{length}, lanes...), ", "))
	switch {
	case v.Pointers > 1:
		return fmt.Sprintf("%s %s  # a buffer of pointers cannot be filled; wrap the kernel in one that takes flat buffers", blank, text)
	case !known && isInput:
		text = fmt.Sprintf("%s[%s] = random", v.Name, blank)
		fallthrough
	case !known:
		return fmt.Sprintf("%s %s  # %s: give a number type, and count the length in that", blank, strings.Replace(text, "["+length+"]", "["+blank+"]", 1), d.unknownType(v.Type))
	case !isInput:
		return name + " " + text
	case !t.isFloat() && t.Bytes > 1 && !d.knowsAllLengths():
		return fmt.Sprintf("%s %s = %s  # random, or for indexes random(0, LIMIT) or iota", name, text, blank)
	}
	return name + " " + text + " = random"
}

func (d *draft) constantLines() (lines []string) {
	for i, v := range d.file.Constants {
		if !d.code.Uses(v.Name) || slices.ContainsFunc(d.file.Constants[:i], func(other outline.Variable) bool { return other.Name == v.Name }) {
			continue
		}
		name, lanes, t, known := d.elementType(v.Type)
		var shape []string
		for _, text := range v.Lengths {
			if length := parseLiteral(strings.ReplaceAll(d.expand(text), "/", "//")); length.Kind == expr.KindInt && length.Int > 0 {
				shape = append(shape, length.String())
			} else {
				shape = append(shape, blank)
			}
		}
		switch shape = append(shape, lanes...); {
		case !known || v.Pointers > 0:
			lines = append(lines, fmt.Sprintf("  - uint8 %s[%s] = %[2]s  # its bytes, as from a .npy file", v.Name, blank))
		case shape == nil:
			lines = append(lines, fmt.Sprintf("  - %s %s = %s", name, v.Name, blank))
		case t.isFloat():
			lines = append(lines, fmt.Sprintf("  - %s %s[%s] = random", name, v.Name, strings.Join(shape, ", ")))
		default:
			lines = append(lines, fmt.Sprintf("  - %s %s[%s] = %s", name, v.Name, strings.Join(shape, ", "), blank))
		}
	}
	if lines == nil {
		return nil
	}
	return append([]string{"constants:"}, lines...)
}
