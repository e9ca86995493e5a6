// What the tracer knows of CUPTI's interface. It has held from version 12.0 on, as new records only
// grow at the end. A test compares it with CUPTI's headers.
enum {
    KIND_MEMCPY = 1,
    KIND_MEMSET = 2,
    KIND_DRIVER = 4,
    KIND_RUNTIME = 5,
    KIND_DEVICE = 8,
    KIND_CONCURRENT_KERNEL = 10,
    KIND_OVERHEAD = 17,
    KIND_MEMCPY2 = 22,

    DOMAIN_DRIVER = 1,
    DOMAIN_RUNTIME = 2,
    FLUSH_FORCED = 1,
    SITE_ENTER = 0,
    // Earlier versions have not been tested enough with finalizing and starting again.
    FIRST_VERSION_TO_FINALIZE = 130000,

    // How much of each record the collector reads. A kernel's name follows that part.
    KERNEL_BYTES = 104,
    COPY_BYTES = 64,
    SPAN_BYTES = 40,
    DEVICE_BYTES = 176,
    DEVICE_NAME_AT = 136,
    CALLBACK_PARAMETERS_AT = 16,
    CALLBACK_RESULT_AT = 24,
    CALLBACK_CONTEXT_AT = 40,
    CALLBACK_CORRELATION_AT = 64,
};
