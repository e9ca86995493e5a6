package render

import (
	"cmp"
	_ "embed"
	"encoding/json"
	"fmt"
	"hash/crc32"
	"maps"
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"text/template"

	"github.com/gpudyno/gpudyno/internal/tuning"
	"github.com/gpudyno/gpudyno/schemas"
)

//go:embed dispatch.hpp.tmpl
var cppText string

var cppTemplate = template.Must(template.New("cpp").Parse(cppText))

// cppTable is a dispatch table as pieces of C++. Users' text is in it only as identifiers and string literals.
type cppTable struct {
	Kernel, Namespace, SizeNames string
	Notes, Entries               []string
	Fields                       []cppField
	Dimensions                   int
	HasLaunch                    bool
}

// cppField is a member of the struct Config.
type cppField struct {
	Name, Declaration, Comment string
	// literals has the field's value in each entry.
	literals []string
}

func newCPPTable(table tuning.DispatchTable) cppTable {
	t := cppTable{Kernel: cString(table.Kernel), Namespace: "gpudyno_" + table.Kernel, Dimensions: 1, HasLaunch: table.Entries[0].Grid != nil}
	if name := cppIdentifier(t.Namespace); name != t.Namespace {
		// The checksum keeps kernels such as a::b and a_b apart.
		t.Namespace = fmt.Sprintf("%s_%08x", strings.TrimSuffix(name, "_"), crc32.ChecksumIEEE([]byte(table.Kernel)))
	}
	if len(table.SizeNames) > 0 {
		t.SizeNames = cString(strings.Join(table.SizeNames, ", "))
	}
	for _, note := range table.Notes {
		t.Notes = append(t.Notes, cString(note))
	}
	t.Fields = cppFields(table.Entries)
	for i, e := range table.Entries {
		var values []string
		for _, field := range t.Fields {
			values = append(values, field.literals[i])
		}
		values = append(values, strconv.Itoa(i))
		entry := fmt.Sprintf("%s, %d, {%s}, {%s}", cString(e.DeviceName), len(e.ProblemSize), joinNumbers(e.ProblemSize, ", "), strings.Join(values, ", "))
		if t.HasLaunch {
			entry += fmt.Sprintf(", {%s}, {%s}, %d", joinNumbers(e.Grid[:], ", "), joinNumbers(e.Block[:], ", "), e.SharedBytes.V)
		}
		t.Entries, t.Dimensions = append(t.Entries, entry), max(t.Dimensions, len(e.ProblemSize))
	}
	return t
}

// cppFields returns a field for each parameter, sorted by name. If an entry has no value for a parameter, the
// field is zero there, and a further field has_NAME tells.
func cppFields(entries []tuning.DispatchEntry) (fields []cppField) {
	parameters := map[string]bool{}
	for _, e := range entries {
		for name := range e.Config {
			parameters[name] = true
		}
	}
	taken := map[string]bool{}
	// A parameter whose name is valid keeps it, and a derived name gives way.
	fieldName := func(text string, isParameter bool) string {
		base := cppIdentifier(text)
		name := base
		for n := 2; taken[name] || parameters[name] && (!isParameter || name != text); n++ {
			name = strings.TrimSuffix(base, "_") + "_" + strconv.Itoa(n)
		}
		taken[name] = true
		return name
	}
	for _, parameter := range slices.Sorted(maps.Keys(parameters)) {
		values, present := make([]schemas.JSON, len(entries)), make([]string, len(entries))
		for i, e := range entries {
			values[i], present[i] = e.Config[parameter], strconv.FormatBool(e.Config[parameter] != "")
		}
		field := cppField{Name: fieldName(parameter, true)}
		if field.Declaration, field.literals = cppDeclare(field.Name, values); field.Name != parameter {
			field.Comment = cString(parameter)
		}
		if fields = append(fields, field); slices.Contains(values, "") {
			name := fieldName("has_"+field.Name, false)
			fields = append(fields, cppField{Name: name, Declaration: "bool " + name, literals: present})
		}
	}
	return fields
}

