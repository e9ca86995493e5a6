// Each thread copies items vectors of width floats, and loads them all before it stores any.

struct __align__(4 * width) Vector { float x[width]; };

__global__ void copy(float* __restrict__ out, const float* __restrict__ in, size_t n) {
    const size_t vectors = n / width, first = (size_t)blockIdx.x * block_x * items + threadIdx.x;
    Vector held[items];
#pragma unroll
    for (int i = 0; i < items; i++)
        if (first + i * block_x < vectors) held[i] = ((const Vector*)in)[first + i * block_x];
#pragma unroll
    for (int i = 0; i < items; i++)
        if (first + i * block_x < vectors) ((Vector*)out)[first + i * block_x] = held[i];
    if (first < n % width) out[n - 1 - first] = in[n - 1 - first];
}

__global__ void plain(float* out, const float* in, size_t n) {
    const size_t i = (size_t)blockIdx.x * blockDim.x + threadIdx.x;
    if (i < n) out[i] = in[i];
}
