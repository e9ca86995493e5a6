package analytics

import (
	"fmt"
	"math"
	"time"

	"github.com/gpudyno/gpudyno/analytics/internal/usage"
	"github.com/gpudyno/gpudyno/schemas"
)

const (
	// leastNotedHours leaves out amounts that would print as 0.00.
	leastNotedHours = 0.005
	// leastGap is longer than a night without new jobs, and shorter than a day that a file leaves out.
	leastGap = 20 * time.Hour
	// leastStrayShare is more of the work than the minutes in which jobs start and end leave to no job.
	leastStrayShare = 0.05
)

// recordDoubts is the row of usage_doubts.sql.
type recordDoubts struct {
	GapFromMS int64 `json:"gap_from_ms"`
	GapToMS   int64 `json:"gap_to_ms"`
	ShiftS    int64 `json:"shift_s"`
}

// usageNotes says what the figures lack, and what suggests that they are wrong.
type usageNotes []schemas.Note

func (n *usageNotes) add(incomplete bool, format string, arguments ...any) {
	*n = append(*n, schemas.Note{Incomplete: incomplete, Text: fmt.Sprintf(format, arguments...)})
}

// onCoverage names the signs that jobs or samples of the window are missing.
func (n *usageNotes) onCoverage(result usage.Result, records recordDoubts, from, to time.Time) {
	at := func(unixMS int64) string {
		return time.UnixMilli(unixMS).In(from.Location()).Format("2006-01-02 15:04 -07:00")
	}
	if outside := max(result.FirstMS-from.UnixMilli(), to.UnixMilli()-result.LastMS); outside >= leastGap.Milliseconds() && result.Total.UnallocatedGPUHours > 0 {
		n.add(true, "GPUs are known only from %s to %s. No time outside that counts as never allocated.",
			at(max(result.FirstMS, from.UnixMilli())), at(min(result.LastMS, to.UnixMilli())))
	}
	switch total := result.Total; {
	case total.Jobs == 0 && len(result.Rows) > 0:
		n.add(true, "No job is known in this window, so all time counts as never allocated. If you run Slurm, import the output of sacct.")
		return
	case result.StrayGPUHours >= max(leastNotedHours, leastStrayShare*total.UsedGPUHours):
		n.add(true, "GPUs that no job had did %.2f GPU-hours of work (%.0f%% of all). Unless that ran outside the scheduler, jobs are missing, "+
			"a file was imported in the wrong time zone, or Slurm and the samples have different names for the hosts.",
			result.StrayGPUHours, 100*result.StrayGPUHours/total.UsedGPUHours)
	}
	if records.GapToMS-records.GapFromMS >= leastGap.Milliseconds() {
		n.add(true, "No poll of Slurm and no file of sacct is known to cover %s to %s, so jobs of that time may be missing.", at(records.GapFromMS), at(records.GapToMS))
	}
	if records.ShiftS > 0 {
		n.add(true, "Some jobs are stored at two times, %g h apart, and count for too long. Delete the run of the file that was imported in the wrong time zone.",
			float64(records.ShiftS)/3600)
	}
	if result.StaleJobs > 0 {
		n.add(true, "Jobs that were still running when Slurm last reported them count only up to then: %d, the first up to %s. Poll Slurm, or import a newer file.",
			result.StaleJobs, at(result.FirstStaleMS))
	}
}

func (n *usageNotes) onAmounts(result usage.Result, o usage.Options) {
	total := result.Total
	share := func(hours float64) string {
		return fmt.Sprintf("%.2f GPU-hours (%.1f%% of the time)", hours, 100*hours/(total.GPUHours+total.UnallocatedGPUHours))
	}
	lacksBoth := math.Abs(total.UnmeteredGPUHours-total.UnsampledGPUHours) < leastNotedHours
	if total.UnsampledGPUHours >= leastNotedHours {
		lacking := "the hours used"
		if lacksBoth {
			lacking += " or to the energy"
		}
		n.add(true, "%s have no samples of utilization. They count as allocated or never allocated, but add nothing to %s.", share(total.UnsampledGPUHours), lacking)
	}
	if total.UnattributedGPUHours >= leastNotedHours {
		where := "are in the row " + schemas.UsageUnknownGPUs
		if o.User != "" || o.Account != "" {
			where = "are left out"
		}
		n.add(false, "For %s it is not known which of a host's GPUs each job had, so their use and energy %s.", share(total.UnattributedGPUHours), where)
	}
	if total.UnmeteredGPUHours >= leastNotedHours && !lacksBoth {
		n.add(true, "The energy of %s is not known, and is left out.", share(total.UnmeteredGPUHours))
	}
	if result.EstimatedJobs > 0 {
		n.add(false, "Jobs for which it is not known how many GPUs each host gave, so that their rows or prices are estimates: %d.", result.EstimatedJobs)
	}
	if result.PricedUnknownModel {
		n.add(true, "Some jobs had GPUs whose model is not known. Those got the price that names no model.")
	}
	for _, name := range result.UnusedPrices {
		n.add(false, "The price of %q applied to no GPU that a job had.", name)
	}
}
