package sacct

import (
	"errors"
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"sync"
)

// maxNodes is more than any one job has had. It keeps a short range from filling the memory.
const maxNodes = 20_000

var (
	// nodeList takes milliseconds to compile, which every command would pay at its start.
	nodeList = sync.OnceValue(func() *regexp.Regexp {
		return regexp.MustCompile(`^(?:[\w.-]|\[[\d,-]+\]){1,255}(?:,(?:[\w.-]|\[[\d,-]+\]){1,255})*$`)
	})
	nodeGroup = regexp.MustCompile(`(?:[^,\[]|\[[^\]]*\])+`)

	errTooManyNodes = fmt.Errorf("has more than %d nodes", maxNodes)
)

// expandNodes lists the nodes of one of Slurm's host lists, such as gpu[01-03,07],rack[1-2]n[1-4].
func expandNodes(list string) (nodes []string, err error) {
	if !nodeList().MatchString(list) {
		return nil, errors.New("is not a list of nodes such as gpu[01-04,07]")
	}
	for _, group := range nodeGroup.FindAllString(list, -1) {
		names := []string{""}
		for group != "" {
			var text, ranges string
			text, group, _ = strings.Cut(group, "[")
			ranges, group, _ = strings.Cut(group, "]")
			numbers, err := expandRanges(ranges)
			if err != nil {
				return nil, err
			}
			if len(nodes)+len(names)*len(numbers) > maxNodes {
				return nil, errTooManyNodes
			}
			longer := make([]string, 0, len(names)*len(numbers))
			for _, name := range names {
				for _, number := range numbers {
					longer = append(longer, name+text+number)
				}
			}
			names = longer
		}
		nodes = append(nodes, names...)
	}
	return nodes, nil
}

// expandRanges lists the numbers of a text such as 08-10,12, each as wide as the start of its range. An empty text gives
// one empty string.
func expandRanges(ranges string) (numbers []string, err error) {
	if ranges == "" {
		return []string{""}, nil
	}
	for part := range strings.SplitSeq(ranges, ",") {
		from, to, isRange := strings.Cut(part, "-")
		if !isRange {
			to = from
		}
		first, firstErr := strconv.ParseUint(from, 10, 32)
		last, lastErr := strconv.ParseUint(to, 10, 32)
		if firstErr != nil || lastErr != nil || last < first || len(from) > len("4294967295") {
			return nil, fmt.Errorf("has the bad range %.30q", part)
		}
		if uint64(len(numbers))+last-first >= maxNodes {
			return nil, errTooManyNodes
		}
		for n := first; n <= last; n++ {
			numbers = append(numbers, fmt.Sprintf("%0*d", len(from), n))
		}
	}
	return numbers, nil
}
