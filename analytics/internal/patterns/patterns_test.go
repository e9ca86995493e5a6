package patterns_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/gpudyno/gpudyno/analytics/internal/patterns"
)

func list(functor string) string {
	return "void at::native::multi_tensor_apply_kernel<" + functor + ">()"
}
func each(functor string) string {
	return "void at::native::vectorized_elementwise_kernel<4, " + functor + ">()"
}

// kernels has names as PyTorch 2 launches them, without the arguments that do not matter.
var kernels = map[string]string{
	"gemm": "nvjet_sm90_tst_256x128_64x4_1x2_h_bz_coopA_NNT", "sgemm": "void cutlass::Kernel2<cutlass_80_simt_sgemm_256x128_8x4_nn_align1>()",
	"splitk": "void cublasLt::splitKreduce_kernel<32, 16, int, float>()", "flash": "void pytorch_flash::flash_fwd_kernel<Softmax>()",
	"softmax": "void softmax_warp_forward<float, float, float, 11, false, false>()", "dsoftmax": "void softmax_warp_backward<float, float, float, 9, false, false>()",
	"logsoftmax": "void cunn_SoftMaxForward<4, float, LogSoftMaxForwardEpilogue>()", "dlogsoftmax": "void cunn_SoftMaxBackward<4, float, LogSoftMaxBackwardEpilogue>()",
	"nll": "void nll_loss_forward_reduce_cuda_kernel_2d<float>()", "dnll": "void nll_loss_backward_reduce_cuda_kernel_2d<float>()",
	"argmax": "void at::native::reduce_kernel<512, 1, ArgMaxOps<float>>()", "topk": "void at::native::sbtopk::gatherTopK<float>()",
	"contiguous": "void at::native::elementwise_kernel<128, 4, gpu_kernel_impl_nocast<direct_copy_kernel_cuda>>()",
	"stats":      "void batch_norm_collect_statistics_kernel<Var, c10::BFloat16>()", "invert": "void unrolled_elementwise_kernel_for_multi_outputs<3, batch_norm_update_stats_and_invert>()",
	"transform": "void batch_norm_transform_input_kernel<c10::BFloat16>()", "dnorm": "void cudnn::bn_bw_1C11_kernel_new<float>()",
	"nhwc": "void batch_norm_transform_input_channels_last_kernel<c10::BFloat16>()",
	"relu": each("launch_clamp_scalar"), "drelu": each("threshold_kernel_impl<float>"), "fill": each("FillFunctor<float>"),
	"mul": each("AUnaryFunctor<float, MulFunctor<float>>"), "add": each("CUDAFunctor_add<float>"), "lerp": each("lerp_scalar_kernel"),
	"addcmul": each("addcmul_cuda_kernel"), "addcdiv": each("addcdiv_cuda_kernel"), "sqrt": each("sqrt_kernel_cuda"),
	"MUL": list("BinaryOpScalarFunctor<float>, std::multiplies<float>"), "EPS": list("BinaryOpScalarFunctor<float>, std::plus<float>"),
	"ADD": list("BinaryOpListAlphaFunctor<float>, std::plus<float>"), "LERP": list("TernaryOpScalarFunctor<float>, LerpFunctor<float>"),
	"ADDCMUL": list("PointwiseOpScalarFunctor<float>, std::multiplies<float>"), "ADDCDIV": list("PointwiseOpScalarListFunctor<float>, std::divides<float>"),
	"SQRT": list("UnaryOpFunctor<float>, Sqrt<float>"), "DIV": list("BinaryOpScalarListFunctor<float>, std::divides<float>"),
	"NORM": list("LpNormFunctor<float>"), "CLIP": list("BinaryOpScalarTensorFunctor<float>, std::multiplies<float>"),
	"FUSED": list("FusedOptimizerTensorListMetadata<4>, FusedAdamMathFunctor<float>"),
}

