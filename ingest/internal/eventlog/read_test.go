package eventlog

import (
	"testing"
	"time"
)

func TestAReaderRestsOnlyWhenItHasCaughtUpWithABusyLog(t *testing.T) {
	for name, test := range map[string]struct {
		apart          time.Duration
		caughtUp, want bool
	}{
		"a fleet":      {time.Millisecond, true, true},
		"a few agents": {10 * time.Millisecond, true, false},
		"a backlog":    {time.Microsecond, false, false},
	} {
		var p pace
		now, rested := time.Now(), false
		for range 1000 {
			now = now.Add(test.apart)
			rested = p.shouldRest(now, test.caughtUp) || rested
		}
		if rested != test.want {
			t.Errorf("%s: rested is %t", name, rested)
		}
	}
}
