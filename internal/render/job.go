package render

import (
	"cmp"
	"fmt"
	"io"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/gpudyno/gpudyno/internal/units"
	"github.com/gpudyno/gpudyno/schemas"
)

// JobHistoryPoints is how many steps of a job's history its text has room for.
const JobHistoryPoints = 20

// How many of each a job's report shows without --full.
const (
	briefJobGPUs  = 16
	briefFaults   = 8
	briefAttempts = 5
	briefHosts    = 4
)

// Job writes a job's report. As CSV, it lists the job's GPUs.
func Job(out io.Writer, format Format, report schemas.JobReport, full bool) error {
	return Print(out, format, report, report.Devices, func(p *Page) { p.Job(report, full) })
}

// Job adds a job's report.
func (p *Page) Job(report schemas.JobReport, full bool) {
	p.jobHeading(report)
	p.Line("")
	p.Paragraph("", report.Summary)
	for _, note := range report.Notes {
		p.Paragraph("", "Note: "+note)
	}
	for _, finding := range report.Findings {
		p.cases(finding, full)
	}
	p.jobGPUs(report, full)
	p.jobFaults(report.Faults, full)
	p.jobTrace(report, full)
	p.otherAttempts(report.OtherAttempts, full)
}

func (p *Page) jobHeading(r schemas.JobReport) {
	title := "Job " + r.ID
	if r.Name != "" && r.Name != r.ID {
		title += " (" + Truncate(r.Name, pageWidth/2) + ")"
	}
	facts := []string{title}
	for _, fact := range [][2]string{{"user ", r.User}, {"account ", r.Account}, {"partition ", r.Partition}, {"cluster ", r.Cluster}, {"", r.State}} {
		if fact[1] != "" {
			facts = append(facts, fact[0]+fact[1])
		}
	}
	p.Paragraph("", strings.Join(facts, ", "))
	hosts := units.List(r.Hosts)
	if len(r.Hosts) > briefHosts || len(r.Hosts) == 0 {
		hosts = plural(int64(len(r.Hosts)), "host")
	}
	sofar := ""
	if r.End == nil {
		sofar = " so far"
	}
	p.Paragraph("", fmt.Sprintf("%s on %s, for %s%s from %s: %s GPU-hours.", plural(r.GPUs, "GPU"), hosts, units.Span(r.DurationS), sofar,
		r.Start.Local().Format(minuteLayout+" MST"), units.Figure(r.GPUHours)))
	if !r.UtilPct.Valid {
		return
	}
	text := "Utilization " + wholePercent(r.UtilPct)
	if r.EnergyKWh.Valid {
		text += ", energy " + Figure(r.EnergyKWh, " kWh")
	}
	if text += ", with samples for " + wholePercent(r.SampledPct) + " of the time"; r.UnknownGPUs > 0 {
		text += ", on the GPUs that are known to be the job's"
	}
	p.Paragraph("", text+".")
}

// jobGPUs adds a row for each GPU. Of a large job it shows those with the lowest utilization.
func (p *Page) jobGPUs(r schemas.JobReport, full bool) {
	shown := r.Devices
	if !full && len(shown) > briefJobGPUs {
		util := func(d schemas.JobGPU) float64 { return cmp.Or(d.UtilPct, d.MostUtilPct).V }
		shown = slices.SortedStableFunc(slices.Values(shown), func(a, b schemas.JobGPU) int { return cmp.Compare(util(a), util(b)) })[:briefJobGPUs]
	}
	rows := [][]string{{"HOST", "GPU", "UTIL", "SM", "TENSOR", "PEAK MEMORY", "ENERGY", "SAMPLED", "UTILIZATION OVER TIME"}}
	for _, d := range shown {
		gpu, util, memory := gpuNumber(d.Device, d.UUID), wholePercent(d.UtilPct), Bytes(d.PeakMemoryBytes)
		if d.UUID == "" {
			gpu = Count(d.GPUs) + " unknown"
		}
		if d.MostUtilPct.Valid {
			util = fmt.Sprintf("%.0f-%.0f%%", math.Floor(d.LeastUtilPct.V), math.Ceil(d.MostUtilPct.V))
		}
		if d.PeakMemoryBytes.Valid && d.MemoryTotalBytes.Valid {
			memory += " of " + Bytes(d.MemoryTotalBytes)
		}
		rows = append(rows, []string{cmp.Or(d.Host, "any"), gpu, util, wholePercent(d.SMActivePct), wholePercent(d.TensorActivePct), memory, Figure(d.EnergyKWh, " kWh"),
			wholePercent(schemas.Some(d.SampledPct)), utilizationBars(r, d.UUID)})
	}
	p.Section("llrrrrrrl", rows)
	if len(shown) < len(r.Devices) {
		p.Line(fmt.Sprintf("These have the lowest utilization. --full shows %d more.", len(r.Devices)-len(shown)))
	}
	var models []string
	for _, d := range r.Devices {
		if d.Model != "" && !slices.Contains(models, d.Model) {
			models = append(models, d.Model)
		}
	}
	if models != nil {
		p.Paragraph("", "Model: "+units.List(models)+".")
	}
}

