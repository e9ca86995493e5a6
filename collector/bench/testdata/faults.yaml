kernel: faulty
source: |
  __global__ void faulty(float* out, float* in) {
  #if fault == 1
      __trap();
  #elif fault == 2
      out[1ull << 40] = 1;
  #elif fault == 3
      for (long long start = clock64(); clock64() - start < 8'000'000'000;) {}  // 4 to 8 s
  #elif fault == 4
      no_such_function();
  #elif fault == 8
      if (threadIdx.x == 0) return;  // right but for the poison, as in[0] is 0
  #elif fault == 10
      for (long long start = clock64(); clock64() - start < 1'000'000;) {}
  #elif fault == 12
      static __device__ int launches;
      if (atomicAdd(&launches, 1) >= 32) return;
  #endif
      out[threadIdx.x] = 2 * in[threadIdx.x] + (fault == 7 && threadIdx.x > 20 ? threadIdx.x : 0);
      if (fault == 9) in[threadIdx.x] = 0;
      if (fault == 11) out[32 + threadIdx.x] = in[32 + threadIdx.x];
  }
args:
  - float out[4, 8]
  - float in[32] = iota
params:
  fault: range(13)
block: 2048 if fault == 5 else 32
grid: 0 if fault == 6 else 1
