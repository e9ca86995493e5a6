package chrometrace

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/gpudyno/gpudyno/collector/internal/chunked"
	"github.com/gpudyno/gpudyno/collector/internal/loosejson"
	"github.com/gpudyno/gpudyno/schemas"
)

// The profiler traces one process, but users merge the traces of several ranks into one file. Each rank numbers its own
// correlation ids, external ids and devices, so these can collide. The code here works out which process each host
// event came from.

const (
	// maxTracks limits the number of distinct pids in a file, and the number of processes.
	maxTracks = 20_000
	// processShift places a process's index above the bits of its ids, which makes the ids unique within the file.
	processShift = 40
)

var errTooManyTracks = fmt.Errorf("the trace has more than the limit of %d processes; import the ranks as separate files", maxTracks)

// track is one value of pid: a host process or a GPU.
type track struct {
	text string
	// label is the rank's name that a merging script has added to the pid, if any.
	label string
	pid   schemas.Opt[int64]
	rank  *rank
}

// rank is shared by the tracks that have the same key.
type rank struct {
	// processes has the most recently active first. There can be several, because ranks in containers can have the same
	// pid.
	processes []*process
}

var (
	rankLabel = regexp.MustCompile(`(?i)rank[-_ :=]?\d+`)
	// prefixLabel matches a pid such as SGLang's "[TP01] 400". A prefix without a digit, as in "GPU 0", does not name a
	// rank.
	prefixLabel = regexp.MustCompile(`^(.*\d.*?)[ _:/|]+(-?\d+)$`)
	lastNumber  = regexp.MustCompile(`(\d+)\D*$`)
)

func newTrack(pid loosejson.Value) *track {
	t := &track{text: pid.Text(), pid: trackNumber(pid)}
	if t.label = rankLabel.FindString(t.text); t.label != "" {
		t.pid = schemas.Opt[int64]{}
		if match := lastNumber.FindStringSubmatch(strings.Replace(t.text, t.label, " ", 1)); match != nil {
			t.pid = optInt64(loosejson.Value(match[1]))
		}
	} else if match := prefixLabel.FindStringSubmatch(t.text); match != nil {
		t.label, t.pid = match[1], optInt64(loosejson.Value(match[2]))
	}
	return t
}

// key identifies the track's rank. With a label, all tracks of a rank have the same key. Without one, the key is the
// pid.
func (t *track) key() string {
	if t.label != "" {
		return t.label
	}
	return t.text
}

// launch is an API call that may have launched GPU ops.
type launch struct {
	startNS, endNS int64
	externalID     schemas.Opt[int64]
	name           string
}

// process is one rank. A file that was not merged has only one process.
type process struct {
	index int
	// track is the track of the process's first event.
	track *track
	// pid is the pid to store, once an event has given one.
	pid schemas.Opt[int64]
	// launches has the first launch for each correlation id, and launchAt its index. An index keeps the map small, and
	// so quick to grow. repeats has the later launches, if the process reused an id.
	launches chunked.List[launch]
	launchAt map[int64]int32
	repeats  map[int64][]launch
	// highestID spares looking up a new id, because ids mostly increase.
	highestID int64
	lastEndNS int64
	// opsBeforeLaunch counts the file's GPU ops before the process's first launch.
	opsBeforeLaunch int
}

// unique makes one of the process's ids distinct from the ids of other processes. The first process's ids do not
// change.
func (p *process) unique(id schemas.Opt[int64]) schemas.Opt[int64] {
	if id.Valid {
		id.V += int64(p.index) << processShift
	}
	return id
}

// firstLaunch returns the process's first launch with a correlation id, or nil.
func (p *process) firstLaunch(id int64) *launch {
	if id > p.highestID {
		return nil
	}
	if at, found := p.launchAt[id]; found {
		return p.launches.At(int(at))
	}
	return nil
}

// isFromOtherProcess reports whether a call must come from another process, because this process already made the same
// call with the same correlation id at about that time.
func (p *process) isFromOtherProcess(call *schemas.HostOp) bool {
	known := p.firstLaunch(call.Correlation.V)
	return known != nil && call.Correlation.V != 0 && known.name == call.Name && known.startNS != call.StartNS && call.StartNS <= p.lastEndNS
}

func (p *process) addLaunch(call *schemas.HostOp) {
	id, next := call.Correlation.V, launch{call.StartNS, call.EndNS, call.ExternalID, call.Name}
	if known := p.firstLaunch(id); known == nil {
		p.launchAt[id], p.highestID, p.lastEndNS = int32(p.launches.Len()), max(p.highestID, id), max(p.lastEndNS, call.EndNS)
		p.launches.Add(next)
	} else if call.StartNS > known.endNS || call.EndNS < known.startNS { // skips a driver call nested in its runtime call
		p.repeats[id] = append(p.repeats[id], next)
	}
}

