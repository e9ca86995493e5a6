package chunked

import "testing"

func TestListKeepsValuesAcrossChunks(t *testing.T) {
	const n = 2*chunkLen + 1
	var list List[int]
	for i := range n {
		list.Add(i)
	}
	if list.Len() != n {
		t.Fatalf("Len() = %d, want %d", list.Len(), n)
	}
	for i := range n {
		if got := *list.At(i); got != i {
			t.Fatalf("At(%d) = %d", i, got)
		}
	}
}
