package sharedheap

// void sharedheap_enable(void);
// void sharedheap_release(void);
import "C"

import _ "github.com/duckdb/duckdb-go/v2" // links jemalloc

// Enable makes all threads use one arena, for the rest of the process's life.
func Enable() { C.sharedheap_enable() }

// Release returns the shared heap's free memory to the system, so that Go can use it.
func Release() { C.sharedheap_release() }
