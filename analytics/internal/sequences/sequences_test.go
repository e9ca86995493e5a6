package sequences

import (
	"math"
	"testing"
	"unicode"

	"github.com/google/go-cmp/cmp"
)

func TestSizeClassesAreQuartersOfADoubling(t *testing.T) {
	for blocks := 1.0; blocks < 1e12; blocks = math.Ceil(blocks * 1.013) {
		if got, want := SizeClass(blocks), uint16(math.Round(4*math.Log2(blocks))); got != want {
			t.Fatalf("%v blocks are in class %d, want %d", blocks, got, want)
		}
	}
}

// find reads a stream with a letter for each op. Small letters are fusable, and M is a matrix product.
func find(stream string, limits Limits) map[string]int {
	finder := NewFinder(limits, 1000)
	finder.AddStream("H100", len(stream), func(i int) Op {
		name := rune(stream[i])
		return Op{StartNS: int64(i), DurationNS: 1, ID: int32(i), Name: name, Fusable: unicode.IsLower(name), Matrix: name == 'M'}
	})
	repeats := map[string]int{}
	for _, sequence := range finder.Sequences() {
		names := ""
		for _, kernel := range sequence.Kernels {
			names += string(kernel.Name)
		}
		repeats[names] = sequence.Repeats
	}
	return repeats
}

func TestFindsRepeatedChains(t *testing.T) {
	for name, test := range map[string]struct {
		stream string
		want   map[string]int
	}{
		"with the op before them":            {"XabXabXab", map[string]int{"Xab": 3}},
		"without one that varies":            {"XabYabZab", map[string]int{"ab": 3}},
		"one kernel only after a product":    {"MaXbMaXb", map[string]int{"Ma": 2}},
		"not what runs once":                 {"XabXcdXab", map[string]int{"Xab": 2}},
		"a loop within a chain that is long": {"abcabcabcabcabc", map[string]int{"abc": 5}},
	} {
		if diff := cmp.Diff(test.want, find(test.stream, Limits{MinRepeats: 2, MaxChain: 8, MaxSequences: 10})); diff != "" {
			t.Errorf("%s: %s", name, diff)
		}
	}
}
