package bench

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/gpudyno/gpudyno/collector/internal/sampling"
	"github.com/gpudyno/gpudyno/schemas"
	"golang.org/x/perf/benchmath"
)

// Sampling says how often something is run. The zero Sampling is five warm-ups and six samples.
type Sampling struct {
	// Duration is the longest to sample for. The warm-up takes a tenth of it, and so does sampling at least.
	Duration time.Duration
	// Noise ends the sampling once the median is known within this fraction, with 95% confidence.
	Noise float64
	// WarmUps and Samples, if positive, fix the counts. Negative WarmUps are none.
	WarmUps, Samples int
	// Threshold, if positive, stops at once what is slower even at its best.
	Threshold time.Duration
	// Statistic is the figure that stands for the samples: median, which is the default, mean or min.
	Statistic string
}

func (s Sampling) statistic() string { return cmp.Or(s.Statistic, "median") }

// Check says what is wrong with the values, if anything.
func (s Sampling) Check() error {
	if !slices.Contains([]string{"median", "mean", "min"}, s.statistic()) {
		return fmt.Errorf("the statistic must be median, mean or min, not %q", s.Statistic)
	}
	if s.Duration < 0 || s.Threshold < 0 || !(s.Noise >= 0 && s.Noise < 1) || s.Samples < 0 || max(s.Samples, s.WarmUps) > sampling.MostSamples {
		return fmt.Errorf("durations cannot be negative, the noise must be a fraction such as 0.01, and warm-ups and samples at most %d", sampling.MostSamples)
	}
	return nil
}

func (s Sampling) plan() sampling.Plan {
	return sampling.Plan{WarmUps: s.WarmUps, Samples: s.Samples, Budget: s.Duration, Noise: s.Noise, ThresholdMS: s.Threshold.Seconds() * 1000}
}

func sorted(samples []float64) *benchmath.Sample {
	return benchmath.NewSample(slices.Clone(samples), &benchmath.DefaultThresholds)
}

func (s Sampling) figure(samples []float64) float64 {
	switch values := sorted(samples).Values; s.statistic() {
	case "min":
		return values[0]
	case "mean":
		sum := 0.0
		for _, x := range values {
			sum += x
		}
		return sum / float64(len(values))
	default:
		return (values[len(values)/2] + values[(len(values)-1)/2]) / 2
	}
}

// summarize sets a benchmark's times from each member's samples. A sample is the slowest member's.
func (s Sampling) summarize(b *schemas.Benchmark, members [][]float64, wallMS []float64) {
	b.SamplesMS = slices.Clone(members[0])
	for _, samples := range members[1:] {
		for i, ms := range samples {
			b.SamplesMS[i] = max(b.SamplesMS[i], ms)
		}
	}
	b.Statistic, b.TimeMS = s.statistic(), schemas.Some(s.figure(b.SamplesMS))
	sample := sorted(b.SamplesMS)
	median, last := benchmath.AssumeNothing.Summary(sample, 0.95), len(sample.Values)-1
	if len(median.Warnings) == 0 {
		b.TimeLowMS, b.TimeHighMS = schemas.Some(median.Lo), schemas.Some(median.Hi)
		b.SpreadPct = schemas.Some(100 * (sample.Values[last-last/4] - sample.Values[last/4]) / max(median.Center, 1e-9))
	}
	if len(members) > 1 {
		for _, samples := range members {
			b.MembersMS = append(b.MembersMS, s.figure(samples))
		}
		b.WallMS = schemas.Some(s.figure(wallMS))
	}
}

// pool joins the turns of one configuration. If the last failed, that counts.
func (s Sampling) pool(turns []schemas.Measurement) schemas.Measurement {
	pooled := turns[len(turns)-1]
	if pooled.Status != schemas.StatusOK {
		return pooled
	}
	var energies []float64
	pooled.SamplesMS = nil
	for _, turn := range turns {
		pooled.SamplesMS = append(pooled.SamplesMS, turn.SamplesMS[:min(len(turn.SamplesMS), sampling.MostSamples/len(turns))]...)
		energies = append(energies, turn.EnergyJ.V)
		pooled.SMClockMHz.V, pooled.EventReasons.V = min(pooled.SMClockMHz.V, turn.SMClockMHz.V), pooled.EventReasons.V|turn.EventReasons.V
	}
	pooled.TimeMS.V, pooled.EnergyJ.V = s.figure(pooled.SamplesMS), Sampling{}.figure(energies)
	return pooled
}
