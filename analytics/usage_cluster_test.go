package analytics_test

import (
	"fmt"
	"math"
	"slices"
	"time"

	"github.com/gpudyno/gpudyno/schemas"
	"pgregory.net/rapid"
)

// A random cluster knows the truth of each second, from which its usage can be counted by brute force. Times are in
// seconds from its start. Readings change, and samplers start and stop, only between blocks, so no sample is misleading.
const (
	blockS        = 300
	clusterBlocks = 24
	// edgeBlocks at each end are always sampled, and lie outside the window.
	edgeBlocks = 3
)

type randomCluster struct {
	start    time.Time
	from, to int
	gpus     []*randomGPU
	jobs     []*randomJob
}

type randomGPU struct {
	host, model string
	device      int
	// hasUtil is false for a GPU that reports only its power.
	hasUtil     bool
	util, power [clusterBlocks]float64
	samplers    []sampler
}

func (g *randomGPU) uuid() string { return fmt.Sprint("GPU-", g.host, "-", g.device) }

type sampler struct {
	intervalS int
	stated    bool
	blocks    [clusterBlocks]bool
}

type randomJob struct {
	user, account, partition string
	start, end               int
	gpus                     []*randomGPU
	// known says that the scheduler told which GPUs the job had.
	known bool
}

// drawRuns returns runs of sampled blocks, each long enough to show its interval.
func drawRuns(t *rapid.T) (blocks [clusterBlocks]bool) {
	for at := rapid.IntRange(0, 6).Draw(t, "first block"); at+edgeBlocks <= clusterBlocks; at += rapid.IntRange(1, 5).Draw(t, "gap") {
		for end := min(clusterBlocks, at+rapid.IntRange(edgeBlocks, clusterBlocks).Draw(t, "run")); at < end; at++ {
			blocks[at] = true
		}
	}
	return blocks
}

func drawCluster(t *rapid.T) *randomCluster {
	// The two hours lie across the end of a month.
	c := &randomCluster{start: time.Date(2026, time.March, 31, 23, 0, 0, 0, time.UTC)}
	c.from = rapid.IntRange(edgeBlocks*blockS, 3000).Draw(t, "from")
	c.to = rapid.IntRange(3300, (clusterBlocks-edgeBlocks)*blockS).Draw(t, "to")
	for host := range rapid.IntRange(1, 3).Draw(t, "hosts") {
		model, idle := rapid.SampledFrom([]string{"NVIDIA H100", "NVIDIA A100"}).Draw(t, "model"), rapid.IntRange(0, 4).Draw(t, "idle") == 0
		var gpus []*randomGPU
		for device := range rapid.IntRange(1, 4).Draw(t, "GPUs") {
			g := &randomGPU{host: fmt.Sprint("node", host), model: model, device: device, hasUtil: rapid.IntRange(0, 9).Draw(t, "has util") < 9}
			for block := range clusterBlocks {
				if g.power[block] = float64(rapid.IntRange(60, 700).Draw(t, "power")); !idle {
					g.util[block] = float64(rapid.IntRange(0, 100).Draw(t, "util"))
				}
			}
			for i := range rapid.IntRange(1, 3).Draw(t, "samplers") {
				s := sampler{rapid.SampledFrom([]int{300, 100, 60, 30, 15, 5, 1}).Draw(t, "interval"), rapid.Bool().Draw(t, "stated"), drawRuns(t)}
				for block := 0; i == 0 && block < edgeBlocks; block++ {
					s.blocks[block], s.blocks[clusterBlocks-1-block] = true, true
				}
				g.samplers = append(g.samplers, s)
			}
			gpus = append(gpus, g)
		}
		for range rapid.IntRange(0, 8).Draw(t, "jobs") {
			c.drawJob(t, gpus)
		}
		c.gpus = append(c.gpus, gpus...)
	}
	return c
}

// drawJob adds a job on some of a host's GPUs. Only jobs whose GPUs are known can share one.
func (c *randomCluster) drawJob(t *rapid.T, gpus []*randomGPU) {
	name := func(kind string) string { return kind + fmt.Sprint(rapid.IntRange(0, 2).Draw(t, kind)) }
	job := &randomJob{user: name("user"), account: name("account"), partition: name("partition"), known: rapid.Bool().Draw(t, "known")}
	job.start = rapid.IntRange(0, 6500).Draw(t, "start")
	job.end = job.start + rapid.IntRange(1, 4000).Draw(t, "length")
	for _, g := range gpus {
		taken := slices.ContainsFunc(c.jobs, func(other *randomJob) bool {
			return other.start < job.end && job.start < other.end && slices.Contains(other.gpus, g) && (!other.known || !job.known)
		})
		if !taken && rapid.IntRange(0, 2).Draw(t, "takes") < 2 {
			job.gpus = append(job.gpus, g)
		}
	}
	if job.gpus != nil {
		c.jobs = append(c.jobs, job)
	}
}

// shares reports whether a job had one of its GPUs together with another job.
func (c *randomCluster) shares(job *randomJob) bool {
	return slices.ContainsFunc(c.jobs, func(other *randomJob) bool {
		return other != job && other.start < job.end && job.start < other.end &&
			slices.ContainsFunc(job.gpus, func(g *randomGPU) bool { return slices.Contains(other.gpus, g) })
	})
}

func (c *randomCluster) at(second int) time.Time {
	return c.start.Add(time.Duration(second) * time.Second)
}

