# Copies N floats.
kernel: copy
source: copy.cu
size: {N: 2**27}
args:
  - float out[N]
  - float in[N] = random
  - size_t n = N
params:
  block_x: [64, 128, 256, 512, 1024]
  width: [1, 2, 4]
  items: [1, 2, 4, 8]
default: {block_x: 256}
block: block_x
grid: N / (block_x * width * items)
reference: {kernel: plain, block: 256, grid: N / 256}
tolerance: {relative: 0}
bytes: 8 * N
