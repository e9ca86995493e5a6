// A block computes ROWS x COLS of C, walking along K in slices of tile_k that it stages in
// shared memory. Each thread keeps tile_y x tile_x sums in registers.

constexpr int ROWS = block_y * tile_y;
constexpr int COLS = block_x * tile_x;
constexpr int THREADS = block_x * block_y;

// Where a thread's i-th row or column lies in the block's tile. Runs of up to four neighbours
// make each read of shared memory one vector load, and adjacent threads take adjacent runs.
template <int tile, int threads>
__device__ __forceinline__ int place(int thread, int i) {
    constexpr int run = tile % 4 == 0 ? 4 : tile % 2 == 0 ? 2 : 1;
    return (i / run * threads + thread) * run + i % run;
}

__global__ void __launch_bounds__(THREADS)
matmul(float* __restrict__ C, const float* __restrict__ A, const float* __restrict__ B, int M, int N, int K) {
    // A's slice is stored transposed; pad spreads those stores over the banks.
    __shared__ __align__(16) float a[tile_k][ROWS + pad];
    __shared__ __align__(16) float b[tile_k][COLS];

    const int thread = threadIdx.y * block_x + threadIdx.x;
    const int top = blockIdx.y * ROWS, left = blockIdx.x * COLS;
    float sum[tile_y][tile_x] = {};

    for (int slice = 0; slice < K; slice += tile_k) {
#pragma unroll
        for (int first = 0; first < ROWS * tile_k; first += THREADS) {
            const int row = (first + thread) / tile_k, k = (first + thread) % tile_k;
            if (ROWS * tile_k % THREADS == 0 || row < ROWS)
                a[k][row] = top + row < M && slice + k < K ? A[(size_t)(top + row) * K + slice + k] : 0.f;
        }
#pragma unroll
        for (int first = 0; first < COLS * tile_k; first += THREADS) {
            const int k = (first + thread) / COLS, col = (first + thread) % COLS;
            if (COLS * tile_k % THREADS == 0 || k < tile_k)
                b[k][col] = slice + k < K && left + col < N ? B[(size_t)(slice + k) * N + left + col] : 0.f;
        }
        __syncthreads();

#pragma unroll
        for (int k = 0; k < tile_k; k++)
#pragma unroll
            for (int y = 0; y < tile_y; y++)
#pragma unroll
                for (int x = 0; x < tile_x; x++)
                    sum[y][x] += a[k][place<tile_y, block_y>(threadIdx.y, y)] * b[k][place<tile_x, block_x>(threadIdx.x, x)];
        __syncthreads();
    }

#pragma unroll
    for (int y = 0; y < tile_y; y++)
#pragma unroll
        for (int x = 0; x < tile_x; x++) {
            const int row = top + place<tile_y, block_y>(threadIdx.y, y);
            const int col = left + place<tile_x, block_x>(threadIdx.x, x);
            if (row < M && col < N) C[(size_t)row * N + col] = sum[y][x];
        }
}

__global__ void plain(float* C, const float* A, const float* B, int M, int N, int K) {
    const size_t at = (size_t)blockIdx.x * blockDim.x + threadIdx.x;
    if (at >= (size_t)M * N) return;
    float sum = 0;
    for (size_t k = 0; k < K; k++) sum += A[at / N * K + k] * B[k * N + at % N];
    C[at] = sum;
}
