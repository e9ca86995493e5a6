package lake

import (
	"maps"
	"slices"

	"github.com/gpudyno/gpudyno/ingest"
)

const (
	// targetBytes is the size from which a file is not merged with others. A file is written again when any of its parts
	// expires, so larger files would cost more uploads.
	targetBytes = 128 << 20
	// maxSmallFiles is how many smaller files a group may have while it still grows. After that it has one.
	maxSmallFiles = 8
)

// part is a set of rows. Its id changes whenever the rows do.
type part struct {
	id string
	// Only the parts of one group share a file. growing is set if the group will get more parts.
	group   string
	growing bool
	// A part is a file of the archive, or else the result of query in the round's transaction.
	archived ingest.ArchiveFile
	query    string
}

// plan returns the files that stay, and the parts of each new file. Between them, they have every part exactly once.
func plan(parts []part, files []file) (kept []file, fresh [][]part) {
	type group struct {
		parts []part
		files []file
	}
	groups, byID := map[string]*group{}, map[string]part{}
	for _, p := range parts {
		if groups[p.group] == nil {
			groups[p.group] = &group{}
		}
		groups[p.group].parts, byID[p.id] = append(groups[p.group].parts, p), p
	}
	isGone := func(id string) bool { return byID[id].id == "" }
	for _, f := range files {
		if len(f.Parts) > 0 && !slices.ContainsFunc(f.Parts, isGone) {
			g := groups[byID[f.Parts[0]].group]
			g.files = append(g.files, f)
		}
	}
	isSmall := func(f file) bool {
		var bytes int64
		for _, id := range f.Parts {
			bytes += byID[id].archived.Bytes
		}
		return bytes < targetBytes
	}
	for _, name := range slices.Sorted(maps.Keys(groups)) {
		g, allowed := groups[name], 1
		if g.parts[0].growing {
			allowed = maxSmallFiles
		}
		large := slices.DeleteFunc(slices.Clone(g.files), isSmall)
		if small := len(g.files) - len(large); small+min(1, len(partsOutside(g.files, g.parts))) > allowed {
			g.files = large
		}
		kept, fresh = append(kept, g.files...), append(fresh, pack(partsOutside(g.files, g.parts))...)
	}
	return kept, fresh
}

// partsOutside returns the parts that none of the files has.
func partsOutside(files []file, parts []part) []part {
	inside := map[string]bool{}
	for _, f := range files {
		for _, id := range f.Parts {
			inside[id] = true
		}
	}
	return slices.DeleteFunc(slices.Clone(parts), func(p part) bool { return inside[p.id] })
}

// pack divides parts into files in their order. All but the last file reach targetBytes.
func pack(parts []part) (files [][]part) {
	bytes := int64(targetBytes)
	for _, p := range parts {
		if bytes >= targetBytes {
			files, bytes = append(files, nil), 0
		}
		files[len(files)-1], bytes = append(files[len(files)-1], p), bytes+p.archived.Bytes
	}
	return files
}
