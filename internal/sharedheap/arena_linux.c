#include <stdatomic.h>
#include <stdbool.h>
#include <stddef.h>

int duckdb_je_mallctl(const char *name, void *old_value, size_t *old_size, void *new_value, size_t new_size);

static atomic_bool enabled;
static _Thread_local bool joined;

// After a thread has allocated or freed this many bytes, jemalloc trims a bin of the thread's cache. The default of 64 KiB
// is two of DuckDB's vectors, so the cache would be emptied and refilled all the time.
extern size_t duckdb_je_opt_tcache_gc_incr_bytes;
enum { trim_cache_every_bytes = 64 << 20 };

void sharedheap_enable(void) {
	duckdb_je_opt_tcache_gc_incr_bytes = trim_cache_every_bytes;
	enabled = true;
}

// Moves the calling thread to the first arena, if sharing is enabled. A thread can only move itself, so the allocation
// functions of package querylimit call this now and then.
void sharedheap_join(void) {
	if (!enabled || joined) return;
	joined = true;
	unsigned arena = 0;
	duckdb_je_mallctl("thread.arena", NULL, NULL, &arena, sizeof arena);
}

void sharedheap_release(void) {
	duckdb_je_mallctl("arena.0.purge", NULL, NULL, NULL, 0);
}
