package main

import (
	"math"
	"os"
	"runtime"
	"runtime/debug"
)

// firstCollectionBytes is enough for the import and the report of a trace with a few hundred thousand events.
const firstCollectionBytes = 160 << 20

// delayFirstCollection runs no garbage collection until Go has firstCollectionBytes of memory. An import keeps much of
// what it allocates, so earlier collections would cost time and free little. Later ones run as usual, which leaves the
// peak memory of a large import as it is.
func delayFirstCollection() {
	if os.Getenv("GOGC") != "" || os.Getenv("GOMEMLIMIT") != "" {
		return
	}
	percent := debug.SetGCPercent(-1)
	debug.SetMemoryLimit(firstCollectionBytes)
	// The first collection frees this object, and so restores the settings.
	runtime.AddCleanup(new(*byte), func(percent int) {
		debug.SetMemoryLimit(math.MaxInt64)
		debug.SetGCPercent(percent)
	}, percent)
}
