package spec

import (
	"fmt"
	"slices"
	"strings"

	"github.com/gpudyno/gpudyno/internal/spec/expr"
	"github.com/gpudyno/gpudyno/internal/yamltree"
)

// readStruct reads an argument such as `Params p:` with the list of its fields. The result starts with an Argument for
// the struct itself, and has one for each field. A struct inside it adds only its fields. prefix is empty, or the
// name of the struct around this one and a dot.
func (r *reader) readStruct(item yamltree.Node, prefix string) (arguments []Argument, err error) {
	words := strings.Fields(item.Items[0].Key)
	if len(item.Items) > 1 || len(words) < 2 || !namePattern.MatchString(words[len(words)-1]) {
		return nil, item.Pos().Errorf("write a struct as `- Params p:`, with a list of its fields indented below")
	}
	name := prefix + words[len(words)-1]
	if prefix == "" {
		arguments = []Argument{{Name: name, Role: Struct, pos: item.Pos()}}
	}
	fields, err := r.readDeclarations(item.Items[0], name+".")
	return append(arguments, fields...), err
}

// arrayFields returns a field for each element of an array that a struct holds, such as `int sizes = [M, N]`.
func arrayFields(array Argument, values []expr.Value) (fields []Argument, err error) {
	for i, value := range values {
		field := array
		field.Name = fmt.Sprintf("%s[%d]", array.Name, i)
		if field.Bits, err = field.Type.encode(value); err != nil {
			return nil, err
		}
		fields = append(fields, field)
	}
	return fields, nil
}

// Width returns the bytes that a scalar or a buffer's pointer takes among a kernel's parameters.
func (a Argument) Width() int {
	const pointerBytes = 8
	if a.Count > 0 {
		return pointerBytes
	}
	return a.Type.Bytes
}

// LayoutSymbol is the name of the array that a Launch's Probe defines.
const LayoutSymbol = "gpudyno_layout"

const probeTemplates = `#line 1 "gpudyno's check of the arguments"
template <int gpudyno_i, class... gpudyno_all> struct gpudyno_at { typedef char gpudyno_is; };
template <class gpudyno_first, class... gpudyno_rest> struct gpudyno_at<0, gpudyno_first, gpudyno_rest...> { typedef gpudyno_first gpudyno_is; };
template <int gpudyno_i, class gpudyno_first, class... gpudyno_rest>
struct gpudyno_at<gpudyno_i, gpudyno_first, gpudyno_rest...> : gpudyno_at<gpudyno_i - 1, gpudyno_rest...> {};
template <class gpudyno_any> struct gpudyno_width { static const int gpudyno_bytes = sizeof(gpudyno_any); };
template <class gpudyno_any> struct gpudyno_width<gpudyno_any&> { static const int gpudyno_bytes = sizeof(void*); };
template <class... gpudyno_all> struct gpudyno_list {
    static const int gpudyno_count = sizeof...(gpudyno_all);
    template <int gpudyno_i> using gpudyno_type = typename gpudyno_at<gpudyno_i, gpudyno_all...>::gpudyno_is;
};
template <class... gpudyno_all> __device__ gpudyno_list<gpudyno_all...> gpudyno_list_of(void (*)(gpudyno_all...));
__device__ char gpudyno_kind(const volatile void*);
__device__ short gpudyno_kind(float);
__device__ short gpudyno_kind(double);
template <class gpudyno_any> __device__ int gpudyno_kind(gpudyno_any);
template <class gpudyno_any> __device__ char gpudyno_kind(gpudyno_any*);
`

// probe returns code that asks the compiler where each field of a struct is, and has it check the field's type. With
// all set, it also checks the number and the widths of the kernel's arguments. Each error names a line of the spec.
func (s *Spec) probe(kernel string, arguments []Argument, all bool) string {
	if !all && !slices.ContainsFunc(arguments, func(a Argument) bool { return a.Role == Struct }) {
		return ""
	}
	var checks, layout strings.Builder
	at := func(pos yamltree.Position) string { return fmt.Sprintf("#line %d %q\n", max(1, pos.Line), s.Path) }
	check := func(pos yamltree.Position, condition, message string) {
		fmt.Fprintf(&checks, "%sstatic_assert(%s, %q);\n", at(pos), condition, message)
	}
	count := 0
	for _, a := range arguments {
		if a.Role != Field {
			count++
		}
		parameter, entry := fmt.Sprintf("gpudyno_parameters::gpudyno_type<%d>", count-1), "0"
		switch _, path, _ := strings.Cut(a.Name, "."); a.Role {
		case Struct:
			entry = "sizeof(" + parameter + ")"
		case Field:
			field := fmt.Sprintf("((%s*)0)->%s", parameter, path)
			entry = "(unsigned long long)__INTADDR__(&" + field + ")"
			// gpudyno_kind has one byte for a pointer, two for a float or double, and four for anything else.
			kind, written := 4, a.Type.String()
			if a.Count > 0 {
				kind, written = 1, "a buffer"
			} else if a.Type.Encoding == IEEE && a.Type.Bytes >= 4 {
				kind = 2
			}
			check(a.pos, fmt.Sprintf("sizeof(%s) == %d && sizeof(gpudyno_kind(%[1]s)) == %[3]d", field, a.Width(), kind),
				fmt.Sprintf("%s is %s in args, and has another type in the source", a.Name, written))
		case Whole:
			check(a.pos, fmt.Sprintf("gpudyno_parameters::gpudyno_count < %d || gpudyno_width<%s>::gpudyno_bytes == %d", count, parameter, a.Width()),
				fmt.Sprintf("%s has %d bytes in args, unlike the kernel's argument %d; check its type and the order", a.Name, a.Width(), count))
		}
		fmt.Fprintf(&layout, "%s%s,\n", at(a.pos), entry)
	}
	return fmt.Sprintf("%s%stypedef decltype(gpudyno_list_of(%s)) gpudyno_parameters;\n", probeTemplates, at(s.argumentsPos), kernel) +
		fmt.Sprintf("%sstatic_assert(gpudyno_parameters::gpudyno_count == %d, \"args lists %[2]d arguments, and the kernel takes another number\");\n", at(s.argumentsPos), count) +
		fmt.Sprintf("%sextern \"C\" { __device__ unsigned long long %s[] = {\n%s0}; }\n", &checks, LayoutSymbol, &layout)
}

// SignatureProbe is like the Probe of a launch, for a spec without structs too. It finds without a GPU the mistakes in
// args that a run would find.
func (s *Spec) SignatureProbe(launch Launch) string {
	return s.probe(launch.Kernel, s.kernelArguments(), true)
}

// kernelArguments returns the Arguments without the Scratch buffers.
func (s *Spec) kernelArguments() []Argument {
	return slices.DeleteFunc(slices.Clone(s.Arguments), func(a Argument) bool { return a.Scratch })
}
