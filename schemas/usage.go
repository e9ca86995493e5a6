package schemas

import (
	"fmt"
	"strings"
	"time"
)

// UsageGrouping is what the rows of a Usage stand for.
type UsageGrouping string

// The groupings of a Usage.
const (
	ByUser      UsageGrouping = "user"
	ByAccount   UsageGrouping = "account"
	ByPartition UsageGrouping = "partition"
	ByModel     UsageGrouping = "model"
	ByHost      UsageGrouping = "host"
	// BySite is only for a request about all sites.
	BySite UsageGrouping = "site"
)

// UsageGroupings lists the groupings of one site, the default first.
func UsageGroupings() []UsageGrouping {
	return []UsageGrouping{ByUser, ByAccount, ByPartition, ByModel, ByHost}
}

// These names of a UsageRow are not those of a user, account, partition, model or host.
const (
	// UsageNoJob has the time that no job had allocated.
	UsageNoJob = "(no job)"
	// UsageUnknownGPUs has what was measured on GPUs that cannot be assigned to one row, because it is not known which
	// GPUs of a host a job had.
	UsageUnknownGPUs = "(unknown GPUs)"
	// UsageUnnamed has the jobs or GPUs that lack a name of the kind asked for.
	UsageUnnamed = "(none)"
)

// UsageRequest asks who used the GPUs in a window of time.
type UsageRequest struct {
	// By is ByUser if empty.
	By UsageGrouping
	// From and To are the window. Any part of it that lies in the future is left out.
	From, To time.Time
	// Zone is the time zone in which the days of the trend begin. Its name must be one that the hub knows, or an offset
	// such as +02:00.
	Zone *time.Location
	// User and Account, if set, leave out all but the jobs of that user and account.
	User    string
	Account string
	// Price is the price of an allocated GPU-hour: a number, or a list by model such as "h100=3,a100=1.8,1". A number
	// without a model applies to all other models.
	Price    string
	KWhPrice Opt[float64]
	// AllSites counts every site of the lake. A host is then named SITE/HOST.
	AllSites bool
}

// StartOfDay returns the first moment of a date, whose day and month may overflow as in time.Date. That moment is not
// midnight where the clocks skip it, and is the first midnight where they repeat it.
func StartOfDay(year int, month time.Month, day int, zone *time.Location) time.Time {
	const step = 15 * time.Minute // every change of the clocks is a multiple of this
	date := time.Date(year, month, day, 0, 0, 0, 0, time.UTC).Format(time.DateOnly)
	t := time.Date(year, month, day, 0, 0, 0, 0, zone).Add(-3 * time.Hour)
	for t.Format(time.DateOnly) < date {
		t = t.Add(step)
	}
	return t
}

// ParseMonth returns the start and the end of a month such as 2026-03, or of "this" or "last", in the zone of now.
func ParseMonth(text string, now time.Time) (from, to time.Time, err error) {
	year, month, _ := now.Date()
	switch text = strings.TrimSpace(text); strings.ToLower(text) {
	case "this":
	case "last":
		month--
	default:
		var named time.Time
		for _, layout := range []string{"2006-1", "2006/1", "January 2006", "Jan 2006"} {
			if named, err = time.Parse(layout, text); err == nil {
				break
			}
		}
		if err != nil {
			return from, to, fmt.Errorf("%q is not a month such as 2026-03, this or last", text)
		}
		year, month, _ = named.Date()
	}
	return StartOfDay(year, month, 1, now.Location()), StartOfDay(year, month+1, 1, now.Location()), nil
}

// UsageAmounts is what a set of jobs or GPUs had and used.
type UsageAmounts struct {
	// GPUHours is the time that jobs had allocated, and UnallocatedGPUHours the time that no job had.
	GPUHours float64 `json:"gpu_hours"`
	// UsedGPUHours is the time multiplied by the utilization.
	UsedGPUHours        float64 `json:"used_gpu_hours"`
	UnallocatedGPUHours float64 `json:"unallocated_gpu_hours"`
	// UtilPct is the mean utilization over the time for which it is known.
	UtilPct   Opt[float64] `json:"util_pct"`
	EnergyKWh float64      `json:"energy_kwh"`
	// UnsampledGPUHours is the time without a sample of utilization.
	UnsampledGPUHours float64 `json:"unsampled_gpu_hours"`
	// UnattributedGPUHours is the time whose use is in the row UsageUnknownGPUs.
	UnattributedGPUHours float64 `json:"unattributed_gpu_hours"`
	// UnmeteredGPUHours is the time whose energy EnergyKWh lacks, for either reason.
	UnmeteredGPUHours float64 `json:"unmetered_gpu_hours"`
	// The costs are rounded to two decimals, and are null without a price. Cost is the sum of the other two.
	GPUCost    Opt[float64] `json:"gpu_cost"`
	EnergyCost Opt[float64] `json:"energy_cost"`
	Cost       Opt[float64] `json:"cost"`
}

// UsageRow is the usage of one user, account, partition, model or host.
type UsageRow struct {
	Name string `json:"name"`
	// Jobs counts the jobs that had GPUs in the window. Each attempt of a requeued job counts.
	Jobs int64 `json:"jobs"`
	UsageAmounts
}

// UsagePeriod is the usage of all rows in one hour or day.
type UsagePeriod struct {
	From time.Time `json:"from"`
	To   time.Time `json:"to"`
	UsageAmounts
}

// Usage answers a UsageRequest.
type Usage struct {
	By UsageGrouping `json:"by"`
	// From and To are the window, which ends no later than now.
	From     time.Time `json:"from"`
	To       time.Time `json:"to"`
	Timezone string    `json:"timezone"`
	// Rows has the most GPU-hours first, and UsageUnknownGPUs and UsageNoJob last.
	Rows  []UsageRow `json:"rows"`
	Total UsageRow   `json:"total"`
	// Trend has a period for each day, or for each hour of a window of up to three days.
	Trend []UsagePeriod `json:"trend"`
	// Notes say what the figures lack.
	Notes []Note `json:"notes"`
	// Sites is set for a request about all sites.
	Sites []SiteAge `json:"sites,omitempty"`
}
