package dcgm

import (
	"crypto/rand"
	"fmt"
	"math"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/gpudyno/gpudyno/internal/promwrite"
	"github.com/gpudyno/gpudyno/schemas"
	"github.com/klauspost/compress/snappy"
	"pgregory.net/rapid"
)

const marchMS = 1772359200_000

var stale = math.Float64frombits(staleMarker)

// sent is a sample of a series of the GPU "g", at so many seconds after marchMS. labels holds pairs, separated by spaces.
type sent struct {
	name   string
	second int64
	value  float64
	labels string
}

func request(samples ...sent) []byte {
	var r promwrite.Request
	for _, s := range samples {
		r.Add(marchMS+1000*s.second, s.value, promwrite.Labels(append(strings.Fields(s.labels), "__name__", "DCGM_FI_DEV_"+s.name, "UUID", "g", "Hostname", "h")...))
	}
	return r.Take()
}

// rig does what a hub does with an Assembler, on a clock of its own.
type rig struct {
	*Assembler
	now     time.Time
	inbox   [][]byte
	trimmed int
	// rows has each sample as "second util power jobs xid-event".
	rows      []string
	intervals []time.Duration
	stored    []schemas.SampleSpan
	dropped   int64
}

func newRig() *rig {
	now := time.UnixMilli(marchMS)
	return &rig{Assembler: NewAssembler(nil, now), now: now}
}

func (r *rig) send(samples ...sent) {
	r.inbox = append(r.inbox, request(samples...))
	r.read(len(r.inbox) - 1)
}

func (r *rig) read(from int) {
	for i := from; i < len(r.inbox); i++ {
		if err := r.Add(r.inbox[i], uint64(i), "", r.now); err != nil {
			panic(err)
		}
	}
}

func (r *rig) restart() {
	r.Assembler = NewAssembler(r.stored, r.now)
	r.read(r.trimmed)
}

func (r *rig) wait(d time.Duration) {
	r.now = r.now.Add(d)
	hosts, needed := r.Take(r.now)
	r.trimmed = max(r.trimmed, int(min(needed, uint64(len(r.inbox)))))
	for _, h := range hosts {
		r.dropped, h.Dropped = r.dropped+h.Dropped, 0
		for _, source := range h.sources {
			for _, s := range source.rows.Samples {
				row := fmt.Sprint((s.TS.UnixMilli()-marchMS)/1000, s.UtilPct, s.PowerW)
				for _, p := range source.rows.Processes {
					if p.TS.Equal(s.TS) {
						row += " job" + p.SlurmJob
					}
				}
				for _, e := range source.rows.Events {
					if e.TS.Equal(s.TS) {
						row += fmt.Sprint(" xid", e.XID.V)
					}
				}
				r.rows = append(r.rows, strings.NewReplacer("{0 false}", "-", " true}", "", "{", "").Replace(row))
				r.intervals = append(r.intervals, source.interval)
				r.stored = []schemas.SampleSpan{{UUID: s.UUID, LastMS: s.TS.UnixMilli(), LastXID: schemas.Some(s.LastXID.V)}}
			}
			source.rows = Rows{}
		}
	}
}

func (r *rig) scrape(second int64, labels string) {
	r.send(sent{"GPU_UTIL", second, 50, labels}, sent{"POWER_USAGE", second, 300, labels})
}

func (r *rig) expect(t *testing.T, want ...string) {
	t.Helper()
	if diff := cmp.Diff(want, r.rows); diff != "" {
		t.Error(diff)
	}
}

