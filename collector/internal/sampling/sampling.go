// Package sampling decides how often to run a workload, whatever times it.
package sampling

import (
	"cmp"
	"math"
	"slices"
	"time"
)

const (
	leastWarmUps = 5
	// leastSamples is the fewest that give the median a 95% interval.
	leastSamples = 6
	// MostSamples keeps a result within one message.
	MostSamples = 20_000
	// MostAtOnce bounds a round, which is queued whole before it is waited for. In rounds of 64, an H100
	// starts the later launches up to 1 µs late, by an amount that differs between processes.
	MostAtOnce = 4
	// roundTime keeps the checks between rounds frequent.
	roundTime = 10 * time.Millisecond
	// hopelessAfter is how many runs must be over the threshold. The first may pay for loading.
	hopelessAfter = 2
)

// Plan says when to stop.
type Plan struct {
	// WarmUps and Samples fix the counts, if they are positive. Negative WarmUps are none.
	WarmUps, Samples int
	// Otherwise the warm-up takes a tenth of Budget, and sampling from a tenth to all of it.
	Budget time.Duration
	// Noise is the half-width of the median's 95% interval, over the median, at which sampling stops.
	Noise float64
	// ThresholdMS, if positive, stops at once a workload whose best run is over it.
	ThresholdMS float64
}

// Round runs a workload n times, and returns the milliseconds of each run.
type Round func(n int) ([]float64, error)

// Run carries out a plan. The samples are the last runs that round made.
func (p Plan) Run(round Round) (samples []float64, stoppedBy string, err error) {
	s := sampler{round: round, bestMS: math.Inf(1)}
	hopeless := func() bool { return p.ThresholdMS > 0 && s.runs >= hopelessAfter && s.bestMS > p.ThresholdMS }
	warmUps, warmTime := p.WarmUps, time.Duration(0)
	if warmUps == 0 {
		warmUps, warmTime = leastWarmUps, p.Budget/10
	}
	for s.begin(); len(s.samples) < warmUps || s.elapsed() < warmTime; {
		if err := s.take(cmp.Or(max(0, warmUps-len(s.samples)), s.fitting(warmTime))); err != nil {
			return nil, "", err
		}
		if hopeless() {
			return s.samples, "threshold", nil
		}
	}
	for s.begin(); ; {
		n := len(s.samples)
		switch {
		case p.Samples > 0 && n >= p.Samples, n >= MostSamples:
			return s.samples, "count", nil
		case n > 0 && hopeless():
			return s.samples, "threshold", nil
		case p.Samples > 0:
			err = s.take(p.Samples - n)
		case n < leastSamples:
			err = s.take(leastSamples - n)
		case s.elapsed() >= p.Budget/10 && Noise(s.samples) < p.Noise:
			return s.samples, "noise", nil
		case s.elapsed() >= p.Budget:
			return s.samples, "time", nil
		default:
			err = s.take(min(n, s.fitting(p.Budget), MostSamples-n))
		}
		if err != nil {
			return nil, "", err
		}
	}
}

type sampler struct {
	round   Round
	samples []float64
	began   time.Time
	runs    int
	bestMS  float64
	// each is what a run last cost, with all that goes around it.
	each time.Duration
}

func (s *sampler) begin()                 { s.samples, s.began = nil, time.Now() }
func (s *sampler) elapsed() time.Duration { return time.Since(s.began) }

// fitting is how many more runs fit into a budget, and at least one.
func (s *sampler) fitting(budget time.Duration) int {
	return int(max(1, (budget-s.elapsed())/max(1, s.each)))
}

// take makes one round of at most n runs.
func (s *sampler) take(n int) error {
	if s.runs < hopelessAfter {
		n = 1
	}
	n = min(n, MostAtOnce, int(max(1, roundTime/max(1, s.each))))
	began := time.Now()
	times, err := s.round(n)
	if err != nil {
		return err
	}
	s.each, s.runs = time.Since(began)/time.Duration(len(times)), s.runs+len(times)
	s.samples, s.bestMS = append(s.samples, times...), min(s.bestMS, slices.Min(times))
	return nil
}

// Noise is the half-width of the median's 95% interval, over the median.
func Noise(samples []float64) float64 {
	sorted := slices.Sorted(slices.Values(samples))
	n := float64(len(sorted))
	low := max(0, int((n-1.96*math.Sqrt(n))/2)-1)
	return (sorted[len(sorted)-1-low] - sorted[low]) / 2 / sorted[len(sorted)/2]
}
