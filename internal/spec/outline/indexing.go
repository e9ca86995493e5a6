package outline

import (
	"regexp"
	"slices"
	"strings"
)

// AnyWidth is the BlockWidth of an axis along which a kernel reads its block's size from blockDim.
const AnyWidth = "blockDim"

var (
	castPattern      = regexp.MustCompile(`\( (?:unsigned |long |int |size_t |u?int\d+_t )+\) `)
	blockNamePattern = regexp.MustCompile(`(?i)block|thread`)
)

// text returns the kernel's tokens with a space after each, and without casts to integers.
func (k Kernel) text() string { return castPattern.ReplaceAllString(k.body.String()+" ", "") }

// BlockWidth returns what the kernel's code shows to be the threads per block along an axis: a name, a number or
// AnyWidth. It returns "" if the code does not show that.
func (k Kernel) BlockWidth(axis int) string {
	letter, text := "xyz"[axis:axis+1], k.text()
	block, thread := `blockIdx \. `+letter, `threadIdx \. `+letter
	usesThread := strings.Contains(text, "threadIdx . "+letter)
	// In blockIdx.x * width * items + threadIdx.x, only the names tell which factor is the width.
	offset := `(?:` + block + ` \* (\w+(?: \* \w+)*)|(\w+) \* ` + block + `)`
	index := regexp.MustCompile(`[=(\[] ` + offset + ` \+ ` + thread + ` [;)\],]|[=(\[] ` + thread + ` \+ ` + offset + ` [;)\],]`).FindStringSubmatch(text)
	var factors []string
	if index != nil {
		factors = strings.Split(strings.Join(index[1:], ""), " * ")
	}
	if len(factors) > 1 {
		factors = slices.DeleteFunc(factors, func(name string) bool { return !blockNamePattern.MatchString(name) })
	}
	switch usesWidth := strings.Contains(text, "blockDim . "+letter); {
	case axis > 0 && !usesThread:
		return "1"
	case usesWidth && k.maxThreads == "" && strings.Count(text, "__shared__") == strings.Count(text, "extern __shared__"):
		return AnyWidth
	case axis == 0 && !strings.Contains(text, "threadIdx . y") && k.maxThreads != "":
		return k.maxThreads
	// A kernel that also uses threadIdx in a loop's start may cover a tile that is wider than its block.
	case !usesWidth && len(factors) == 1 && !regexp.MustCompile(`for \( [^;]*`+thread).MatchString(text):
		return factors[0]
	}
	return ""
}

var threadNumberPattern = regexp.MustCompile(`(\w+) = (?:(?:blockIdx \. x \* (?:\w+|blockDim \. x)|(?:\w+|blockDim \. x) \* blockIdx \. x) \+ threadIdx \. x|` +
	`threadIdx \. x \+ (?:blockIdx \. x \* (?:\w+|blockDim \. x)|(?:\w+|blockDim \. x) \* blockIdx \. x)) ;`)

// Elementwise recognizes a kernel that numbers its threads along x and stops at a limit, as in
//
//	int i = blockIdx.x * blockDim.x + threadIdx.x; if (i < n) y[i] = *scale * x[i];
//
// It returns the limit's name, or "" for any other kernel. lengths has the length of each buffer that the kernel
// touches only at i, or only at its first element.
func (k Kernel) Elementwise() (limit string, lengths map[string]string) {
	text := k.text()
	number := threadNumberPattern.FindStringSubmatch(text)
	if number == nil || k.Axes > 1 || strings.Count(text, "blockIdx") > 1 || k.BlockWidth(0) == "" ||
		strings.Contains(number[0], "blockDim") == (k.BlockWidth(0) != AnyWidth && k.maxThreads == "") {
		return "", nil
	}
	i := number[1]
	text = strings.NewReplacer(number[0], ";", " "+i+" + = blockDim . x * gridDim . x )", " )", " "+i+" + = gridDim . x * blockDim . x )", " )").Replace(text)
	guards := regexp.MustCompile(`(?:if \(|;) `+i+` < (\w+) [;)]|if \( `+i+` >= (\w+) \) (?:\{ )?return`).FindAllStringSubmatch(text, -1)
	if len(guards) != 1 || strings.Contains(text, " else ") && guards[0][1] != "" {
		return "", nil
	}
	limit = guards[0][1] + guards[0][2]
	changed := regexp.MustCompile(`\b(` + i + `|` + limit + `) (([-+*/%&|^]|< <|>) )?(>?=|\+ \+|- -) |(\+ \+|- -) (` + i + `|` + limit + `) `)
	if changed.MatchString(strings.Replace(text, guards[0][0], "", 1)) {
		return "", nil
	}
	lengths, text = map[string]string{}, strings.NewReplacer(". ", ".", "-> ", "->").Replace(text) // a member may have a buffer's name
	for _, v := range k.Parameters {
		count := func(pattern string) int {
			return len(regexp.MustCompile(strings.ReplaceAll(pattern, "NAME", regexp.QuoteMeta(v.Name))).FindAllString(" "+strings.ReplaceAll(text, " ", "  "), -1))
		}
		switch uses := count(` NAME `); {
		case uses == 0 || count(`&  NAME `) > 0:
		case uses == count(` NAME  \[  `+i+`  \]`):
			lengths[v.Name] = limit
		case uses == count(` \*  NAME | NAME  \[  0  \]`) && count(` NAME  \[`) == count(` NAME  \[  0  \]`) && count(` NAME  \+  \+`) == 0:
			lengths[v.Name] = "1"
		}
	}
	return limit, lengths
}
