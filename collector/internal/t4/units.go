package t4

import (
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/gpudyno/gpudyno/collector/internal/loosejson"
	"github.com/gpudyno/gpudyno/collector/internal/tunercache"
	"github.com/gpudyno/gpudyno/schemas"
)

// scale converts to our unit. It is a fraction because dividing by 1000 rounds once, and
// multiplying by 0.001 twice.
type scale struct{ times, over float64 }

func (s scale) of(x schemas.Opt[float64]) schemas.Opt[float64] {
	if !x.Valid {
		return x
	}
	return schemas.Some(x.V * s.times / s.over)
}

// inRange refuses figures that the change of unit has made infinite, or zero.
func inRange(m schemas.Measurement) error {
	infinite := func(x float64) bool { return math.IsInf(x, 0) || math.IsNaN(x) }
	if m.TimeMS.Valid && m.TimeMS.V <= 0 || infinite(m.TimeMS.V) || infinite(m.CompileMS.V) || slices.ContainsFunc(m.SamplesMS, infinite) {
		return errors.New("has a time that is too large or too small to hold in milliseconds")
	}
	return nil
}

func milliseconds(unit string) (scale, error) {
	switch strings.ToLower(strings.TrimSpace(unit)) {
	case "s", "second", "seconds":
		return scale{1e3, 1}, nil
	case "", "ms", "millisecond", "milliseconds", "miliseconds": // the last is Kernel Tuner's
		return scale{1, 1}, nil
	case "us", "µs", "μs", "microsecond", "microseconds":
		return scale{1, 1e3}, nil
	case "ns", "nanosecond", "nanoseconds":
		return scale{1, 1e6}, nil
	}
	return scale{}, fmt.Errorf("has times in %.40q, and not in seconds, milliseconds, microseconds or nanoseconds", unit)
}

// energy reads the first of the measurements whose unit is stated or known.
func energy(measured map[string]map[string]loosejson.Value) (joules schemas.Opt[float64], err error) {
	for _, name := range []string{"energy", "nvml_energy", "ps_energy"} {
		value := tunercache.Positive(measured[name]["value"])
		switch unit := measured[name]["unit"].Text(); {
		case !value.Valid || unit == "" && name == "energy":
		case unit == "" || unit == "J" || strings.EqualFold(unit, "joules"):
			return value, nil
		case unit == "mJ" || strings.EqualFold(unit, "millijoules"):
			return scale{1, 1e3}.of(value), nil
		default:
			return joules, fmt.Errorf("has its %s in %.40q, and not in J or mJ", name, unit)
		}
	}
	return joules, nil
}
