#include <stdatomic.h>
#include <stddef.h>
#include <sys/mman.h>

enum { huge_page_bytes = 2 << 20 };

static atomic_llong bytes_left;

void hugepages_use(size_t bytes) {
	bytes_left = bytes;
}

void *__real_mmap(void *address, size_t size, int protection, int flags, int file, off_t offset);

// The linker's --wrap sends the calls of mmap here, including those of the Go runtime and of DuckDB's jemalloc.
void *__wrap_mmap(void *address, size_t size, int protection, int flags, int file, off_t offset) {
	void *memory = __real_mmap(address, size, protection, flags, file, offset);
	if (memory != MAP_FAILED && (flags & MAP_ANONYMOUS) && (protection & PROT_WRITE) && size >= huge_page_bytes && bytes_left > 0) {
		bytes_left -= size;
		madvise(memory, size, MADV_HUGEPAGE); // fails harmlessly if the kernel has no huge pages
	}
	return memory;
}