func gpuNumber(device schemas.Opt[int32], uuid string) string {
	if device.Valid {
		return Count(int64(device.V))
	}
	return cmp.Or(uuid, Missing)
}

// utilizationBars draws a bar for each step of a GPU's history: an underscore if it was idle, and a space without samples.
func utilizationBars(r schemas.JobReport, uuid string) string {
	heights := []rune("_▁▂▃▄▅▆▇█")
	var bars []rune
	for _, step := range r.History {
		if step.UUID == uuid {
			for at := int(step.Start.Sub(r.Start.Truncate(time.Minute)).Seconds()) / int(r.HistoryStepS); len(bars) < at; {
				bars = append(bars, ' ')
			}
			bars = append(bars, heights[int(math.Ceil(max(0, min(step.UtilPct.V, 100)-1)/99*float64(len(heights)-1)))])
		}
	}
	return string(bars)
}

func (p *Page) jobFaults(faults []schemas.JobFault, full bool) {
	rows := [][]string{{"FIRST SEEN", "HOST", "GPU", "FAULT"}}
	for _, f := range firstUnlessFull(faults, briefFaults, full) {
		if !f.Certain {
			f.Text += " (this GPU may not have been the job's)"
		}
		rows = append(rows, []string{f.First.Local().Format(minuteLayout), f.Host, gpuNumber(f.Device, f.UUID), f.Text})
	}
	if p.Section("llll", rows); len(rows) <= len(faults) {
		p.Line(fmt.Sprintf("--full shows %d more.", len(faults)+1-len(rows)))
	}
}

func (p *Page) jobTrace(r schemas.JobReport, full bool) {
	if len(r.Devices) == 0 {
		return
	}
	if p.Line(""); r.Trace == nil {
		p.Paragraph("", r.TraceAdvice)
		return
	}
	p.Paragraph("", "The job was traced as the run "+r.Runs[0]+".")
	if full {
		p.Report(*r.Trace, true)
	} else {
		p.plan(*r.Trace)
		p.verdict(*r.Trace)
		p.notes(r.Trace.Notes, false)
		p.findings(*r.Trace, findingsToExplain(*r.Trace, false), false)
		p.sourceLines(r.Trace.Lines, false)
	}
	if more := r.Runs[1:]; len(more) > 0 {
		p.Line("")
		p.Paragraph("", "The job has "+plural(int64(len(more)), "shorter run")+", which `gpudyno analyze --steady --run NAME` reports on: "+
			strings.Join(firstUnlessFull(more, briefAttempts, full), ", ")+".")
	}
}

func (p *Page) otherAttempts(attempts []schemas.JobInfo, full bool) {
	if len(attempts) == 0 {
		return
	}
	p.Line("")
	p.Line("This id has " + plural(int64(len(attempts)), "other attempt") + ". `gpudyno job KEY` reports on one.")
	rows := [][]string{{"KEY", "USER", "STATE", "START", "TIME"}}
	for _, a := range firstUnlessFull(attempts, briefAttempts, full) {
		rows = append(rows, []string{a.Key, cmp.Or(a.User, Missing), cmp.Or(a.State, Missing), a.Start.Local().Format(minuteLayout), units.Span(a.DurationS)})
	}
	p.Table("llllr", rows...)
}
