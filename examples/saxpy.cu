// y = a x + y. Each thread takes `items` elements, a block's width apart.
__global__ void saxpy(float* y, const float* x, float a, int n) {
    const int first = blockIdx.x * block_x * items + threadIdx.x;
#pragma unroll
    for (int item = 0; item < items; item++) {
        const int i = first + item * block_x;
        if (i < n) y[i] += a * x[i];
    }
}
