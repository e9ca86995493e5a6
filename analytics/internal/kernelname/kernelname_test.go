package kernelname

import "testing"

func TestReadable(t *testing.T) {
	for full, want := range map[string]string{
		"nvjet_sm90_tst_256x128": "nvjet_sm90_tst_256x128",
		"_Z6matmulPfPKfS1_iii":   "matmul",
		"_Z4scanILi8EEvPi.kd":    "scan",
		"ncclKernel_AllReduce_RING_LL_Sum_float(ncclDevComm*, unsigned long)":                                                                       "ncclKernel_AllReduce_RING_LL_Sum_float",
		"void at::native::(anonymous namespace)::softmax_warp<float, 10>(float*, AddFunctor)":                                                       "softmax_warp",
		"void at::native::vectorized_elementwise_kernel<4, at::native::BinaryFunctor<float, at::native::MulFunctor<float> > >(int)":                 "vectorized_elementwise_kernel<MulFunctor>",
		"void at::native::elementwise_kernel<128, at::native::gpu_kernel_impl<at::native::direct_copy_kernel_cuda(T&)::{lambda(float)#1}>(T)>(int)": "elementwise_kernel<direct_copy_kernel_cuda>",
		"void cutlass::Kernel2<cutlass_80_tensorop_s1688gemm_64x64>(Params)":                                                                        "Kernel2<cutlass_80_tensorop_s1688gemm_64x64>",
		"std::enable_if<!(false), void>::type internal::gemvx::kernel<int, float>(P)":                                                               "kernel",
		"(unnamed)":   "(unnamed)",
		"cut<int, ar": "cut",
	} {
		if got := Readable(full); got != want {
			t.Errorf("%s: got %q, want %q", full, got, want)
		}
	}
}
