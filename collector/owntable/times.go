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
	shortDate = regexp.MustCompile(`^\d\d?(/\d\d?/|-\d\d?-)\d\d\b|^\d\d\.\d\d\.\d\d\b`)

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
			r.note = func(cell string) string {
				t, _ := parseTime(cell, layouts, options.Zone)
				if asUTC, _ := parseTime(cell, layouts, time.UTC); t.Equal(asUTC) {
					return ""
				}
				return "is taken for " + t.UTC().Format(timestampLayout) + " UTC; --timezone sets the file's zone"
			}
		}
		readings = append(readings, r)
	}
	return readings
}

func parseDate(text string, layouts []string) (time.Time, bool) {
	for _, layout := range layouts {
		if day, err := time.Parse(layout, text); err == nil {
			return day, day.Year() > 0
		}
	}
	return time.Time{}, false
}

// parseTime reads a date, with or without a time of day. zone applies if the cell names none.
func parseTime(cell string, layouts []string, zone *time.Location) (time.Time, bool) {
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
