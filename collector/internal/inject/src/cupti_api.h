// What the files that call CUPTI share.
#include "tracer.h"

#include "records.h"

#define CUPTI_FUNCTIONS(F)                                                                                   \
    F(version, cuptiGetVersion, (uint32_t *version))                                                         \
    F(finalize, cuptiFinalize, (void))                                                                       \
    F(timestamp, cuptiGetTimestamp, (uint64_t *ns))                                                          \
    F(call_name, cuptiGetCallbackName, (uint32_t domain, uint32_t id, const char **name))                    \
    F(result_name, cuptiGetResultString, (int result, const char **name))                                    \
    F(register_buffers, cuptiActivityRegisterCallbacks, (void *request, void *complete))                     \
    F(enable, cuptiActivityEnable, (uint32_t kind))                                                          \
    F(disable, cuptiActivityDisable, (uint32_t kind))                                                        \
    F(flush, cuptiActivityFlushAll, (uint32_t flags))                                                        \
    F(next_record, cuptiActivityGetNextRecord, (uint8_t *buffer, size_t valid, uint8_t **record))            \
    F(dropped, cuptiActivityGetNumDroppedRecords, (void *context, uint32_t stream, size_t *dropped))         \
    F(stream_id, cuptiGetStreamIdEx, (void *context, void *stream, uint8_t per_thread, uint32_t *id))        \
    F(subscribe, cuptiSubscribe, (void **subscriber, void *callback, void *argument))                        \
    F(unsubscribe, cuptiUnsubscribe, (void *subscriber))                                                     \
    F(enable_callback, cuptiEnableCallback, (uint32_t on, void *subscriber, uint32_t domain, uint32_t id))

// cupti.c
extern struct cupti {
#define DECLARE(field, name, parameters) int(*field) parameters;
    CUPTI_FUNCTIONS(DECLARE)
} cupti;

enum { MAX_CALL_IDS = 2048 };

// The runtime's API, and then the driver's.
extern struct api {
    uint32_t domain, kind;
    const char *calls[MAX_CALL_IDS]; // the wanted ones, by id
} apis[2];

// buffers.c
void lend_buffer(uint8_t **buffer, size_t *size, size_t *max_records);
void take_buffer(void *context, uint32_t stream, uint8_t *buffer, size_t size, size_t valid);
// For after cuptiFinalize, which keeps what it has.
void reclaim_buffers(void);
void send_clock(void);
extern atomic_int buffers_lent;

// callbacks.c. CUPTI has room for one subscriber, so starting returns false if another tool is that.
bool callbacks_start(void);
void callbacks_stop(void);
// The program has captured, instantiated or launched a CUDA graph.
extern atomic_bool saw_graph;
