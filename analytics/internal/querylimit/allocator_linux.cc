// Counts the memory that DuckDB holds, and fails the allocations of a user's statement that must stop.
// The linker takes these functions in place of DuckDB's, since this file comes before the library.
#include "allocator.h"
#include "duckdb_internals.h"

#include <algorithm>
#include <array>
#include <atomic>
#include <cstdlib>
#include <exception>
#include <mutex>
#include <new>
#include <utility>

// Defined in package sharedheap.
extern "C" void sharedheap_join();

namespace {

// A thread adds to the shared counters, and checks its statement, only once in so many bytes.
constexpr int64_t kCountEvery = 256 << 10;
constexpr size_t kCheckEvery = 1 << 20;
// A statement that holds less than this share of an allowance is not stopped for what others hold.
constexpr int64_t kSmallDivisor = 8;

// The bytes that all of the process's C++ code holds.
std::atomic<int64_t> process_bytes;

int64_t BytesOutside(const duckdb::BufferPool &pool) {
	return process_bytes - static_cast<int64_t>(pool.GetUsedMemory(false));
}

enum class Place { kOutsidePool, kInPool };

int64_t PooledByAll(const duckdb::BufferPool *pool);

struct Statement {
	uint64_t id;
	duckdb::ClientContext *context;
	const duckdb::BufferPool *pool;
	int64_t allowance, pool_allowance;
	// BytesOutside before it began. Statements that overlap have the same baseline, and so share one allowance.
	int64_t baseline;
	Statement *next;

	// What threads allocated less what they freed, while they worked for it: in all, and from the buffer allocator.
	std::atomic<int64_t> bytes{0}, pooled{0};
	std::atomic<bool> was_large{false}, cancelled{false};
	std::atomic<int> outcome{QUERYLIMIT_OK};
	// Its caller, and each of its running tasks.
	std::atomic<int> references{1};

	// Says why it must stop rather than get size more bytes, if it must.
	int Verdict(int64_t size, Place place) {
		if (outcome != QUERYLIMIT_OK) return outcome;
		if (cancelled) return QUERYLIMIT_CANCELLED;
		if (place == Place::kInPool) {
			bool small = size <= pool_allowance / kSmallDivisor - pooled;
			return small || size <= pool_allowance - PooledByAll(pool) ? QUERYLIMIT_OK : QUERYLIMIT_POOL_FULL;
		}
		if (size <= allowance / kSmallDivisor - bytes) return QUERYLIMIT_OK;
		was_large = true;
		return size > allowance - (BytesOutside(*pool) - baseline) ? QUERYLIMIT_TOO_LARGE : QUERYLIMIT_OK;
	}

	void Release() {
		if (--references == 0) delete this;
	}
};

// The statements that are running, as a linked list: nothing may allocate while the mutex is held.
std::mutex running_mutex;
Statement *running;
std::atomic<uint64_t> last_id;

int64_t PooledByAll(const duckdb::BufferPool *pool) {
	std::lock_guard lock(running_mutex);
	int64_t bytes = 0;
	for (auto statement = running; statement; statement = statement->next) {
		if (statement->pool == pool) bytes += statement->pooled;
	}
	return bytes;
}

struct Thread {
	// The user's statement that the thread works for, if any.
	Statement *statement;
	// How many tasks it is inside.
	int tasks;
	// Set on a statement's own thread until the plan begins to run.
	bool planning;
	// Set inside the buffer allocator, which would never give back its reservation if the allocation then failed.
	bool reserving;
	int64_t uncounted;
	size_t unchecked;
	bool warned;

	void Count(int64_t change) {
		uncounted += change;
		if (std::abs(uncounted) < kCountEvery) return;
		Flush();
		if (change > 0) sharedheap_join();
	}

	void Flush() {
		process_bytes += uncounted;
		if (statement) statement->bytes += uncounted;
		uncounted = 0;
	}

	// Gives the statement that it worked for until now.
	Statement *WorkFor(Statement *next) {
		if (next != statement) {
			Flush();
			warned = false;
		}
		return std::exchange(statement, next);
	}

