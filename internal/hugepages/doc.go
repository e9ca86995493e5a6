// Package hugepages asks Linux for transparent huge pages, for the heaps of both Go and DuckDB.
//
// A short command spends a tenth of its time on faults and address translation for pages of 4 KiB. Most systems give
// huge pages only to memory that asks for them, which neither heap does by itself.
package hugepages
