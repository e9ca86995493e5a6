package dcgm

import (
	"fmt"
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/gpudyno/gpudyno/internal/doctest"
	"github.com/gpudyno/gpudyno/schemas"
)

// columnsSet lists the columns of a row that have a number.
func columnsSet[T schemas.Event](row T) (names []string) {
	for field, value := range reflect.ValueOf(row).Fields() {
		if value.Kind() == reflect.Struct && value.FieldByName("Valid").IsValid() && value.FieldByName("Valid").Bool() {
			names = append(names, field.Tag.Get("json"))
		}
	}
	return names
}

func TestReferenceListsTheColumnOfEachMetric(t *testing.T) {
	table := "| Column of `gpu_samples` | Metric, and its other names |\n|---|---|\n"
	for f := range fieldCount {
		var s scrape
		s.set(f, 1)
		r := s.whole()
		r.complete()
		columns, where := columnsSet(sampleOf(&r, gpu{}, time.Time{})), ""
		if columns == nil {
			columns, where = columnsSet(deviceOf(&r, gpu{})), " of `devices`"
		}
		if len(columns) != 1 {
			t.Fatalf("%s goes to the columns %v", fields[f].names[0], columns)
		}
		table += fmt.Sprintf("| `%s`%s | `%s` |\n", columns[0], where, strings.Join(fields[f].names, "`, `"))
	}
	doctest.Generated(t, "../../docs/reference/prometheus.md", "metrics", table)
}
