package main

import (
	"bytes"
	"context"
	"fmt"
	"hash/maphash"
	"io"
	"net/http"
	"os"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/cenkalti/backoff/v7"
	"github.com/gpudyno/gpudyno/internal/promwrite"
	"github.com/gpudyno/gpudyno/schemas"
)

// These are Prometheus's defaults for a queue of remote write: max_samples_per_send, batch_send_deadline and max_backoff.
const (
	samplesPerSend = 2000
	sendDeadline   = 5 * time.Second
	maxBackoff     = 5 * time.Second
)

// prometheus is the target for a hub that gets remote write. Like Prometheus, it spreads the series of dcgm-exporter over
// several queues by a hash, so that each scrape of a GPU is split between requests.
type prometheus struct {
	*hub
	shards []*shard
	seed   maphash.Seed
	names  sync.Map // the encoded label __name__, by name
	// requests counts those that were acknowledged, and bytes is their size.
	requests, retries, bytes atomic.Int64
}

type shard struct {
	mu      sync.Mutex
	request promwrite.Request
	// sending is held from taking a request until it is acknowledged, which keeps each series in order.
	sending sync.Mutex
}

// newPrometheus also starts the goroutines that send at the deadline. They end with ctx.
func newPrometheus(ctx context.Context, h *hub, running *sync.WaitGroup) *prometheus {
	h.ownSources = "kind = 'remote_write' AND host LIKE '" + hostPrefix + "%'"
	p := &prometheus{hub: h, seed: maphash.MakeSeed()}
	for range h.shards {
		s := &shard{}
		p.shards = append(p.shards, s)
		running.Go(func() {
			for sleep(ctx, min(sendDeadline, h.interval)) {
				_ = p.flush(ctx, s, 1) // a lost request fails the wait for its samples
			}
		})
	}
	return p
}

// flush sends a shard's request if it has at least so many samples, and retries as Prometheus does.
func (p *prometheus) flush(ctx context.Context, s *shard, least int) error {
	s.sending.Lock()
	defer s.sending.Unlock()
	var body []byte
	if s.mu.Lock(); s.request.Samples >= least {
		body = s.request.Take()
	}
	if s.mu.Unlock(); body == nil {
		return nil
	}
	_, err := backoff.Retry(ctx, func() (struct{}, error) { return struct{}{}, p.post(ctx, body) },
		backoff.WithBackOff(&backoff.ExponentialBackOff{InitialInterval: 30 * time.Millisecond, Multiplier: 2, MaxInterval: maxBackoff}),
		backoff.WithMaxElapsedTime(stallTimeout), backoff.WithNotify(func(error, time.Duration) { p.retries.Add(1) }))
	p.requests.Add(1)
	p.bytes.Add(int64(len(body)))
	return err
}

func (p *prometheus) post(ctx context.Context, body []byte) error {
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, p.reader.URL()+"/api/v1/write", bytes.NewReader(body))
	if err != nil {
		return backoff.Permanent(err)
	}
	request.Header.Set("Authorization", "Bearer "+os.Getenv("GPUDYNO_TOKEN"))
	request.Header.Set("Content-Encoding", "snappy")
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	answer, err := io.ReadAll(response.Body)
	if response.StatusCode == http.StatusOK {
		return err
	}
	if err = fmt.Errorf("the hub answers %s: %.200q", response.Status, answer); response.StatusCode < http.StatusInternalServerError {
		return backoff.Permanent(err)
	}
	return err
}

// exporter is the dcgm-exporter of one host.
type exporter struct {
	*prometheus
	host string
	job  string
	// labels has the labels that all series of a GPU share, for each GPU.
	labels [][]byte
	// slow holds each GPU's last sample that had the slow sensors, which an exporter reports in every scrape.
	slow []schemas.GPUSample
}

func (p *prometheus) connect(_ context.Context, from *host) (connection, error) {
	e := &exporter{prometheus: p, host: from.name, job: from.job.SlurmJob, slow: make([]schemas.GPUSample, len(from.gpus))}
	for _, d := range from.devices() {
		e.labels = append(e.labels, promwrite.Labels("DCGM_FI_DRIVER_VERSION", d.DriverVersion, "Hostname", from.name, "UUID", d.UUID,
			"device", fmt.Sprint("nvidia", d.Device), "gpu", fmt.Sprint(d.Device), "hpc_job", e.job, "instance", from.name+":9400", "job", "dcgm",
			"modelName", d.Name, "pci_bus_id", d.PCIBusID))
	}
	return e, nil
}

func (e *exporter) send(ctx context.Context, b *batch) error {
	b.processes = b.processes[:0]
	for i := range b.samples {
		s := &b.samples[i]
		*s = e.export(s)
		b.processes = append(b.processes, schemas.GPUProcess{TS: s.TS, UUID: s.UUID, SlurmJob: e.job})
	}
	e.pending.add(e.host, b.samples[len(b.samples)-1].TS)
	for _, s := range e.shards {
		if err := e.flush(ctx, s, samplesPerSend); err != nil {
			return err
		}
	}
	return nil
}

