#include <stdatomic.h>
#include <stdbool.h>
#include <stddef.h>

int duckdb_je_mallctl(const char *name, void *old_value, size_t *old_size, void *new_value, size_t new_size);

static atomic_bool enabled;
static _Thread_local bool joined;

void sharedheap_enable(void) {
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
