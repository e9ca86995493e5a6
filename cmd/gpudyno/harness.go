package main

import (
	"cmp"
	"context"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/gpudyno/gpudyno/collector/bench"
	"github.com/gpudyno/gpudyno/schemas"
	"github.com/spf13/pflag"
)

// harness is the flags of a kernel on a GPU.
type harness struct {
	bench.Options
	flags   *pflag.FlagSet
	noCache bool
}

func newHarness(duration time.Duration, noise float64) *harness {
	h := &harness{flags: pflag.NewFlagSet("", pflag.ContinueOnError)}
	f := h.flags
	h.Sizes = map[string]int64{}
	f.Var(sizes(h.Sizes), "size", "other `sizes` than the spec's, such as M=1024,N=512")
	f.Int32SliceVar(&h.Devices, "devices", []int32{0}, "CUDA's `numbers` of the GPUs to run on at once; one given twice gets two streams")
	f.DurationVar(&h.Duration, "duration", duration, "longest to sample a configuration for")
	f.Float64Var(&h.Noise, "noise", noise, "stop sampling once the median is known within this `fraction`; 0 takes the whole duration")
	f.IntVar(&h.WarmUps, "warmup", 0, "fix the `number` of warm-up runs (default: 5 or more, for a tenth of the duration)")
	f.IntVar(&h.Samples, "samples", 0, "fix the `number` of samples")
	f.StringVar(&h.Statistic, "statistic", "median", "the `figure` to report: median, mean or min")
	f.DurationVar(&h.Threshold, "threshold", 0, "give up on a configuration whose best run is slower (default in a search: 3 times the best)")
	f.BoolVar(&h.Hot, "hot", false, "leave the L2 cache as the previous launch left it, in place of flushing it")
	f.BoolVar(&h.Energy, "energy", false, "measure energy too, which takes about a second a configuration")
	f.DurationVar(&h.Timeout, "timeout", 10*time.Second, "longest that one launch may take")
	f.BoolVar(&h.noCache, "no-compile-cache", false, "neither read nor write compiled kernels in the user's cache folder")
	return h
}

func (a *app) openKernel(ctx context.Context, h *harness, path string) (*bench.Kernel, error) {
	options := h.Options
	options.Logger, options.Statistic = a.log, strings.ToLower(h.Statistic)
	if h.WarmUps < 0 || h.flags.Changed("samples") && h.Samples < 1 {
		return nil, errUsage("--warmup cannot be negative, and --samples must be 1 or more")
	}
	if err := options.Check(); err != nil {
		return nil, usageError{err}
	}
	if h.flags.Changed("warmup") && h.WarmUps == 0 {
		options.WarmUps = -1
	}
	if dir, err := os.UserCacheDir(); err == nil && !h.noCache {
		options.CacheDir = filepath.Join(dir, "gpudyno", "kernels")
	}
	return bench.Open(ctx, path, options)
}

// measuring describes a source that measures on this host, in a run of its own unless one is named.
func measuring(kind, path, kernel, run string) schemas.Source {
	host, _ := os.Hostname() // without one, the host is NULL
	return schemas.Source{Kind: kind, Path: path, Host: host, Run: cmp.Or(run, fmt.Sprintf("%s-%s-%08x", kind, kernel, rand.Uint32()))}
}

// describeTarget leaves out a kernel that is empty.
func describeTarget(kernel, device string, size []int64) string {
	return schemas.Setting{Kernel: kernel, DeviceName: cmp.Or(device, "an unnamed GPU"), ProblemSize: size}.String()
}
