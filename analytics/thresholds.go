package analytics

import (
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"
)

// minSavingPct is the one threshold that no file holds. Two profiles of one program differ by about as much.
const (
	minSavingPct        = "min_saving_pct"
	defaultMinSavingPct = 3
)

func builtInThresholds() map[string]float64 {
	all := map[string]float64{minSavingPct: defaultMinSavingPct}
	for _, r := range library() {
		maps.Copy(all, r.defaults)
	}
	return all
}

// setThresholds adds the thresholds of a user's rules to ours, and then sets some.
func (s *snapshot) setThresholds(own []relation, set map[string]float64) error {
	for _, rule := range own {
		for name, value := range rule.defaults {
			if known, taken := s.thresholds[name]; taken && known != value || slices.Contains(scopeParameters, name) || name == "since_ns" || name == "until_ns" {
				return refuse("rule %s: $%s has another value elsewhere; choose another name", rule.name, name)
			}
			s.thresholds[name] = value
		}
	}
	for name, value := range set {
		if _, known := s.thresholds[name]; !known {
			var list []string
			for _, name := range slices.Sorted(maps.Keys(s.thresholds)) {
				list = append(list, fmt.Sprint(name, "=", s.thresholds[name]))
			}
			return refuse("no threshold is called %q; these are: %s", name, strings.Join(list, ", "))
		}
		s.thresholds[name] = value
	}
	for name, value := range s.thresholds {
		if !(value >= 0 && value < math.MaxInt64>>8) {
			return refuse("threshold %s is %v; it must be from 0 to 3e16", name, value)
		}
		s.given.setNumber(name, value)
	}
	return nil
}
