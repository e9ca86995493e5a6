// Package sacct reads the jobs that Slurm's sacct prints, in the forms in which people save them.
package sacct

import (
	"bufio"
	"cmp"
	"errors"
	"fmt"
	"io"
	"iter"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/gpudyno/gpudyno/collector/internal/smi"
	"github.com/gpudyno/gpudyno/schemas"
)

// Columns lists the columns that are worth asking sacct for. Every version of Slurm since 15.08 has them.
const Columns = "JobID,JobIDRaw,Cluster,User,Account,Partition,State,Start,End,Elapsed,Suspended,NodeList,AllocTRES,JobName"

// Command is what messages recommend for saving jobs.
const Command = "SLURM_TIME_FORMAT=%s sacct -aXDP -S 2026-01-01 -o " + Columns

const (
	// maxLineBytes is more than the longest command line or host list.
	maxLineBytes = 1 << 20
	// maxCellLines is how many lines a cell with line breaks may have.
	maxCellLines = 100
)

// Options configures Read.
type Options struct {
	// Columns names the columns of a file without a header.
	Columns []string
	// Delimiter, if set, is the only delimiter that a header may have.
	Delimiter string
	// Zone is the zone of times that have no offset.
	Zone *time.Location
	// Saved is when sacct wrote its output, if that is known. A running job without an Elapsed ran until then.
	Saved time.Time
}

// File is what Read found.
type File struct {
	jobs []schemas.JobRecord
	// HasGPUs says that some job has GPUs. The jobs without any are then left out, and counted in WithoutGPUs.
	HasGPUs     bool
	WithoutGPUs int
	// RequestedGPUs says that the numbers of GPUs are those that the jobs asked for.
	RequestedGPUs bool
	// LocalTimes says that some times were read in Options.Zone. InRepeatedHour counts the jobs for which that left two
	// readings, of which the earlier was taken. OffByAnHour counts those whose Elapsed suggests another zone.
	LocalTimes                  bool
	InRepeatedHour, OffByAnHour int
	// RanUntil is the time up to which running jobs without an Elapsed count. It is zero if there are none.
	RanUntil time.Time
	// Lacks names the columns that usage is reported by, and that the file does not have.
	Lacks []string
	// Dropped counts the lines that could not be read, and FirstDropped explains the first.
	Dropped      int
	FirstDropped error
}

// Jobs returns a record for each attempt of a job.
func (f File) Jobs() iter.Seq[schemas.JobRecord] {
	return func(yield func(schemas.JobRecord) bool) {
		for _, job := range f.jobs {
			nodes, _ := expandNodes(job.Nodes) // Read has checked the list
			slices.Sort(nodes)
			if job.Nodes = strings.Join(slices.Compact(nodes), ","); !yield(job) {
				return
			}
		}
	}
}

// jobLine matches a line of sacct's output by its resources, or by a state between delimiters.
var jobLine = regexp.MustCompile(`(?m)^.*(?:\bcpu=\d+,.*\bnode=\d|\bgres/gpu[:=]|\|(?:COMPLETED|RUNNING|FAILED|TIMEOUT|CANCELLED[ by\d]*)(?:\||\r?$))`)

// Recognize reports whether text starts a file of sacct's output.
func Recognize(text string) bool {
	if trimmed := strings.TrimSpace(text); strings.HasPrefix(trimmed, "{") || strings.HasPrefix(trimmed, "[{") {
		return false
	}
	lines := strings.FieldsFunc(text, func(c rune) bool { return c == '\n' || c == '\r' })
	for i, line := range lines {
		if _, isHeader := parseHeader(line, lines[min(i+1, len(lines)-1)]); isHeader {
			return true
		}
	}
	// A job's script may print its resources above a GPU log.
	return 2*len(jobLine.FindAllString(text, -1)) > len(lines)
}

type reader struct {
	File
	options    Options
	layout     *layout
	parseTime  func(string) (time.Time, bool, error)
	previousID string
	// latest is Options.Saved or the latest time in the file. The jobs that it shows as running still ran then.
	latest time.Time
}

