package convert

import (
	"bufio"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
)

// mostLanes bounds the tracks of one thread or stream.
const mostLanes = 64

// ErrEmpty says that a trace would have no slices.
var ErrEmpty = errors.New("no slices")

// slice is a row of chrome_events.sql. Its texts stay JSON.
type slice struct {
	Process, Thread, Cat, Name, Args json.RawMessage

	OnGPU   bool  `json:"on_gpu"`
	StartNS int64 `json:"start_ns"`
	EndNS   int64 `json:"end_ns"`
	BaseNS  int64 `json:"base_ns"`
	Flow    *uint64
}

// lane is a track on which slices nest. Perfetto drops a slice that overlaps another only in
// part, as kernels on one stream can since Hopper, so such a slice goes to a further lane.
type lane struct {
	tid  int
	open []int64 // the ends of the slices that have not ended
}

func (l *lane) takes(s slice) bool {
	for len(l.open) > 0 && l.open[len(l.open)-1] <= s.StartNS {
		l.open = l.open[:len(l.open)-1]
	}
	return len(l.open) == 0 || !s.OnGPU && s.EndNS <= l.open[len(l.open)-1]
}

type chromeWriter struct {
	out             *bufio.Writer
	process, thread string
	pid, lastID     int
	lanes           []*lane
}

// Chrome writes trace JSON from a file of JSON lines, which come sorted by process, thread and start.
func Chrome(out io.Writer, linesPath string) error {
	file, err := os.Open(linesPath)
	if err != nil {
		return err
	}
	defer file.Close()
	w := chromeWriter{out: bufio.NewWriter(out)}
	for lines := json.NewDecoder(file); lines.More(); {
		var s slice
		if err := lines.Decode(&s); err != nil {
			return err
		}
		w.add(s)
	}
	if w.lastID == 0 {
		return ErrEmpty
	}
	fmt.Fprint(w.out, "\n]}\n")
	return w.out.Flush()
}

func (w *chromeWriter) add(s slice) {
	if w.process != string(s.Process) {
		if w.lastID == 0 {
			fmt.Fprintf(w.out, `{"displayTimeUnit":"ns","baseTimeNanoseconds":%d,"traceEvents":[`, s.BaseNS)
		} else {
			fmt.Fprint(w.out, ",")
		}
		w.lastID++
		w.process, w.thread, w.pid = string(s.Process), "", w.lastID
		fmt.Fprintf(w.out, "\n"+`{"ph":"M","name":"process_name","pid":%d,"args":{"name":%s}}`, w.pid, s.Process)
	}
	at := fmt.Sprintf(`"pid":%d,"tid":%d,"ts":%s`, w.pid, w.laneFor(s), microseconds(s.StartNS-s.BaseNS))
	fmt.Fprintf(w.out, ",\n"+`{"ph":"X","cat":%s,"name":%s,%s,"dur":%s,"args":%s}`, s.Cat, s.Name, at, microseconds(s.EndNS-s.StartNS), s.Args)
	if s.Flow != nil {
		phase := `"s"`
		if s.OnGPU {
			phase = `"f","bp":"e"`
		}
		fmt.Fprintf(w.out, ",\n"+`{"ph":%s,"cat":"ac2g","name":"ac2g","id":%d,%s}`, phase, *s.Flow, at)
	}
}

func (w *chromeWriter) laneFor(s slice) (tid int) {
	if w.thread != string(s.Thread) {
		w.thread, w.lanes = string(s.Thread), nil
	}
	i := slices.IndexFunc(w.lanes, func(l *lane) bool { return l.takes(s) })
	if i < 0 && len(w.lanes) < mostLanes {
		w.lastID++
		w.lanes = append(w.lanes, &lane{tid: w.lastID})
		fmt.Fprintf(w.out, ",\n"+`{"ph":"M","name":"thread_name","pid":%d,"tid":%d,"args":{"name":%s}}`, w.pid, w.lastID, s.Thread)
	}
	if i < 0 {
		i = len(w.lanes) - 1
	}
	w.lanes[i].open = append(w.lanes[i].open, s.EndNS)
	return w.lanes[i].tid
}

func microseconds(ns int64) string { return fmt.Sprintf("%d.%03d", ns/1000, ns%1000) }
