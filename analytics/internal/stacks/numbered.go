package stacks

import (
	"regexp"
	"strings"
)

const (
	// minNumberedNames is the fewest names that are merged. Fewer can be told apart in a list.
	minNumberedNames = 10
	// maxRecurringNames is more than a model has layers.
	maxRecurringNames = 200
)

var (
	// wordWithID matches a UUID, or a word with a digit.
	wordWithID   = regexp.MustCompile(`[[:xdigit:]]{8}(-[[:xdigit:]]{4}){3}-[[:xdigit:]]{12}|[A-Za-z]*\d[A-Za-z\d]*`)
	numberedWord = regexp.MustCompile(`^[A-Za-z]*[G-Zg-z][A-Za-z]*\d+$`)
)

// withoutIDs turns "request 1234" into "request *", and "batch7" into "batch*".
func withoutIDs(name string) string {
	return wordWithID.ReplaceAllStringFunc(name, func(word string) string {
		if numberedWord.MatchString(word) {
			return strings.TrimRight(word, "0123456789") + "*"
		}
		return "*"
	})
}

// MergeNumbered gives one frame to the user's ranges whose names differ only in an id, as "request 1234" does, because they
// are one place in the code. Names that recur throughout, such as "layer 3", stay apart. It reports whether it merged any.
func (t *Tree) MergeNumbered(threads [][]Range) (merged bool) {
	type use struct {
		startNS, endNS int64
		count          int
	}
	include := func(u *use, startNS, endNS int64) {
		if u.count++; u.count == 1 {
			u.startNS, u.endNS = startNS, endNS
		}
		u.startNS, u.endNS = min(u.startNS, startNS), max(u.endNS, endNS)
	}
	uses := make([]use, len(t.frames))
	for _, ranges := range threads {
		for _, r := range ranges {
			include(&uses[r.Frame], r.StartNS, r.EndNS)
		}
	}
	var patterns []string
	framesOf, replacements := map[string][]int32{}, map[int32]int32{}
	for number, u := range uses {
		if f := &t.frames[number]; f.Kind == OwnRange && u.count > 0 {
			pattern := withoutIDs(f.Function)
			if framesOf[pattern] = append(framesOf[pattern], int32(number)); len(framesOf[pattern]) == minNumberedNames {
				patterns = append(patterns, pattern)
			}
		}
	}
	for _, pattern := range patterns {
		frames, all, recurring := framesOf[pattern], use{}, 0
		for _, number := range frames {
			include(&all, uses[number].startNS, uses[number].endNS)
		}
		for _, number := range frames {
			if u := uses[number]; u.count > 1 && u.endNS-u.startNS >= (all.endNS-all.startNS)/2 {
				recurring++
			}
		}
		if 2*recurring < len(frames) || len(frames) > maxRecurringNames {
			common := t.Number(Frame{Kind: OwnRange, Function: pattern})
			for _, number := range frames {
				replacements[number] = common
			}
		}
	}
	if len(replacements) == 0 {
		return false
	}
	for _, ranges := range threads {
		for i := range ranges {
			if common, found := replacements[ranges[i].Frame]; found {
				ranges[i].Frame = common
			}
		}
	}
	return true
}
