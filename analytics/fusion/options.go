package fusion

import (
	"errors"
	"fmt"
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/gpudyno/gpudyno/schemas"
)

// Options steers Plan. The zero value gives the defaults.
type Options struct {
	// Rates describes the GPU. Those that are missing are assumed, and listed in the Result.
	Rates schemas.Rates
	// Strategies are the kinds of group to look for, by default all.
	Strategies []Strategy
	Limits     Limits
	Weights    Weights
	// Aggressive relaxes the limits that are not set.
	Aggressive bool
	// Cost replaces the cost model. It returns the nanoseconds, launch included, of one kernel that runs all the
	// graph's nodes and stores its Outputs. It is asked about single nodes and about groups, and must not change them.
	Cost func(kernel *Graph) float64
}

// Strategy is a kind of group.
type Strategy string

// The values of Strategy.
const (
	// FuseElementwise joins elementwise nodes.
	FuseElementwise Strategy = "elementwise"
	// FuseMatrix gives one matrix product or convolution a prologue and an epilogue.
	FuseMatrix Strategy = "matrix"
	// FuseReduction joins elementwise nodes and reductions along the same axes.
	FuseReduction Strategy = "reduction"
	// FuseMemoryBound and FuseComputeBound are the other groups that one kernel can run, by what bounds that kernel.
	FuseMemoryBound  Strategy = "memory_bound"
	FuseComputeBound Strategy = "compute_bound"
	// FuseByRules joins what only the graph's Rules allow.
	FuseByRules Strategy = "rules"
)

func everyStrategy() []Strategy {
	return []Strategy{FuseElementwise, FuseMatrix, FuseReduction, FuseMemoryBound, FuseComputeBound, FuseByRules}
}

// Limits bound a group. docs/graphs.md defines each, and gives the defaults of those that are missing.
type Limits struct {
	// Depth is the longest path within a group, and Operations its count of nodes.
	Depth, Operations, Complexity              schemas.Opt[int64]
	MemoryBytes, L1Bytes, L2Bytes, SharedBytes schemas.Opt[int64]
	Registers                                  schemas.Opt[int64]
	// Divergence is a share of a warp's threads, and LeastGain of the group's unfused time.
	Divergence, LeastGain schemas.Opt[float64]
}

// Weights are those of a candidate's score: 0.5, 0.3 and 0.2 where they are missing.
type Weights struct {
	Time, Memory, Complexity schemas.Opt[float64]
}

// maxMembers lets a set of a group's nodes be one word.
const maxMembers = 64

// knob is a limit or a weight. It has either count or share.
type knob struct {
	name                           string
	count                          *schemas.Opt[int64]
	share                          *schemas.Opt[float64]
	least, most, usual, aggressive float64
}

func (o *Options) knobs() []knob {
	const most = 1 << 50
	l, w := &o.Limits, &o.Weights
	l2, shared := float64(o.Rates.L2Bytes.V), float64(o.Rates.SharedBytesPerBlock.V)
	return []knob{
		{"depth", &l.Depth, nil, 1, maxMembers, 5, 10},
		{"operations", &l.Operations, nil, 1, maxMembers, 16, 32},
		{"complexity", &l.Complexity, nil, 1, most, 24, 64},
		{"memory_bytes", &l.MemoryBytes, nil, 0, most, 16 << 30, 64 << 30},
		{"l1_bytes", &l.L1Bytes, nil, 0, most, 128 << 10, 256 << 10},
		{"l2_bytes", &l.L2Bytes, nil, 0, most, l2 * l2Share, l2},
		// A block that takes all the shared memory, or all the registers, runs alone on its SM.
		{"shared_bytes", &l.SharedBytes, nil, 0, most, shared / 2, shared},
		{"registers", &l.Registers, nil, 1, most, 192, 255},
		{"divergence", nil, &l.Divergence, 0, 1, 0.3, 0.6},
		{"least_gain", nil, &l.LeastGain, 0, 1, 0.05, 0.01},
		{"time_weight", nil, &w.Time, 0, 1000, 0.5, 0.5},
		{"memory_weight", nil, &w.Memory, 0, 1000, 0.3, 0.3},
		{"complexity_weight", nil, &w.Complexity, 0, 1000, 0.2, 0.2},
	}
}

func (k knob) set(value float64) error {
	switch {
	case !(value >= k.least && value <= k.most):
		return fmt.Errorf("%s must be from %g to %g, not %g", k.name, k.least, k.most, value)
	case k.count == nil:
		*k.share = schemas.Some(value)
	case value != math.Trunc(value):
		return fmt.Errorf("%s must be a whole number, not %g", k.name, value)
	default:
		*k.count = schemas.Some(int64(value))
	}
	return nil
}

// Set sets a limit or a weight by its name, such as depth, or strategies to a list with commas.
// A number may end in %, or in a unit such as KiB or MB.
func (o *Options) Set(name, value string) error {
	knobs := o.knobs()
	var names []string
	for _, k := range knobs {
		names = append(names, k.name)
	}
	if err := respell("setting", &name, append(names, "strategies")...); err != nil {
		return err
	}
	if name == "strategies" {
		var strategies []Strategy
		for word := range strings.SplitSeq(value, ",") {
			strategies = append(strategies, Strategy(word))
		}
		return o.setStrategies(strategies)
	}
	number, err := parseQuantity(value)
	if err != nil {
		return fmt.Errorf("%s: %w", name, err)
	}
	return knobs[slices.Index(names, name)].set(number)
}

func (o *Options) setStrategies(strategies []Strategy) error {
	strategies = slices.Clone(strategies)
	for i := range strategies {
		if err := respell("strategy", &strategies[i], everyStrategy()...); err != nil {
			return err
		}
	}
	o.Strategies = strategies
	return nil
}

var quantityPattern = regexp.MustCompile(`^(.*?) *(%|[kmgt]i?b|b|)$`)

func parseQuantity(text string) (float64, error) {
	parts := quantityPattern.FindStringSubmatch(strings.ToLower(strings.Join(strings.Fields(text), " ")))
	number, err := strconv.ParseFloat(parts[1], 64)
	if err != nil {
		return 0, fmt.Errorf("want a number, not %.60q", text)
	}
	switch unit := parts[2]; len(unit) {
	case 2:
		return math.Round(number * math.Pow(1000, float64(strings.IndexByte(" kmgt", unit[0])))), nil
	case 3:
		return math.Round(number * math.Pow(1024, float64(strings.IndexByte(" kmgt", unit[0])))), nil
	}
	if parts[2] == "%" {
		number /= 100
	}
	return number, nil
}

// complete checks the options and fills in all that is missing. It returns the names of the rates that it assumed.
func (o *Options) complete() (assumed []string, err error) {
	if assumed, err = completeRates(&o.Rates); err != nil {
		return nil, err
	}
	for _, k := range o.knobs() {
		value := k.usual
		switch {
		case k.count != nil && k.count.Valid:
			value = float64(k.count.V)
		case k.share != nil && k.share.Valid:
			value = k.share.V
		case o.Aggressive:
			value = k.aggressive
		}
		if k.count != nil {
			value = math.Floor(value)
		}
		if err := k.set(value); err != nil {
			return nil, err
		}
	}
	if o.Weights.sum() == 0 {
		return nil, errors.New("one of time_weight, memory_weight and complexity_weight must be above 0")
	}
	if len(o.Strategies) == 0 {
		o.Strategies = everyStrategy()
	}
	return assumed, o.setStrategies(o.Strategies)
}

func (w Weights) sum() float64 { return w.Time.V + w.Memory.V + w.Complexity.V }
