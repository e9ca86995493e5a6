package store

import (
	"strings"

	"github.com/gpudyno/gpudyno/internal/direct"
)

// VisibleRows returns a query for the visible rows of some archive files of one table. The files may be of different
// formats. A column that none of them has is missing from the result.
func VisibleRows(paths []string) string {
	quoted := make([]string, len(paths))
	for i, path := range paths {
		quoted[i] = direct.Quote(path)
	}
	return "SELECT " + sourceColumns + ", e.* EXCLUDE (run, run_id, source_id, host, rank) FROM read_parquet([" +
		strings.Join(quoted, ", ") + "], hive_partitioning = false, union_by_name = true)" + joinSources
}
