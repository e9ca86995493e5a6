package usage

import (
	"cmp"
	"math"
	"slices"
)

// claim is an allocation with its row, model and price looked up.
type claim struct {
	*Allocation
	// gpu and instance are nil if they are not known. An instance is also nil if it has no samples.
	gpu, instance *gpu
	row           *row
	model         string
	pricePerS     float64
}

// part is some of a GPU in one segment: all of it, or what the MIG instances of jobs leave of it.
type part struct {
	reading
	model string
	size  float64
	// presentS is the time for which the part was there, times its size.
	presentS float64
}

// party is a job, or all the time without a job, that had some of a pool of GPUs.
type party struct {
	row  *row
	size float64
	tally
}

// divider divides the segments of one host.
type divider struct {
	*ledger
	host    *host
	models  []string
	segment int
	seconds float64
	// These are buffers.
	holders, unknown []claim
	free, pool       []part
	parties          []party
}

// models lists those of the host's GPUs.
func (h *host) models() (models []string) {
	for _, g := range h.wholeGPUs() {
		if g.firstMS < g.lastMS && !slices.Contains(models, g.model) {
			models = append(models, g.model)
		}
	}
	return models
}

func (l *ledger) settleHost(h *host, periods []int64) {
	d := divider{ledger: l, host: h, models: h.models()}
	gpus := h.wholeGPUs()
	var active []claim
	waiting := h.allocations
	l.period = 0
	for d.segment = range len(h.cuts) - 1 {
		fromMS, toMS := h.cuts[d.segment], h.cuts[d.segment+1]
		if d.seconds = float64(toMS-fromMS) / 1000; periods[l.period+1] <= fromMS {
			l.period++
		}
		active = slices.DeleteFunc(active, func(c claim) bool { return c.EndMS <= fromMS })
		for ; len(waiting) > 0 && waiting[0].StartMS <= fromMS; waiting = waiting[1:] {
			active = append(active, d.claim(waiting[0]))
		}
		d.free, d.unknown = d.free[:0], d.unknown[:0]
		for i := range active {
			if active[i].gpu == nil {
				d.unknown = append(d.unknown, active[i])
			}
		}
		for _, g := range gpus {
			if presentMS := min(toMS, g.lastMS) - max(fromMS, g.firstMS); g.firstMS < toMS && g.lastMS > fromMS {
				d.divideGPU(g, float64(presentMS)/1000, d.holdersOf(g, active))
			}
		}
		d.divideFree(d.unknown)
	}
}

func (d *divider) claim(a *Allocation) claim {
	c := claim{Allocation: a}
	if a.GPU != "" {
		c.gpu = d.host.gpus[a.GPU]
		c.model = c.gpu.model
	} else {
		c.model = d.resolveModel(a.Model)
	}
	if a.Instance != "" {
		c.instance = d.host.gpus[a.Instance]
	}
	if c.row = d.row(a.Job, d.host.name, c.model); c.row != nil {
		c.row.jobs[a.Job], c.pricePerS = true, d.pricePerS(c.model)
		d.doubt(c)
	}
	return c
}

// resolveModel returns the sampled model that a scheduler's name stands for, or that name if none or several do.
func (d *divider) resolveModel(name string) string {
	candidates := d.models
	if len(candidates) == 1 {
		return cmp.Or(candidates[0], name)
	} else if len(candidates) == 0 {
		candidates = d.ledger.models
	}
	fitting := slices.DeleteFunc(slices.Clone(candidates), func(model string) bool { return name == "" || !matches(name, model) })
	if len(fitting) == 1 {
		return fitting[0]
	}
	return name
}

// holdersOf returns the claims on a GPU. If a job has reserved it, other jobs that ran on it have no claim.
func (d *divider) holdersOf(g *gpu, active []claim) []claim {
	d.holders = d.holders[:0]
	for i := range active {
		c := &active[i]
		repeated := func(other claim) bool { return other.Job == c.Job && other.Instance == c.Instance }
		if c.gpu == g && !slices.ContainsFunc(d.holders, repeated) {
			d.holders = append(d.holders, *c)
		}
	}
	if len(d.holders) > 1 && slices.ContainsFunc(d.holders, func(c claim) bool { return c.Reserved }) {
		return slices.DeleteFunc(d.holders, func(c claim) bool { return !c.Reserved })
	}
	return d.holders
}

// tiny is a share of a GPU that only the error of a sum leaves.
const tiny = 1e-9

// divideGPU divides a GPU among the jobs that are known to have had it, and adds what they leave to d.free. Jobs that
// share a whole GPU get equal parts of it. If each had reserved a GPU, the rest of that is among the unknown ones.
// A job on a MIG instance gets the instance's share of the hours and the energy, and the use that was measured on the
// instance.
func (d *divider) divideGPU(g *gpu, presentS float64, holders []claim) {
	whole, held := g.readings[d.segment], 0.0
	for _, c := range holders {
		held += c.GPUs
	}
	// left is the use that no row has yet, and unmeasured is the share of the instances that have no samples of it.
	left, unmeasured := whole, 0.0
	for _, c := range holders {
		share := c.GPUs / max(1, held)
		t := tally{allocatedS: share * d.seconds, gpuCost: share * d.seconds * c.pricePerS}
		t.reading.add(whole, share)
		switch {
		case c.Reserved && share < c.GPUs:
			c.Allocation = &Allocation{Job: c.Job, GPUs: c.GPUs - share}
			d.unknown = append(d.unknown, c)
		case !c.IsPart:
		case c.instance != nil && c.instance.readings[d.segment].sampledS > 0:
			own := c.instance.readings[d.segment]
			t.sampledS, t.usedS = share*own.sampledS, share*own.usedS
		case whole.usedS > 0 && !d.inOneRow(holders, held < 1-tiny, g.model):
			t.sampledS, t.usedS, t.unattributedS = 0, 0, t.allocatedS
			unmeasured += share
		}
		left.usedS -= t.usedS
		d.book(c.row, t)
	}
	if left.usedS = max(0, left.usedS); unmeasured > 0 {
		d.book(d.unknownRow(), tally{reading: reading{sampledS: unmeasured * whole.sampledS, usedS: left.usedS}, pooledS: unmeasured * d.seconds})
		left.usedS = 0
	}
	if rest := 1 - held; rest > tiny {
		p := part{model: g.model, size: rest, presentS: rest * presentS}
		p.add(whole, rest)
		p.usedS = min(left.usedS, p.sampledS)
		d.free = append(d.free, p)
	}
}

