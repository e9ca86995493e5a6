package usage

import (
	"cmp"
	"slices"

	"github.com/gpudyno/gpudyno/schemas"
)

// Options says how to group, filter and price the usage.
type Options struct {
	By schemas.UsageGrouping
	// User and Account, if set, leave out all but their jobs.
	User, Account string
	Prices        []Price
	KWhPrice      schemas.Opt[float64]
}

// Result is the usage of a Meter's window.
type Result struct {
	Rows  []schemas.UsageRow
	Total schemas.UsageRow
	// Trend has an element for each period.
	Trend []schemas.UsageAmounts
	// UnusedPrices names the prices that applied to no allocated GPU.
	UnusedPrices []string
	// PricedUnknownModel says that there are prices by model, and that GPUs of an unknown model got the price of all others.
	PricedUnknownModel bool
	// FirstMS and LastMS are the extent of the time in which any GPU is known. FirstMS is the later if there is none.
	FirstMS, LastMS int64
	// StrayGPUHours is the use of GPUs that no job had.
	StrayGPUHours float64
	// StaleJobs counts the running jobs that were last reported well before the window's end, the first at FirstStaleMS.
	StaleJobs    int
	FirstStaleMS int64
	// EstimatedJobs counts the jobs whose rows or prices depend on how their GPUs were spread over their hosts.
	EstimatedJobs int
}

type row struct {
	tally
	name string
	jobs map[*Job]bool
}

// ledger collects the result of Settle.
type ledger struct {
	Options
	rows    map[string]*row
	periods []tally
	// period is that of the segment being divided.
	period int
	// site is that of the Meter being divided, and models lists those of all its sampled GPUs.
	site   string
	models []string
	// prices holds the price of each model that a job had. err is set if one has none.
	prices map[string]Price
	err    error
	// These collect the doubts of a Result. stale has each job's end, and spreadTo the first of its rows and prices.
	strayS    float64
	endMS     int64
	stale     map[*Job]int64
	spreadTo  map[*Job]claim
	estimated map[*Job]bool
}

// staleMS is longer than any usual time between two polls of Slurm.
const staleMS = 15 * minuteMS

// doubt notes whether a claim's hours may be too few, or belong elsewhere.
func (l *ledger) doubt(c claim) {
	if c.Job.Running && c.EndMS < l.endMS-staleMS {
		l.stale[c.Job] = c.EndMS
	}
	if first, found := l.spreadTo[c.Job]; c.Spread && !found {
		l.spreadTo[c.Job] = c
	} else if c.Spread && (c.row != first.row || c.pricePerS != first.pricePerS) {
		l.estimated[c.Job] = true
	}
}

// Settle divides the window among the rows. There is a Meter for each site, and all have the same periods. Settle fails
// if there are prices, but none for a model that a job had.
func Settle(meters []*Meter, o Options) (Result, error) {
	periods := meters[0].periods
	l := &ledger{
		Options: o, rows: map[string]*row{}, periods: make([]tally, len(periods)-1), prices: map[string]Price{},
		endMS: periods[len(periods)-1], stale: map[*Job]int64{}, spreadTo: map[*Job]claim{}, estimated: map[*Job]bool{},
	}
	firstMS, lastMS := l.endMS, periods[0]
	for _, m := range meters {
		hosts := sortedValues(m.hosts)
		fitToHosts(hosts)
		l.site, l.models = m.Site, nil
		for _, h := range hosts {
			for _, model := range h.models() {
				if !slices.Contains(l.models, model) {
					l.models = append(l.models, model)
				}
			}
		}
		for _, h := range hosts {
			l.settleHost(h, periods)
			for _, g := range h.gpus {
				firstMS, lastMS = min(firstMS, g.firstMS), max(lastMS, g.lastMS)
			}
		}
	}
	result := l.result()
	result.FirstMS, result.LastMS = firstMS, lastMS
	return result, l.err
}

