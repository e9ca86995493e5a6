package smi

import (
	"errors"
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/gpudyno/gpudyno/schemas"
)

// row is a sample in the making.
type row struct {
	schemas.GPUSample
	model, driver, bus string
	clock              *clock
	// powerRank is the place in powerFields of the one that PowerW holds, from 1.
	powerRank int
}

// field is a column that is stored.
type field struct {
	// names has the name in a header, and its other spellings in a query or in other versions.
	names []string
	unit  string
	read  func(*row, string) error
	// label marks a field whose name could also be a word in a title.
	label bool
}

func (f *field) isReading() bool { return f != nil && !f.label }

// bare takes the unit off a cell.
func (f *field) bare(cell string) string {
	if end := len(cell) - len(f.unit); end > 0 && strings.EqualFold(cell[end:], f.unit) {
		return strings.TrimSpace(cell[:end])
	}
	return cell
}

const mebibyte = 1 << 20

var fields = slices.Concat([]*field{
	{names: []string{"timestamp"}, label: true, read: func(r *row, cell string) (err error) {
		r.TS, err = r.clock.parse(cell)
		return err
	}},
	text(func(r *row) *string { return &r.UUID }, "uuid", "gpu_uuid"),
	text(func(r *row) *string { return &r.model }, "name", "gpu_name"),
	text(func(r *row) *string { return &r.bus }, "pci.bus_id", "gpu_bus_id"),
	text(func(r *row) *string { return &r.driver }, "driver_version"),
	{names: []string{"index"}, label: true, read: whole("", 1, func(r *row) *schemas.Opt[int32] { return &r.Device }).read},
	whole("%", 1, func(r *row) *schemas.Opt[float64] { return &r.UtilPct }, "utilization.gpu"),
	whole("%", 1, func(r *row) *schemas.Opt[float64] { return &r.MemoryUtilPct }, "utilization.memory"),
	whole("%", 1, func(r *row) *schemas.Opt[float64] { return &r.FanPct }, "fan.speed"),
	whole("C", 1, func(r *row) *schemas.Opt[float64] { return &r.TemperatureC }, "temperature.gpu"),
	whole("MiB", mebibyte, func(r *row) *schemas.Opt[int64] { return &r.MemoryUsedBytes }, "memory.used"),
	whole("MiB", mebibyte, func(r *row) *schemas.Opt[int64] { return &r.MemoryTotalBytes }, "memory.total"),
	whole("MiB", mebibyte, func(r *row) *schemas.Opt[int64] { return &r.MemoryFreeBytes }, "memory.free"),
	whole("C", 1, func(r *row) *schemas.Opt[float64] { return &r.MemoryTemperatureC }, "temperature.memory"),
	whole("MHz", 1, func(r *row) *schemas.Opt[int32] { return &r.SMClockMHz }, "clocks.current.sm", "clocks.sm"),
	whole("MHz", 1, func(r *row) *schemas.Opt[int32] { return &r.GraphicsClockMHz }, "clocks.current.graphics", "clocks.gr"),
	whole("MHz", 1, func(r *row) *schemas.Opt[int32] { return &r.MemoryClockMHz }, "clocks.current.memory", "clocks.mem"),
	whole("", 1, func(r *row) *schemas.Opt[int32] { return &r.PCIeGeneration }, "pcie.link.gen.current", "pcie.link.gen.gpucurrent"),
	whole("", 1, func(r *row) *schemas.Opt[int32] { return &r.PCIeWidth }, "pcie.link.width.current"),
	whole("", 1, func(r *row) *schemas.Opt[int64] { return &r.ECCCorrected }, "ecc.errors.corrected.volatile.total"),
	whole("", 1, func(r *row) *schemas.Opt[int64] { return &r.ECCUncorrected }, "ecc.errors.uncorrected.volatile.total"),
	{names: []string{"power.limit", "enforced.power.limit"}, unit: "W", read: func(r *row, cell string) error {
		watts, err := decimal(cell)
		r.PowerLimitW = schemas.Some(watts)
		return err
	}},
	{names: reasonNames("active"), read: func(r *row, cell string) error {
		mask, err := strconv.ParseInt(cell, 0, 64)
		if r.EventReasons = schemas.Some(r.EventReasons.V | mask); err != nil {
			return errors.New("is no bit mask")
		}
		return nil
	}},
}, powerFields(), reasonFields())

