package render

import (
	"strings"

	"github.com/gpudyno/gpudyno/internal/units"
	"github.com/gpudyno/gpudyno/schemas"
)

// SiteAges says in one line how fresh each site's part of an answer is.
func SiteAges(sites []schemas.SiteAge) string {
	ages := make([]string, len(sites))
	for i, site := range sites {
		ages[i] = site.Site + " " + units.Span(site.LagS)
	}
	return "age of each site's rows: " + strings.Join(ages, ", ")
}