// row returns the row of a job's GPUs, or nil if the options leave them out. job is nil for time that no job had.
func (l *ledger) row(job *Job, host, model string) *row {
	if l.filters() && (job == nil || l.User != "" && job.User != l.User || l.Account != "" && job.Account != l.Account) {
		return nil
	}
	var name string
	switch {
	case l.By == schemas.BySite:
		name = l.site
	case l.By == schemas.ByHost && l.site != "":
		name = l.site + "/" + cmp.Or(host, schemas.UsageUnnamed)
	case l.By == schemas.ByHost:
		name = host
	case l.By == schemas.ByModel:
		name = model
	case job == nil:
		name = schemas.UsageNoJob
	case l.By == schemas.ByAccount:
		name = job.Account
	case l.By == schemas.ByPartition:
		name = job.Partition
	default:
		name = job.User
	}
	return l.named(cmp.Or(name, schemas.UsageUnnamed))
}

func (l *ledger) filters() bool { return l.User != "" || l.Account != "" }

// unknownRow returns the row for what cannot be attributed, or nil if the options leave it out.
func (l *ledger) unknownRow() *row {
	if l.filters() {
		return nil
	}
	return l.named(schemas.UsageUnknownGPUs)
}

func (l *ledger) named(name string) *row {
	r := l.rows[name]
	if r == nil {
		r = &row{name: name, jobs: map[*Job]bool{}}
		l.rows[name] = r
	}
	return r
}

// book adds to a row, which may be nil, and to the current period.
func (l *ledger) book(r *row, t tally) {
	if r != nil {
		r.add(t)
		l.periods[l.period].add(t)
	}
}

// pricePerS returns the price of one GPU of a model for a second.
func (l *ledger) pricePerS(model string) float64 {
	p, found := l.prices[model]
	if !found && l.Prices != nil {
		var err error
		p, err = priceOf(l.Prices, model)
		l.prices[model], l.err = p, cmp.Or(l.err, err)
	}
	return p.PerHour / 3600
}

func (l *ledger) result() Result {
	result := Result{Rows: []schemas.UsageRow{}, StrayGPUHours: hours(l.strayS), StaleJobs: len(l.stale), FirstStaleMS: l.endMS, EstimatedJobs: len(l.estimated)}
	for _, endMS := range l.stale {
		result.FirstStaleMS = min(result.FirstStaleMS, endMS)
	}
	_, hadUnknownModel := l.prices[""]
	result.PricedUnknownModel = hadUnknownModel && len(l.Prices) > 1
	var total tally
	var gpuCost, energyCost float64
	jobs := map[*Job]bool{}
	for _, r := range sortedValues(l.rows) {
		if r.tally == (tally{}) {
			continue
		}
		amounts := r.amounts(l.Options)
		result.Rows = append(result.Rows, schemas.UsageRow{Name: r.name, Jobs: int64(len(r.jobs)), UsageAmounts: amounts})
		total.add(r.tally)
		gpuCost, energyCost = gpuCost+amounts.GPUCost.V, energyCost+amounts.EnergyCost.V
		for job := range r.jobs {
			jobs[job] = true
		}
	}
	place := map[string]int{schemas.UsageUnknownGPUs: 1, schemas.UsageNoJob: 2}
	slices.SortStableFunc(result.Rows, func(a, b schemas.UsageRow) int {
		return cmp.Or(place[a.Name]-place[b.Name], cmp.Compare(b.GPUHours, a.GPUHours))
	})
	result.Total = schemas.UsageRow{Name: "Total", Jobs: int64(len(jobs)), UsageAmounts: total.amounts(l.Options)}
	// The total is the sum of the rounded costs, as on any bill.
	setCosts(&result.Total.UsageAmounts, l.Options, gpuCost, energyCost)
	for _, period := range l.periods {
		result.Trend = append(result.Trend, period.amounts(l.Options))
	}
	for _, p := range l.Prices {
		if p.Name != "" && !slices.Contains(sortedValues(l.prices), p) {
			result.UnusedPrices = append(result.UnusedPrices, p.Name)
		}
	}
	return result
}