// The queues run at different speeds, requests are repeated, the hub restarts or is unreachable, and jobs come and go.
func TestEveryScrapeBecomesOneWholeRow(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		r, job := newRig(), 0
		var want []string
		var queues [3][]sent
		var lastSent [3][]sent
		enqueue := func(s sent) {
			queue := &queues[(len(s.name)+int(s.labels[len(s.labels)-1]))%len(queues)]
			*queue = append(*queue, s)
		}
		for round := range int64(rapid.IntRange(1, 12).Draw(t, "rounds")) {
			// Prometheus may have several scrapes to send, as after an outage.
			for range rapid.IntRange(1, 3).Draw(t, "scrapes") {
				second, before := 15*int64(len(want)), job
				job += rapid.IntRange(0, 1).Draw(t, "new job")
				for i, name := range []string{"GPU_UTIL", "POWER_USAGE", "FB_USED"} {
					enqueue(sent{name, second, float64(round + int64(i)), fmt.Sprint("hpc_job ", job)})
					if job != before {
						enqueue(sent{name, second, stale, fmt.Sprint("hpc_job ", before)})
					}
				}
				want = append(want, fmt.Sprintf("%d %d %d job%d", second, round, round+1, job))
			}
			for spent := time.Duration(0); len(slices.Concat(queues[:]...)) > 0; {
				i := rapid.IntRange(0, len(queues)-1).Draw(t, "queue")
				if rapid.Bool().Draw(t, "retry") {
					r.send(lastSent[i]...)
				}
				n := min(len(queues[i]), rapid.IntRange(1, 4).Draw(t, "samples"))
				lastSent[i], queues[i] = queues[i][:n], queues[i][n:]
				r.send(lastSent[i]...)
				if spent < settleTime-time.Second {
					spent += time.Second
					r.wait(time.Second)
				}
				if rapid.IntRange(0, 9).Draw(t, "restart") == 0 {
					r.restart()
				}
			}
			r.wait(rapid.SampledFrom([]time.Duration{settleTime, 10 * time.Minute}).Draw(t, "pause"))
		}
		if diff := cmp.Diff(want, r.rows); diff != "" || r.dropped > 0 {
			t.Fatalf("%d readings dropped; %s", r.dropped, diff)
		}
	})
}

func TestOutageInTheMiddleOfAScrapeDoesNotSplitIt(t *testing.T) {
	r := newRig()
	r.scrape(0, "")
	r.wait(settleTime)
	r.send(sent{"GPU_UTIL", 15, 60, ""})
	r.wait(20 * time.Minute)
	r.restart()
	r.wait(20 * time.Minute)
	r.send(sent{"POWER_USAGE", 15, 400, ""})
	r.wait(time.Second)
	r.expect(t, "0 50 300", "15 60 400")
}

func TestScrapeWaitsForASlowQueueWhenAJobStarts(t *testing.T) {
	r := newRig()
	r.scrape(0, "")
	r.wait(settleTime)
	r.send(sent{"GPU_UTIL", 15, stale, ""}, sent{"POWER_USAGE", 15, stale, ""}, sent{"GPU_UTIL", 15, 90, "hpc_job 7"})
	r.wait(3 * settleTime)
	r.send(sent{"POWER_USAGE", 15, 400, "hpc_job 7"})
	r.wait(settleTime)
	r.expect(t, "0 50 300", "15 90 400 job7")
}

func TestSeriesThatEndsWithoutAMarkerHoldsUpOnlyOneMinute(t *testing.T) {
	r := newRig()
	r.scrape(0, "")
	for second := int64(15); second <= 90; second += 15 {
		r.wait(15 * time.Second)
		r.send(sent{"GPU_UTIL", second, 60, ""})
	}
	r.wait(0)
	r.expect(t, "0 50 300", "15 60 -", "30 60 -", "45 60 -", "60 60 -", "75 60 -", "90 60 -")
	r.send(sent{"POWER_USAGE", 90, 400, ""})
	r.scrape(105, "")
	if r.wait(0); r.dropped != 1 {
		t.Errorf("%d late readings are counted", r.dropped)
	}
}

func TestMarkersAndBlanksMakeNoRows(t *testing.T) {
	r := newRig()
	r.send(sent{"GPU_UTIL", 0, 50, ""}, sent{"POWER_USAGE", 0, math.NaN(), ""})
	r.send(sent{"GPU_UTIL", 15, blankInt32 + 2, ""}, sent{"POWER_USAGE", 15, math.Inf(1), ""})
	r.send(sent{"GPU_UTIL", 30, stale, ""}, sent{"POWER_USAGE", 30, stale, ""})
	r.wait(settleTime)
	r.expect(t, "0 50 -")
	if r.wait(maxSilence); r.trimmed != len(r.inbox) || len(r.gpus) > 0 {
		t.Errorf("after an hour, %d requests and %d GPUs are kept", len(r.inbox)-r.trimmed, len(r.gpus))
	}
}

