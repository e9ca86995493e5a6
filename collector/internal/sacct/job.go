package sacct

import (
	"cmp"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/gpudyno/gpudyno/schemas"
)

// noNodes is the NodeList of a job that never started.
const noNodes = "None assigned"

var (
	// startedID matches a job, a task of an array, or a component of a heterogeneous job.
	startedID = regexp.MustCompile(`^(\d{1,10})(?:([_+])(\d{1,10}))?$`)
	// otherID matches a step, or the tasks of an array that have not started.
	otherID = regexp.MustCompile(`^\d+(?:[_+]\d+)?[.,]|^\d+_\[`)

	errSkipped = errors.New("the row is a step, or a job that has not started")
)

// states lists Slurm's job states, with those in which a job still holds its GPUs first.
var states = [...]string{"RUNNING", "SUSPENDED", "STOPPED", "CONFIGURING", "SIGNALING", "PENDING", "COMPLETED", "CANCELLED", "FAILED", "TIMEOUT",
	"NODE_FAIL", "PREEMPTED", "BOOT_FAIL", "DEADLINE", "OUT_OF_MEMORY", "REQUEUED", "RESIZING", "REVOKED"}

func isActive(state string) bool { return slices.Contains(states[:5], state) }

// parseState reads a state such as "CANCELLED by 123", or OUT_OF_ME+ in a narrow column.
func parseState(text string) string {
	word, _, _ := strings.Cut(strings.ToUpper(text), " ")
	if start, isCut := strings.CutSuffix(word, "+"); isCut {
		if i := slices.IndexFunc(states[:], func(s string) bool { return strings.HasPrefix(s, start) }); i >= 0 && len(start) > 2 {
			return states[i]
		}
	}
	return word
}

// truncatedError says that sacct's default output has cut off a value that is needed.
type truncatedError struct{ text string }

func (e truncatedError) Error() string {
	return fmt.Sprintf("sacct has cut off the value %.40q to fit its column; save the jobs with `%s`", e.text, Command)
}

// job converts a row. The record's Nodes is still a host list with ranges, and its TS is zero if the row does not tell
// until when a running job ran.
func (r *reader) job(cells row) (job schemas.JobRecord, err error) {
	id := cmp.Or(cells[jobID], cells[rawJobID])
	job = schemas.JobRecord{
		Cluster: cells[cluster], JobID: id, RawJobID: cells[rawJobID], SLUID: cells[sluid], Name: cells[jobName], User: cmp.Or(cells[user], cells[uid]),
		Account: cells[account], Partition: cells[partition], State: parseState(cells[state]), Nodes: cells[nodes],
	}
	// A spreadsheet turns the step 123.0 into 123. Steps have no user.
	isStep := otherID.MatchString(id) || id == r.previousID && r.layout.has(user) && cells[user] == ""
	if isStep || job.State == "PENDING" || strings.EqualFold(job.Nodes, noNodes) {
		return job, errSkipped
	}
	for _, f := range []field{jobID, rawJobID, cluster, user, account, partition, nodes, allocTRES, allocGRES} {
		if r.layout.widths != nil && strings.HasSuffix(cells[f], "+") && strings.ContainsAny(id[:min(1, len(id))], "0123456789") {
			return job, truncatedError{cells[f]}
		}
	}
	parts := startedID.FindStringSubmatch(id)
	if parts == nil {
		return job, fmt.Errorf("%.40q is not a job's id", id)
	}
	r.previousID = id
	// Slurm numbers the components of a heterogeneous job consecutively. The number of an array's task cannot be worked out.
	if job.RawJobID == "" && parts[2] != "_" {
		first, _ := strconv.Atoi(parts[1])
		offset, _ := strconv.Atoi(parts[3])
		job.RawJobID = strconv.Itoa(first + offset)
	}
	if err := r.setTimes(&job, cells); err != nil {
		return job, err
	}
	if job.Nodes != "" {
		if _, err := expandNodes(job.Nodes); err != nil {
			return job, fmt.Errorf("the NodeList %.40q %w", job.Nodes, err)
		}
	}
	return job, r.setGPUs(&job, cells)
}

func (r *reader) setTimes(job *schemas.JobRecord, cells row) (err error) {
	if job.Start, job.TS, err = r.period(cells); err != nil {
		return err
	}
	hasEnd := !r.layout.has(end) || strings.ContainsAny(cells[end], "0123456789")
	switch {
	case job.Start.IsZero() && isActive(job.State):
		return errors.New("the job is running, and has no Start")
	case job.Start.IsZero():
		return errSkipped
	case job.State == "" && !hasEnd:
		job.State = "RUNNING"
	case isActive(job.State):
	case job.TS.IsZero():
		return fmt.Errorf("the job is %s, but has neither End nor Elapsed", cmp.Or(job.State, "over"))
	default:
		job.End = job.TS
	}
	return nil
}

func (r *reader) setGPUs(job *schemas.JobRecord, cells row) error {
	text := cells[allocTRES]
	if !r.layout.has(allocTRES) && !r.layout.has(allocGRES) {
		text, r.RequestedGPUs = cells[reqTRES], r.layout.has(reqTRES)
	}
	a, err := parseTRES(text)
	if err == nil && a == (allocation{}) && cells[allocGRES] != "" {
		text = cells[allocGRES]
		a, err = parseGRES(text)
	}
	if err != nil {
		return fmt.Errorf("%.80q %w", text, err)
	}
	job.GPUs, job.GPUType, job.Sharing = schemas.Opt[int32]{V: a.gpus, Valid: a != allocation{}}, a.gpuType, a.sharing
	return nil
}
