package main

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/gpudyno/gpudyno/client"
	"github.com/gpudyno/gpudyno/collector/importer"
	"github.com/gpudyno/gpudyno/internal/render"
	"github.com/gpudyno/gpudyno/schemas"
	"github.com/spf13/cobra"
)

// usageFlags are the flags of usage that need parsing.
type usageFlags struct {
	by, month, from, to, zone string
	since                     time.Duration
	prices                    []string
}

func (a *app) usageCommand() *cobra.Command {
	var request schemas.UsageRequest
	var f usageFlags
	var zone *time.Location
	command := &cobra.Command{
		Use:   "usage",
		Short: "Sum up who had the GPUs, how much they used them, and what that costs",
		Long: "Sum up the GPU-hours that were allocated, used and never allocated, with their energy and cost.\n" +
			"The hours used are those allocated, times the utilization. Time without samples is shown, and never filled in.",
		Example: "  gpudyno usage\n  gpudyno usage --month last --by account --price h100=3,a100=1.8 --kwh-price 0.25\n" +
			"  gpudyno usage --from 2026-01-01 --to 2026-04-01 --account physics --format csv",
		Args: cobra.NoArgs,
		PreRunE: func(command *cobra.Command, _ []string) (err error) {
			request.KWhPrice.Valid = command.Flags().Changed("kwh-price")
			zone, err = f.parse(&request, time.Now())
			return err
		},
		RunE: a.connected(func(ctx context.Context, hub *client.Client, _ []string) error {
			usage, err := hub.Usage(ctx, request)
			if err != nil {
				return err
			}
			usage.From, usage.To = usage.From.In(zone), usage.To.In(zone)
			if request.AllSites {
				a.log.Info(render.SiteAges(usage.Sites))
			}
			for _, note := range usage.Notes {
				if a.format != render.FormatTable {
					a.log.Warn(note.Text)
				}
			}
			return render.Usage(a.stdout, a.format, usage)
		}),
	}
	flags := command.Flags()
	flags.StringVar(&f.by, "by", string(schemas.ByUser), "`kind` of row: user, account, partition, model, host or, with --all-sites, site")
	flags.BoolVar(&request.AllSites, "all-sites", false, "count every site of the lake, through Trino")
	flags.StringVar(&f.month, "month", "", "the `month`, such as 2026-03, this or last (default: this)")
	flags.StringVar(&f.from, "from", "", "start of the window instead of a month: a date, or a `time` such as '2026-03-01 14:00'")
	flags.StringVar(&f.to, "to", "", "end of the window, a `time` as for --from; a date stands for the start of that day (default: now)")
	flags.Var((*days)(&f.since), "since", "use the window that ends now and is this long, such as 7d")
	flags.StringVar(&f.zone, "timezone", "Local", "time `zone` of the month or window, such as UTC, Europe/Berlin or +02:00")
	flags.StringVar(&request.User, "user", "", "count only the jobs of the user of this `name`")
	flags.StringVar(&request.Account, "account", "", "count only the jobs of the account or namespace of this `name`")
	flags.StringArrayVar(&f.prices, "price", nil, "`price` of an allocated GPU-hour, such as 2.5, or by model, such as h100=3,a100=1.8; may be repeated")
	flags.Float64Var(&request.KWhPrice.V, "kwh-price", 0, "`price` of a kWh")
	command.MarkFlagsMutuallyExclusive("month", "from", "since")
	command.MarkFlagsMutuallyExclusive("month", "to", "since")
	return command
}

// parse completes a request, and returns the zone in which the user gave its window.
func (f usageFlags) parse(request *schemas.UsageRequest, now time.Time) (zone *time.Location, err error) {
	request.By, request.Price = schemas.UsageGrouping(strings.ToLower(f.by)), strings.Join(f.prices, ", ")
	if !slices.Contains(schemas.UsageGroupings(), request.By) && (request.By != schemas.BySite || !request.AllSites) {
		return nil, errUsage("--by must be user, account, partition, model, host or, with --all-sites, site")
	}
	if zone, err = importer.ParseZone(f.zone); err != nil {
		return nil, errUsage("--timezone " + err.Error())
	}
	switch {
	case f.since < 0:
		return nil, errUsage("--since must be a positive duration, such as 7d")
	case f.since > 0:
		request.From = now.Add(-f.since)
	case f.from != "":
		var toErr error
		request.From, err = parseUsageTime("--from", f.from, zone)
		request.To, toErr = parseUsageTime("--to", f.to, zone)
		err = cmp.Or(err, toErr)
	case f.to != "":
		return nil, errUsage("--to needs --from")
	default:
		if request.From, request.To, err = schemas.ParseMonth(cmp.Or(f.month, "this"), now.In(zone)); err != nil {
			err = errUsage("--month " + err.Error())
		}
	}
	// The hub's local zone may differ from this host's, which has no name to send.
	if request.Zone = zone; zone == time.Local {
		_, offset := request.From.In(zone).Zone()
		request.Zone = time.FixedZone(request.From.In(zone).Format("-07:00"), offset)
	}
	return zone, err
}

// parseUsageTime returns the zero time for an empty text. flag is for the error message.
func parseUsageTime(flag, text string, zone *time.Location) (time.Time, error) {
	t, ok := parseClockTime(text, zone)
	if !ok && text != "" {
		return t, errUsage(fmt.Sprintf("%s %q is not a date such as 2026-03-01, or a time such as '2026-03-01 14:00'", flag, text))
	}
	return t, nil
}
