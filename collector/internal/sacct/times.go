package sacct

import (
	"cmp"
	"errors"
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"time"
)

// readings returns the instants that a cell may stand for: none for a time that Slurm does not know, and two for a local
// time in the hour that repeats when daylight saving time ends.
func (r *reader) readings(cells row, f field) ([]time.Time, error) {
	text := cells[f]
	if text == "" || strings.EqualFold(text, "Unknown") || strings.EqualFold(text, "None") {
		return nil, nil
	}
	t, isLocal, err := r.parseTime(text)
	if err != nil {
		return nil, fmt.Errorf("the time %.40q %w; SLURM_TIME_FORMAT=%%s makes sacct write Unix times", text, err)
	}
	r.LocalTimes = r.LocalTimes || isLocal
	if later := t.Add(time.Hour); isLocal && later.Hour() == t.Hour() {
		return []time.Time{t.UTC(), later.UTC()}, nil
	}
	return []time.Time{t.UTC()}, nil
}

var durationText = regexp.MustCompile(`^(?:(?:(\d{1,4})-)?(\d{1,5}):)?(?:(\d\d?):)?(\d{1,9})$`)

// parseDuration reads [DAYS-][HOURS:]MINUTES:SECONDS, or seconds.
func parseDuration(text string) (d time.Duration, ok bool) {
	match := durationText.FindStringSubmatch(text)
	if match == nil {
		return 0, false
	}
	if match[3] == "" {
		match[2], match[3] = "", match[2]
	}
	for i, unit := range []time.Duration{24 * time.Hour, time.Hour, time.Minute, time.Second} {
		n, _ := strconv.Atoi(match[i+1]) // 0 for a part that is left out
		d += time.Duration(n) * unit
	}
	return d, true
}

// period returns when a job started, and when it ended or was last known to run. Either is zero if the row does not tell.
func (r *reader) period(cells row) (from, to time.Time, err error) {
	starts, startErr := r.readings(cells, start)
	ends, endErr := r.readings(cells, end)
	if startErr != nil || endErr != nil {
		return from, to, cmp.Or(startErr, endErr)
	}
	// Elapsed leaves out the time for which a job was suspended, but the job keeps its GPUs meanwhile.
	length, hasLength := parseDuration(cells[elapsed])
	pause, _ := parseDuration(cells[suspended])
	length += pause
	if len(starts) > 1 {
		if submits, _ := r.readings(cells, submit); len(submits) > 0 && starts[0].Before(submits[0]) {
			starts = starts[1:]
		}
	}
	switch {
	case starts == nil && ends != nil && hasLength && !r.layout.has(start):
		return ends[0].Add(-length), ends[0], nil
	case starts == nil:
		return from, to, nil
	case ends == nil && hasLength:
		return starts[0], starts[0].Add(length), nil
	case ends == nil:
		return starts[0], to, nil
	}
	var possible, exact [][2]time.Time
	for _, s := range starts {
		for _, e := range ends {
			if !e.Before(s) {
				possible = append(possible, [2]time.Time{s, e})
			}
			if hasLength && e.Sub(s) == length {
				exact = append(exact, [2]time.Time{s, e})
			}
		}
	}
	if exact != nil {
		possible = exact
	} else if hasLength && (ends[0].Sub(starts[0])-length).Abs() == time.Hour {
		r.OffByAnHour++
	}
	if possible == nil {
		return from, to, errors.New("it ends before it starts; if the clocks were put back meanwhile, name their zone with --timezone")
	}
	if len(possible) > 1 {
		r.InRepeatedHour++
	}
	return possible[0][0], possible[0][1], nil
}