// samples returns what a sampler took of a GPU.
func (c *randomCluster) samples(g *randomGPU, s sampler) (samples []schemas.GPUSample) {
	for second := 0; second < clusterBlocks*blockS; second += s.intervalS {
		if block := second / blockS; s.blocks[block] {
			samples = append(samples, schemas.GPUSample{
				TS: c.at(second), UUID: g.uuid(), Device: some32(int32(g.device)),
				UtilPct: schemas.Opt[float64]{V: g.util[block], Valid: g.hasUtil}, PowerW: someFloat(g.power[block]),
			})
		}
	}
	return samples
}

// truth is what a row really had, in GPU-hours and kWh. uncertain is its time on hosts where some job's GPUs were not known.
type truth struct{ allocated, unallocated, used, unsampled, kWh, unmetered, cost, uncertain float64 }

const (
	testPrices   = "h100=3,a100=1.5"
	testKWhPrice = 10
)

// bruteForce goes through every second of every GPU. The row "" is the total.
func (c *randomCluster) bruteForce(by schemas.UsageGrouping, user string) map[string]*truth {
	rows := map[string]*truth{"": {}}
	for _, g := range c.gpus {
		for second := c.from; second < c.to; second++ {
			var holders []*randomJob
			uncertain := false
			for _, job := range c.jobs {
				if job.start <= second && second < job.end {
					uncertain = uncertain || !job.known && job.gpus[0].host == g.host
					if slices.Contains(job.gpus, g) {
						holders = append(holders, job)
					}
				}
			}
			if holders == nil {
				holders = []*randomJob{{user: schemas.UsageNoJob, account: schemas.UsageNoJob, partition: schemas.UsageNoJob}}
			}
			for _, job := range holders {
				if user != "" && job.user != user {
					continue
				}
				name := []string{job.user, job.account, job.partition, g.model, g.host}[slices.Index(schemas.UsageGroupings(), by)]
				if rows[name] == nil {
					rows[name] = &truth{}
				}
				for _, row := range []*truth{rows[name], rows[""]} {
					row.add(g, second/blockS, job, 1/3600.0/float64(len(holders)), uncertain && !job.known)
				}
			}
		}
	}
	return rows
}

func (r *truth) add(g *randomGPU, block int, job *randomJob, hours float64, uncertain bool) {
	if job.gpus == nil {
		r.unallocated += hours
	} else {
		r.allocated += hours
		r.cost += hours * map[string]float64{"NVIDIA H100": 3, "NVIDIA A100": 1.5}[g.model]
	}
	sampled := slices.ContainsFunc(g.samplers, func(s sampler) bool { return s.blocks[block] })
	if sampled && g.hasUtil {
		r.used += hours * g.util[block] / 100
	} else {
		r.unsampled += hours
	}
	if sampled {
		r.kWh += hours * g.power[block] / 1000
	} else {
		r.unmetered += hours
	}
	if uncertain {
		r.uncertain += hours
	}
}

// check compares usage with the truth. What it says is known must be exact, and only what the jobs leave open may be unknown.
func (c *randomCluster) check(t rapid.TB, by schemas.UsageGrouping, user string, rows []schemas.UsageRow, total schemas.UsageRow, trend []schemas.UsageAmounts) {
	want := c.bruteForce(by, user)
	const slack = 1e-4
	within := func(name, what string, got, low, high float64) {
		if got < low-slack || got > high+slack || math.IsNaN(got) {
			t.Errorf("by %s, for %q: the %s of %q is %v, want %v to %v", by, user, what, name, got, low, high)
		}
	}
	total.Name = ""
	var sum, trendSum [4]float64
	add := func(to *[4]float64, a schemas.UsageAmounts) {
		for i, value := range []float64{a.GPUHours, a.UnallocatedGPUHours, a.UsedGPUHours, a.EnergyKWh} {
			to[i] += value
		}
	}
	for _, got := range append(slices.Clone(rows), total) {
		if got.Name != "" {
			add(&sum, got.UsageAmounts)
		}
		if got.Name == schemas.UsageUnknownGPUs && user == "" {
			continue
		}
		w := want[got.Name]
		if delete(want, got.Name); w == nil {
			t.Fatalf("by %s, for %q: there is a row %+v", by, user, got)
		}
		open, openEnergy := got.UnattributedGPUHours, got.UnmeteredGPUHours-w.unmetered
		if (by == schemas.ByHost || by == schemas.ByModel) && user == "" {
			w.uncertain = 0
		}
		within(got.Name, "unattributed time", open, 0, w.uncertain)
		if got.Name == "" && user == "" {
			open, w.uncertain = 0, 0
		}
		within(got.Name, "allocated time", got.GPUHours, w.allocated, w.allocated)
		within(got.Name, "unallocated time", got.UnallocatedGPUHours, w.unallocated, w.unallocated)
		within(got.Name, "use", got.UsedGPUHours, w.used-open, w.used)
		within(got.Name, "unsampled time", got.UnsampledGPUHours, w.unsampled-open, w.unsampled)
		within(got.Name, "unmetered time", openEnergy, 0, w.uncertain)
		within(got.Name, "energy", got.EnergyKWh, w.kWh-0.7*openEnergy, w.kWh)
		cents := 0.005 * float64(len(rows))
		within(got.Name, "cost of GPUs", got.GPUCost.V, w.cost-cents, w.cost+cents)
		within(got.Name, "cost of energy", got.EnergyCost.V, testKWhPrice*got.EnergyKWh-cents, testKWhPrice*got.EnergyKWh+cents)
	}
	if len(want) > 0 {
		t.Errorf("by %s, for %q: these rows are missing: %v", by, user, want)
	}
	for _, period := range trend {
		add(&trendSum, period)
	}
	for i, value := range []float64{total.GPUHours, total.UnallocatedGPUHours, total.UsedGPUHours, total.EnergyKWh} {
		within("", "sum of the rows", sum[i], value, value)
		within("", "sum of the trend", trendSum[i], value, value)
	}
}
