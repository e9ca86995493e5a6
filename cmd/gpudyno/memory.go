package main

import (
	"math"
	"os"
	"runtime"
	"runtime/debug"
)

const (
	// importBytes is enough for the import and the report of a trace with a few hundred thousand events.
	importBytes = 160 << 20
	// commandBytes is enough for most other commands.
	commandBytes = 48 << 20
)

// delayFirstCollection runs no garbage collection until Go has this much memory. A command keeps much of what it
// allocates, so earlier collections would cost time and free little. Later ones run as usual, which leaves the
// peak memory of a large command as it is.
func delayFirstCollection(bytes int64) {
	if os.Getenv("GOGC") != "" || os.Getenv("GOMEMLIMIT") != "" {
		return
	}
	percent := debug.SetGCPercent(-1)
	if percent < 0 {
		return // an earlier call's delay still holds
	}
	debug.SetMemoryLimit(bytes)
	// The first collection frees this object, and so restores the settings.
	runtime.AddCleanup(new(*byte), func(percent int) {
		debug.SetMemoryLimit(math.MaxInt64)
		debug.SetGCPercent(percent)
	}, percent)
}
