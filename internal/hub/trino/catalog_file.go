package trino

import (
	"cmp"

	"github.com/gpudyno/gpudyno/schemas"
)

// CatalogFile returns the properties with which Trino reads a lake through the Iceberg REST catalog at a URL.
func CatalogFile(catalogURL string, lake schemas.LakeStatus, needsToken bool) string {
	text := `connector.name=iceberg
iceberg.security=READ_ONLY
iceberg.catalog.type=rest
iceberg.rest-catalog.uri=` + catalogURL + "\n"
	if needsToken {
		text += `iceberg.rest-catalog.security=OAUTH2
iceberg.rest-catalog.oauth2.token=${ENV:GPUDYNO_TOKEN}
`
	}
	text += `fs.native-s3.enabled=true
s3.aws-access-key=${ENV:AWS_ACCESS_KEY_ID}
s3.aws-secret-key=${ENV:AWS_SECRET_ACCESS_KEY}
s3.region=` + cmp.Or(lake.Region, "us-east-1") + "\n"
	if lake.Endpoint != "" {
		text += "s3.endpoint=" + lake.Endpoint + "\ns3.path-style-access=true\n"
	}
	return text
}
