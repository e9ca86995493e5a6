# Adds N floats to a total.
kernel: reduction
source: reduction.cu
size: {N: 2**28}
args:
  - double total[1] = 0
  - float in[N] = random(0, 1)
  - size_t n = N
params:
  block_x: [64, 128, 256, 512, 1024]
  width: [1, 2, 4]
  items: [1, 2, 4, 8, 16, 32, 64]
default: {block_x: 256, items: 4}
block: block_x
grid: N / (block_x * width * items)
reference: {kernel: plain, block: 256, grid: 1024}
tolerance: {relative: 1e-6}
flops: N
bytes: 4 * N
