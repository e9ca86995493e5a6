# Transposes a row-major matrix of M rows and N columns.
kernel: transpose
source: transpose.cu
size: {M: 8192, N: 8192}
args:
  - float out[N, M]
  - float in[M, N] = random
  - int M
  - int N
params:
  tile: [16, 32, 64]
  block_x: [16, 32, 64]
  block_y: [2, 4, 8, 16, 32]
  pad: [0, 1]
default: {tile: 32, block_x: 32, block_y: 8, pad: 1}
restrictions:
  - block_x <= tile and block_y <= tile
block: [block_x, block_y]
grid: [N / tile, M / tile]
reference: {kernel: plain, block: 256, grid: M * N / 256}
tolerance: {relative: 0}
bytes: 8 * M * N
