// Package priority keeps this process out of a traced program's way.
//
// A program with an OpenMP thread on every core suffers from any other process. If one core is busy when its threads
// wake, two of them share a core, and each barrier then takes a whole time slice. Linux counts a core that runs only
// SCHED_IDLE threads as free, so that policy avoids this. But on a full host such threads starve, and records are lost.
package priority