	// An exception from a destructor, a handler or the C API's own code would end the process. So we throw
	// only in the planner and in tasks, where DuckDB expects it, and not while it cleans up after them.
	bool MayThrow() const {
		return (planning || tasks > 0) && std::uncaught_exceptions() == 0 && !std::current_exception();
	}

	// Throws if the thread's statement must stop.
	void Admit(size_t size, Place place = Place::kOutsidePool) {
		if (statement && !reserving && (unchecked += size) >= kCheckEvery) Check(size, place);
	}

	// The rare part of Admit, which is kept apart so that the rest is inlined.
	[[gnu::noinline]] void Check(size_t size, Place place) {
		unchecked = 0;
		int verdict = statement->Verdict(size > INT64_MAX ? INT64_MAX : size, place);
		if (verdict == QUERYLIMIT_OK || !MayThrow()) return;
		// A small allocation fails only at the second check, which shows that the thread is at work and not about to return.
		if (size < kCheckEvery && !std::exchange(warned, true)) return;
		warned = false;
		statement->outcome = verdict;
		throw std::bad_alloc();
	}
};

thread_local Thread thread;

// Admits a change of the buffer allocator's memory, and then has DuckDB make it.
template <class Call>
uint8_t *InPool(int64_t change, Call call) {
	if (!thread.statement) return call();
	thread.Admit(change > 0 ? change : 0, Place::kInPool);
	struct Reserving {
		bool before = std::exchange(thread.reserving, true);
		~Reserving() { thread.reserving = before; }
	} reserving;
	uint8_t *pointer = call();
	thread.statement->pooled += change;
	return pointer;
}

// Puts our functions in front of those of a database's buffer allocator. Other threads may be calling them meanwhile.
void WrapBufferAllocator(duckdb::Allocator &allocator) {
	using Data = duckdb::PrivateAllocatorData;
	using Own = duckdb::StandardBufferManager;
	auto replace = [](auto &function, auto own, decltype(own) ours) { __sync_bool_compare_and_swap(&function, own, ours); };
	replace(allocator.free_function, Own::BufferAllocatorFree, [](Data *data, uint8_t *pointer, uint64_t size) {
		if (thread.statement) thread.statement->pooled -= size;
		Own::BufferAllocatorFree(data, pointer, size);
	});
	replace(allocator.allocate_function, Own::BufferAllocatorAllocate, [](Data *data, uint64_t size) {
		return InPool(size, [&] { return Own::BufferAllocatorAllocate(data, size); });
	});
	replace(allocator.reallocate_function, Own::BufferAllocatorRealloc, [](Data *data, uint8_t *pointer, uint64_t old_size, uint64_t size) {
		return InPool(size - old_size, [&] { return Own::BufferAllocatorRealloc(data, pointer, old_size, size); });
	});
}

// The usable sizes of small blocks, by their size in words. An entry is 0 until its first use.
std::array<std::atomic<int32_t>, 128> small_sizes;

// The usable size of a new block. Computing it is quicker than looking the block up, and a table is quicker still.
[[gnu::always_inline]] inline int64_t RoundedSize(size_t size) {
	if (size > 8 * (small_sizes.size() - 1)) return duckdb_je_nallocx(size, 0);
	auto &entry = small_sizes[(size + 7) / 8];
	int32_t rounded = entry.load(std::memory_order_relaxed);
	if (rounded == 0) entry.store(rounded = duckdb_je_nallocx(std::max<size_t>(1, size), 0), std::memory_order_relaxed);
	return rounded;
}

duckdb::ClientContext *ContextOf(void *connection) {
	return static_cast<duckdb::Connection *>(connection)->context;
}

const duckdb::BufferPool &PoolOf(void *connection) {
	return duckdb::DatabaseInstance::GetDatabase(*ContextOf(connection)).GetBufferPool();
}

} // namespace

