// Package timeline holds what the readers of profilers' records have in common.
package timeline

import (
	"math"
	"strings"

	"github.com/gpudyno/gpudyno/schemas"
)

const (
	// MaxTimeNS is in 2065. A start, a duration and a time base of that size still add up in 64 bits.
	MaxTimeNS = math.MaxInt64 / 3
	// MaxFieldBytes bounds each text of an op, so that any op fits a message.
	MaxFieldBytes = 128 << 10
)

// Sink receives ops in no particular order, with times that lack the trace's time base.
// It must copy what it keeps.
type Sink struct {
	GPUOp  func(*schemas.GPUOp) error
	HostOp func(*schemas.HostOp) error
}

// Header is what a file says besides its ops.
type Header struct {
	TimeBaseNS int64
	Host       string
	Rank       schemas.Opt[int32]
	Devices    []schemas.Device
	Metadata   schemas.JSON
}

// MayLaunch reports whether an API call of this name can put an op on a GPU.
func MayLaunch(call string) bool {
	return strings.Contains(call, "Launch") || strings.Contains(call, "Mem")
}
