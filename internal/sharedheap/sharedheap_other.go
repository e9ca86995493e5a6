//go:build !linux

package sharedheap

// Enable does nothing on this system, where DuckDB does not use jemalloc.
func Enable() {}

// Release does nothing.
func Release() {}
