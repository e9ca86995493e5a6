package owntable

import (
	"regexp"
	"strings"
	"time"

	"github.com/gpudyno/gpudyno/schemas"
)

const timestampLayout = "2006-01-02 15:04:05.999999"

var (
	// dateAndTime splits a cell in upper case into the date, the time of day, AM or PM, and the zone.
	dateAndTime = regexp.MustCompile(`^(.*?\d)(?:(?:T|,? +)(\d\d?:\d\d(?::\d\d(?:[.,]\d+)?)?) ?([AP]M)? ?(Z|UTC|GMT|[-+]\d\d(?::?\d\d)?)?)?$`)
	// shortDate matches a date with two digits for the year, which may come first or last.
	shortDate = regexp.MustCompile(`^(\d\d?(/\d\d?/|-\d\d?-)|\d\d\.\d\d\.)\d\d\b`)

	// isoLayouts has the layout for each character between the date and the time.
	isoLayouts = map[byte]string{' ': time.DateTime, 'T': time.RFC3339}

	clearLayouts = []string{"2006-1-2", "2006/1/2", "2006.1.2", "2.1.2006", "2 Jan 2006", "2 January 2006", "2-Jan-2006", "2-Jan-06", "Jan 2, 2006", "January 2, 2006", "Jan 2 2006"}
	longLayouts  = map[DateOrder][]string{DayFirst: {"2/1/2006", "2-1-2006"}, MonthFirst: {"1/2/2006", "1-2-2006"}}
	shortLayouts = map[DateOrder][]string{DayFirst: {"2/1/06", "2-1-06", "02.01.06"}, MonthFirst: {"1/2/06", "1-2-06"}}
)

// timeReadings returns a reading of dates or of timestamps for each order of day and month, or only for the one that is
// given.
func timeReadings(sqlType string, options Options) (readings []reading) {
	for _, order := range []DateOrder{DayFirst, MonthFirst} {
		layouts := append(append([]string{}, clearLayouts...), longLayouts[order]...)
		if options.Dates == order {
			layouts = append(layouts, shortLayouts[order]...)
		} else if options.Dates != "" {
			continue
		}
		r := reading{sqlType: sqlType, choice: string(order), parse: func(cell string) (string, bool) {
			if sqlType == schemas.OwnDate {
				day, ok := parseDate(cell, layouts)
				return day.Format(time.DateOnly), ok
			}
			t, ok := parseTime(cell, layouts, options.Zone)
			return t.UTC().Format(timestampLayout), ok
		}}
		if sqlType == schemas.OwnTimestamp {
			r.note = func(cell, value string) string {
				t, err := time.Parse(time.DateTime, value)
				if _, offset := t.In(options.Zone).Zone(); err != nil || offset == 0 {
					return ""
				}
				if asUTC, _ := parseTime(cell, layouts, time.UTC); asUTC.Sub(t).Abs() < time.Second {
					return ""
				}
				return "is taken for " + value + " UTC; --timezone sets the file's zone"
			}
		}
		readings = append(readings, r)
	}
	return readings
}

// parseDate moves the layout that fits to the front, where the next cell tries it first. No date means two things in one
// list of layouts.
func parseDate(text string, layouts []string) (time.Time, bool) {
	for i, layout := range layouts {
		if day, err := time.Parse(layout, text); err == nil {
			layouts[0], layouts[i] = layout, layouts[0]
			return day, day.Year() > 0
		}
	}
	return time.Time{}, false
}

// parseTime reads a date, with or without a time of day. zone applies if the cell names none.
func parseTime(cell string, layouts []string, zone *time.Location) (time.Time, bool) {
	// The forms that programs write need none of the slow steps below.
	if len(cell) >= len(time.DateTime) && cell[4] == '-' {
		if t, err := time.ParseInLocation(isoLayouts[cell[10]], cell, zone); err == nil {
			return t, t.Year() > 0
		}
	}
	// Newer spreadsheets put a narrow space before AM and PM.
	parts := dateAndTime.FindStringSubmatch(strings.ToUpper(strings.ReplaceAll(cell, "\u202f", " ")))
	if parts == nil {
		return time.Time{}, false
	}
	day, ok := parseDate(parts[1], layouts)
	clock, half, offset := parts[2], parts[3], parts[4]
	var layout string
	if clock != "" {
		if layout = "15:04:05"; strings.Count(clock, ":") == 1 {
			layout = "15:04"
		}
	}
	if half != "" {
		layout = strings.Replace(layout, "15", "3", 1) + "PM"
	}
	switch {
	case offset == "":
	case offset[0] == '+' || offset[0] == '-':
		layout, offset = layout+"-0700", (strings.ReplaceAll(offset, ":", "") + "00")[:len("-0700")]
	default:
		zone, offset = time.UTC, ""
	}
	t, err := time.ParseInLocation(time.DateOnly+" "+layout, day.Format(time.DateOnly)+" "+clock+half+offset, zone)
	return t, ok && err == nil
}
