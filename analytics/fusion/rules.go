package fusion

import (
	"fmt"
	"path"
	"slices"
	"strings"
)

// applyRules marks the links that the user's rules allow or forbid.
func (d *dag) applyRules(g *Graph) error {
	for i, rule := range g.Rules {
		if err := rule.check(); err != nil {
			return flaw{"rules", i, err}
		}
		for _, pattern := range []string{rule.Producer, rule.Consumer} {
			// Rules may be shared between graphs, so only a word that could match in none is a slip.
			op, _, _ := operationNamed(pattern)
			general := op != "" || strings.ContainsAny(pattern, "*?[") || slices.Contains([]Behavior{Elementwise, Reduction, Matrix, Opaque}, Behavior(pattern))
			if !general && !slices.ContainsFunc(d.vertices, matcher(pattern)) {
				return flaw{"rules", i, fmt.Errorf("a rule names %.200q, which is no node, operation, function or behavior", pattern)}
			}
		}
		produces, consumes := matcher(rule.Producer), matcher(rule.Consumer)
		for _, s := range d.vertices {
			for _, l := range s.out {
				if l.flows && !l.allowed && !l.forbidden && produces(s) && consumes(l.to) {
					l.allowed, l.forbidden = rule.Fuse, !rule.Fuse
				}
			}
		}
	}
	return nil
}

func matcher(pattern string) func(*vertex) bool {
	op, function, _ := operationNamed(pattern)
	return func(s *vertex) bool {
		return s.Op == op && (function == "" || function == s.Function) ||
			slices.ContainsFunc([]string{s.Name, string(s.Op), s.Function, string(s.kind)}, func(word string) bool {
				matched, _ := path.Match(pattern, word) // Rule.check has refused bad patterns
				return matched || word == pattern
			})
	}
}