func TestOneReplicaCountsAndTheOtherTakesOverWithoutAGap(t *testing.T) {
	r := newRig()
	for second := int64(0); second < 120; second += 15 {
		if second < 60 {
			r.scrape(second, "replica a")
		}
		r.wait(4 * time.Second)
		r.scrape(second+4, "replica b")
		r.wait(11 * time.Second)
	}
	r.expect(t, "0 50 300", "15 50 300", "30 50 300", "45 50 300", "64 50 300", "79 50 300", "94 50 300", "109 50 300")
	if got := slices.Compact(r.intervals); !slices.Equal(got, []time.Duration{0, 15 * time.Second}) {
		t.Errorf("the intervals are %v", got)
	}
}

func TestReplicasThatLookAlikeShareTheTime(t *testing.T) {
	if got := usualInterval([]int64{0, 1000, 15001, 16000, 30000, 31002, 45000, 46000}); got != 7500*time.Millisecond {
		t.Errorf("each sample stands for %s", got)
	}
}

func TestOnlyAChangeOfTheXIDIsAnEvent(t *testing.T) {
	r := newRig()
	for i, xid := range []float64{13, 13, 79, 79, 79, stale, 79} {
		r.send(sent{"GPU_UTIL", 15 * int64(i), 1, ""}, sent{"XID_ERRORS", 15 * int64(i), xid, ""})
		if r.wait(15 * time.Second); i == 3 {
			r.restart()
		}
	}
	r.expect(t, "0 1 -", "15 1 -", "30 1 - xid79", "45 1 -", "60 1 -", "75 1 -", "90 1 - xid79")
}

func TestXIDIsNotRepeatedWhenItsSeriesIsLateForANewJob(t *testing.T) {
	r := newRig()
	r.send(sent{"GPU_UTIL", 0, 1, ""}, sent{"XID_ERRORS", 0, 79, ""})
	r.wait(settleTime)
	r.send(sent{"GPU_UTIL", 15, stale, ""}, sent{"XID_ERRORS", 15, stale, ""}, sent{"GPU_UTIL", 15, 2, "hpc_job 7"})
	r.wait(2 * settleTime)
	r.send(sent{"XID_ERRORS", 15, 79, "hpc_job 7"}, sent{"GPU_UTIL", 30, 3, "hpc_job 7"}, sent{"XID_ERRORS", 30, 79, "hpc_job 7"})
	r.wait(settleTime)
	r.expect(t, "0 1 -", "15 2 - job7", "30 3 - job7")
}

func TestOutagesDoNotLengthenTheInterval(t *testing.T) {
	if got := usualInterval([]int64{0, 15e3, 30e3, 1800e3, 1815e3, 1830e3, 3600e3, 3615e3, 3630e3}); got != 15*time.Second {
		t.Errorf("each sample stands for %s", got)
	}
}

// Prometheus sends its backlog within a few seconds. One GPU's series ended without markers while the hub was down.
func TestSilentSeriesDoesNotLetABacklogFillTheInbox(t *testing.T) {
	r := newRig()
	r.scrape(0, "")
	r.wait(settleTime)
	r.send(sent{"GPU_UTIL", 15, 60, ""})
	noise := make([]byte, 1<<20)
	rand.Read(noise)
	var other promwrite.Request
	other.Add(marchMS, 1, promwrite.Labels("__name__", "DCGM_FI_DEV_GPU_UTIL", "UUID", "other", "note", string(noise)))
	large := other.Take()
	for range maxHeldBytes>>20 + 1 {
		r.inbox = append(r.inbox, large)
	}
	r.read(2)
	r.wait(time.Second)
	if !slices.Contains(r.rows, "15 60 -") || r.trimmed != len(r.inbox) {
		t.Errorf("%d of %d requests are trimmed, and the rows are %q", r.trimmed, len(r.inbox), r.rows)
	}
}

func TestLargeRequestIsSplitAndKeepsEverySeries(t *testing.T) {
	var large promwrite.Request
	for i := range 20_000 {
		large.Add(marchMS, 1, promwrite.Labels("__name__", "DCGM_FI_DEV_GPU_UTIL", "UUID", fmt.Sprintf("GPU-%036d", i)))
		large.Add(marchMS, 1, promwrite.Labels("__name__", "up"))
	}
	selected, err := Select(large.Take(), time.UnixMilli(marchMS))
	count := 0
	for _, part := range selected.Parts {
		if size, _ := snappy.DecodedLen(part); snappy.MaxEncodedLen(size) > 1_000_000 {
			t.Errorf("a part has %d bytes", size)
		}
		_ = eachSeries(part, func(*writtenSeries) error { count++; return nil })
	}
	if err != nil || count != 20_000 {
		t.Errorf("%d series in %d parts; %v", count, len(selected.Parts), err)
	}
}

