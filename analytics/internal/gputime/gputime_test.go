package gputime

import (
	"fmt"
	"math/rand/v2"
	"testing"

	"github.com/google/go-cmp/cmp"
)

var limits = Limits{LaunchLatencyNS: 2, ClockSkewNS: 1, SyncCostNS: 5, StallNS: 100}

func launched(launchNS, startNS, endNS int64) Op {
	return Op{Range: Range{startNS, endNS}, Launch: Range{launchNS - 1, launchNS}, Before: Queued}
}

func TestEachPartOfAGapGetsItsCause(t *testing.T) {
	first := Op{Range: Range{0, 10}, Before: Outside}
	for name, test := range map[string]struct {
		gpu  GPU
		want []string
	}{
		"a late launch, and then the queue": {
			GPU{Ops: []Op{first, launched(30, 40, 50)}},
			[]string{"compute 10", "launch_bound 32", "queued 40", "compute 50"},
		},
		"an allocation goes before the stall around it": {
			GPU{Ops: []Op{first, launched(38, 40, 50)}, Host: []Piece{{Range{5, 30}, Stall}, {Range{15, 20}, Allocation}}},
			[]string{"compute 10", "input_stall 15", "alloc_churn 20", "input_stall 30", "launch_bound 40", "compute 50"},
		},
		"a sync is blamed until the lead that it cost is used up": {
			GPU{Ops: []Op{first, launched(18, 20, 21), launched(38, 40, 50)}, Blocking: []BlockingCall{{Range{1, 11}, Sync}}},
			[]string{"compute 10", "host_sync 20", "compute 21", "host_sync 26", "launch_bound 40", "compute 50"},
		},
		"a pause is left out, and the window's edges are not": {
			GPU{Ops: []Op{first, launched(38, 40, 50)}, Resumed: []int64{35}, Window: &Range{-5, 60}},
			[]string{"outside 0", "compute 10", "compute 50", "outside 60"},
		},
	} {
		var got []string
		usage := Measure(test.gpu, limits, make([]NameTime, 1))
		for piece := range usage.Within(usage.Span()) {
			got = append(got, fmt.Sprint(piece.Cause, " ", piece.EndNS))
		}
		if diff := cmp.Diff(test.want, got); diff != "" {
			t.Errorf("%s: %s", name, diff)
		}
	}
}

func TestOverlappingOpsAgreeWithCountingEachNanosecond(t *testing.T) {
	for seed := range uint64(200) {
		random := rand.New(rand.NewPCG(seed, 0))
		ops := make([]Op, 12)
		for i := range ops {
			start := random.Int64N(90)
			ops[i] = Op{Range: Range{start, start + random.Int64N(11)}, Name: random.Int32N(4), Work: Cause(random.IntN(3)), Before: Untraced}
		}
		var want [causes]int64
		var hiddenNS int64
		wantNames := make([]NameTime, 4)
		for ns := range int64(100) {
			var running []Op
			cause, communicating := Untraced, false
			for _, op := range ops {
				if op.StartNS <= ns && ns < op.EndNS {
					running, cause, communicating = append(running, op), min(cause, op.Work), communicating || op.Work == Communication
					wantNames[op.Name].TotalNS++
				}
			}
			if want[cause]++; cause == Compute && communicating {
				hiddenNS++
			}
			if len(running) == 1 {
				wantNames[running[0].Name].AloneNS++
			}
		}
		names := make([]NameTime, 4)
		usage := Measure(GPU{Ops: ops, Window: &Range{0, 100}, Next: &Op{Before: Untraced}}, limits, names)
		if got := usage.Totals(Range{0, 100}); got != want || usage.HiddenNS != hiddenNS || !cmp.Equal(names, wantNames) {
			t.Errorf("seed %d: got %v, %d hidden and %v; want %v, %d and %v", seed, got, usage.HiddenNS, names, want, hiddenNS, wantNames)
		}
	}
}
