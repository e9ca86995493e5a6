package hugepages

/*
#cgo LDFLAGS: -Wl,--wrap=mmap
#include <stddef.h>
void hugepages_use(size_t bytes);
*/
import "C"

// Use asks for huge pages for the next so many bytes by which the heaps grow.
func Use(bytes int64) { C.hugepages_use(C.size_t(bytes)) }