// Read parses sacct's output. Several outputs may follow one another, each with its own header.
func Read(text io.Reader, options Options) (File, error) {
	content, err := io.ReadAll(text)
	if err != nil {
		return File{}, err
	}
	lines := strings.Split(strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(string(content)), "\n")
	if i := slices.IndexFunc(lines, func(line string) bool { return len(line) > maxLineBytes }); i >= 0 {
		return File{}, fmt.Errorf("line %d: %w", i+1, bufio.ErrTooLong)
	}
	r := &reader{options: options, parseTime: smi.TimeParser(options.Zone), latest: options.Saved.UTC().Truncate(time.Second)}
	for i := 0; i < len(lines); {
		used, err := r.readLines(lines[i:], i+1)
		if err != nil {
			return File{}, fmt.Errorf("line %d: %w", i+1, err)
		}
		i += used
	}
	if r.layout == nil {
		return File{}, errors.New("it looks like sacct's output without a header; name its columns with --columns, as they were given to sacct --format")
	}
	if r.jobs == nil && r.Dropped > 0 {
		return File{}, r.FirstDropped
	}
	for i := range r.jobs {
		if job := &r.jobs[i]; job.TS.IsZero() {
			job.TS, r.RanUntil = r.latest, r.latest
		}
	}
	return r.File, nil
}

// readLines reads the header or row at the start of lines, and returns how many lines it has.
func (r *reader) readLines(lines []string, number int) (used int, err error) {
	line := lines[0]
	if strings.Trim(line, " \t,;|\"-") == "" || strings.HasPrefix(line, "sacct: ") {
		return 1, nil
	}
	if l, isHeader := parseHeader(line, lines[min(1, len(lines)-1)]); isHeader && cmp.Or(r.options.Delimiter, l.delimiter) == l.delimiter {
		return 1, r.setLayout(l)
	}
	if r.layout == nil && r.options.Columns != nil {
		for _, delimiter := range []string{"|", "\t", ";", ","} {
			if strings.Count(line, delimiter) >= len(r.options.Columns)-1 {
				l := layout{delimiter: delimiter}
				l.setFields(r.options.Columns)
				return 0, r.setLayout(l)
			}
		}
	}
	if r.layout == nil {
		return 1, nil // a title
	}
	cells, used, err := r.nextRow(lines)
	if err == nil {
		err = r.add(cells)
	}
	// Without this job the totals would be wrong, and every other job is likely to have the same fault.
	if _, isTruncated := errors.AsType[truncatedError](err); isTruncated || smi.IsFatal(err) {
		return 0, err
	}
	if err != nil && !errors.Is(err, errSkipped) {
		r.Dropped++
		r.FirstDropped = cmp.Or(r.FirstDropped, fmt.Errorf("line %d: %w", number, err))
	}
	return used, nil
}

// nextRow splits the row at the start of lines. A job's name or command may have line breaks, so a short line is joined
// with the short lines below it.
func (r *reader) nextRow(lines []string) (cells row, used int, err error) {
	cells, err = r.layout.split(lines[0])
	for n := 2; errors.Is(err, errTooFewCells) && n <= min(len(lines), maxCellLines); n++ {
		if _, err := r.layout.split(lines[n-1]); err == nil {
			break
		}
		if joined, err := r.layout.split(strings.Join(lines[:n], " ")); err == nil {
			return joined, n, nil
		}
	}
	return cells, 1, err
}

func (r *reader) setLayout(l layout) error {
	times := 0
	for _, f := range []field{start, end, elapsed} {
		if l.has(f) {
			times++
		}
	}
	if times < 2 || !l.has(jobID) && !l.has(rawJobID) {
		return fmt.Errorf("sacct's output needs JobID and two of Start, End and Elapsed; save the jobs with `%s`", Command)
	}
	for name, has := range map[string]bool{"User": l.has(user) || l.has(uid), "NodeList": l.has(nodes)} {
		if !has && !slices.Contains(r.Lacks, name) {
			r.Lacks = append(r.Lacks, name)
		}
	}
	slices.Sort(r.Lacks)
	r.layout = &l
	return nil
}

func (r *reader) add(cells row) error {
	job, err := r.job(cells)
	if err != nil {
		return err
	}
	r.latest = slices.MaxFunc([]time.Time{r.latest, job.Start, job.End}, time.Time.Compare)
	switch {
	case job.GPUs.Valid && !r.HasGPUs:
		r.HasGPUs, r.WithoutGPUs, r.jobs = true, len(r.jobs), append(r.jobs[:0], job)
	case !job.GPUs.Valid && r.HasGPUs:
		r.WithoutGPUs++
	default:
		r.jobs = append(r.jobs, job)
	}
	return nil
}
