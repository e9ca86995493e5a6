package main

import (
	"context"
	"strings"

	"github.com/gpudyno/gpudyno/client"
	"github.com/gpudyno/gpudyno/collector/bench"
	"github.com/gpudyno/gpudyno/internal/render"
	"github.com/gpudyno/gpudyno/internal/spec"
	"github.com/gpudyno/gpudyno/internal/tuning"
	"github.com/spf13/cobra"
)

func (a *app) benchCommand() *cobra.Command {
	options := newKernelFlags(tuning.BenchmarkSampling())
	overrides := assignments{}
	var run string
	var check, noStore bool
	var arch int32
	command := &cobra.Command{
		Use:   "bench SPEC",
		Short: "Check and time a CUDA kernel",
		Long: "Check a CUDA kernel's output and time it, in its default configuration or the one that --set gives.\n" +
			"SPEC is a YAML or T1 file, or one of the presets: " + strings.Join(spec.Presets(), ", ") + ".\n" +
			"`gpudyno init` drafts a spec from a .cu file.",
		Example: "  gpudyno bench matmul\n  gpudyno bench saxpy.yaml --size N=1000000 --set block_x=512 --hot\n" +
			"  gpudyno bench copy --devices 0,1 --energy\n  gpudyno bench saxpy.yaml --check",
		Args: cobra.ExactArgs(1),
	}
	// With a nil hub, the result is only printed.
	measure := func(ctx context.Context, hub *client.Client, args []string) error {
		kernel, err := a.openKernel(ctx, options, args[0])
		if err != nil {
			return err
		}
		defer kernel.Close()
		config, err := kernel.Config(overrides)
		if err != nil {
			return err
		}
		var b tuning.Benchmark
		if hub == nil {
			b, err = tuning.Measure(ctx, kernel, config)
		} else {
			b, err = a.store(hub).Benchmark(ctx, tuning.NewSource("bench", args[0], kernel.Target().Kernel, run), kernel, config)
		}
		if err != nil {
			return err
		}
		return render.Benchmark(a.stdout, a.format, b)
	}
	command.RunE = func(command *cobra.Command, args []string) error {
		switch {
		case check:
			c, err := bench.Check(command.Context(), args[0], options.Sizes, overrides, arch)
			if err != nil {
				return err
			}
			if c.MissingHeaders != nil {
				a.log.Warn(bench.MissingHeadersWarning(c.MissingHeaders))
			}
			return render.CompileCheck(a.stdout, a.format, c, arch)
		case noStore:
			return measure(command.Context(), nil, args)
		default:
			return a.connected(measure)(command, args)
		}
	}
	flags := command.Flags()
	flags.AddFlagSet(options.set)
	flags.Var(overrides, "set", "override the default `values` of parameters, such as tile_x=8,tile_y=8")
	flags.StringVar(&run, "run", "", "`name` of the run to add the result to (default: a new run)")
	flags.BoolVar(&noStore, "no-store", false, "print the result without storing it")
	flags.BoolVar(&options.Counters, "counters", false, "also measure cache hit rates, bank conflicts and coalescing; needs Nsight Compute")
	flags.BoolVar(&check, "check", false, "only read the spec, compile the kernel and compare their arguments; needs NVRTC but no GPU")
	flags.Int32Var(&arch, "arch", 90, "compute `capability` that --check compiles for, such as 80 for 8.0")
	command.MarkFlagsMutuallyExclusive("run", "no-store")
	return a.withSpoolFlags(command)
}
