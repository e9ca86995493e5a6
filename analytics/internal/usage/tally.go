package usage

import (
	"math"

	"github.com/gpudyno/gpudyno/schemas"
)

// tally sums what a row or a period had. Times are in GPU-seconds.
type tally struct {
	reading
	allocatedS, unallocatedS float64
	// unattributedS is the time whose use went to the row of unknown GPUs. That row has the same time as pooledS.
	unattributedS, pooledS float64
	gpuCost                float64
}

func (t *tally) add(other tally) {
	t.reading.add(other.reading, 1)
	t.allocatedS += other.allocatedS
	t.unallocatedS += other.unallocatedS
	t.unattributedS += other.unattributedS
	t.pooledS += other.pooledS
	t.gpuCost += other.gpuCost
}

func round(x float64, decimals int) float64 {
	scale := math.Pow10(decimals)
	return math.Round(max(0, x)*scale) / scale
}

// hours rounds to 0.036 s, which hides the error of the sums.
func hours(seconds float64) float64 { return round(seconds/3600, 5) }

const joulesPerKWh = 3.6e6

func (t tally) amounts(o Options) schemas.UsageAmounts {
	timeS := t.allocatedS + t.unallocatedS
	a := schemas.UsageAmounts{
		GPUHours: hours(t.allocatedS), UsedGPUHours: hours(t.usedS), UnallocatedGPUHours: hours(t.unallocatedS),
		EnergyKWh:            round(t.joules/joulesPerKWh, 5),
		UnsampledGPUHours:    hours(timeS + t.pooledS - t.unattributedS - t.sampledS),
		UnattributedGPUHours: hours(t.unattributedS), UnmeteredGPUHours: hours(timeS - t.meteredS),
	}
	if hours(t.sampledS) > 0 {
		a.UtilPct = schemas.Some(round(100*t.usedS/t.sampledS, 2))
	}
	setCosts(&a, o, t.gpuCost, t.joules/joulesPerKWh*o.KWhPrice.V)
	return a
}

func setCosts(a *schemas.UsageAmounts, o Options, gpuCost, energyCost float64) {
	a.GPUCost = schemas.Opt[float64]{V: round(gpuCost, 2), Valid: o.Prices != nil}
	a.EnergyCost = schemas.Opt[float64]{V: round(energyCost, 2), Valid: o.KWhPrice.Valid}
	a.Cost = schemas.Opt[float64]{V: round(a.GPUCost.V+a.EnergyCost.V, 2), Valid: a.GPUCost.Valid || a.EnergyCost.Valid}
}
