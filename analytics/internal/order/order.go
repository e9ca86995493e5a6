// Package order sorts and selects faster than package slices does for what a timeline holds: long lists that are nearly
// in order already.
package order

import (
	"math/rand/v2"
	"sort"
)

// ByTime sorts indexes by their times, and then by themselves. It is a merge sort that moves only what is out of place.
func ByTime(indexes []int32, timeOf func(int32) int64) {
	(&sorter{timeOf: timeOf}).sort(indexes)
}

type sorter struct {
	timeOf func(int32) int64
	buffer []int32
}

type key struct {
	ns    int64
	index int32
}

func (k key) before(other key) bool {
	return k.ns < other.ns || k.ns == other.ns && k.index < other.index
}

func (s *sorter) key(index int32) key { return key{s.timeOf(index), index} }

// maxInserted is the longest list that is sorted by insertion.
const maxInserted = 32

func (s *sorter) sort(list []int32) {
	if len(list) <= maxInserted {
		s.insert(list)
		return
	}
	middle := len(list) / 2
	s.sort(list[:middle])
	s.sort(list[middle:])
	if right := s.key(list[middle]); right.before(s.key(list[middle-1])) {
		first := sort.Search(middle, func(n int) bool { return right.before(s.key(list[n])) })
		s.merge(list[first:], middle-first)
	}
}

func (s *sorter) insert(list []int32) {
	var keys [maxInserted]key
	for n, index := range list {
		k := s.key(index)
		for ; n > 0 && k.before(keys[n-1]); n-- {
			keys[n], list[n] = keys[n-1], list[n-1]
		}
		keys[n], list[n] = k, index
	}
}

// merge merges list[:middle] and list[middle:], which are sorted and not empty.
func (s *sorter) merge(list []int32, middle int) {
	s.buffer = append(s.buffer[:0], list[:middle]...)
	left, right := s.buffer, list[middle:]
	leftKey, rightKey := s.key(left[0]), s.key(right[0])
	for n := 0; ; n++ {
		if leftKey.before(rightKey) {
			if list[n], left = left[0], left[1:]; len(left) == 0 {
				return
			}
			leftKey = s.key(left[0])
		} else {
			if list[n], right = right[0], right[1:]; len(right) == 0 {
				copy(list[n+1:], left)
				return
			}
			rightKey = s.key(right[0])
		}
	}
}

// Groups divides the indexes below count by their groups, and keeps their order. It leaves out those with a negative
// group. Counting first takes a fifth of the memory that appending would.
func Groups(count int, groupOf func(int32) int32) [][]int32 {
	var sizes []int
	for i := range int32(count) {
		if group := int(groupOf(i)); group >= len(sizes) {
			sizes = append(append(sizes, make([]int, group-len(sizes))...), 1)
		} else if group >= 0 {
			sizes[group]++
		}
	}
	groups := make([][]int32, len(sizes))
	for group, size := range sizes {
		groups[group] = make([]int32, 0, size)
	}
	for i := range int32(count) {
		if group := groupOf(i); group >= 0 {
			groups[group] = append(groups[group], i)
		}
	}
	return groups
}

// Nth returns the value that values[n] would have if values were sorted. It reorders values.
func Nth(values []int64, n int) int64 {
	for {
		// A random pivot keeps any order of the values from being slow.
		pivot := values[rand.IntN(len(values))]
		below := moveToFront(values, func(v int64) bool { return v < pivot })
		if n < below {
			values = values[:below]
			continue
		}
		upTo := below + moveToFront(values[below:], func(v int64) bool { return v == pivot })
		if n < upTo {
			return pivot
		}
		values, n = values[upTo:], n-upTo
	}
}

// moveToFront moves the wanted values before the others, and returns their number.
func moveToFront(values []int64, wanted func(int64) bool) (count int) {
	for i, v := range values {
		values[i], values[count] = values[count], v
		if wanted(v) {
			count++
		}
	}
	return count
}
