package sharedheap

// void sharedheap_enable(void);
import "C"

import _ "github.com/duckdb/duckdb-go/v2" // links jemalloc

// Enable makes all threads use one arena, for the rest of the process's life.
func Enable() { C.sharedheap_enable() }