func text(place func(*row) *string, names ...string) *field {
	return &field{names: names, label: true, read: func(r *row, cell string) error {
		*place(r) = cell
		return nil
	}}
}

// whole is a field that nvidia-smi writes without decimals.
func whole[T int32 | int64 | float64](unit string, scale float64, place func(*row) *schemas.Opt[T], names ...string) *field {
	return &field{names: names, unit: unit, read: func(r *row, cell string) error {
		if strings.ContainsFunc(cell, isMark) && grouped.MatchString(cell) {
			cell = marks.ReplaceAllString(cell, "")
		}
		x, err := decimal(cell)
		*place(r) = schemas.Some(T(x * scale))
		return err
	}}
}

// powerFields prefers what the agent reads, where a log has several.
func powerFields() (all []*field) {
	for i, name := range []string{"power.draw", "power.draw.average", "power.draw.instant"} {
		all = append(all, &field{names: []string{name}, unit: "W", read: func(r *row, cell string) error {
			watts, err := decimal(cell)
			if r.powerRank == 0 || i < r.powerRank {
				r.PowerW, r.powerRank = schemas.Some(watts), i+1
			}
			return err
		}})
	}
	return all
}

func reasonNames(reason string) []string {
	return []string{"clocks_event_reasons." + reason, "clocks_throttle_reasons." + reason}
}

// reasonFields has a field for each bit of NVML's mask.
func reasonFields() (all []*field) {
	for bit, reason := range []string{"gpu_idle", "applications_clocks_setting", "sw_power_cap", "hw_slowdown", "sync_boost",
		"sw_thermal_slowdown", "hw_thermal_slowdown", "hw_power_brake_slowdown"} {
		all = append(all, &field{names: reasonNames(reason), read: func(r *row, cell string) error {
			r.EventReasons.Valid = true
			if strings.EqualFold(cell, "Active") {
				r.EventReasons.V |= 1 << bit
			} else if !strings.EqualFold(cell, "Not Active") {
				return errors.New("is neither Active nor Not Active")
			}
			return nil
		}})
	}
	return all
}

var (
	unitPattern = regexp.MustCompile(`\s*[\[(]°?(.*)[\])]$`)
	punctuation = regexp.MustCompile(`[ ._-]+`)
	grouped     = regexp.MustCompile(`^\d{1,3}(?:[.,'’ \x{a0}\x{202f}]\d{3})+$`)
	marks       = regexp.MustCompile(`\D`)
	// ambiguous could be a few watts, or a few thousand.
	ambiguous = regexp.MustCompile(`^[1-9][.,]\d{3}$`)
)

func isMark(r rune) bool { return r < '0' || r > '9' }

func unitIn(name string) string {
	if match := unitPattern.FindStringSubmatch(name); match != nil {
		return match[1]
	}
	return ""
}

// fieldNamed returns nil for a field that is not stored.
func fieldNamed(name string) *field {
	plain := func(name string) string { return strings.ToLower(punctuation.ReplaceAllString(name, "")) }
	name = plain(unitPattern.ReplaceAllString(name, ""))
	for _, f := range fields {
		if slices.ContainsFunc(f.names, func(known string) bool { return plain(known) == name }) {
			return f
		}
	}
	return nil
}

// isMissing matches [N/A], [Not Supported], [GPU is lost] and their like.
func isMissing(cell string) bool {
	return cell == "" || cell[0] == '[' || strings.EqualFold(cell, "N/A") || strings.EqualFold(cell, "ERR!")
}

// decimal reads a number with a decimal point or comma. With both, the earlier groups thousands.
func decimal(cell string) (float64, error) {
	if at := strings.LastIndexAny(cell, ".,"); at >= 0 {
		if ambiguous.MatchString(cell) {
			return 0, fatalError{errors.New("is ambiguous; save numbers without a thousands separator")}
		}
		cell = strings.NewReplacer(".", "", ",", "").Replace(cell[:at]) + "." + cell[at+1:]
	}
	x, err := strconv.ParseFloat(cell, 64)
	if err != nil || !(math.Abs(x) < math.MaxInt32) {
		return 0, errors.New("is no number that nvidia-smi writes")
	}
	return x, nil
}