func FuzzWriteRequest(f *testing.F) {
	seed, _ := snappy.Decode(nil, request(sent{"GPU_UTIL", 0, 50, "gpu 1 hpc_job 7"}, sent{"FB_USED", 0, 9, "GPU_I_ID 3 GPU_I_PROFILE 3g.40gb"}, sent{"XID_ERRORS", 15, stale, ""}))
	f.Add(seed)
	f.Fuzz(func(t *testing.T, plain []byte) {
		now := time.UnixMilli(marchMS)
		selected, _ := Select(snappy.Encode(nil, plain), now)
		a := NewAssembler(nil, now)
		for _, part := range selected.Parts {
			if err := a.Add(part, 1, "", now); err != nil {
				t.Fatalf("a request was acknowledged, and cannot be read: %v", err)
			}
		}
		hosts, _ := a.Take(now.Add(maxSilence))
		for _, h := range hosts {
			if err := h.Publish(mustDecode, now); err != nil {
				t.Fatal(err)
			}
		}
	})
}

func mustDecode(_ *schemas.Table, _ string, message []byte) error {
	batch, err := schemas.Decode(message)
	if err == nil {
		batch.Release()
	}
	return err
}

func FuzzAnswer(f *testing.F) {
	f.Add(`{"data": {"result": [{"metric": {"__name__": "DCGM_FI_DEV_GPU_UTIL", "UUID": "g"}, "values": [[1772359200, "1"], [1772359230.5, "NaN"], [1772359260, 2]]},
		{"metric": {"__name__": "DCGM_FI_DEV_FB_USED", "UUID": "g", "GPU_I_ID": "1", "pod": "p"}, "value": [1772359203, "1"]}]}, "warnings": ["w"]}`)
	f.Fuzz(func(t *testing.T, text string) {
		var h History
		if h.Read(strings.NewReader(text)) != nil {
			return
		}
		for _, all := range h.byGPU {
			var rows Rows
			_ = joinSeries(all, func(s *scrape, _ time.Duration) error {
				rows.add(s, schemas.Some[int32](0), described{})
				return nil
			})
			whole := slices.DeleteFunc(slices.Clone(rows.Samples), func(s schemas.GPUSample) bool { return s.ParentUUID != "" })
			for i := 1; i < len(whole); i++ {
				if !whole[i].TS.After(whole[i-1].TS) {
					t.Fatalf("row %d is not later than the one before", i)
				}
			}
			if len(rows.Samples) == 0 {
				t.Fatal("a GPU with readings has no row")
			}
			if err := sendRows(&liveSource{rowCounts: map[string]int64{}}, mustDecode, rows.Samples, nil); err != nil {
				t.Fatal(err)
			}
		}
	})
}

// BenchmarkRemoteWrite measures one request of 2,000 series, from its body to the messages of its rows.
func BenchmarkRemoteWrite(b *testing.B) {
	now := time.UnixMilli(marchMS)
	a := NewAssembler(nil, now)
	for b.Loop() {
		b.StopTimer()
		now = now.Add(15 * time.Second)
		var r promwrite.Request
		for gpu := range 80 {
			labels := promwrite.Labels("Hostname", fmt.Sprint("node", gpu/8), "UUID", fmt.Sprintf("GPU-%036d", gpu), "device", "nvidia0", "gpu", fmt.Sprint(gpu%8),
				"hpc_job", "7", "instance", "node:9400", "job", "dcgm", "modelName", "NVIDIA H100 80GB HBM3", "pci_bus_id", "00000000:01:00.0")
			for _, f := range fields[:25] {
				r.Add(now.UnixMilli(), 1, promwrite.Labels("__name__", f.names[0]), labels)
			}
		}
		body := r.Take()
		b.StartTimer()
		selected, _ := Select(body, now)
		_ = a.Add(selected.Parts[0], 1, "", now)
		hosts, _ := a.Take(now)
		for _, h := range hosts {
			_ = h.Publish(func(*schemas.Table, string, []byte) error { return nil }, now)
		}
	}
}