func TestFinder(t *testing.T) {
	for name, test := range map[string]struct {
		// A kernel may be followed by a colon and its blocks. Each takes 60 ns.
		stream string
		// want has each group's key and the positions of its kernels.
		want []string
	}{
		"attention": {"gemm contiguous gemm mul add softmax mul gemm contiguous gemm", []string{
			"attention 16 bits softmax [5]", "attention 16 bits products [2 7]", "attention 16 bits scores [3 4 6]", "attention 16 bits copies [1 8]",
		}},
		"attention and its gradient": {"sgemm softmax sgemm splitk nll sgemm sgemm sgemm dsoftmax mul sgemm sgemm sgemm", []string{
			"attention FP32 softmax [1]", "attention FP32 products [0 2 3]",
			"attention FP32 softmax backward [8]", "attention FP32 products backward [6 7 10 11]", "attention FP32 scores backward [9]",
		}},
		"fused attention": {"gemm flash gemm", nil},
		"a classifier":    {"gemm mul softmax argmax gemm logsoftmax nll gemm", nil},
		"a router":        {"gemm softmax topk gemm", nil},

		"AdamW after clipping": {"NORM CLIP MUL LERP MUL ADDCMUL SQRT DIV EPS ADDCDIV gemm", []string{
			"optimizer AdamW last pass [9]", "optimizer AdamW other passes [2 3 4 5 6 7 8]",
		}},
		"Adam before a moving average": {"ADD LERP MUL ADDCMUL SQRT DIV EPS ADDCDIV LERP", []string{"optimizer Adam last pass [7]", "optimizer Adam other passes [0 1 2 3 4 5 6]"}},
		"Adam for each tensor": {"add add lerp mul addcmul sqrt addcdiv lerp mul addcmul sqrt addcdiv fill", []string{
			"optimizer Adam tensors [2 3 4 5 6 7 8 9 10 11]",
		}},
		"RMSprop":                {"MUL ADDCMUL SQRT EPS ADDCDIV", []string{"optimizer RMSprop last pass [4]", "optimizer RMSprop other passes [0 1 2 3]"}},
		"Adagrad":                {"ADDCMUL SQRT EPS ADDCDIV", []string{"optimizer Adagrad last pass [3]", "optimizer Adagrad other passes [0 1 2]"}},
		"SGD with momentum":      {"MUL ADD ADD", []string{"optimizer SGD last pass [1 2]", "optimizer SGD other passes [0]"}},
		"SGD in one pass":        {"ADD ADD", nil},
		"a fused optimizer":      {"EPS FUSED FUSED MUL ADD ADD", nil},
		"a moving average alone": {"gemm MUL ADD gemm LERP", nil},

		"batch norms":        {"stats invert transform relu gemm drelu dnorm", []string{"nchw 16 bits norm [0 1 2] 30", "nchw 32 bits norm backward [6] 20"}},
		"batch norm in NHWC": {"nhwc relu", nil},

		"50,257 classes": {"sgemm sgemm logsoftmax nll fill:201028 dnll dlogsoftmax:4096 sgemm sgemm sgemm", []string{"unaligned FP32  [1 7 8]"}},
		"32,000 classes": {"sgemm sgemm logsoftmax nll fill:128000 dnll dlogsoftmax:4096 sgemm sgemm sgemm", nil},
	} {
		var names, got []string
		var ops []patterns.Op
		for i, word := range strings.Fields(test.stream) {
			word, blocks, _ := strings.Cut(word, ":")
			if !slices.Contains(names, kernels[word]) {
				names = append(names, kernels[word])
			}
			op := patterns.Op{ID: int32(i), Name: int32(slices.Index(names, kernels[word])), DurationNS: 60}
			_, _ = fmt.Sscan(blocks, &op.Blocks)
			ops = append(ops, op)
		}
		finder := patterns.NewFinder(names, patterns.Attention, patterns.Optimizer, patterns.NCHW, patterns.Unaligned)
		finder.AddStream(ops)
		for _, g := range finder.Groups {
			if text := fmt.Sprint(g.Pattern, " ", g.Variant, " ", g.Part, map[bool]string{true: " backward"}[g.Backward], " ", g.Ops); g.TensorNS > 0 {
				got = append(got, fmt.Sprint(text, " ", g.TensorNS))
			} else if g.Ops != nil {
				got = append(got, text)
			}
		}
		if diff := cmp.Diff(test.want, got); diff != "" {
			t.Errorf("%s: %s", name, diff)
		}
	}
}
