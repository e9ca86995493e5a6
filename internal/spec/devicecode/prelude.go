package devicecode

import (
	_ "embed"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
)

//go:embed pytorch.cuh
var pytorchTypes string

// standardTypes are the typedefs that nvcc gets from the C library. The 64-bit ones are spelled as in CUDA's own
// <cuda/std/cstdint> for NVRTC.
var standardTypes = map[string]string{
	"int8_t": "signed char", "int16_t": "short", "int32_t": "int", "int64_t": "long long",
	"uint8_t": "unsigned char", "uint16_t": "unsigned short", "uint32_t": "unsigned", "uint64_t": "unsigned long long",
	"intptr_t": "long long", "uintptr_t": "unsigned long long", "ssize_t": "long",
	"ushort": "unsigned short", "uint": "unsigned", "ulong": "unsigned long", "u_char": "unsigned char", "u_int": "unsigned",
	"u_int8_t": "unsigned char", "u_int16_t": "unsigned short", "u_int32_t": "unsigned", "u_int64_t": "unsigned long long",
	"float_t": "float", "double_t": "double",
}

// standardMacros are those of math.h, float.h, limits.h, stdint.h, stddef.h and CUDA's runtime.
var standardMacros = map[string]string{
	"M_E": "2.71828182845904523536", "M_LOG2E": "1.44269504088896340736", "M_LOG10E": "0.434294481903251827651",
	"M_LN2": "0.693147180559945309417", "M_LN10": "2.30258509299404568402", "M_PI": "3.14159265358979323846",
	"M_PI_2": "1.57079632679489661923", "M_PI_4": "0.785398163397448309616", "M_1_PI": "0.318309886183790671538",
	"M_2_PI": "0.636619772367581343076", "M_2_SQRTPI": "1.12837916709551257390", "M_SQRT2": "1.41421356237309504880",
	"M_SQRT1_2": "0.707106781186547524401",
	"INFINITY":  "__builtin_bit_cast(float, 0x7f800000)", "HUGE_VALF": "INFINITY", "HUGE_VAL": "((double)INFINITY)",
	"NAN":     "__builtin_bit_cast(float, 0x7fc00000)",
	"FLT_MAX": "0x1.fffffep127f", "MAXFLOAT": "0x1.fffffep127f", "FLT_MIN": "0x1p-126f", "FLT_EPSILON": "0x1p-23f", "FLT_MANT_DIG": "24",
	"DBL_MAX": "0x1.fffffffffffffp1023", "DBL_MIN": "0x1p-1022", "DBL_EPSILON": "0x1p-52", "DBL_MANT_DIG": "53",
	"CHAR_BIT": "8", "SCHAR_MIN": "(-128)", "SCHAR_MAX": "127", "UCHAR_MAX": "255", "CHAR_MIN": "(-128)", "CHAR_MAX": "127",
	"SHRT_MIN": "(-32768)", "SHRT_MAX": "32767", "USHRT_MAX": "65535",
	"INT_MIN": "(-0x7fffffff - 1)", "INT_MAX": "0x7fffffff", "UINT_MAX": "0xffffffffU", "RAND_MAX": "0x7fffffff",
	"LONG_MIN": "(-0x7fffffffffffffffL - 1)", "LONG_MAX": "0x7fffffffffffffffL", "ULONG_MAX": "0xffffffffffffffffUL",
	"LLONG_MIN": "(-0x7fffffffffffffffLL - 1)", "LLONG_MAX": "0x7fffffffffffffffLL", "ULLONG_MAX": "0xffffffffffffffffULL",
	"INT8_MIN": "(-128)", "INT8_MAX": "127", "UINT8_MAX": "255", "INT16_MIN": "(-32768)", "INT16_MAX": "32767", "UINT16_MAX": "65535",
	"INT32_MIN": "(-0x7fffffff - 1)", "INT32_MAX": "0x7fffffff", "UINT32_MAX": "0xffffffffU",
	"INT64_MIN": "(-0x7fffffffffffffffLL - 1)", "INT64_MAX": "0x7fffffffffffffffLL", "UINT64_MAX": "0xffffffffffffffffULL",
	"SIZE_MAX": "0xffffffffffffffffUL", "INT32_C(n)": "n", "UINT32_C(n)": "n##U", "INT64_C(n)": "n##LL", "UINT64_C(n)": "n##ULL",
	"NULL": "0", "offsetof(type, member)": "((size_t)__INTADDR__(&((type*)0)->member))",
	"CUDART_VERSION": "(__CUDACC_VER_MAJOR__ * 1000 + __CUDACC_VER_MINOR__ * 10)",
}

// neededHeaders are the toolkit's headers that replace a host header, or that a host header would have included.
var neededHeaders = []struct {
	// The header is included if the kernel uses a name that matches, and also uses the namespace if there is one.
	namespace string
	names     *regexp.Regexp
	header    string
}{
	{"", regexp.MustCompile(`^(__|nv_)?half2?$|2half|^Half$`), "cuda_fp16.h"},
	{"", regexp.MustCompile(`bfloat16|^BFloat16$`), "cuda_bf16.h"},
	{"", regexp.MustCompile(`^__nv_fp8`), "cuda_fp8.h"},
	{"std", regexp.MustCompile(`^(is_\w+|enable_if|conditional|decay|remove_\w+|make_(un)?signed|common_type|underlying_type|\w+_constant|(true|false)_type)(_[tv])?$|^void_t$`), "cuda/std/type_traits"},
	{"std", regexp.MustCompile(`^numeric_limits$`), "cuda/std/limits"},
	{"std", regexp.MustCompile(`^array$`), "cuda/std/array"},
	{"std", regexp.MustCompile(`^(make_)?pair$|^(declval|swap|exchange)$|_sequence$`), "cuda/std/utility"},
	{"std", regexp.MustCompile(`^(make_)?tuple$|^tie$`), "cuda/std/tuple"},
	{"std", regexp.MustCompile(`^(plus|multiplies|less|greater)$`), "cuda/std/functional"},
	{"std", regexp.MustCompile(`^optional$`), "cuda/std/optional"},
	{"std", regexp.MustCompile(`^complex$`), "cuda/std/complex"},
	{"thrust", regexp.MustCompile(`^complex$`), "thrust/complex.h"},
	{"thrust", regexp.MustCompile(`^(make_)?pair$`), "thrust/pair.h"},
	{"thrust", regexp.MustCompile(`^(make_)?tuple$`), "thrust/tuple.h"},
}

