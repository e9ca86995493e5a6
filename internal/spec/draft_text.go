package spec

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

var plainPathPattern = regexp.MustCompile(`^[\w.-]+$`)

func (d *draft) specText(kernel, source string) string {
	if !plainPathPattern.MatchString(source) {
		source = strconv.Quote(source)
	}
	lines := []string{
		"# A draft from the kernel's code. Replace each " + blank + "; docs/reference/spec.md has all the keys.",
		"kernel: " + kernel, "source: " + source,
	}
	arguments := d.argumentLines(d.kernel.Parameters, 0) // this finds the sizes
	lines = append(lines, d.sizeLine())
	if arguments != nil {
		lines = append(lines, "args:  # a buffer's length is in elements, as in x[M, N]")
	}
	for _, line := range arguments {
		lines = append(lines, "  "+line)
	}
	lines = slices.Concat(lines, d.constantLines(), d.parameterLines(), d.launchLines())
	return strings.Join(append(lines,
		"# restrictions: [...]  conditions that a configuration must meet",
		"# flops: ...  operations per launch, for the throughput",
		"# bytes: ...  bytes moved per launch, for the bandwidth", ""), "\n")
}

func (d *draft) sizeLine() string {
	var sizes []string
	for _, name := range d.sizes {
		if name == d.limit && d.knowsAllLengths() {
			sizes = append(sizes, name+": 2**24")
		} else {
			sizes = append(sizes, name+": "+blank)
		}
	}
	if sizes == nil {
		return "# size: {N: ...}  names for the problem's sizes"
	}
	return "size: {" + strings.Join(sizes, ", ") + "}  # as large as in real use"
}

// maxQuotedLaunches is how many of the source's own launches of the kernel a draft quotes.
const maxQuotedLaunches = 2

func (d *draft) launchLines() (lines []string) {
	name := d.kernel.Name[strings.LastIndex(d.kernel.Name, ":")+1:]
	for _, launch := range regexp.MustCompile(`\b`+name+`\s*(?:<[^;{}]*?>)?\s*<<<[^;]{1,200}?>>>`).FindAllString(d.source, maxQuotedLaunches) {
		lines = append(lines, "# The source has "+strings.Join(strings.FieldsFunc(launch, func(c rune) bool { return c <= ' ' || c > '~' }), " "))
	}
	if slices.Contains(d.block, blank) {
		lines = append(lines, "block: "+blank+"  # threads per block: one to three numbers")
	} else {
		lines = append(lines, "block: "+dimensionsText(d.block))
	}
	if d.limit != "" && d.block[0] != blank {
		lines = append(lines, "grid: "+d.limit+" / "+d.block[0])
	} else {
		lines = append(lines, "grid: "+blank+"  # blocks: one to three numbers, which are rounded up")
	}
	if d.kernel.DynamicShared {
		lines = append(lines, "shared_bytes: "+blank+"  # what the extern __shared__ array needs")
	}
	return lines
}

func dimensionsText(items []string) string {
	if len(items) == 1 {
		return items[0]
	}
	return "[" + strings.Join(items, ", ") + "]"
}

func (d *draft) parameterLines() []string {
	if d.parameters == nil {
		return []string{"# params: {...}  the values to try"}
	}
	lines, defaults := []string{"params:"}, []string(nil)
	for _, p := range d.parameters {
		sorted := slices.SortedStableFunc(slices.Values(p.values), func(a, b string) int { return cmp.Compare(parseLiteral(a).Int, parseLiteral(b).Int) })
		lines = append(lines, fmt.Sprintf("  %s: [%s]  # %s", p.name, strings.Join(sorted, ", "), p.comment))
		if sorted[0] != p.values[0] {
			defaults = append(defaults, p.name+": "+p.values[0])
		}
	}
	if defaults != nil {
		lines = append(lines, "default: {"+strings.Join(defaults, ", ")+"}")
	}
	return lines
}
