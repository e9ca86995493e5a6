package analytics_test

import (
	"encoding/hex"
	"fmt"
	"io"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/gpudyno/gpudyno/analytics/internal/usage"
	"github.com/gpudyno/gpudyno/collector"
	"github.com/gpudyno/gpudyno/internal/hubtest"
	"github.com/gpudyno/gpudyno/schemas"
	"pgregory.net/rapid"
)

// addSeries packs a sampler's samples as the rollup does, a minute to a row.
func (c *randomCluster) addSeries(batch *usage.Batch, g *randomGPU, number int) {
	s := g.samplers[number]
	series := &usage.Series{GPU: g.uuid(), Host: g.host, Model: g.model, Source: fmt.Sprint(number)}
	if s.stated {
		series.IntervalMS = int32(1000 * s.intervalS)
	}
	for samples := c.samples(g, s); len(samples) > 0; {
		first, count, util := samples[0], 0, 0xffff
		for count < len(samples) && samples[count].TS.Unix()/60 == first.TS.Unix()/60 {
			count++
		}
		if first.UtilPct.Valid {
			util = int(100 * first.UtilPct.V)
		}
		ms := first.TS.UnixMilli()
		packed, _ := hex.DecodeString(fmt.Sprintf("%04x%04x%04x%04x%04x", ms%3_600_000/100, (count-1)*s.intervalS*10, count, util, int(10*first.PowerW.V)))
		batch.AddHour(series, ms-ms%3_600_000, packed[:6], packed[6:])
		samples = samples[count:]
	}
	batch.Series = append(batch.Series, series)
}

func TestMeterMatchesBruteForce(t *testing.T) {
	prices, err := usage.ParsePrices(testPrices)
	hubtest.Must(t, err)
	rapid.Check(t, func(t *rapid.T) {
		c := drawCluster(t)
		var allocations []usage.Allocation
		for _, job := range c.jobs {
			owner := &usage.Job{User: job.user, Account: job.account, Partition: job.partition}
			for _, g := range job.gpus {
				a := usage.Allocation{Job: owner, Host: g.host, GPU: g.uuid(), GPUs: 1, Reserved: !c.shares(job), StartMS: c.at(job.start).UnixMilli(), EndMS: c.at(job.end).UnixMilli()}
				if !job.known {
					a.GPU, a.GPUs = "", float64(len(job.gpus))
				}
				if allocations = append(allocations, a); !job.known {
					break
				}
			}
		}
		from, to := c.at(c.from).UnixMilli(), c.at(c.to).UnixMilli()
		meter := usage.NewMeter([]int64{from, rapid.Int64Range(from+1, to-1).Draw(t, "end of a period"), to}, allocations)
		cut := rapid.Int64Range(from+1, to-1).Draw(t, "end of a batch")
		for _, batch := range []*usage.Batch{{FromMS: from, ToMS: cut}, {FromMS: cut, ToMS: to}} {
			for _, g := range c.gpus {
				meter.AddGPU(g.host, g.uuid(), g.model, c.start.UnixMilli(), c.at(clusterBlocks*blockS).UnixMilli())
				for number := range g.samplers {
					c.addSeries(batch, g, number)
				}
			}
			meter.Add(batch)
		}
		by, user := rapid.SampledFrom(schemas.UsageGroupings()).Draw(t, "by"), rapid.SampledFrom([]string{"", "", "user0"}).Draw(t, "only")
		result, err := usage.Settle([]*usage.Meter{meter}, usage.Options{By: by, User: user, Prices: prices, KWhPrice: someFloat(testKWhPrice)})
		if err != nil {
			t.Fatal(err)
		}
		c.check(t, by, user, result.Rows, result.Total, result.Trend)
	})
}

// store sends each sampler as a source. Some spell their host differently, as Prometheus would.
func (c *randomCluster) store(t *testing.T, f fleet) {
	for _, g := range c.gpus {
		for number, s := range g.samplers {
			about := schemas.Source{Kind: "agent", Host: []string{g.host, strings.ToUpper(g.host) + ".example:9400", g.host}[number]}
			if s.stated {
				about.Metadata = schemas.JSON(fmt.Sprintf(`{"interval_ns": %d000000000}`, s.intervalS))
			}
			hubtest.Store(t, f.Client, about, func(source *collector.Source) error {
				hubtest.Must(t, collector.Publish(t.Context(), source, schemas.Device{Device: int32(g.device), UUID: g.uuid(), Name: g.model}))
				return collector.Publish(t.Context(), source, c.samples(g, s)...)
			})
		}
	}
	var records []schemas.JobRecord
	for i, job := range c.jobs {
		r := schemas.JobRecord{
			TS: c.at(job.end), JobID: fmt.Sprint(i + 1), User: job.user, Account: job.account, Partition: job.partition, State: "RUNNING",
			Start: c.at(job.start), Nodes: job.gpus[0].host, GPUs: some32(int32(len(job.gpus))),
		}
		if job.end < clusterBlocks*blockS {
			r.State, r.End = "COMPLETED", r.TS
		}
		for _, g := range job.gpus {
			if c.shares(job) {
				r.GPUs, r.Sharing = some32(0), schemas.SharingShard
				hubtest.Store(t, f.Client, schemas.Source{Kind: "agent", Host: g.host}, func(source *collector.Source) error {
					return collector.Publish(t.Context(), source, schemas.GPUProcess{TS: r.Start, UUID: g.uuid(), PID: 1, SlurmJob: r.JobID})
				})
			} else if job.known {
				r.GPUIndexes = strings.TrimPrefix(fmt.Sprint(r.GPUIndexes, ",", g.host, ":", g.device), ",")
			}
		}
		records = append(records, r)
	}
	f.storeJobs(records...)
}

func TestUsageMatchesBruteForceBeforeAndAfterArchiving(t *testing.T) {
	for seed := range 4 {
		t.Run(fmt.Sprint("cluster ", seed), func(t *testing.T) {
			c, f := rapid.Custom(drawCluster).Filter(func(c *randomCluster) bool { return len(c.jobs) > 5 }).Example(seed), newFleet(t)
			c.store(t, f)
			request := schemas.UsageRequest{From: c.at(c.from), To: c.at(c.to), Price: testPrices, KWhPrice: someFloat(testKWhPrice)}
			var got schemas.Usage
			for i, by := range []schemas.UsageGrouping{schemas.UsageGroupings()[seed+1], schemas.ByHost, schemas.ByUser} {
				request.By, request.User = by, []string{"", "user0", ""}[i]
				got = f.usage(request)
				var trend []schemas.UsageAmounts
				for _, period := range got.Trend {
					trend = append(trend, period.UsageAmounts)
				}
				c.check(t, by, request.User, got.Rows, got.Total, trend)
			}
			hubtest.Must(t, f.Backup(t.Context(), io.Discard))
			hubtest.Expect(t, f.Client, "SELECT bool_and(archived) FROM sample_hours", "true")
			if diff := cmp.Diff(got, f.usage(request)); diff != "" {
				t.Errorf("archiving changed the usage: %s", diff)
			}
		})
	}
}
