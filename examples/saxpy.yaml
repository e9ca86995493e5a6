kernel: saxpy
source: saxpy.cu
size: {N: 2**26}
args:
  - float y[N] = random
  - float x[N] = random
  - float a = 1.5
  - int n = N
params:
  block_x: [64, 128, 256, 512, 1024]
  items: [1, 2, 4, 8]
restrictions:
  - block_x * items <= 4096
block: block_x
grid: N / (block_x * items)
flops: 2 * N
bytes: 12 * N
