package main

import (
	"cmp"
	"os"
	"time"

	"github.com/gpudyno/gpudyno/internal/hub"
	"github.com/gpudyno/gpudyno/internal/lake"
	"github.com/spf13/pflag"
)

// addLakeFlags adds the flags of `serve` for the data of all sites.
func addLakeFlags(flags *pflag.FlagSet, options *hub.Options) {
	flags.StringVar(&options.Lake.URL, "lake", "", "copy the tables to this `URL`, s3://BUCKET/FOLDER, with the credentials and endpoint in the AWS_ variables (default $GPUDYNO_LAKE)")
	flags.StringVar(&options.Lake.Site, "lake-site", "", "`name` of this site in the lake (default: that of --site)")
	flags.DurationVar(&options.Lake.Every, "lake-every", 5*time.Minute, "time between updates of the lake")
	flags.DurationVar(&options.Lake.Grace, "lake-grace", time.Hour, "how long a replaced file stays in the lake, for the queries that still read it")
	flags.StringVar(&options.Trino, "trino", "", "`URL` of a Trino that reads the lake, for --all-sites (default $GPUDYNO_TRINO; use that for a URL with a password)")
}

// readLakeOptions completes those options from the environment, and checks them.
func readLakeOptions(options *hub.Options) error {
	options.Lake.URL, options.Lake.Store = cmp.Or(options.Lake.URL, os.Getenv("GPUDYNO_LAKE")), lake.StoreFromEnvironment(os.Getenv)
	options.Trino = cmp.Or(options.Trino, os.Getenv("GPUDYNO_TRINO"))
	return options.Lake.Validate()
}
