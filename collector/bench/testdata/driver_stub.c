// A CUDA driver whose kernels do nothing. For each launch of a kernel named log_N, it appends to the file
// $STUB_LOG the first 4 bytes of the buffer that its first parameter starts with, and the next N bytes of that parameter.
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define OK(name) int name() { return 0; }
OK(cuInit) OK(cuDeviceGet) OK(cuDeviceGetName) OK(cuDeviceGetUuid) OK(cuDeviceTotalMem_v2) OK(cuDevicePrimaryCtxRetain) OK(cuCtxSetCurrent)
OK(cuMemFree_v2) OK(cuModuleLoadData) OK(cuModuleUnload) OK(cuFuncGetAttribute) OK(cuFuncSetAttribute) OK(cuModuleGetGlobal_v2)
OK(cuFuncSetCacheConfig) OK(cuOccupancyMaxActiveBlocksPerMultiprocessor) OK(cuStreamCreate) OK(cuStreamSynchronize) OK(cuEventCreate)
OK(cuEventRecord) OK(cuEventSynchronize) OK(cuGetErrorString)

int cuDriverGetVersion(int* version) { *version = 13000; return 0; }
int cuDeviceGetCount(int* count) { *count = 1; return 0; }
int cuDeviceGetAttribute(int* value, int attribute) { *value = attribute == 75 ? 9 : attribute == 76 ? 0 : 1024; return 0; }
int cuMemAlloc_v2(void** to, size_t bytes) { *to = calloc(1, bytes); return 0; }
int cuMemHostAlloc(void** to, size_t bytes) { return cuMemAlloc_v2(to, bytes); }
int cuMemcpyHtoD_v2(void* to, void* from, size_t bytes) { memcpy(to, from, bytes); return 0; }
int cuMemcpyDtoH_v2(void* to, void* from, size_t bytes) { return cuMemcpyHtoD_v2(to, from, bytes); }
int cuMemcpyDtoDAsync_v2(void* to, void* from, size_t bytes) { return cuMemcpyHtoD_v2(to, from, bytes); }
int cuMemsetD8Async(void* to, uint8_t value, size_t bytes) { memset(to, value, bytes); return 0; }
int cuEventElapsedTime(float* ms) { *ms = 1; return 0; }
int cuModuleGetFunction(char** function, void* module, char* name) { *function = strdup(name); return 0; }

int cuLaunchKernel(char* name, int gx, int gy, int gz, int bx, int by, int bz, int shared, void* stream, uint8_t** parameters) {
    const char* at = strstr(name, "log_");
    if (!at) return 0;
    FILE* log = fopen(getenv("STUB_LOG"), "a");
    fprintf(log, "%08x ", **(uint32_t**)parameters[0]);
    for (int i = 0; i < atoi(at + 4); i++) fprintf(log, "%02x", parameters[0][8 + i]);
    fputs("\n", log);
    return fclose(log);
}
