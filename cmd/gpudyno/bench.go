package main

import (
	"cmp"
	"context"
	"fmt"
	"math/rand/v2"
	"os"
	"strconv"
	"strings"
	"time"

	"github.com/gpudyno/gpudyno/client"
	"github.com/gpudyno/gpudyno/collector"
	"github.com/gpudyno/gpudyno/collector/bench"
	"github.com/gpudyno/gpudyno/internal/spec"
	"github.com/gpudyno/gpudyno/internal/units"
	"github.com/gpudyno/gpudyno/schemas"
	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
)

// benchmarked is a stored benchmark.
type benchmarked struct {
	Run string `json:"run"`
	schemas.Benchmark
}

// kernelFlags adds the flags of a kernel on a GPU, and returns their names.
func kernelFlags(flags *pflag.FlagSet, options *bench.Options, duration time.Duration) []string {
	flags.StringToInt64Var(&options.Sizes, "size", nil, "other `sizes` than the spec's, such as M=1024,N=512")
	flags.Int32Var(&options.Device, "device", 0, "CUDA's `number` for the GPU")
	flags.DurationVar(&options.Duration, "duration", duration, "how long to sample a configuration for")
	flags.DurationVar(&options.Timeout, "timeout", 10*time.Second, "longest that one launch may take")
	return []string{"size", "device", "duration", "timeout"}
}

// measuring describes a source that measures on this host, in a run of its own unless one is named.
func measuring(kind, path, kernel, run string) schemas.Source {
	host, _ := os.Hostname() // without one, the host is NULL
	return schemas.Source{Kind: kind, Path: path, Host: host, Run: cmp.Or(run, fmt.Sprintf("%s-%s-%08x", kind, kernel, rand.Uint32()))}
}

func (a *app) benchCommand() *cobra.Command {
	var options bench.Options
	var changes map[string]string
	var run string
	command := &cobra.Command{
		Use:     "bench SPEC",
		Short:   "Time a CUDA kernel",
		Long:    "Time a CUDA kernel in its default configuration. SPEC is a YAML file, or a preset: " + strings.Join(spec.Presets(), ", ") + ".",
		Example: "  gpudyno bench matmul\n  gpudyno bench saxpy.yaml --size N=1000000 --set block_x=512",
		Args:    cobra.ExactArgs(1),
		RunE: a.connected(func(ctx context.Context, hub *client.Client, args []string) error {
			kernel, err := bench.Open(ctx, args[0], options)
			if err != nil {
				return err
			}
			defer kernel.Close()
			config, err := kernel.Config(changes)
			if err != nil {
				return err
			}
			source, err := collector.Open(ctx, hub, measuring("bench", args[0], kernel.Target().Kernel, run), collector.Options{})
			if err != nil {
				return err
			}
			result, err := benchmark(ctx, kernel, config, source)
			if err != nil {
				_ = source.Abort(ctx) // its rows never show either way
				return err
			}
			receipt, err := source.Close(ctx)
			if err != nil {
				return err
			}
			b := benchmarked{receipt.Run, result}
			return printResult(a, b, []benchmarked{b}, func(p *page) { p.benchmark(b) })
		}),
	}
	kernelFlags(command.Flags(), &options, time.Second)
	command.Flags().StringToStringVar(&changes, "set", nil, "other parameter `values` than the default, such as tile_x=8,tile_y=8")
	command.Flags().StringVar(&run, "run", "", "`name` of the run to add the result to (default: a new run)")
	return command
}

func benchmark(ctx context.Context, kernel *bench.Kernel, config schemas.Config, source *collector.Source) (schemas.Benchmark, error) {
	result, err := kernel.Benchmark(ctx, config)
	if err == nil && result.Status != schemas.StatusOK {
		err = fmt.Errorf("%s: %s: %s", result.Kernel, result.Status, result.Error)
	}
	if err != nil {
		return result.Benchmark, err
	}
	return result.Benchmark, cmp.Or(
		collector.Publish(ctx, source, kernel.Device()), collector.Publish(ctx, source, result.Benchmark),
		collector.Publish(ctx, source, result.GPUOps...), collector.Publish(ctx, source, result.HostOps...))
}

func (p *page) benchmark(b benchmarked) {
	p.line(describeTarget(b.Kernel, b.DeviceName, b.ProblemSize))
	rows := [][]string{{"time", fmt.Sprintf("%s, the median of %d launches (95%% interval %s to %s)",
		milliseconds(b.TimeMS), len(b.SamplesMS), milliseconds(b.TimeLowMS), milliseconds(b.TimeHighMS))}}
	if b.FLOPs.Valid {
		rows = append(rows, []string{"compute", units.Figure(float64(b.FLOPs.V)/b.TimeMS.V/1e9) + " TFLOP/s"})
	}
	if b.Bytes.Valid {
		rows = append(rows, []string{"bandwidth", units.Figure(float64(b.Bytes.V)/b.TimeMS.V/1e6) + " GB/s"})
	}
	if len(b.Config) > 0 {
		rows = append(rows, []string{"config", b.Config.String()})
	}
	p.table("ll", append(rows,
		[]string{"resources", fmt.Sprintf("%d registers and %d B local a thread, %d B shared a block", b.Registers.V, b.LocalBytes.V, b.SharedBytes.V)},
		[]string{"run", b.Run})...)
}

func describeTarget(kernel, device string, size []int64) string {
	return kernel + " " + describeSetting(device, size)
}

func describeSetting(device string, size []int64) string {
	text := "on " + cmp.Or(device, "an unnamed GPU")
	for i, n := range size {
		separator := "x"
		if i == 0 {
			separator = " at "
		}
		text += separator + strconv.FormatInt(n, 10)
	}
	return text
}
