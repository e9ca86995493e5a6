package importer

import (
	"context"

	"github.com/gpudyno/gpudyno/client"
	"github.com/gpudyno/gpudyno/collector"
	"github.com/gpudyno/gpudyno/schemas"
)

// The tests need a hub, which imports this package, so they are outside of it.

const StartBytes = startBytes

var SettingInName = settingInName

func Detect(ctx context.Context, file File, hub *client.Client, source *collector.Source) (schemas.Source, error) {
	r := &reading{File: file, hub: hub, source: source}
	err := r.read(ctx)
	return r.about, err
}