int64_t querylimit_memory_limit(void *connection) {
	return PoolOf(connection).GetMaxMemory();
}

uint64_t querylimit_begin(void *connection, int64_t allowance_bytes, int64_t pool_bytes) {
	WrapBufferAllocator(duckdb::BufferAllocator::Get(*ContextOf(connection)));
	auto &pool = PoolOf(connection);
	auto statement = new Statement{++last_id, ContextOf(connection), &pool, allowance_bytes, pool_bytes, BytesOutside(pool), nullptr};
	thread.WorkFor(statement);
	thread.planning = true;
	std::lock_guard lock(running_mutex);
	for (auto other = running; other; other = other->next) {
		if (other->pool == &pool) statement->baseline = other->baseline;
	}
	statement->next = std::exchange(running, statement);
	return statement->id;
}

int querylimit_outcome() {
	return thread.statement->outcome;
}

void querylimit_end() {
	auto statement = thread.WorkFor(nullptr);
	// Otherwise each thread's heap would keep what it has freed, and the next statement would come on top.
	if (statement->was_large) duckdb::Allocator::FlushAll();
	std::lock_guard lock(running_mutex);
	auto link = &running;
	while (*link != statement) link = &(*link)->next;
	*link = statement->next;
	statement->Release();
}

void querylimit_cancel(uint64_t id) {
	std::lock_guard lock(running_mutex);
	for (auto statement = running; statement; statement = statement->next) {
		if (statement->id == id) statement->cancelled = true;
	}
}

int __wrap_duckdb_execute_pending(void *pending, void *result) {
	thread.planning = false;
	return __real_duckdb_execute_pending(pending, result);
}

duckdb::TaskNotifier::TaskNotifier(optional_ptr<ClientContext, true> context) {
	std::lock_guard lock(running_mutex);
	auto statement = running;
	while (statement && statement->context != context.pointer) statement = statement->next;
	if (statement) statement->references++;
	outer = thread.WorkFor(statement);
	thread.tasks++;
}

duckdb::TaskNotifier::~TaskNotifier() {
	thread.tasks--;
	if (auto statement = thread.WorkFor(static_cast<Statement *>(outer))) statement->Release();
}

uint8_t *duckdb::Allocator::DefaultAllocate(PrivateAllocatorData *, uint64_t size) {
	thread.Admit(size);
	void *pointer = duckdb_je_malloc(size);
	thread.Count(duckdb_je_malloc_usable_size(pointer));
	return static_cast<uint8_t *>(pointer);
}

uint8_t *duckdb::Allocator::DefaultReallocate(PrivateAllocatorData *, uint8_t *pointer, uint64_t old_size, uint64_t size) {
	thread.Admit(size > old_size ? size - old_size : 0);
	int64_t before = duckdb_je_malloc_usable_size(pointer);
	void *moved = duckdb_je_realloc(pointer, size);
	if (moved) thread.Count(duckdb_je_malloc_usable_size(moved) - before);
	return static_cast<uint8_t *>(moved);
}

void duckdb::Allocator::DefaultFree(PrivateAllocatorData *, uint8_t *pointer, uint64_t) {
	thread.Count(-duckdb_je_malloc_usable_size(pointer));
	duckdb_je_free(pointer);
}

// The standard library's forms for arrays and without exceptions call these. They use jemalloc, which is faster
// than the C library for the many small objects of a plan.
void *operator new(size_t size) {
	thread.Admit(size);
	void *pointer = duckdb_je_malloc(size ? size : 1);
	if (!pointer) throw std::bad_alloc();
	thread.Count(RoundedSize(size));
	return pointer;
}

void operator delete(void *pointer) noexcept {
	thread.Count(-duckdb_je_malloc_usable_size(pointer));
	duckdb_je_free(pointer);
}

void operator delete(void *pointer, size_t size) noexcept {
	if (!pointer) return;
	thread.Count(-RoundedSize(size));
	duckdb_je_sdallocx(pointer, size ? size : 1, 0); // the size spares jemalloc looking the block up
}
