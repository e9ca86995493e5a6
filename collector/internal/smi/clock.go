package smi

import (
	"errors"
	"regexp"
	"strings"
	"time"
)

// layouts lists the spellings of a timestamp that have one reading. nvidia-smi's own is first.
// A fraction of a second is read wherever there are seconds.
var layouts = timestampLayouts("2006/1/2", "2006-1-2", "2006.1.2", "2.1.2006", "2-Jan-2006", "2 Jan 2006", "2 January 2006", "Jan 2, 2006", "January 2, 2006")

func timestampLayouts(dates ...string) (all []string) {
	for _, date := range dates {
		for _, clock := range []string{" 15:04:05", "T15:04:05", " 15:04:05Z07:00", "T15:04:05Z07:00", " 15:04", " 3:04:05 PM", " 3:04 PM"} {
			all = append(all, date+clock)
		}
	}
	return all
}

var yearLast = regexp.MustCompile(`^\d\d?[/-]\d\d?[/-]\d{4} `)

// clock reads a log's timestamps, in order.
type clock struct {
	zone     *time.Location
	previous time.Time
}

func (c *clock) parse(cell string) (time.Time, error) {
	t, err := c.wallTime(cell)
	if err != nil {
		return t, err
	}
	// When clocks go back, an hour comes twice. The log's order tells which is meant.
	for _, shift := range []time.Duration{-time.Hour, 0, time.Hour} {
		same := t.Add(shift)
		if same.Hour() == t.Hour() && !same.Before(c.previous.Add(-time.Second)) {
			t = same
			break
		}
	}
	c.previous = t
	return t, nil
}

func (c *clock) wallTime(cell string) (time.Time, error) {
	if t, ok := c.first(cell, layouts); ok {
		return t, nil
	}
	if yearLast.MatchString(cell) {
		cell = strings.Replace(cell, "-", "/", 2)
		dayFirst, isDayFirst := c.first(cell, timestampLayouts("2/1/2006"))
		monthFirst, isMonthFirst := c.first(cell, timestampLayouts("1/2/2006"))
		switch {
		case isDayFirst && isMonthFirst && !dayFirst.Equal(monthFirst):
			return dayFirst, fatalError{errors.New("could have the day or the month first; save dates as 2026-01-31")}
		case isDayFirst:
			return dayFirst, nil
		case isMonthFirst:
			return monthFirst, nil
		}
	}
	return time.Time{}, errors.New("is no date and time such as 2026/01/31 14:05:00")
}

func (c *clock) first(cell string, layouts []string) (time.Time, bool) {
	for _, layout := range layouts {
		if t, err := time.ParseInLocation(layout, cell, c.zone); err == nil {
			return t, true
		}
	}
	return time.Time{}, false
}
