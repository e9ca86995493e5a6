package analytics_test

import (
	"math"
	"slices"
	"strings"
	"testing"

	"github.com/gpudyno/gpudyno/internal/hubtest"
	"github.com/gpudyno/gpudyno/schemas"
)

func TestRulesNeedNoOperators(t *testing.T) {
	c := hubtest.Open(t)
	const list = "void at::native::multi_tensor_apply_kernel<"
	for name, test := range map[string]struct {
		// kernels take 100 µs each, and another kernel makes the step 2 ms long.
		kernels            []string
		rule, kind, action string
		savingPct, workPct float64
	}{
		// The fused kernel takes half of the products' 200 µs, and 10 µs to start.
		"attention": {[]string{"nvjet_tst", "elementwise_kernel<Mul>", "softmax_warp_forward", "elementwise_kernel<copy>", "nvjet_tst"},
			"unfused_attention", "attention", "scaled_dot_product_attention", 19.6, 25},
		"fused attention": {[]string{"nvjet_tst", "flash_fwd_kernel", "nvjet_tst"}, "unfused_attention", "attention", "", 0, 5},
		"AdamW": {[]string{list + "BinaryOpScalarFunctor, multiplies>", list + "LerpFunctor>", list + "PointwiseOpScalarFunctor, multiplies>", list + "Sqrt>",
			list + "PointwiseOpScalarListFunctor, divides>"}, "unfused_optimizer", "optimizer", "torch.optim.AdamW(", 15.5, 25},
		"Adam for each tensor": {slices.Repeat([]string{"elementwise_kernel<lerp>", "elementwise_kernel<addcmul>", "elementwise_kernel<addcdiv>"}, 2),
			"unfused_optimizer", "optimizer", "torch.optim.Adam(", 18.8, 30},
		"fused AdamW": {[]string{list + "FusedAdamMathFunctor>"}, "unfused_optimizer", "optimizer", "", 0, 5},
		// The conversion goes. The norm's 300 µs become 15, and three passes of 45 µs at 60% of the peak.
		"batch norm": {[]string{"nchwToNhwcKernel", "batch_norm_collect_statistics_kernel<Half>", "batch_norm_update_stats", "batch_norm_transform_input_kernel",
			"at::native::elementwise_kernel<launch_clamp>"}, "layout", "normalization", "channels_last", 8, 15},
	} {
		r := report(t, c, storeRun(t, c, name, func(l *timeline) {
			p := &program{timeline: l}
			for range 6 {
				p.launch("k", 2000-100*int64(len(test.kernels)))
				for _, kernel := range test.kernels {
					p.launch(kernel, 100)
				}
			}
		}))
		f, fired := findingOf(r, test.rule)
		if fired != (test.savingPct > 0) || fired && !near(f.SavingPct, test.savingPct, exact) || !strings.Contains(f.Action, test.action) {
			t.Errorf("%s: want %v%% and %q, got %v and %q", name, test.savingPct, test.action, f.SavingPct, f.Action)
		}
		if !slices.ContainsFunc(r.Work, func(w schemas.WorkShare) bool { return w.Kind == test.kind && math.Abs(w.SharePct-test.workPct) < 0.1 }) {
			t.Errorf("%s: want %v%% of %s, got %v", name, test.workPct, test.kind, r.Work)
		}
	}
}
