package stacks

import (
	"path"
	"regexp"
	"slices"
	"strings"
)

// trainerLoop matches, as "FILE FUNCTION", the function to which a program hands its whole loop, such as Lightning's Trainer.fit.
var trainerLoop = regexp.MustCompile(`/(\w*trainer\w*|learner|runner|engine/engine)\.py (\w+\.)?(fit|train|validate|test|evaluate|predict|run)$`)

// trainerAfter returns the position of the trainer that the user's line at a position calls, or -1.
func (t *Tree) trainerAfter(numbers []int32, line int) int {
	for i := line + 1; line >= 0 && i < len(numbers) && t.frames[numbers[i]].Kind != Own; i++ {
		if t.traitsOf(&t.frames[numbers[i]]).trainer {
			return i
		}
	}
	return -1
}

// partOfTrainer names the function that says what a trainer is doing, and returns its position. trainer is the trainer's position.
func (t *Tree) partOfTrainer(numbers []int32, trainer int) (name string, at int) {
	numbers = numbers[trainer:]
	library, _, _ := strings.Cut(t.frames[numbers[0]].shortFile(), "/")
	// Lightning runs the whole step inside the optimizer's, so the optimizer counts only after the trainer's last frame.
	last := t.innermost(numbers, func(f *Frame) bool { return strings.HasPrefix(f.shortFile(), library+"/") })
	for i, number := range numbers {
		f := &t.frames[number]
		if f.module() != "" {
			return f.module() + ".forward", trainer + i
		}
		if strings.HasPrefix(f.shortFile(), "torch/") && strings.HasSuffix(f.Function, "backward") ||
			i > last && t.traitsOf(f).framework == Optimizing && !t.traitsOf(f).plumbing && !strings.Contains(f.Function, "_use_grad") {
			return f.qualifiedName(), trainer + i
		}
	}
	for i, number := range slices.Backward(numbers[:last+1]) {
		if f := &t.frames[number]; strings.HasPrefix(f.shortFile(), library+"/") && !t.traitsOf(f).plumbing {
			return f.qualifiedName(), trainer + i
		}
	}
	return t.frames[numbers[0]].qualifiedName(), trainer
}

// qualifiedName gives a function with its class, or else with its Python module. A nested function is named by the outer one.
func (f Frame) qualifiedName() string {
	name, _, _ := strings.Cut(f.Function, ".<locals>")
	if f.File == "" || strings.Contains(name, ".") {
		return name
	}
	return strings.TrimSuffix(path.Base(f.shortFile()), ".py") + "." + name
}
