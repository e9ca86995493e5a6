// A stand-in for libnvidia-ml.so.1 with two GPUs. Like an older driver, it lacks some functions:
// calling one of those would end the process.
#include <stdio.h>

typedef struct { unsigned gpu, memory; } utilization;
typedef struct { unsigned version; unsigned long long total, reserved, free, used; } memory;
enum { SUCCESS = 0, NOT_SUPPORTED = 3 };
static int gpus[] = {0, 1};

int nvmlInit_v2(void) { return SUCCESS; }
int nvmlShutdown(void) { return SUCCESS; }
const char *nvmlErrorString(int status) { return "stub error"; }
int nvmlDeviceGetCount_v2(unsigned *n) { *n = 2; return SUCCESS; }
int nvmlDeviceGetHandleByIndex_v2(unsigned index, int **gpu) { *gpu = &gpus[index]; return SUCCESS; }
int nvmlDeviceGetUUID(int *gpu, char *text, unsigned size) { snprintf(text, size, "GPU-%d", *gpu); return SUCCESS; }
int nvmlDeviceGetName(int *gpu, char *text, unsigned size) { snprintf(text, size, "Stub"); return SUCCESS; }
int nvmlDeviceGetUtilizationRates(int *gpu, utilization *u) { *u = (utilization){50 * *gpu, 7}; return SUCCESS; }
int nvmlDeviceGetMemoryInfo_v2(int *gpu, memory *m) { m->total = 80ull << 30; m->used = 5ull << 30; return SUCCESS; }
int nvmlDeviceGetPowerUsage(int *gpu, unsigned *mw) { *mw = 123456; return *gpu ? NOT_SUPPORTED : SUCCESS; }
int nvmlDeviceGetTemperature(int *gpu, int sensor, unsigned *c) { *c = 40; return SUCCESS; }
int nvmlDeviceGetClockInfo(int *gpu, int clock, unsigned *mhz) { *mhz = 1000 * clock; return SUCCESS; }
int nvmlDeviceGetCurrentClocksThrottleReasons(int *gpu, unsigned long long *reasons) { *reasons = 4; return SUCCESS; }
