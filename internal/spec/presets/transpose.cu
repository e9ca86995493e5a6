// A block reads a square tile along its rows and writes it along its columns, through shared
// memory, so that both are coalesced. pad keeps a column out of one bank.

__global__ void transpose(float* __restrict__ out, const float* __restrict__ in, int M, int N) {
    __shared__ float staged[tile][tile + pad];
    const int top = blockIdx.y * tile, left = blockIdx.x * tile;
#pragma unroll
    for (int i = 0; i < tile; i += block_y)
#pragma unroll
        for (int j = 0; j < tile; j += block_x) {
            const int y = i + threadIdx.y, x = j + threadIdx.x;
            if (top + y < M && left + x < N) staged[y][x] = in[(size_t)(top + y) * N + left + x];
        }
    __syncthreads();
#pragma unroll
    for (int i = 0; i < tile; i += block_y)
#pragma unroll
        for (int j = 0; j < tile; j += block_x) {
            const int y = i + threadIdx.y, x = j + threadIdx.x;
            if (left + y < N && top + x < M) out[(size_t)(left + y) * M + top + x] = staged[x][y];
        }
}

__global__ void plain(float* out, const float* in, int M, int N) {
    const size_t i = (size_t)blockIdx.x * blockDim.x + threadIdx.x;
    if (i < (size_t)M * N) out[i % N * M + i / N] = in[i];
}
