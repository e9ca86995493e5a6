package importer_test

import (
	"fmt"
	"testing"

	"github.com/gpudyno/gpudyno/collector/importer"
	"github.com/gpudyno/gpudyno/internal/doctest"
	"github.com/gpudyno/gpudyno/internal/hubtest"
	"github.com/gpudyno/gpudyno/schemas"
)

// A new format needs a small example here. The test also shows that its signature takes no other format's file.
func TestEveryFormatIsDetectedAndStoredOnce(t *testing.T) {
	examples := map[string]string{
		"xla":           xlaTrace,
		"pytorch":       mergedTrace,
		"nsys":          string(nsysExport(t)),
		"smi":           indexedLog.whole(),
		"sacct":         "JobID|User|Start|End|NodeList|AllocTRES\n7|ann|1772359200|1772362800|gpu01|gres/gpu=1\n",
		"prometheus":    answer(dcgmSeries("GPU_UTIL", "a", 0, "", 0, 30, 50, 50)),
		"smi_processes": processLog,
		"kernel_tuner":  cache,
		"triton":        tritonCache,
		"t4":            t4Seed,
	}
	c := hubtest.Open(t)
	for _, format := range importer.Formats() {
		example, found := examples[format.Name]
		if !found {
			t.Fatalf("the format %s has no example", format.Name)
		}
		first := mustImport(t, c, "first", example, importer.Options{Run: format.Name})
		again := mustImport(t, c, "again", example, importer.Options{Run: format.Name})
		if first.Status != schemas.SourceStored || again.Status != schemas.SourceDuplicate {
			t.Errorf("%s: the first import is %s, and the second %s", format.Name, first.Status, again.Status)
		}
		rows, err := c.SQL(t.Context(), schemas.Query{SQL: fmt.Sprintf("SELECT kind FROM sources WHERE source_id = '%s'", first.SourceID)})
		hubtest.Must(t, err)
		if kind := rows.Rows[0][0].String(); kind != format.Name {
			t.Errorf("the example of %s was read as %s", format.Name, kind)
		}
	}
}

func TestReferenceListsTheFormats(t *testing.T) {
	table := "| Format | `kind` in `sources` |\n|---|---|\n"
	for _, format := range importer.Formats() {
		table += fmt.Sprintf("| %s | `%s` |\n", format.Description, format.Name)
	}
	doctest.Generated(t, "../../docs/reference/formats.md", "formats", table)
}