// divideFree divides d.free among the jobs whose GPUs are not known, and the time without a job. If the models of all
// those jobs are known, each model is a pool of its own.
func (d *divider) divideFree(claims []claim) {
	if slices.ContainsFunc(claims, func(c claim) bool { return !slices.Contains(d.models, c.model) }) {
		model := ""
		if len(d.models) == 1 {
			model = d.models[0]
		}
		d.dividePool(d.free, claims, model)
		return
	}
	for _, model := range d.models {
		d.pool = slices.DeleteFunc(append(d.pool[:0], d.free...), func(p part) bool { return p.model != model })
		d.holders = slices.DeleteFunc(append(d.holders[:0], claims...), func(c claim) bool { return c.model != model })
		d.dividePool(d.pool, d.holders, model)
	}
}

// dividePool gives each job its hours. It gives the jobs the pool's use and energy only if those would be the same
// whichever GPUs each job had: if one row has the whole pool, or all its GPUs read the same.
func (d *divider) dividePool(pool []part, claims []claim, model string) {
	var all part
	for _, p := range pool {
		all.add(p.reading, 1)
		all.size, all.presentS = all.size+p.size, all.presentS+p.presentS
	}
	d.parties = d.parties[:0]
	claimed := 0.0
	for _, c := range claims {
		seconds := c.GPUs * d.seconds
		d.parties, claimed = append(d.parties, party{c.row, c.GPUs, tally{allocatedS: seconds, gpuCost: seconds * c.pricePerS}}), claimed+c.GPUs
	}
	if rest := all.size - claimed; rest > tiny {
		d.parties = append(d.parties, party{d.row(nil, d.host.name, model), rest, tally{unallocatedS: all.presentS * rest / all.size}})
	} else if rest < -tiny {
		// The jobs had GPUs of which there are no samples.
		pool, all.size = append(pool, part{size: -rest}), claimed
	}
	if len(d.parties) == 0 {
		return
	}
	// A job that is spread over its hosts may have left more of this one without a job.
	spread := slices.ContainsFunc(claims, func(c claim) bool { return c.Spread })
	oneRow := len(claims) == 0 || d.inOneRow(claims, spread || len(d.parties) > len(claims), model)
	var known, unknown reading
	// The MIG instances of a GPU can differ even if the GPUs do not.
	ofInstances := slices.ContainsFunc(claims, func(c claim) bool { return c.IsPart })
	knowsUse := oneRow || (!ofInstances && !spread || all.usedS == 0) && allAlike(pool, func(p part) (_, _ float64) { return p.sampledS, p.usedS })
	if knowsUse {
		known.sampledS, known.usedS = all.sampledS, all.usedS
	} else {
		unknown.sampledS, unknown.usedS = all.sampledS, all.usedS
	}
	if oneRow || !spread && allAlike(pool, func(p part) (_, _ float64) { return p.meteredS, p.joules }) {
		known.meteredS, known.joules = all.meteredS, all.joules
	} else {
		unknown.meteredS, unknown.joules = all.meteredS, all.joules
	}
	pooledS := 0.0
	for _, p := range d.parties {
		if p.reading.add(known, p.size/all.size); !knowsUse {
			p.unattributedS = p.allocatedS + p.unallocatedS
			pooledS += p.unattributedS
		}
		if p.allocatedS == 0 && p.row != nil {
			d.strayS += p.usedS
		}
		d.book(p.row, p.tally)
	}
	if unknown != (reading{}) {
		d.book(d.unknownRow(), tally{reading: unknown, pooledS: pooledS})
	}
}

// inOneRow reports whether some claims, and if asked the time without a job, all go to the same row.
func (d *divider) inOneRow(claims []claim, withNoJob bool, model string) bool {
	first := claims[0].row
	return !slices.ContainsFunc(claims, func(c claim) bool { return c.row != first }) && (!withNoJob || d.row(nil, d.host.name, model) == first)
}

// allAlike reports whether two figures, in proportion to a part's size, are the same for all parts.
func allAlike(pool []part, figures func(part) (_, _ float64)) bool {
	const precision = 1e-6 // of span.covered
	near := func(x, y float64) bool { return math.Abs(x-y) <= precision*max(x, y) }
	x0, y0 := figures(pool[0])
	return !slices.ContainsFunc(pool[1:], func(p part) bool {
		x, y := figures(p)
		return !near(x/p.size, x0/pool[0].size) || !near(y/p.size, y0/pool[0].size)
	})
}
