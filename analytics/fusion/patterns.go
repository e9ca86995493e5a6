package fusion

import (
	"regexp"
	"slices"
	"strings"
	"sync"
)

// pattern is a well-known computation, recognized by the order of its steps.
type pattern struct {
	name string
	// call is the PyTorch call that does the whole computation, or "" if there is none.
	call string
	// steps is a regular expression over the words of pattern_steps.go. Each word is written with a space after it.
	steps string
}

// The names that findRunPatterns refers to.
const (
	layerNorm       = "layer norm"
	rmsNorm         = "RMSNorm"
	rmsNormBackward = "RMSNorm backward"
)

// Pieces that several patterns share.
const (
	activationSteps = `(relu |gelu |silu |tanh |sigmoid )`
	// divideByRootSteps divides by the root of a variance plus epsilon, and then applies a weight.
	divideByRootSteps = `shift (rsqrt b?mul |sqrt b?div )(b?mul )?`
	meanSquareSteps   = `(pow |mul )mean `
	maskSteps         = `(b?add |bias |masked_fill |where )`
	// rootBackwardSteps are the gradients of rsqrt and of mean.
	rootBackwardSteps = `pow scale mul scale `
)

// patterns lists what a group can be named after. Where two match the same steps, the earlier wins. A pattern without
// a name keeps steps that only resemble a later pattern from being named after it. docs/reference/graph.md lists them.
var patterns = []pattern{
	{layerNorm, "torch.nn.functional.layer_norm",
		`(mean b?add ` + meanSquareSteps + `|mean var |var mean |var_mean )(b?add )?` + divideByRootSteps + `(bias |add )?`},
	// The input of this mean of squares may have been centered, which makes it a variance.
	{"", "", `(mean add |badd )` + meanSquareSteps},
	{rmsNorm, "torch.nn.functional.rms_norm", meanSquareSteps + divideByRootSteps},
	{rmsNormBackward, "torch.nn.functional.rms_norm", `b?mul mul sum mul b?mul sum (add )?` + rootBackwardSteps},
	{"attention softmax", "torch.nn.functional.scaled_dot_product_attention",
		`bmm (scale )?` + maskSteps + `*(softmax |max b?add exp sum b?div )(dropout )?`},
	{"attention softmax backward", "torch.nn.functional.scaled_dot_product_attention",
		`bmm (dropout_backward )?(mul )?softmax_backward (masked_fill |where )?(scale )?`},
	{"softmax", "torch.softmax", `max b?add exp sum b?div `},
	{"GELU", `torch.nn.functional.gelu(x, approximate="tanh")`,
		`(scale )?(pow scale add scale |scale scale mul shift mul )tanh shift (scale )?mul `},
	{"GELU", "torch.nn.functional.gelu", `(scale )?scale erf shift (scale )?mul `},
	{"GELU backward", `torch.nn.functional.gelu(x, approximate="tanh")`, `mul mul tanh_backward scale scale pow scale mul add (scale add )?`},
	{"SwiGLU", "", `silu mul `},
	{"SwiGLU backward", "", `mul mul silu_backward `},
	{"GeGLU", "", `gelu mul `},
	{"GeGLU backward", "", `mul mul gelu_backward `},
	{"rotary embedding", "", `join_halves bmul add (bmul negate_half )?|(add bmul add )?bmul negate_half `},
	{"Adam update", "torch.optim.Adam or AdamW with fused=True",
		`(scale )?(lerp |scale add )scale addcmul (maximum )?sqrt scale shift addcdiv `},
	{"optimizer update", "", `(scale )?addcmul sqrt (scale )?shift addcdiv `},
	{"dropout, residual add and layer norm", "", `(bias )?dropout add layer_norm `},
	{"dropout and residual add", "", `(bias )?dropout add `},
	{"residual add and layer norm", "", `add layer_norm `},
	{"activation and dropout", "", activationSteps + `dropout `},
	{"bias and activation", "", `(addmm |bias )` + activationSteps},
	{"activation and dropout backward", "", `dropout_backward (threshold|gelu|silu|tanh|sigmoid)_backward `},
}

// patternExpressions returns the compiled steps of each pattern. \b makes a match start with a whole word.
var patternExpressions = sync.OnceValue(func() (compiled []*regexp.Regexp) {
	for _, p := range patterns {
		compiled = append(compiled, regexp.MustCompile(`\b(?:`+p.steps+`)`))
	}
	return compiled
})

// step is a node or a kernel, with the word by which patterns know it.
type step struct{ node, word string }

// match is an occurrence of a pattern.
type match struct {
	pattern
	steps []step
}

// findPatterns finds the patterns in steps that ran in the given order. No step is in two matches.
func findPatterns(steps []step) (matches []match) {
	steps = slices.DeleteFunc(slices.Clone(steps), func(s step) bool { return s.word == copyWord })
	var text []byte
	for _, s := range steps {
		text = append(text, s.word+" "...)
	}
	for i, expression := range patternExpressions() {
		for _, at := range expression.FindAllIndex(text, -1) {
			first, end := strings.Count(string(text[:at[0]]), " "), strings.Count(string(text[:at[1]]), " ")
			matches = append(matches, match{patterns[i], steps[first:end]})
			// Blank out the words, so that no later pattern matches them.
			for j := at[0]; j < at[1]; j++ {
				if text[j] != ' ' {
					text[j] = '-'
				}
			}
		}
	}
	return matches
}

// findRunPatterns finds the patterns in each sequence of a run. The backward pass of a layer norm has the steps of an
// RMSNorm's too, so those count only if the forward pass has RMSNorm and nothing like a layer norm.
func findRunPatterns(sequences [][]step) [][]match {
	matches, found := make([][]match, len(sequences)), map[string]bool{}
	for i, steps := range sequences {
		matches[i] = findPatterns(steps)
		for _, m := range matches[i] {
			found[m.name] = true
		}
	}
	if !found[rmsNorm] || found[layerNorm] || found[""] {
		for i := range matches {
			matches[i] = slices.DeleteFunc(matches[i], func(m match) bool { return m.name == rmsNormBackward })
		}
	}
	return matches
}

// nameAfter names the candidate after the pattern that makes up most of it, if there is one. Copies and conversions do
// not count, and a single step is too little to go by.
func (c *Candidate) nameAfter(steps []step, matches []match) {
	count := func(steps []step, include func(step) bool) (n int) {
		for _, s := range steps {
			if s.word != copyWord && include(s) {
				n++
			}
		}
		return n
	}
	inGroup := func(s step) bool { return slices.Contains(c.Nodes, s.node) }
	for _, m := range matches {
		shared := count(m.steps, inGroup)
		if m.name == "" || shared < 2 || 2*shared <= count(steps, inGroup) {
			continue
		}
		c.Name = new(m.name)
		// The product before attention's softmax identifies it, but is not a part of it.
		if count(m.steps, func(s step) bool { return !inGroup(s) && s.word != "bmm" }) > 0 {
			c.Name = new("part of " + m.name)
		}
		if m.call != "" {
			c.Call = new(m.call)
		}
	}
}
