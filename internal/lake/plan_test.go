package lake

import (
	"fmt"
	"slices"
	"testing"

	"github.com/gpudyno/gpudyno/ingest"
	"pgregory.net/rapid"
)

// apply returns the files after a round, and the bytes that it uploads.
func apply(parts []part, files []file) (after []file, uploaded int64) {
	after, fresh := plan(parts, files)
	for _, group := range fresh {
		var f file
		for _, p := range group {
			f.Parts, uploaded = append(f.Parts, p.id), uploaded+p.archived.Bytes
		}
		after = append(after, f)
	}
	return after, uploaded
}

func TestEveryPartIsInExactlyOneFile(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		var parts []part
		var files []file
		for round := range rapid.IntRange(1, 30).Draw(t, "rounds") {
			parts = slices.DeleteFunc(parts, func(part) bool { return rapid.IntRange(0, 20).Draw(t, "gone") == 20 })
			for i := range rapid.IntRange(0, 4).Draw(t, "new") {
				group, bytes := rapid.IntRange(0, 2).Draw(t, "group"), rapid.Int64Range(1, 2*targetBytes).Draw(t, "bytes")
				parts = append(parts, part{id: fmt.Sprint(round, "-", i), group: fmt.Sprint(group), growing: group == 0, archived: ingest.ArchiveFile{Bytes: bytes}})
			}
			files, _ = apply(parts, files)
			var got, want []string
			for _, f := range files {
				got = append(got, f.Parts...)
			}
			for _, p := range parts {
				want = append(want, p.id)
			}
			if slices.Sort(got); !slices.Equal(got, slices.Sorted(slices.Values(want))) {
				t.Fatalf("the files have %q, want %q", got, want)
			}
			if _, uploaded := apply(parts, files); uploaded > 0 {
				t.Fatal("a second round uploads again")
			}
		}
	})
}

func TestAWeekOfSmallFilesBecomesFew(t *testing.T) {
	const perDay, bytes = 432, 1 << 20 // a move every 200 seconds
	var parts []part
	var files []file
	for i := range 7 * perDay {
		parts = append(parts, part{id: fmt.Sprint(i), group: fmt.Sprint(i / perDay), archived: ingest.ArchiveFile{Bytes: bytes}})
		for j := range parts {
			parts[j].growing = j/perDay == i/perDay
		}
		if i%12 == 11 {
			files, _ = apply(parts, files)
		}
	}
	if most := 7*(perDay*bytes/targetBytes+1) + maxSmallFiles; len(files) > most {
		t.Errorf("%d files, want at most %d", len(files), most)
	}
}
