package render

import (
	"cmp"
	"fmt"
	"io"
	"regexp"
	"slices"
	"strings"

	"github.com/gpudyno/gpudyno/internal/units"
	"github.com/gpudyno/gpudyno/schemas"
)

// How many of each a report shows without --full, so that it fits on one screen.
const (
	briefFindings = 2
	briefDevices  = 3
	briefKernels  = 3
	briefNotes    = 1
	briefCases    = 3
)

const (
	// briefMinSharePct hides, without --full, the causes that would round to 0% of the time.
	briefMinSharePct = 0.5
	// minLaterWorkShare is how long the work after the steady state must take, as a share of the steady state, to be mentioned.
	minLaterWorkShare = 0.05
)

// Report writes a diagnosis of the given scope. Unless full is set, the text is cut to about one screen.
// As CSV, a report on traced runs lists its devices, and a report on the fleet or on a GPU log lists its findings.
func Report(out io.Writer, format Format, report schemas.Report, scope schemas.Scope, full bool) error {
	text := func(p *Page) { p.Report(report, full) }
	ofFleet := len(scope.Runs) == 0 && (!scope.From.IsZero() || !scope.To.IsZero())
	ofLog := len(report.Devices) == 0 && !IsEmpty(report)
	if ofFleet || ofLog {
		return Print(out, format, report, findingRows(report.Findings), text)
	}
	return Print(out, format, report, report.Devices, text)
}

// IsEmpty reports whether a report's scope had no GPU ops, samples or findings.
func IsEmpty(report schemas.Report) bool {
	return len(report.Devices) == 0 && len(report.Findings) == 0 && report.Sampled == nil
}

// Report adds the text of a diagnosis.
func (p *Page) Report(report schemas.Report, full bool) {
	if len(report.Devices) == 0 {
		p.reportWithoutTimeline(report, full)
		return
	}
	explained := findingsToExplain(report, full)
	p.plan(report)
	p.verdict(report)
	p.whatIf(report)
	p.phases(report.Phases, report.Devices)
	p.notes(report.Notes, full)
	p.findings(report, explained, full)
	p.Line("")
	p.runHeading(report)
	p.timeByCause(report.Time, full)
	p.work(report, full)
	if !full {
		p.moduleSentence(report)
	}
	p.stepSentences(report, full)
	p.memory(report.Memory)
	p.sampled(report.Sampled)
	p.serving(report.Serving)
	p.devices(report, full)
	p.sourceLines(report.Lines, full)
	p.collectives(report.Collectives, full)
	if roomLeft := len(explained) < briefFindings; full || roomLeft {
		p.kernels(report.Kernels, full)
	}
	if !full {
		p.Paragraph("", "For more, use "+flagsForFullReport(report)+". --format json has the SQL behind each finding.")
		return
	}
	p.replay(report.Replay)
	p.workTable(report.Work)
	p.moduleTable(report)
	p.deviceDetails(report)
	p.paces(report.Balance)
	p.steps(report.Steps)
	p.copies(report.Copies)
	p.operators(report.Operators)
	p.memoryHolders(report.Memory)
}

// reportWithoutTimeline adds a report that has no GPU ops, and so rests on samples alone, or on nothing.
func (p *Page) reportWithoutTimeline(report schemas.Report, full bool) {
	p.Paragraph("", report.Summary)
	if IsEmpty(report) && len(report.Runs) == 0 {
		p.Paragraph("", "Import a trace with `gpudyno analyze trace.json`, or sample this host's GPUs with `gpudyno agent`. "+
			"To report on an agent's samples, give a window such as --since 1h.")
	}
	p.sampled(report.Sampled)
	p.notes(report.Notes, full)
	p.findings(report, report.Findings, full)
}

// flagsForFullReport names the run where it can. Without --run a report is of the latest run, and
// on a shared hub somebody else's run may have arrived since.
func flagsForFullReport(report schemas.Report) string {
	if len(report.Runs) != 1 || report.Phases != nil || !shellWord.MatchString(report.Runs[0].Run) {
		return "--full"
	}
	return "--full --run " + report.Runs[0].Run
}

// shellWord matches a word that a shell takes without quotes.
var shellWord = regexp.MustCompile(`^\w[\w.#-]*$`)