// hostSpan is a stretch of the file in which all host events come from one process.
type hostSpan struct {
	process *process
	// firstOp and lastOp count the GPU ops in the file before the span's first and last host event.
	firstOp, lastOp int
}

// processes assigns host events to processes as they are read.
type processes struct {
	tracks map[string]*track
	all    []*process
	// ranks has the rank of each track key.
	ranks     map[string]*rank
	usedPIDs  map[int64]bool
	hostSpans []hostSpan
}

func newProcesses() processes {
	return processes{tracks: map[string]*track{}, ranks: map[string]*rank{}, usedPIDs: map[int64]bool{}}
}

func (ps *processes) track(pid loosejson.Value) (*track, error) {
	t := ps.tracks[string(pid)]
	if t == nil {
		t = newTrack(pid)
		t.rank = cmp.Or(ps.ranks[t.key()], &rank{})
		ps.tracks[string(pid)], ps.ranks[t.key()] = t, t.rank
	}
	if len(ps.tracks) > maxTracks || len(ps.all) > maxTracks {
		return nil, errTooManyTracks
	}
	return t, nil
}

func (ps *processes) add(t *track) *process {
	p := &process{index: len(ps.all), track: t, launchAt: map[int64]int32{}, repeats: map[int64][]launch{}}
	ps.all, t.rank.processes = append(ps.all, p), slices.Insert(t.rank.processes, 0, p)
	return p
}

// neverLaunches has parts of the names of frequent API calls that never put work on a GPU.
var neverLaunches = []string{"Get", "Query", "Event", "Synchronize", "Capturing"}

// assign gives a host op its process's pid and unique ids, and records the op if it may be a launch. opsBefore is the
// number of GPU ops before it in the file.
func (ps *processes) assign(op *schemas.HostOp, t *track, opsBefore int) {
	known := t.rank.processes
	var p *process
	switch {
	case op.Kind == schemas.HostAPI || op.Kind == schemas.HostOperator:
		p = ps.processOfCall(op, t, opsBefore)
	case len(known) > 0:
		p = known[0]
	case t.label != "":
		p = ps.add(t)
	case op.Kind == schemas.HostOverhead && t.pid.V <= 0 && len(ps.hostSpans) > 0:
		p = ps.hostSpans[len(ps.hostSpans)-1].process
	default:
		// An annotation can precede the first operator of the next process, or come from a process that was not traced
		// at all. So it does not register a new process.
		p = &process{index: len(ps.all), pid: t.pid}
	}
	if !p.pid.Valid && (t.pid.V > 0 || t.label != "" && op.Kind != schemas.HostOverhead && op.Kind != schemas.HostPython) {
		if p.pid = schemas.Some(t.pid.V); ps.usedPIDs[t.pid.V] {
			p.pid = p.unique(p.pid)
		}
		ps.usedPIDs[t.pid.V] = true
	}
	if op.PID = p.pid; !p.pid.Valid {
		op.PID = t.pid
	}
	op.Correlation, op.ExternalID = p.unique(op.Correlation), p.unique(op.ExternalID)
}

// processOfCall returns the process of an operator or API call, adding a new process if no known one fits. It also
// records launches and extends hostSpans.
func (ps *processes) processOfCall(op *schemas.HostOp, t *track, opsBefore int) *process {
	mayLaunch := op.Kind == schemas.HostAPI && op.Correlation.Valid &&
		!slices.ContainsFunc(neverLaunches, func(part string) bool { return strings.Contains(op.Name, part) })
	known := t.rank.processes
	var p *process
	if i := slices.IndexFunc(known, func(p *process) bool { return !mayLaunch || !p.isFromOtherProcess(op) }); i >= 0 {
		p = known[i]
		known[0], known[i] = p, known[0]
	} else {
		p = ps.add(t)
	}
	if mayLaunch {
		if p.launches.Len() == 0 {
			p.opsBeforeLaunch = opsBefore
		}
		p.addLaunch(op)
	}
	if len(ps.hostSpans) == 0 || ps.hostSpans[len(ps.hostSpans)-1].process != p {
		ps.hostSpans = append(ps.hostSpans, hostSpan{process: p, firstOp: opsBefore})
	}
	ps.hostSpans[len(ps.hostSpans)-1].lastOp = opsBefore
	return p
}