// export queues the series of a sample, and returns the row that the hub should make of them. They are those of
// dcgm-exporter's default list that the hub stores, and five more that the guide recommends.
func (e *exporter) export(s *schemas.GPUSample) schemas.GPUSample {
	slow := &e.slow[s.Device.V]
	if s.EnergyJ.Valid {
		*slow = *s
	}
	ts := s.TS.Truncate(time.Millisecond)
	// float queues a reading in the exporter's unit, of which one is scale of the column's.
	float := func(name string, reading schemas.Opt[float64], scale float64) schemas.Opt[float64] {
		e.queue("DCGM_FI_"+name, e.labels[s.Device.V], ts, reading.V/scale)
		if strings.HasPrefix(name, "PROF_") && scale == 100 {
			return schemas.Some(min(100, reading.V/scale*scale))
		}
		return schemas.Some(reading.V / scale * scale)
	}
	small := func(name string, reading schemas.Opt[int32]) schemas.Opt[int32] {
		float(name, schemas.Some(float64(reading.V)), 1)
		return reading
	}
	large := func(name string, reading schemas.Opt[int64], scale float64) schemas.Opt[int64] {
		float(name, schemas.Some(float64(reading.V)), scale)
		return reading
	}
	return schemas.GPUSample{
		TS: ts, UUID: s.UUID, Device: s.Device, MemoryTotalBytes: s.MemoryTotalBytes,
		UtilPct: float("DEV_GPU_UTIL", s.UtilPct, 1), MemoryUtilPct: float("DEV_MEM_COPY_UTIL", s.MemoryUtilPct, 1),
		EncoderPct: float("DEV_ENC_UTIL", s.EncoderPct, 1), DecoderPct: float("DEV_DEC_UTIL", s.DecoderPct, 1),
		MemoryUsedBytes: large("DEV_FB_USED", s.MemoryUsedBytes, mib), MemoryFreeBytes: large("DEV_FB_FREE", s.MemoryFreeBytes, mib),
		MemoryReservedBytes: large("DEV_FB_RESERVED", s.MemoryReservedBytes, mib),
		PowerW:              float("DEV_POWER_USAGE", s.PowerW, 1), PowerLimitW: float("DEV_ENFORCED_POWER_LIMIT", s.PowerLimitW, 1),
		EnergyJ:      float("DEV_TOTAL_ENERGY_CONSUMPTION", slow.EnergyJ, 0.001),
		TemperatureC: float("DEV_GPU_TEMP", s.TemperatureC, 1), MemoryTemperatureC: float("DEV_MEMORY_TEMP", slow.MemoryTemperatureC, 1),
		SMClockMHz: small("DEV_SM_CLOCK", s.SMClockMHz), MemoryClockMHz: small("DEV_MEM_CLOCK", s.MemoryClockMHz),
		EventReasons:      large("DEV_CLOCK_THROTTLE_REASONS", s.EventReasons, 1),
		GraphicsActivePct: float("PROF_GR_ENGINE_ACTIVE", slow.GraphicsActivePct, 100), SMActivePct: float("PROF_SM_ACTIVE", s.SMActivePct, 100),
		TensorActivePct: float("PROF_PIPE_TENSOR_ACTIVE", s.TensorActivePct, 100), DRAMActivePct: float("PROF_DRAM_ACTIVE", s.DRAMActivePct, 100),
		PCIeTxBytesPerS: float("PROF_PCIE_TX_BYTES", s.PCIeTxBytesPerS, 1), PCIeRxBytesPerS: float("PROF_PCIE_RX_BYTES", s.PCIeRxBytesPerS, 1),
		PCIeReplays:  large("DEV_PCIE_REPLAY_COUNTER", slow.PCIeReplays, 1),
		ECCCorrected: large("DEV_ECC_SBE_VOL_TOTAL", s.ECCCorrected, 1), ECCUncorrected: large("DEV_ECC_DBE_VOL_TOTAL", s.ECCUncorrected, 1),
		RemappedCorrected: small("DEV_CORRECTABLE_REMAPPED_ROWS", slow.RemappedCorrected), RemapFailed: small("DEV_ROW_REMAP_FAILURE", slow.RemapFailed),
		RemappedUncorrected: small("DEV_UNCORRECTABLE_REMAPPED_ROWS", slow.RemappedUncorrected),
	}
}

func (p *prometheus) queue(name string, labels []byte, ts time.Time, value float64) {
	cached, isKnown := p.names.Load(name)
	if !isKnown {
		cached, _ = p.names.LoadOrStore(name, promwrite.Labels("__name__", name))
	}
	s := p.shards[(maphash.String(p.seed, name)^maphash.Bytes(p.seed, labels))%uint64(len(p.shards))]
	s.mu.Lock()
	defer s.mu.Unlock()
	s.request.Add(ts.UnixMilli(), value, cached.([]byte), labels)
}

func (*exporter) close(context.Context) error { return nil }

func (p *prometheus) verify(ctx context.Context, s sent, out io.Writer) error {
	fmt.Fprintf(out, "remote write: %d requests of %.1f MB in all, in %d queues; %d retries\n", p.requests.Load(), float64(p.bytes.Load())/1e6, len(p.shards), p.retries.Load())
	s.from = s.from.Truncate(time.Millisecond)
	return p.hub.verify(ctx, s, out)
}
