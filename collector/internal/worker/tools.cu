// The kernels that the harness itself runs. All but the gate loop over their data with any grid.

typedef unsigned long long u64;

#define EACH(i, n) for (u64 i = blockIdx.x * (u64)blockDim.x + threadIdx.x; i < (n); i += gridDim.x * (u64)blockDim.x)

__device__ u64 now_ns() {
    u64 ns;
    asm volatile("mov.u64 %0, %%globaltimer;" : "=l"(ns));
    return ns;
}

// Holds a stream until the host has queued what follows. The wait is bounded, as a host that
// blocks in a launch would otherwise never open it.
extern "C" __global__ void gpudyno_gate(const volatile unsigned* flag, unsigned open, u64 longest_ns) {
    for (u64 began = now_ns(); *flag != open && now_ns() - began < longest_ns;) {}
}

// Evicts the L2 cache by reading zeros. Writing would leave dirty lines for the timed kernel to write back.
extern "C" __global__ void gpudyno_flush(uint4* zeros, u64 n) {
    unsigned seen = 0;
    EACH(i, n) {
        const uint4 v = __ldcg(zeros + i);
        seen |= v.x | v.y | v.z | v.w;
    }
    if (seen == 0x9e3779b9) zeros->x = 0;
}

__device__ u64 mix(u64 place, u64 value) {
    const u64 x = (value ^ place * 0x9e3779b97f4a7c15ull) * 0xd6e8feb86659fd93ull;
    return x ^ x >> 29;
}

extern "C" __global__ void gpudyno_checksum(const unsigned char* data, u64 bytes, u64* result) {
    const u64 words = (u64)data % 8 ? 0 : bytes / 8;
    u64 sum = 0;
    EACH(i, words) sum += mix(i, ((const u64*)data)[i]);
    EACH(i, bytes - 8 * words) sum += mix(~i, data[bytes - 1 - i]);
    for (int lanes = 16; lanes > 0; lanes /= 2) sum += __shfl_down_sync(~0u, sum, lanes);
    if (threadIdx.x % 32 == 0) atomicAdd(result, sum);
}

// The encodings are those of spec.Encoding.
enum { SIGNED, UNSIGNED, IEEE, BFLOAT, BOOL, E4M3, E5M2 };

__device__ u64 bits_at(const void* p, u64 i, int width) {
    return width == 4 ? ((const unsigned*)p)[i] : width == 2 ? ((const unsigned short*)p)[i] : width == 8 ? ((const u64*)p)[i] : ((const unsigned char*)p)[i];
}

__device__ double number(u64 bits, int width, int encoding) {
    if (encoding == SIGNED) return (long long)(bits << (64 - 8 * width)) >> (64 - 8 * width);
    if (encoding == BFLOAT) return __uint_as_float(bits << 16);
    if (encoding == E4M3) {
        const int exponent = bits >> 3 & 15, fraction = bits & 7;
        const double magnitude = (bits & 127) == 127 ? nan("") : exponent ? ldexp(8.0 + fraction, exponent - 10) : ldexp(1.0 * fraction, -9);
        return bits & 128 ? -magnitude : magnitude;
    }
    if (encoding == E5M2) bits <<= 8;  // it is the upper byte of a half
    else if (encoding != IEEE) return bits;
    if (width == 8) return __longlong_as_double(bits);
    if (width == 4) return __uint_as_float(bits);
    float x;
    asm("cvt.f32.f16 %0, %1;" : "=f"(x) : "h"((unsigned short)bits));
    return x;
}

// Describes the magnitudes above 0 and under a cap: their sum, their largest and their count. result[3] counts NaNs.
extern "C" __global__ void gpudyno_magnitude(const void* values, u64 n, int width, int encoding, double cap, u64* result) {
    double sum = 0, largest = 0;
    u64 counted = 0, nans = 0;
    EACH(i, n) {
        const double x = fabs(number(bits_at(values, i, width), width, encoding));
        if (x > 0 && x < cap) sum += x, largest = fmax(largest, x), counted++;
        nans += isnan(x);
    }
    if (counted) atomicAdd((double*)result, sum), atomicMax(result + 1, (u64)__double_as_longlong(largest)), atomicAdd(result + 2, counted);
    if (nans) atomicAdd(result + 3, nans);
}

// Counts in result[0] the elements beyond the tolerance. result[1] has the index of the worst in
// its low 44 bits, under the leading bits of its error.
extern "C" __global__ void gpudyno_compare(const void* got, const void* want, u64 n, int width, int encoding, double absolute, double relative, u64* result) {
    u64 wrong = 0, worst = 0;
    EACH(i, n) {
        const u64 got_bits = bits_at(got, i, width), want_bits = bits_at(want, i, width);
        if (got_bits == want_bits) continue;
        const double g = number(got_bits, width, encoding), w = number(want_bits, width, encoding), allowed = absolute + relative * fabs(w);
        // Large integers can differ by less than a double tells.
        const double error = encoding >= IEEE && encoding != BOOL ? fabs(g - w) : fmax(1.0, fabs(g - w));
        const bool poisoned = got_bits == ~0ull >> (64 - 8 * width);
        if ((isnan(g) && isnan(w) && !poisoned) || (isfinite(error) && error <= allowed)) continue;
        wrong++;
        worst = max(worst, (u64)(__float_as_uint(fabsf(error)) >> 11) << 44 | i);
    }
    if (wrong) atomicAdd(result, wrong), atomicMax(result + 1, worst);
}

// Describes one element of each of two buffers, as doubles.
extern "C" __global__ void gpudyno_show(const void* got, const void* want, u64 i, int width, int encoding, double* result) {
    result[0] = number(bits_at(got, i, width), width, encoding);
    result[1] = number(bits_at(want, i, width), width, encoding);
}

// Does 128 * rounds multiply-adds a thread.
extern "C" __global__ void gpudyno_multiply(float* sink, int rounds) {
    float x[8];
    for (int i = 0; i < 8; i++) x[i] = threadIdx.x + i;
    for (int round = 0; round < rounds; round++)
#pragma unroll
        for (int i = 0; i < 128; i++) x[i % 8] = fmaf(x[i % 8], x[i % 8], 0.25f);
    float sum = 0;
    for (int i = 0; i < 8; i++) sum += x[i];
    if (sum == -1) *sink = sum;
}

// Copies the same memory again and again, past the L1 cache.
extern "C" __global__ void gpudyno_recopy(uint4* to, const uint4* from, u64 n, int rounds) {
    for (int round = 0; round < rounds; round++) {
        EACH(i, n) __stcg(to + i, __ldcg(from + i));
        asm volatile("" ::: "memory");
    }
}

extern "C" __global__ void gpudyno_nothing() {}
