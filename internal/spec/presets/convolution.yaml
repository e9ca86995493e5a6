# Convolves an image with a 9 x 9 filter in constant memory, into H rows and W columns.
kernel: convolution
source: convolution.cu
size: {H: 4096, W: 4096}
args:
  - float out[H, W]
  - float in[H + 8, W + 8] = random
  - int H
  - int W
constants:
  - float filter[9, 9] = random
params:
  block_x: [16, 32, 64, 128]
  block_y: [1, 2, 4, 8, 16]
  tile_x: [1, 2, 4]
  tile_y: [1, 2, 4, 8, 16]
default: {block_x: 32, block_y: 8, tile_y: 2}
restrictions:
  - block_x * block_y >= 64
  - 4 * (block_y * tile_y + 8) * (block_x * tile_x + 8) <= 48 * 1024
block: [block_x, block_y]
grid: [W / (block_x * tile_x), H / (block_y * tile_y)]
reference: {kernel: plain, block: 256, grid: H * W / 256}
flops: 2 * 81 * H * W
bytes: 4 * (H * W + (H + 8) * (W + 8))
