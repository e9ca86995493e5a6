package fusion

import (
	"cmp"
	"errors"
	"fmt"
	"math"

	"github.com/gpudyno/gpudyno/schemas"
)

// The cost model: a kernel takes a launch, and then the longer of its traffic and its arithmetic.
// A group starts from a cold L2 cache.
const (
	// readSpeedup is how much faster than a copy memory streams when it is only read.
	readSpeedup = 1.06
	// l2Share is the part of L2 in which a tensor survives until the next kernel, as others stream through the rest.
	l2Share = 0.5
	// f64Slowdown is that of the GPUs made for data centres.
	f64Slowdown = 2
	// flopsPerInstruction converts instructions to the unit of a GPU's rate, which counts a multiply-add as two.
	flopsPerInstruction = 2
)

// The rates that are assumed are those of an H100 SXM.
const (
	assumedGBPerS        = 3020
	assumedL2Speedup     = 2.0
	assumedTFLOPS        = 60
	assumedTensorSpeedup = 12
	assumedLaunchNS      = 1900
	assumedL2Bytes       = 50 << 20
	assumedSMs           = 132
	assumedSharedBytes   = 227 << 10
)

// instructionsOf estimates the work on one element, by function or operation. The others take one instruction.
var instructionsOf = map[string]float64{
	"divide": 8, "exp": 6, "log": 16, "sqrt": 8, "rsqrt": 4, "sigmoid": 14, "silu": 14, "tanh": 16, "gelu": 24, "gelu_tanh": 22,
	"batch_norm": 4, "layer": 6, "rms": 4, "group": 6, "softmax": 10,
}

func completeRates(r *schemas.Rates) (assumed []string, err error) {
	assumed = []string{}
	err = errors.Join(
		assumeRate(&assumed, "gb_per_s", &r.GBPerS, assumedGBPerS),
		assumeRate(&assumed, "tflops", &r.TFLOPS, assumedTFLOPS),
		assumeRate(&assumed, "launch_ns", &r.LaunchNS, assumedLaunchNS),
		assumeRate(&assumed, "l2_bytes", &r.L2Bytes, assumedL2Bytes),
		assumeRate(&assumed, "sms", &r.SMs, assumedSMs),
		assumeRate(&assumed, "shared_bytes_per_block", &r.SharedBytesPerBlock, assumedSharedBytes))
	if err != nil {
		return nil, err
	}
	err = errors.Join(
		assumeRate(&assumed, "l2_gb_per_s", &r.L2GBPerS, r.GBPerS.V*assumedL2Speedup),
		assumeRate(&assumed, "tensor_tflops", &r.TensorTFLOPS, r.TFLOPS.V*assumedTensorSpeedup))
	return assumed, err
}

func assumeRate[T int32 | int64 | float64](assumed *[]string, name string, rate *schemas.Opt[T], value T) error {
	if !rate.Valid {
		*rate, *assumed = schemas.Some(value), append(*assumed, name)
	}
	if v := float64(rate.V); v <= 0 || math.IsNaN(v) || math.IsInf(v, 0) {
		return fmt.Errorf("the rate %s must be a positive number, not %v", name, rate.V)
	}
	return nil
}

// arithmeticNS is the time of the node's arithmetic alone.
func arithmeticNS(s *vertex, r *schemas.Rates) float64 {
	widest, elements := Type(""), 0.0
	for _, list := range [][]*content{s.reads, s.writes} {
		for _, c := range list {
			if !c.UnknownDims {
				widest, elements = promote(widest, c.Type), max(elements, countOf(c.Dims))
			}
		}
	}
	flops := elements * flopsPerInstruction * max(instructionsOf[cmp.Or(s.Function, string(s.Op))], 1)
	if s.kind == Matrix && s.Op != Custom && s.shapesKnown() {
		a, b := s.operands[0], s.operands[1]
		terms := float64(a.Dims[len(a.Dims)-1])
		if s.Op == Convolution {
			terms = countOf(b.Dims[1:])
		}
		flops, widest = 2*terms*countOf(s.writes[0].Dims), promote(a.Type, b.Type)
	}
	tflops := r.TFLOPS.V
	if widest == F64 {
		tflops /= f64Slowdown
	} else if s.kind == Matrix && widest != "" && widest.bytes() <= 2 {
		tflops = r.TensorTFLOPS.V
	}
	return cmp.Or(s.Cost.FLOPs, flops) / (tflops * 1000)
}

