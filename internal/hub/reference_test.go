package hub

import (
	"fmt"
	"strings"
	"testing"

	"github.com/getkin/kin-openapi/openapi3"
	"github.com/gpudyno/gpudyno/internal/doctest"
	"github.com/gpudyno/gpudyno/schemas"
	"github.com/prometheus/client_golang/prometheus"
)

const referencePage = "../../docs/reference/api.md"

func TestReferenceListsTheRoutes(t *testing.T) {
	spec, err := openapi3.NewLoader().LoadFromData([]byte(openAPI))
	if err != nil {
		t.Fatal(err)
	}
	table := "| Route | Lowest role | Purpose |\n|---|---|---|\n"
	table += fmt.Sprintf("| `GET /healthz` | no token | %s |\n", spec.Paths.Value("/healthz").Get.Summary)
	for _, r := range (api{}).routeTable() {
		// TestOpenAPIHasTheRoutesAndTheirRoles checks that only /charts is left out of the description.
		method, path, _ := strings.Cut(r.pattern, " ")
		if item := spec.Paths.Value(path); item != nil {
			table += fmt.Sprintf("| `%s` | %s | %s |\n", r.pattern, r.roles[0], item.GetOperation(method).Summary)
		}
	}
	doctest.Generated(t, referencePage, "routes", table)
}

func TestReferenceListsTheMetrics(t *testing.T) {
	// Every optional part of the status is set, so that every metric is exported.
	limit := schemas.Some[int64](1)
	registry := prometheus.NewRegistry()
	registry.MustRegister(statusCollector{
		Losses:   &schemas.Losses{},
		Streams:  []schemas.StreamStatus{{Name: "stream", LimitBytes: limit, Waiting: limit}},
		Tables:   []schemas.TableStatus{{Name: "table"}},
		Disk:     schemas.DiskStatus{LimitBytes: limit, DaysUntilFull: schemas.Some(1.0)},
		Replicas: []schemas.Replica{{ID: "replica"}},
		Lake:     &schemas.LakeStatus{LagS: schemas.Some(1.0)},
	})
	families, err := registry.Gather()
	if err != nil {
		t.Fatal(err)
	}
	table := "| Metric | Type | Labels | Meaning |\n|---|---|---|---|\n"
	for _, family := range families {
		var labels []string
		for _, label := range family.GetMetric()[0].GetLabel() {
			labels = append(labels, "`"+label.GetName()+"`")
		}
		table += fmt.Sprintf("| `%s` | %s | %s | %s |\n", family.GetName(), strings.ToLower(family.GetType().String()), strings.Join(labels, ", "), family.GetHelp())
	}
	doctest.Generated(t, referencePage, "metrics", table)
}

func TestReferenceListsTheSubjects(t *testing.T) {
	table := "| Subject | Lowest role |\n|---|---|\n"
	for _, events := range schemas.Tables() {
		role := schemas.RoleAdmin
		if schemas.RoleAgent.MayPublish(events) {
			role = schemas.RoleAgent
		}
		table += fmt.Sprintf("| `%s` | %s |\n", events.Subject("SITE"), role)
	}
	doctest.Generated(t, referencePage, "subjects", table)
}
