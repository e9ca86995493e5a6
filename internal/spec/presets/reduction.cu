// Each thread sums items vectors of width floats; warps and then the block add up, and one atomic
// addition a block gives the total.

struct __align__(4 * width) Vector { float x[width]; };

__device__ float warp_sum(float x) {
    for (int lanes = 16; lanes > 0; lanes /= 2) x += __shfl_down_sync(~0u, x, lanes);
    return x;
}

__global__ void reduction(double* __restrict__ total, const float* __restrict__ in, size_t n) {
    __shared__ float warps[block_x / 32];
    const size_t vectors = n / width, first = (size_t)blockIdx.x * block_x * items + threadIdx.x;
    float sum = first < n % width ? in[n - 1 - first] : 0.f;
    if (first + (items - 1) * block_x < vectors) {
#pragma unroll 8
        for (int i = 0; i < items; i++) {
            const Vector v = ((const Vector*)in)[first + i * block_x];
            for (float x : v.x) sum += x;
        }
    } else {
        for (size_t i = first; i < vectors; i += block_x)
            for (float x : ((const Vector*)in)[i].x) sum += x;
    }
    sum = warp_sum(sum);
    if (threadIdx.x % 32 == 0) warps[threadIdx.x / 32] = sum;
    __syncthreads();
    if (threadIdx.x < 32) sum = warp_sum(threadIdx.x < block_x / 32 ? warps[threadIdx.x] : 0.f);
    if (threadIdx.x == 0) atomicAdd(total, (double)sum);
}

__global__ void plain(double* total, const float* in, size_t n) {
    double sum = 0;
    for (size_t i = blockIdx.x * blockDim.x + threadIdx.x; i < n; i += gridDim.x * blockDim.x) sum += in[i];
    atomicAdd(total, sum);
}