// estimateSizes gives each tensor without a size the least that the measured times of its nodes allow for.
func (d *dag) estimateSizes(r *schemas.Rates) {
	estimated := map[*array]bool{}
	for _, s := range d.vertices {
		if s.Cost.MeasuredNS == 0 {
			continue
		}
		left := (s.Cost.MeasuredNS - r.LaunchNS.V) * r.GBPerS.V
		var open []*array
		for _, list := range [][]*content{s.reads, s.writes} {
			for _, c := range list {
				if c.sizeless() {
					open = append(open, c.array)
				} else {
					left -= c.size
				}
			}
		}
		for _, b := range open {
			if size := min(math.Floor(max(left, 0)/float64(len(open))), maxTensorBytes); !estimated[b] || size < b.size {
				b.size, estimated[b] = size, true
			}
		}
	}
}

// price is what a group costs, unfused and fused.
type price struct {
	unfusedNS, fusedNS float64
	// bytesSaved is traffic.
	bytesSaved   float64
	computeBound bool
}

func (p price) savedNS() float64 { return p.unfusedNS - p.fusedNS }

// modelPrice prices the sketch's members as separate kernels in a row, and as one.
func (p *planner) modelPrice(k *sketch) (total price) {
	r := &p.Rates
	// A copy reads and writes as much, so a write is as much slower than its rate as a read is faster.
	readNS := 1 / (r.GBPerS.V * readSpeedup)
	writeNS := 2/r.GBPerS.V - readNS
	cachedNS := func(c *content, otherwise float64) float64 {
		if c.size <= float64(r.L2Bytes.V)*l2Share {
			return c.size * min(1/r.L2GBPerS.V, otherwise)
		}
		return c.size * otherwise
	}
	var fusedLaunch, fusedTraffic, fusedArithmetic float64
	loads := k.loads
	for _, s := range k.members {
		var stays, goes float64 // the time of the traffic that fusing leaves, and removes
		for _, c := range s.reads {
			if len(loads) > 0 && loads[0] == c {
				stays, loads = stays+c.size*readNS, loads[1:]
			} else {
				goes, total.bytesSaved = goes+cachedNS(c, readNS), total.bytesSaved+c.size
			}
		}
		for _, c := range s.writes {
			if k.mustStore(c) {
				stays += c.size * writeNS
			} else {
				goes, total.bytesSaved = goes+cachedNS(c, writeNS), total.bytesSaved+c.size
			}
		}
		launch, traffic, arithmetic := r.LaunchNS.V, stays+goes, p.arithmeticNS[s.position]
		busy := max(traffic, arithmetic)
		scale := 1.0
		if measured := s.Cost.MeasuredNS; measured > 0 {
			launch = min(launch, measured)
			if busy > 0 {
				scale = (measured - launch) / busy
			}
			busy = measured - launch
			// Only where traffic explains the time does less traffic shorten it.
			if s.kind == Matrix || s.kind == Opaque || arithmetic >= traffic {
				arithmetic, scale = busy, min(scale, 1)
			} else {
				arithmetic *= min(scale, 1)
			}
		} else if len(s.Launch.Grid) > 0 {
			scale = max(1, float64(r.SMs.V)/countOf(s.Launch.Grid)) // SMs without a block are idle
			busy, arithmetic = busy*scale, arithmetic*scale
		}
		total.unfusedNS += launch + busy
		fusedLaunch, fusedTraffic, fusedArithmetic = max(fusedLaunch, launch), fusedTraffic+stays*scale, fusedArithmetic+arithmetic
	}
	total.fusedNS, total.computeBound = fusedLaunch+max(fusedTraffic, fusedArithmetic), fusedArithmetic > fusedTraffic
	return total
}
