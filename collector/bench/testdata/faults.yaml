kernel: faulty
source: |
  __global__ void faulty(float* out) {
  #if fault == 1
      __trap();
  #elif fault == 2
      out[1ull << 40] = 1;
  #elif fault == 3
      for (long long start = clock64(); clock64() - start < 4'000'000'000;) {}  // 2 to 4 s
  #elif fault == 4
      no_such_function();
  #endif
      out[threadIdx.x] = 1;
  }
args:
  - float out[1024]
params:
  fault: range(7)
block: 2048 if fault == 5 else 32
grid: 0 if fault == 6 else 1
