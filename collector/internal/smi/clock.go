package smi

import (
	"cmp"
	"errors"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/gpudyno/gpudyno/schemas"
)

var (
	// layouts lists the timestamp formats that are unambiguous. The first is nvidia-smi's own, and the last are those
	// of date(1). Go's parser accepts a fraction of a second in any layout that has seconds.
	layouts = append(timestampLayouts("2006/1/2", "2006-1-2", "20060102", "2006.1.2", "2.1.2006", "2-Jan-2006", "2 Jan 2006", "2 January 2006", "Jan 2, 2006", "January 2, 2006"),
		"20060102150405", "20060102T150405", "20060102_150405", "20060102-150405", "2006-01-02_15-04-05", time.ANSIC, time.RFC1123Z,
		time.UnixDate, "Mon Jan _2 3:04:05 PM MST 2006", "Mon _2 Jan 2006 3:04:05 PM MST", "Mon _2 Jan 15:04:05 MST 2006")
	dayFirstLayouts, monthFirstLayouts = timestampLayouts("2/1/2006"), timestampLayouts("1/2/2006")

	yearLast = regexp.MustCompile(`^\d\d?[/-]\d\d?[/-]\d{4} `)
	// unixTime matches the years 2001 to 2096, in seconds, ms, µs or ns.
	unixTime = regexp.MustCompile(`^([1-3]\d{9})((?:\d{3}){0,3})(?:[.,](\d+))?$`)
	// scientific matches a Unix time in scientific notation, as spreadsheets and NumPy write it.
	scientific = regexp.MustCompile(`^([1-3])[.,](\d+)[eE]\+?(?:0?9|12|15|18)$`)

	errNoTime = errors.New("is neither a date and time such as 2026/01/31 14:05:00 nor a Unix time")
)

func timestampLayouts(dates ...string) (all []string) {
	for _, date := range dates {
		for _, clock := range []string{" 15:04:05", "T15:04:05", "_15:04:05", " 15:04:05Z07:00", "T15:04:05Z07:00", " 15:04:05Z0700", "T15:04:05Z0700",
			" 15:04:05 Z0700", " 15:04:05 MST", " 15:04", " 3:04:05 PM", " 3:04 PM"} {
			all = append(all, date+clock)
		}
	}
	return all
}

// clock parses a log's timestamps. They must be given in the log's order, which resolves ambiguous local times.
type clock struct {
	zone     *time.Location
	previous time.Time
	// layout is the last unambiguous layout that matched. Trying it first avoids trying them all.
	layout       string
	firstOffsetS schemas.Opt[int32]
}

// TimeParser returns a function that reads a time in any of the spellings that a log may have. isLocal says that the time
// has no offset, and was read in the zone. If the zone has that time twice, the function returns the first.
func TimeParser(zone *time.Location) func(string) (t time.Time, isLocal bool, err error) {
	c := clock{zone: zone}
	return func(text string) (time.Time, bool, error) {
		c = clock{zone: zone, layout: c.layout}
		t, err := c.parse(text)
		return t, c.firstOffsetS.Valid, err
	}
}

// IsFatal reports whether an error of a TimeParser is about how the whole file spells its times.
func IsFatal(err error) bool { return isFatal(err) }

func isTime(text string) bool {
	_, err := (&clock{zone: time.UTC}).parse(text)
	return err == nil || isFatal(err)
}

func (c *clock) parse(cell string) (time.Time, error) {
	cell = strings.Trim(cell, "[] ,;:\t")
	if t, err := parseUnixTime(cell); !errors.Is(err, errNoTime) {
		return t, err
	}
	t, layout, err := c.wallTime(cell)
	if err != nil || t.Year() < 1990 || t.Year() > 2200 {
		return time.Time{}, cmp.Or(err, errNoTime)
	}
	if strings.Contains(layout, "MST") && t.Location() != c.zone {
		// Go's parser treats an abbreviation that c.zone does not have as UTC, which would be wrong.
		if name, _ := t.Zone(); name != "UTC" && name != "GMT" {
			return time.Time{}, fatalError{errors.New("is in another zone; name that with --timezone, such as America/Chicago")}
		}
	}
	if strings.Contains(layout, "07") || strings.Contains(layout, "MST") {
		return t, nil
	}
	return c.resolveLocal(t), nil
}

