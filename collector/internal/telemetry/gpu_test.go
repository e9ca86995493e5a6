package telemetry

import (
	"log/slog"
	"strings"
	"testing"
	"time"

	"github.com/gpudyno/gpudyno/schemas"
)

func realGPUs(t testing.TB) *Sampler {
	s, err := Open(slog.New(slog.DiscardHandler))
	if err != nil {
		t.Skipf("needs a GPU: %v", err)
	}
	t.Cleanup(s.Close)
	return s
}

func TestGPUGivesItsReadings(t *testing.T) {
	r := realGPUs(t).Sample()
	s, device := r.Samples[0], r.Devices[0]
	if !strings.HasPrefix(s.UUID, "GPU-") || s.PowerW.V < 1 || s.PowerW.V > 2*s.PowerLimitW.V || s.TemperatureC.V < 1 || !s.EventReasons.Valid ||
		s.SMClockMHz.V < 1 || s.SMClockMHz.V > device.MaxSMClockMHz.V || s.MemoryUsedBytes.V >= s.MemoryTotalBytes.V {
		t.Errorf("sample is %+v", s)
	}
	if device.UUID != s.UUID || device.Name == "" || device.DriverVersion == "" || device.MemoryBytes != s.MemoryTotalBytes {
		t.Errorf("device is %+v", device)
	}
}

func TestGPUGivesItsPeakAndActivity(t *testing.T) {
	gpus := realGPUs(t)
	gpus.Sample()
	time.Sleep(500 * time.Millisecond)
	s := gpus.Sample().Samples[0]
	t.Logf("power %v W, peak %v W, SMs %v%%, memory %v%%, engine %v%%", s.PowerW, s.PowerPeakW, s.SMActivePct, s.DRAMActivePct, s.GraphicsActivePct)
	if s.PowerPeakW.V < s.PowerW.V/2 || s.PowerPeakW.V > 2*s.PowerLimitW.V {
		t.Error("the peak is far from the power")
	}
	for _, share := range []schemas.Opt[float64]{s.SMActivePct, s.TensorActivePct, s.DRAMActivePct, s.GraphicsActivePct} {
		if share.Valid != gpus.slots[0].gpu.hasGPM || share.V > 101 {
			t.Errorf("a share is %v", share)
		}
	}
}

// BenchmarkGPU gives the time that each part of a round takes.
func BenchmarkGPU(b *testing.B) {
	s := realGPUs(b)
	s.Sample()
	g := s.slots[0].gpu
	for name, read := range map[string]func(*schemas.GPUSample){
		"gauges": g.readGauges, "peak": g.readPowerPeak, "costly": g.readCostly,
		"activity": func(s *schemas.GPUSample) {
			g.readActivity(s, &g.activity, false, "nvmlGpmSampleGet", g.device.GpmSampleGet)
		},
		"processes": func(*schemas.GPUSample) { g.holders() },
		"xids":      func(s *schemas.GPUSample) { g.drainXIDs(s.TS) },
	} {
		b.Run(name, func(b *testing.B) {
			for now := time.Now(); b.Loop(); now = now.Add(time.Second) {
				read(&schemas.GPUSample{TS: now})
			}
		})
	}
}
