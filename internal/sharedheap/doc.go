// Package sharedheap lets each of DuckDB's threads reuse the memory that the others have freed.
//
// DuckDB's jemalloc spreads threads over one arena for each core, and Go runs a statement on any thread. So a command's
// statements would each fault in new memory, while what the earlier ones freed lies in other arenas. A serving hub keeps
// the separate arenas, so that its concurrent statements do not contend for one arena's locks.
package sharedheap