// phases says how long start-up took, and which part of the steady state the report covers.
func (p *Page) phases(phases *schemas.Phases, devices []schemas.DeviceTime) {
	if phases == nil {
		return
	}
	if !phases.SteadyNS.Valid {
		p.Line("No repeating loop was found, so this report covers the whole run, start-up included.")
		return
	}
	text := "Start-up took " + Nanoseconds(phases.StartupNS.V) + " and ran " + plural(phases.StartupOps, "GPU op")
	if phases.BeforeFirstOpNS.Valid {
		text += ", the first after " + Nanoseconds(phases.BeforeFirstOpNS.V)
	}
	text += ". This report covers "
	windowNS := phases.ToNS.V - phases.FromNS.V
	if windowNS < phases.SteadyNS.V {
		text += "the last " + Nanoseconds(windowNS) + " of "
	}
	text += Nanoseconds(phases.SteadyNS.V) + " of steady state"
	// When the tracer records only now and then, its pauses are left out of a device's span.
	longest := slices.MaxFunc(devices, func(a, b schemas.DeviceTime) int { return cmp.Compare(a.SpanNS, b.SpanNS) })
	if longest.SpanNS < windowNS {
		text += ", of which " + Nanoseconds(longest.SpanNS) + " was recorded"
	}
	if float64(phases.LaterNS.V) > minLaterWorkShare*float64(phases.SteadyNS.V) {
		text += ". After that, other work went on for " + Nanoseconds(phases.LaterNS.V)
	}
	p.Paragraph("", text+".")
}

func (p *Page) notes(notes []schemas.Note, full bool) {
	if slices.ContainsFunc(notes, func(n schemas.Note) bool { return n.Incomplete }) {
		p.Line("The trace looks incomplete. Where records are missing, the GPU only seems to be idle.")
	}
	for _, note := range firstUnlessFull(notes, briefNotes, full) {
		p.Paragraph("", "Note: "+note.Text)
	}
}

// runHeading names the run, and gives the number of its steps and their median time.
func (p *Page) runHeading(report schemas.Report) {
	if len(report.Runs) > 1 {
		p.Line(fmt.Sprintf("%d runs", len(report.Runs)))
		return
	}
	heading := "Run " + report.Runs[0].Run
	if steps := slices.Clone(report.Steps); len(steps) > 0 {
		slices.SortFunc(steps, func(a, b schemas.StepTime) int { return cmp.Compare(a.DurationNS, b.DurationNS) })
		median := (steps[len(steps)/2].DurationNS + steps[(len(steps)-1)/2].DurationNS) / 2
		heading += ", " + plural(int64(len(steps)), "step") + ", median traced step " + Nanoseconds(median)
	}
	p.Line(heading)
}

// timeByCause divides the GPUs' time into kinds of work and causes of idleness.
func (p *Page) timeByCause(shares []schemas.TimeShare, full bool) {
	list := func(idle bool) string {
		var parts []string
		for _, share := range shares {
			if share.Idle == idle && (full || share.SharePct >= briefMinSharePct) {
				parts = append(parts, fmt.Sprintf("%s %.1f%%", causeLabel(share.Cause), share.SharePct))
			}
		}
		return cmp.Or(strings.Join(parts, ", "), "almost never")
	}
	p.Paragraph("", "GPU busy: "+list(false)+". GPU idle: "+list(true)+".")
}

// causeLabel spells out the causes of idle time that are not the name of a rule. A rule's name is kept, to match its finding.
func causeLabel(cause string) string {
	switch cause {
	case "queued":
		return "between queued ops"
	case "untraced":
		return "no launch record"
	case "driver":
		return "in driver calls"
	case "harness":
		return "benchmark overhead"
	case "outside":
		return "outside the recorded ops"
	}
	return cause
}

// sampled sums up the telemetry that the report rests on.
func (p *Page) sampled(s *schemas.SampleCoverage) {
	if s == nil {
		return
	}
	text := fmt.Sprintf("GPUs sampled: %d", s.GPUs)
	if s.Hosts > 1 {
		text += fmt.Sprintf(" on %d hosts", s.Hosts)
	}
	if s.GPUHours.Valid {
		text += ", for " + units.Span(3600*s.GPUHours.V) + " of GPU time"
	}
	if s.UtilPct.Valid {
		text += ", with a mean utilization of " + Figure(s.UtilPct, "%")
	}
	p.Line(text + ".")
}