// cppDeclare declares a field of the narrowest type that holds all the values, and returns their literals. Arrays
// of one length become an array. Values that share no type become text.
func cppDeclare(name string, values []schemas.JSON) (declaration string, literals []string) {
	literals = make([]string, len(values))
	first := cmp.Or(values...)
	elements, _ := elementsOf(first)
	if n := len(elements); n > 0 {
		var flat []schemas.JSON
		for _, value := range values {
			if elements, _ = elementsOf(value); value == "" {
				elements = make([]schemas.JSON, n)
			}
			if len(elements) == n {
				flat = append(flat, elements...)
			}
		}
		if len(flat) == n*len(values) {
			declaration, flatLiterals := cppDeclare(fmt.Sprintf("%s[%d]", name, n), flat)
			for i := range values {
				literals[i] = "{" + strings.Join(flatLiterals[i*n:][:n], ", ") + "}"
			}
			return declaration, literals
		}
	}
	common := cppTypeOf(first)
	for _, value := range values {
		switch t := cppTypeOf(value); {
		case value == "":
		case (t == cppBool) != (common == cppBool):
			common = cppString
		default:
			common = max(common, t)
		}
	}
	for i, value := range values {
		literals[i] = common.literal(value)
	}
	return []string{"bool", "int", "long long", "double", "const char*"}[common] + " " + name, literals
}

// cppType lists the types of fields. From cppInt on, each can stand in for those before it.
type cppType int

const (
	cppBool cppType = iota
	cppInt
	cppLong
	cppDouble
	cppString
)

func cppTypeOf(value schemas.JSON) cppType {
	switch value := decodeJSON(string(value)).(type) {
	case bool:
		return cppBool
	case json.Number:
		n, intErr := value.Int64()
		_, floatErr := value.Float64()
		switch {
		case intErr == nil && n >= math.MinInt32 && n <= math.MaxInt32:
			return cppInt
		case intErr == nil && n != math.MinInt64: // C++ has no literal for the lowest value
			return cppLong
		case floatErr == nil && strings.ContainsAny(value.String(), ".eE"):
			return cppDouble
		}
	}
	return cppString
}

func (t cppType) literal(value schemas.JSON) string {
	switch {
	case t == cppString:
		return cString(value.String())
	case value == "":
		return "{}"
	case t == cppDouble:
		x, _ := strconv.ParseFloat(string(value), 64) // cppTypeOf has parsed it
		text := strconv.FormatFloat(x, 'g', -1, 64)
		if !strings.ContainsAny(text, ".e") {
			text += ".0"
		}
		return text
	}
	return string(value)
}

var (
	// cppSeparators also matches two underscores, which C++ reserves.
	cppSeparators = regexp.MustCompile(`[^A-Za-z0-9]+`)
	// cppReservedStart matches the start of a name that is no identifier, or that C++ reserves.
	cppReservedStart = regexp.MustCompile(`^(\d|_[A-Z]|_?$)`)
	// cppReservedWords are the keywords up to C++26 and of GNU C++, and the names that Config itself uses.
	cppReservedWords = strings.Fields(`alignas alignof and and_eq asm auto bitand bitor bool break case catch char char8_t char16_t
		char32_t class co_await co_return co_yield compl concept const const_cast consteval constexpr constinit continue
		contract_assert decltype default defined delete do double dynamic_cast else enum explicit export extern false float for
		friend goto if inline int long mutable namespace new noexcept not not_eq nullptr operator or or_eq private protected public
		register reinterpret_cast requires return short signed sizeof static static_assert static_cast struct switch template this
		thread_local throw true try typedef typeid typename typeof union unsigned using virtual void volatile wchar_t while xor
		xor_eq Config entry_index`)
)

// cppIdentifier returns the name itself if a program may declare it, and otherwise a similar name.
func cppIdentifier(name string) string {
	name = cppSeparators.ReplaceAllString(name, "_")
	switch {
	case cppReservedStart.MatchString(name):
		return "p_" + strings.TrimPrefix(name, "_")
	case slices.Contains(cppReservedWords, name):
		return name + "_"
	}
	return name
}