var (
	// globalNamePattern matches the functions and types that NVRTC or standardTypes has outside the namespace std.
	globalNamePattern = regexp.MustCompile(`^(a?(sin|cos|tan)h?|atan2|exp(2|m1)?|log(2|10|1p)?|pow|sqrt|cbrt|hypot|erfc?|[lt]gamma|ceil|floor|trunc|l?l?(round|rint)|` +
		`nearbyint|fmod|remainder|copysign|ldexp|frexp|modf|fma|fmin|fmax|fabs)f?$|^(l?l?abs|isnan|isinf|isfinite|signbit|memcpy|memset|printf|size_t|ptrdiff_t|u?int(8|16|32|64|ptr)_t)$`)
	cubClassPattern = regexp.MustCompile(`^(Block|Warp)([A-Z][a-z]+)+$`)
	capitalPattern  = regexp.MustCompile(`\B[A-Z]`)
)

const algorithms = `template <class T> __device__ constexpr const T& min(const T& a, const T& b) { return b < a ? b : a; }
template <class T> __device__ constexpr const T& max(const T& a, const T& b) { return a < b ? b : a; }
template <class T> __device__ constexpr const T& clamp(const T& x, const T& low, const T& high) { return x < low ? low : high < x ? high : x; }`

// prelude returns the declarations that take the place of the host's headers.
func (u *Unit) prelude() string {
	lines := []string{`#line 1 "gpudyno's standard headers"`}
	for _, name := range slices.Sorted(maps.Keys(standardTypes)) {
		if !u.conflicts[name] {
			lines = append(lines, fmt.Sprintf("typedef %s %s;", standardTypes[name], name))
		}
	}
	for _, macro := range slices.Sorted(maps.Keys(standardMacros)) {
		if name, _, _ := strings.Cut(macro, "("); u.declared[name] == nil {
			lines = append(lines, fmt.Sprintf("#ifndef %s\n#define %s %s\n#endif", name, macro, standardMacros[macro]))
		}
	}
	// PyTorch's headers for CUDA would have included cuda.h.
	if u.Includes(pytorchCUDAPattern.MatchString) && !u.Includes(func(name string) bool { return name == "cuda.h" }) {
		lines = append(lines, "#ifndef CUDA_VERSION\n#define CUDA_VERSION CUDART_VERSION\n#endif")
	}
	used := slices.Sorted(maps.Keys(u.used))
	for _, header := range u.headersFor(used) {
		lines = append(lines, fmt.Sprintf("#if __has_include(<%s>)\n#include <%[1]s>\n#endif", header))
	}
	lines = append(lines, "namespace std {")
	if u.usesNamespace("std") {
		lines = append(lines, "}\nnamespace cuda { namespace std {} }\nnamespace std {\nusing namespace ::cuda::std;")
	}
	if u.used["std"] {
		lines = append(lines, algorithms)
		for _, name := range used {
			if globalNamePattern.MatchString(name) && !u.conflicts[name] {
				lines = append(lines, "using ::"+name+";")
			}
		}
	}
	lines = append(lines, "}")
	if u.Includes(IsPyTorchHeader) {
		lines = append(lines, pytorchTypes)
	}
	return strings.Join(lines, "\n") + "\n"
}

// usesNamespace reports whether the kernel names a namespace, or the source has `using namespace` for it.
func (u *Unit) usesNamespace(name string) bool { return u.used[name] || u.declared[name] != nil }

// headersFor lists the toolkit's headers that declare the used names.
func (u *Unit) headersFor(used []string) (headers []string) {
	for _, h := range neededHeaders {
		// The source may define macros for a header before it includes that header itself. PyTorch's types cannot wait.
		includedLater := u.Includes(func(name string) bool { return name == h.header }) && !u.used["Half"] && !u.used["BFloat16"]
		isUsed := slices.ContainsFunc(used, func(name string) bool { return h.names.MatchString(name) && u.declared[name] == nil })
		if isUsed && (h.namespace == "" && !includedLater || u.usesNamespace(h.namespace)) {
			headers = append(headers, h.header)
		}
	}
	for _, name := range used {
		if parts := cubClassPattern.FindStringSubmatch(name); parts != nil && u.usesNamespace("cub") {
			headers = append(headers, strings.ToLower("cub/"+parts[1]+"/"+capitalPattern.ReplaceAllString(name, "_$0")+".cuh"))
		}
	}
	return headers
}

// standardHeader returns the text of a standard header that one of the toolkit's own headers includes, as CUB's do in
// CUDA 12.4. The prelude has the content of C's headers.
func standardHeader(name string) (text string, isStandard bool) {
	if slices.Contains([]string{"type_traits", "limits", "utility", "iterator", "functional"}, name) {
		return "#include <cuda/std/" + name + ">\nnamespace std { using namespace ::cuda::std; }\n", true
	}
	return "", slices.Contains(cHeaders, name) || !strings.ContainsAny(name, "./")
}
