package main

import (
	"math"
	"os"
	"runtime"
	"runtime/debug"
	"runtime/metrics"
)

const (
	// importBytes is enough for the import and the report of a trace with a few hundred thousand events.
	importBytes = 160 << 20
	// commandBytes is enough for most other commands.
	commandBytes = 48 << 20
)

// delayCollections runs no garbage collection until Go has this much memory, and returns none of it to the system. A
// command keeps much of what it allocates, so earlier collections would cost time and free little. Once a third of
// that memory is in use, collections run as usual, which leaves the peak memory of a large command as it is.
func delayCollections(bytes int64) {
	if os.Getenv("GOGC") != "" || os.Getenv("GOMEMLIMIT") != "" {
		return
	}
	percent := debug.SetGCPercent(-1)
	if percent < 0 {
		return // an earlier call's delay still holds
	}
	debug.SetMemoryLimit(bytes)
	var afterCollection func(struct{})
	afterCollection = func(struct{}) {
		live := []metrics.Sample{{Name: "/gc/heap/live:bytes"}}
		if metrics.Read(live); 3*live[0].Value.Uint64() < uint64(bytes) {
			runtime.AddCleanup(new(*byte), afterCollection, struct{}{}) // the next collection frees this object
			return
		}
		debug.SetMemoryLimit(math.MaxInt64)
		debug.SetGCPercent(percent)
	}
	afterCollection(struct{}{})
}
