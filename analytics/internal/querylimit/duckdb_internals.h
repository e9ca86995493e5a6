// The parts of DuckDB 2.0's C++ interface that allocator_linux.cc calls or replaces. The Go module ships
// only the C header. If an upgrade of DuckDB changes any of these, the link or this package's tests fail.
#include <cstddef>
#include <cstdint>

extern "C" {
// The driver's call that runs a plan. The linker's --wrap sends it to the first of these, and the second is DuckDB's.
int __wrap_duckdb_execute_pending(void *pending, void *result);
int __real_duckdb_execute_pending(void *pending, void *result);

// DuckDB's own copy of jemalloc.
void *duckdb_je_malloc(size_t size);
void *duckdb_je_realloc(void *pointer, size_t size);
void duckdb_je_free(void *pointer);
void duckdb_je_sdallocx(void *pointer, size_t size, int flags);
size_t duckdb_je_nallocx(size_t size, int flags);
size_t duckdb_je_malloc_usable_size(const void *pointer);
}

namespace duckdb {

class ClientContext;
struct PrivateAllocatorData;

template <class T, bool CHECKED>
struct optional_ptr {
	T *pointer;
};

// A duckdb_connection points to one of these. Its later members are left out.
struct Connection {
	ClientContext *context;
};

struct BufferPool {
	uint64_t GetUsedMemory(bool exact) const;
	uint64_t GetMaxMemory() const;
};

struct DatabaseInstance {
	static DatabaseInstance &GetDatabase(ClientContext &context);
	BufferPool &GetBufferPool() const;
};

struct Allocator {
	// Returns freed memory to the system.
	static void FlushAll();

	// Replaced. The buffer pool and the vectors get their memory here, and all else from operator new.
	static uint8_t *DefaultAllocate(PrivateAllocatorData *, uint64_t size);
	static uint8_t *DefaultReallocate(PrivateAllocatorData *, uint8_t *pointer, uint64_t old_size, uint64_t size);
	static void DefaultFree(PrivateAllocatorData *, uint8_t *pointer, uint64_t size);

	// Its later members are left out.
	decltype(&DefaultAllocate) allocate_function;
	decltype(&DefaultFree) free_function;
	decltype(&DefaultReallocate) reallocate_function;
};

// A database's buffer allocator gives memory that counts against the pool and cannot spill, such as an aggregate's list.
struct BufferAllocator {
	static Allocator &Get(ClientContext &context);
};

// The buffer allocator's own functions.
struct StandardBufferManager {
	static uint8_t *BufferAllocatorAllocate(PrivateAllocatorData *, uint64_t size);
	static uint8_t *BufferAllocatorRealloc(PrivateAllocatorData *, uint8_t *pointer, uint64_t old_size, uint64_t size);
	static void BufferAllocatorFree(PrivateAllocatorData *, uint8_t *pointer, uint64_t size);
};

// Replaced. One exists while a thread runs a task of a statement, inside a block that catches the task's
// exceptions. DuckDB's own calls the listeners that extensions register, and those that we link register none.
struct TaskNotifier {
	explicit TaskNotifier(optional_ptr<ClientContext, true> context);
	~TaskNotifier();

	// DuckDB leaves room for one pointer. Ours is to the statement that the thread worked for before.
	void *outer;
};

} // namespace duckdb
