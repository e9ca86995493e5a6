package smi

import (
	"bufio"
	"cmp"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"time"

	"github.com/gpudyno/gpudyno/schemas"
)

const recordProcesses = "record it with `nvidia-smi --query-compute-apps=timestamp,gpu_uuid,pid,process_name,used_memory --format=csv -l 10`"

// processLayout gives the positions of the columns in a log of `nvidia-smi --query-compute-apps`, or -1.
type processLayout struct {
	layout
	time, uuid, pid, name int
	memory                *column
}

// parseProcessHeader returns nil if the line is not the header of such a log.
func parseProcessHeader(line string) *processLayout {
	separator, titles := splitAtBestSeparator(line, 0)
	for len(titles) > 0 && titles[len(titles)-1] == "" {
		titles = titles[:len(titles)-1]
	}
	find := func(names ...string) int {
		return slices.IndexFunc(titles, func(title string) bool {
			title = bracketedUnit.ReplaceAllString(strings.ToLower(title), "")
			return slices.Contains(names, punctuation.ReplaceAllString(title, ""))
		})
	}
	l := &processLayout{
		layout: layout{separator: separator, titles: titles},
		time:   find("timestamp", "time"), uuid: find("gpuuuid", "uuid"), pid: find("pid"), name: find("processname", "name"),
	}
	if at := find("usedgpumemory", "usedmemory"); at >= 0 {
		l.memory = columnNamed("memory.used"+bracketedUnit.FindString(titles[at]), nil)
		l.memory.at = at
	}
	// A script's log of the GPUs may have a pid too, and is not a list of processes.
	if l.pid < 0 || l.memory == nil && find("gpuuuid") < 0 || find("utilizationgpu", "powerdraw", "memoryused") >= 0 {
		return nil
	}
	return l
}

// IsProcessLog reports whether the start of a file has the header of a log of `nvidia-smi --query-compute-apps`, and
// no header of a GPU log.
func IsProcessLog(start string) (found bool) {
	const maxTitleLines = 50
	lines := strings.FieldsFunc(start, func(r rune) bool { return r == '\n' || r == '\r' })
	for _, line := range lines[:min(len(lines), maxTitleLines)] {
		if parseProcessHeader(line) != nil {
			found = true
		} else if header, _, _ := parseHeader(line, nil); header != nil && !header.guessed {
			return false
		}
	}
	return found
}

// ProcessLog is everything in a log of processes other than its rows. The fields are as in Log.
type ProcessLog struct {
	Dropped      int
	FirstDropped error
}

// ReadProcesses passes each row of a log of `nvidia-smi --query-compute-apps` to emit. zone is as in Options.
func ReadProcesses(text io.Reader, zone *time.Location, emit func(*schemas.GPUProcess) error) (log ProcessLog, err error) {
	lines := newLineScanner(text)
	var header *processLayout
	var previous string
	times, number := clock{zone: zone}, 0
	for lines.Scan() {
		number++
		line := strings.Trim(lines.cleanText(), " \ufeff")
		process, err := header.readProcess(line, &times)
		if err == nil && lines.lacksLineEnd && header.isTruncated(line, previous) {
			err = errCutOff
		}
		if err == nil {
			if previous, err = line, emit(&process); err != nil {
				return log, err
			}
			continue
		}
		switch next := parseProcessHeader(line); {
		case next != nil && (next.time < 0 || next.uuid < 0):
			return log, fmt.Errorf("line %d: a log of processes needs the columns timestamp and gpu_uuid; %s", number, recordProcesses)
		case next != nil && next.memory != nil && next.memory.scale == 0:
			return log, fmt.Errorf("line %d: column %q is not in MiB, as nvidia-smi writes it", number, next.titles[next.memory.at])
		case next != nil:
			header = next
		case isFatal(err):
			return log, fmt.Errorf("line %d: %w", number, err)
		case header != nil && strings.Trim(line, separators+` "`) != "" && !strings.HasPrefix(line, "No running"):
			log.Dropped, log.FirstDropped = log.Dropped+1, cmp.Or(log.FirstDropped, fmt.Errorf("line %d: %w", number, err))
		}
	}
	switch err := lines.Err(); {
	case errors.Is(err, bufio.ErrTooLong):
		return log, fmt.Errorf("line %d is longer than the limit of %d KiB", number+1, maxLineBytes>>10)
	case err != nil:
		return log, err
	case previous == "":
		return log, cmp.Or(log.FirstDropped, errors.New("the log lists no process"))
	}
	return log, nil
}

// readProcess parses a line. It fails if l is nil.
func (l *processLayout) readProcess(line string, times *clock) (p schemas.GPUProcess, err error) {
	if l == nil {
		return p, ErrNoHeader
	}
	cells := splitCSV(line, l.separator)
	for len(cells) > len(l.titles) && cells[len(cells)-1] == "" {
		cells = cells[:len(cells)-1]
	}
	// nvidia-smi quotes nothing, and older versions leave the commas in a process's name.
	if extra := len(cells) - len(l.titles); extra > 0 && l.name >= 0 {
		cells = slices.Replace(cells, l.name, l.name+extra+1, strings.Join(cells[l.name:l.name+extra+1], string(l.separator)))
	}
	if len(cells) != len(l.titles) {
		return p, fmt.Errorf("it has %d cells, and the header %d", len(cells), len(l.titles))
	}
	if p.TS, err = times.parse(cells[l.time]); err != nil {
		return p, fmt.Errorf("timestamp is %.40q, which %w", cells[l.time], err)
	}
	if p.UUID = cells[l.uuid]; len(p.UUID) <= len("GPU-") || !strings.EqualFold(p.UUID[:4], "GPU-") && !strings.EqualFold(p.UUID[:4], "MIG-") {
		return p, fmt.Errorf("gpu_uuid is %.40q, which is not a GPU's UUID", p.UUID)
	}
	pid, err := (&column{field: &field{units: count, isInteger: true}, scale: 1, exact: true}).number(cells[l.pid], l.separator)
	if p.PID = int64(pid); err != nil || pid < 0 || float64(p.PID) != pid {
		return p, fmt.Errorf("pid is %.40q, which %w", cells[l.pid], cmp.Or(err, errNoNumber))
	}
	if l.name >= 0 && !isMissing(cells[l.name]) {
		p.Name = cells[l.name][strings.LastIndexAny(cells[l.name], `/\`)+1:] // without its folder, as an agent stores it
	}
	if l.memory != nil && !isMissing(cells[l.memory.at]) {
		bytes, err := l.memory.number(cells[l.memory.at], l.separator)
		if err != nil || bytes < 0 || bytes > maxMemoryBytes {
			return p, fmt.Errorf("used_memory is %.40q, which %w", cells[l.memory.at], cmp.Or(err, errNoNumber))
		}
		p.MemoryBytes = schemas.Some(int64(bytes))
	}
	return p, nil
}
