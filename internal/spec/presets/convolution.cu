// A block stages its tile of the image, with the border that the filter needs, in shared memory.
// A thread computes tile_y adjacent rows of tile_x columns, so each value it loads serves several.

constexpr int SIDE = 9;
constexpr int ROWS = block_y * tile_y, COLS = block_x * tile_x;

__constant__ float filter[SIDE * SIDE];

__global__ void __launch_bounds__(block_x * block_y)
convolution(float* __restrict__ out, const float* __restrict__ in, int H, int W) {
    __shared__ float staged[ROWS + SIDE - 1][COLS + SIDE - 1];
    const int top = blockIdx.y * ROWS, left = blockIdx.x * COLS, pitch = W + SIDE - 1;
#pragma unroll
    for (int i = 0; i < ROWS + SIDE - 1; i += block_y)
#pragma unroll
        for (int j = 0; j < COLS + SIDE - 1; j += block_x) {
            const int y = i + threadIdx.y, x = j + threadIdx.x;
            if (y < ROWS + SIDE - 1 && x < COLS + SIDE - 1)
                staged[y][x] = top + y < H + SIDE - 1 && left + x < pitch ? in[(size_t)(top + y) * pitch + left + x] : 0.f;
        }
    __syncthreads();

#pragma unroll 1
    for (int x = threadIdx.x; x < COLS; x += block_x) {
        float sum[tile_y] = {};
#pragma unroll
        for (int i = 0; i < tile_y + SIDE - 1; i++)
#pragma unroll
            for (int j = 0; j < SIDE; j++) {
                const float value = staged[threadIdx.y * tile_y + i][x + j];
#pragma unroll
                for (int y = 0; y < tile_y; y++)
                    if (i >= y && i - y < SIDE) sum[y] += value * filter[(i - y) * SIDE + j];
            }
#pragma unroll
        for (int y = 0; y < tile_y; y++) {
            const int row = top + threadIdx.y * tile_y + y;
            if (row < H && left + x < W) out[(size_t)row * W + left + x] = sum[y];
        }
    }
}

__global__ void plain(float* out, const float* in, int H, int W) {
    const size_t at = (size_t)blockIdx.x * blockDim.x + threadIdx.x;
    if (at >= (size_t)H * W) return;
    float sum = 0;
    for (int i = 0; i < SIDE * SIDE; i++) sum += filter[i] * in[(at / W + i / SIDE) * (W + SIDE - 1) + at % W + i % SIDE];
    out[at] = sum;
}
