// bf16 and f16 have the bits of CUDA's __nv_bfloat16 and __half, and need no headers.
__device__ inline float round_to_bf16(float x) {
    unsigned word = __float_as_uint(x);
#if __CUDA_ARCH__ >= 800
    asm("cvt.rn.bf16x2.f32 %0, %1, %2;" : "=r"(word) : "f"(x), "f"(0.f));
#else
    word = (x != x ? 0x7fff0000 : word + 0x7fff + (word >> 16 & 1)) & 0xffff0000;
#endif
    return __uint_as_float(word);
}
struct bf16 {
    unsigned short bits;
    bf16() = default;
    __device__ explicit bf16(float x) : bits(__float_as_uint(round_to_bf16(x)) >> 16) {}
    __device__ operator float() const { return __uint_as_float((unsigned)bits << 16); }
};
#ifdef __CUDACC__
struct f16 {
    unsigned short bits;
    f16() = default;
    __device__ explicit f16(float x) { asm("cvt.rn.f16.f32 %0, %1;" : "=h"(bits) : "f"(x)); }
    __device__ operator float() const {
        float x;
        asm("cvt.f32.f16 %0, %1;" : "=f"(x) : "h"(bits));
        return x;
    }
};
#endif

// The normal distribution function within 1e-7, by formula 26.2.17 of Abramowitz and Stegun, in half the instructions of erf.
__device__ inline float normal_below(float x) {
    const float t = __fdividef(1, fmaf(0.2316419f, fabsf(x), 1));
    const float series = t * fmaf(t, fmaf(t, fmaf(t, fmaf(t, 0.5307027145f, -0.7265760135f), 0.7107068705f), -0.142248368f), 0.127414796f);
    const float tail = series * __expf(-0.5f * x * x);
    return x < 0 ? tail : 1 - tail;
}

template <int n> struct Width { static constexpr int value = n; };
template <class T, int n> struct alignas(n * sizeof(T) < 16 ? n * sizeof(T) : 16) Vector { T at[n]; };

// load and store move neighbours in one instruction, and need an address that is aligned to the vector.
template <int n, class T> __device__ Vector<T, n> load(const T* from) { return *(const Vector<T, n>*)from; }
template <int n, class T> __device__ void store(T* to, const Vector<T, n>& v) { *(Vector<T, n>*)to = v; }

template <int n, class T> __device__ Vector<T, n> gather(const T* from, size_t stride) {
    Vector<T, n> v;
#pragma unroll
    for (int k = 0; k < n; k++) v.at[k] = from[k * stride];
    return v;
}

template <int n, class T> __device__ void scatter(T* to, size_t stride, const Vector<T, n>& v) {
#pragma unroll
    for (int k = 0; k < n; k++) to[k * stride] = v.at[k];
}

// Calls body with the first index of each vector. What is left over goes one by one.
template <int block_x, int width, int items, class Index, Index total, class Body> __device__ void each(Body body) {
    constexpr Index vectors = total / width;
    const Index first = (Index)blockIdx.x * block_x * items + threadIdx.x;
#pragma unroll
    for (int item = 0; item < items; item++)
        if (vectors % (block_x * items) == 0 || first + item * block_x < vectors) body(Width<width>(), (first + item * block_x) * width);
    if constexpr (total % width > 0)
        if (first < total % width) body(Width<1>(), vectors * width + first);
}
