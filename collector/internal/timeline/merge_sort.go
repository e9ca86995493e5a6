package timeline

// mergeSort sorts ids by merging the runs that are in order already, and returns them in the same slice or a new one. A
// trace lists a thread's ops in a few such runs, which slices.SortFunc does not take advantage of.
func mergeSort(ids []int32, compare func(x, y int32) int) []int32 {
	var runs [][]int32
	start := 0
	for end := 1; end <= len(ids); end++ {
		if end == len(ids) || compare(ids[end-1], ids[end]) > 0 {
			runs, start = append(runs, ids[start:end]), end
		}
	}
	for spare := make([]int32, len(ids)); len(runs) > 1; ids, spare = spare, ids {
		free, merged := spare, runs[:0]
		for i := 0; i < len(runs); i += 2 {
			var second []int32
			if i+1 < len(runs) {
				second = runs[i+1]
			}
			run := appendMerged(free[:0], runs[i], second, compare)
			free, merged = free[len(run):], append(merged, run)
		}
		runs = merged
	}
	return ids
}

func appendMerged(to, first, second []int32, compare func(x, y int32) int) []int32 {
	for len(first) > 0 && len(second) > 0 {
		if compare(first[0], second[0]) <= 0 {
			to, first = append(to, first[0]), first[1:]
		} else {
			to, second = append(to, second[0]), second[1:]
		}
	}
	return append(append(to, first...), second...)
}
