# Single-precision matrix product, C = A B, row-major, for any M, N and K.
kernel: matmul
source: matmul.cu
size: {M: 4096, N: 4096, K: 4096}
args:
  - float C[M, N]
  - float A[M, K] = random
  - float B[K, N] = random
  - int M
  - int N
  - int K
params:
  block_x: [8, 16, 32]
  block_y: [4, 8, 16, 32]
  tile_x: [1, 2, 4, 8]
  tile_y: [1, 2, 4, 8]
  tile_k: [8, 16, 32]
  pad: [0, 4]
default: {block_x: 16, block_y: 16, tile_x: 4, tile_y: 4, tile_k: 16}
restrictions:
  - 64 <= block_x * block_y <= 512
  - 4 * tile_k * (block_y * tile_y + pad + block_x * tile_x) <= 48 * 1024
block: [block_x, block_y]
grid: [N / (block_x * tile_x), M / (block_y * tile_y)]
reference: {kernel: plain, block: 256, grid: M * N / 256}
flops: 2 * M * N * K
bytes: 4 * (M * K + K * N + M * N)
