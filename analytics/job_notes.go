package analytics

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/gpudyno/gpudyno/internal/units"
	"github.com/gpudyno/gpudyno/schemas"
)

// minUnsampledPct is the share of a job without samples from which a note gives it. Less is lost at the ends of any job.
const minUnsampledPct = 2

// jobSummary says in a sentence what matters most in a job's report, whose findings must be sorted.
func jobSummary(job schemas.JobSummary, list *findingList, devices []jobDevice, thresholds map[string]float64) string {
	some := func(test func(jobDevice) bool) bool { return slices.ContainsFunc(devices, test) }
	switch {
	case len(list.findings) > 0:
		return asSentence(list.summaries[list.findings[0].Rule])
	case len(devices) == 0:
		return "The job is not known to have had a GPU."
	case !some(func(d jobDevice) bool { return d.SampledPct > 0 || d.Choices > 0 || d.Shared }):
		return "There are no samples of the job's GPUs, so it cannot be judged."
	case tooShort(job.JobInfo, thresholds):
		return "The job is too short to judge, which takes " + units.Span(thresholds["min_job_ns"]/1e9) + "."
	case !some(func(d jobDevice) bool { return d.Judged }):
		return "Too little is known of the job's GPUs to judge it."
	case some(func(d jobDevice) bool { return !d.Judged || d.UUID == "" || d.Shared }):
		return "No waste was found, but not all of the job's GPUs could be judged."
	case job.UtilPct.V < thresholds["wasteful_pct"]:
		return fmt.Sprintf("No single cause stands out, but the job's GPUs were only %.0f%% utilized.", job.UtilPct.V)
	}
	return "The samples show no clear waste."
}

func tooShort(job schemas.JobInfo, thresholds map[string]float64) bool {
	return 1e9*job.DurationS < thresholds["min_job_ns"]
}

// jobNotes says what a job's report cannot judge.
func jobNotes(job schemas.JobInfo, devices []jobDevice, thresholds map[string]float64) []string {
	notes := []string{}
	var allocatedS, sampledS float64
	var unknown, shared, unjudged int64
	var unknownHosts []string
	for _, d := range devices {
		allocatedS, sampledS = allocatedS+float64(d.GPUs)*d.AllocatedS, sampledS+float64(d.GPUs)*d.AllocatedS*d.SampledPct/100
		if d.UUID == "" && (d.Choices > 0 || d.Shared) {
			unknown, unknownHosts = unknown+d.GPUs, append(unknownHosts, cmp.Or(d.Host, "its hosts"))
		}
		if d.Shared {
			shared += d.GPUs
		} else if !d.Judged {
			unjudged += d.GPUs
		}
	}
	switch unsampledPct := 100 * (1 - sampledS/allocatedS); {
	case allocatedS > 0 && sampledS == 0 && unknown == 0:
		return append(notes, "No samples are stored for the job's hosts and time. Check that an agent or Prometheus reports those hosts, under the names that the scheduler gives them.")
	case unsampledPct >= minUnsampledPct && (sampledS > 0 || shared == 0):
		atMost := map[bool]string{true: "Up to "}[unknown > 0]
		notes = append(notes, fmt.Sprintf("%s%.0f%% of the job's GPU time has no samples. The figures and findings cover only the rest.", atMost, unsampledPct))
	}
	if unjudged > 0 && !tooShort(job, thresholds) {
		notes = append(notes, fmt.Sprintf("%s not judged. That takes at least %.0f samples, which cover %.0f%% of the job or %s.",
			ofJobGPUs(unjudged, job, "is", "are"), thresholds["min_readings"], thresholds["min_sampled_pct"], units.Span(thresholds["enough_sampled_ns"]/1e9)))
	}
	if unknown > 0 {
		where := units.List(unknownHosts)
		if len(unknownHosts) > 3 {
			where = fmt.Sprint(len(unknownHosts), " hosts")
		}
		notes = append(notes, fmt.Sprintf("It is not known which %d of the GPUs of %s the job had. The report says only what holds whichever they were.", unknown, where))
	}
	if shared > 0 {
		notes = append(notes, ofJobGPUs(shared, job, "was", "were")+" shared with other jobs, or divided as by MIG. Any readings are those of whole GPUs, and include the work of others.")
	}
	if !job.Recorded {
		notes = append(notes, "The scheduler's record of the job is not stored, so its time and its GPUs are those on which it was seen. It may have had others.")
	}
	return notes
}

// ofJobGPUs starts a sentence about some of a job's GPUs, with the verb's singular or plural.
func ofJobGPUs(count int64, job schemas.JobInfo, singular, plural string) string {
	switch {
	case count == 1 && job.GPUs <= 1:
		return "The job's GPU " + singular
	case count == 1:
		return "One of the job's GPUs " + singular
	case count >= job.GPUs:
		return "The job's GPUs " + plural
	}
	return fmt.Sprint(count, " of the job's GPUs ", plural)
}
