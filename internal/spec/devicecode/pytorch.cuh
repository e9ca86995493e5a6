// The few types and macros of PyTorch that kernels use, with the same layout and arithmetic. PyTorch's own headers
// need a host compiler.

#define C10_HOST_DEVICE __device__
#define C10_DEVICE __device__
#define C10_WARP_SIZE 32
#define C10_LAUNCH_BOUNDS_1(threads) __launch_bounds__(threads)
#define C10_LAUNCH_BOUNDS_2(threads, blocks) __launch_bounds__(threads, blocks)
#define CUDA_KERNEL_ASSERT(condition) assert(condition)

namespace c10 {

// A 16-bit float that computes in float, and rounds the result if both operands have 16 bits or one is an int.
template <class Native> struct alignas(2) ShortFloat {
    Native x;
    ShortFloat() = default;
    __device__ ShortFloat(float value) : x(value) {}
    __device__ ShortFloat(const Native& value) : x(value) {}
    __device__ operator float() const { return float(x); }
    __device__ operator Native() const { return x; }
    __device__ ShortFloat operator-() const { return -float(x); }

#define GPUDYNO_MIXED(op, Other, Result, Wide) \
    friend __device__ Result operator op(ShortFloat a, Other b) { return Wide(float(a)) op Wide(Result(b)); } \
    friend __device__ Result operator op(Other a, ShortFloat b) { return Wide(Result(a)) op Wide(float(b)); }
#define GPUDYNO_ARITHMETIC(op) \
    friend __device__ ShortFloat operator op(ShortFloat a, ShortFloat b) { return float(a) op float(b); } \
    friend __device__ ShortFloat& operator op##=(ShortFloat& a, ShortFloat b) { return a = a op b; } \
    friend __device__ float& operator op##=(float& a, ShortFloat b) { return a op##= float(b); } \
    GPUDYNO_MIXED(op, float, float, float) GPUDYNO_MIXED(op, double, double, double) GPUDYNO_MIXED(op, int, ShortFloat, float)
    GPUDYNO_ARITHMETIC(+) GPUDYNO_ARITHMETIC(-) GPUDYNO_ARITHMETIC(*) GPUDYNO_ARITHMETIC(/)
};

#ifdef __CUDA_FP16_TYPES_EXIST__
using Half = ShortFloat<__half>;
#endif
#ifdef __CUDA_BF16_TYPES_EXIST__
using BFloat16 = ShortFloat<__nv_bfloat16>;
#endif

}  // namespace c10

namespace at {
using namespace c10;

template <class Element> struct DefaultPtrTraits { typedef Element* PtrType; };
template <class Element> struct RestrictPtrTraits { typedef Element* __restrict__ PtrType; };

// The result of indexing an accessor. It points to the sizes and strides of the remaining axes.
template <class Element, size_t Axes, template <class> class Traits = DefaultPtrTraits, class Index = int64_t> struct TensorAccessor {
    typename Traits<Element>::PtrType data_;
    const Index *sizes_, *strides_;
    __device__ Element* data() const { return data_; }
    __device__ Index size(Index axis) const { return sizes_[axis]; }
    __device__ Index stride(Index axis) const { return strides_[axis]; }
    __device__ decltype(auto) operator[](Index i) const {
        if constexpr (Axes == 1) return data_[strides_[0] * i];
        else return TensorAccessor<Element, Axes - 1, Traits, Index>{data_ + strides_[0] * i, sizes_ + 1, strides_ + 1};
    }
};

template <class Element, size_t Axes, template <class> class Traits = DefaultPtrTraits, class Index = int64_t> struct GenericPackedTensorAccessor {
    typename Traits<Element>::PtrType data_;
    Index sizes_[Axes], strides_[Axes];
    __device__ Element* data() const { return data_; }
    __device__ Index size(Index axis) const { return sizes_[axis]; }
    __device__ Index stride(Index axis) const { return strides_[axis]; }
    __device__ decltype(auto) operator[](Index i) const { return TensorAccessor<Element, Axes, Traits, Index>{data_, sizes_, strides_}[i]; }
};

template <class Element, size_t Axes, template <class> class Traits = DefaultPtrTraits, class Index = int64_t>
using PackedTensorAccessor = GenericPackedTensorAccessor<Element, Axes, Traits, Index>;
template <class Element, size_t Axes, template <class> class Traits = DefaultPtrTraits>
using PackedTensorAccessor32 = GenericPackedTensorAccessor<Element, Axes, Traits, int32_t>;
template <class Element, size_t Axes, template <class> class Traits = DefaultPtrTraits>
using PackedTensorAccessor64 = GenericPackedTensorAccessor<Element, Axes, Traits, int64_t>;

}  // namespace at

namespace torch { using namespace at; }