// parseAsLocal is like parse, but a time with an unknown zone abbreviation is read in the clock's zone instead of being
// an error. inOtherZone reports that case. UTC and GMT are always known.
func (c *clock) parseAsLocal(text string) (t time.Time, inOtherZone bool, err error) {
	t, layout, err := c.wallTime(strings.Trim(text, "[]"))
	if name, _ := t.Zone(); err != nil || !strings.Contains(layout, "MST") || name == "UTC" || name == "GMT" {
		t, err = c.parse(text)
		return t, false, err
	}
	if t.Location() == c.zone {
		c.recordLocal(t)
		return t, false, nil
	}
	return c.resolveLocal(time.Date(t.Year(), t.Month(), t.Day(), t.Hour(), t.Minute(), t.Second(), t.Nanosecond(), c.zone)), true, nil
}

// resolveLocal chooses the instant for a local time that was written without an offset.
func (c *clock) resolveLocal(t time.Time) time.Time {
	// When daylight saving time ends, one hour occurs twice. The order of the log shows which is meant.
	for _, shift := range []time.Duration{-time.Hour, 0, time.Hour} {
		same := t.Add(shift)
		if same.Hour() == t.Hour() && !same.Before(c.previous.Add(-time.Second)) {
			t = same
			break
		}
	}
	c.recordLocal(t)
	return t
}

func (c *clock) recordLocal(t time.Time) {
	if _, offset := t.Zone(); !c.firstOffsetS.Valid {
		c.firstOffsetS = schemas.Some(int32(offset))
	}
	c.previous = t
}

func parseUnixTime(cell string) (time.Time, error) {
	if strings.ContainsAny(cell, "/:") {
		return time.Time{}, errNoTime
	}
	if match := scientific.FindStringSubmatch(cell); match != nil {
		// A spreadsheet shows at most five decimals when it has rounded. With more decimals, only trailing zeros were
		// dropped.
		if len(match[2]) <= 5 {
			return time.Time{}, fatalError{errors.New("has lost its last digits; save times as whole numbers or as dates")}
		}
		digits := match[1] + match[2] + "000"
		cell = digits[:10] + "." + digits[10:] + "0"
	} else if groupedDigits.MatchString(cell) {
		cell = nonDigits.ReplaceAllString(cell, "")
	}
	match := unixTime.FindStringSubmatch(cell)
	if match == nil {
		return time.Time{}, errNoTime
	}
	// The pattern has checked both numbers.
	seconds, _ := strconv.ParseInt(match[1], 10, 64)
	nanoseconds, _ := strconv.ParseInt((match[2] + match[3] + "000000000")[:9], 10, 64)
	return time.Unix(seconds, nanoseconds).UTC(), nil
}

// wallTime parses a date and time, and also returns the layout that matched.
func (c *clock) wallTime(cell string) (time.Time, string, error) {
	if t, layout := c.parseWithFirstLayout(cell, []string{c.layout}); layout != "" {
		return t, layout, nil
	}
	if len(cell) < len("2/1/2006 3:04") {
		return time.Time{}, "", errNoTime
	}
	if !yearLast.MatchString(cell) {
		t, layout := c.parseWithFirstLayout(cell, layouts)
		if layout == "" {
			return t, "", errNoTime
		}
		c.layout = layout
		return t, layout, nil
	}
	cell = strings.Replace(cell, "-", "/", 2)
	dayFirst, dayFirstLayout := c.parseWithFirstLayout(cell, dayFirstLayouts)
	monthFirst, monthFirstLayout := c.parseWithFirstLayout(cell, monthFirstLayouts)
	switch {
	case dayFirstLayout != "" && monthFirstLayout != "" && !dayFirst.Equal(monthFirst):
		return time.Time{}, "", fatalError{errors.New("could have the day or the month first; save dates as 2026-01-31")}
	case dayFirstLayout != "":
		return dayFirst, dayFirstLayout, nil
	case monthFirstLayout != "":
		return monthFirst, monthFirstLayout, nil
	}
	return time.Time{}, "", errNoTime
}

// parseWithFirstLayout returns the time and the first layout that matches. If none matches, the layout is empty.
func (c *clock) parseWithFirstLayout(cell string, layouts []string) (time.Time, string) {
	for _, layout := range layouts {
		if t, err := time.ParseInLocation(layout, cell, c.zone); err == nil {
			return t, layout
		}
	}
	return time.Time{}, ""
}
