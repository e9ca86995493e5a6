package timeline

import (
	"cmp"
	"slices"
	"testing"

	"pgregory.net/rapid"
)

func TestMergeSortAgreesWithSort(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		ids := rapid.SliceOf(rapid.Int32Range(0, 50)).Draw(t, "ids")
		want := slices.Sorted(slices.Values(ids))
		if got := mergeSort(ids, cmp.Compare); !slices.Equal(got, want) {
			t.Fatalf("got %v, want %v", got, want)
		}
	})
}
