package telemetry

import (
	"log/slog"
	"strings"
	"testing"
)

func TestGPUGivesItsReadings(t *testing.T) {
	g, err := Open(slog.New(slog.DiscardHandler))
	if err != nil {
		t.Skipf("needs a GPU: %v", err)
	}
	defer g.Close()
	s, device := g.sample()[0], g.inventory()[0]
	if !strings.HasPrefix(s.UUID, "GPU-") || s.PowerW.V < 1 || s.PowerW.V > 2*s.PowerLimitW.V || s.TemperatureC.V < 1 || !s.EventReasons.Valid ||
		s.SMClockMHz.V < 1 || s.SMClockMHz.V > device.MaxSMClockMHz.V || s.MemoryUsedBytes.V >= s.MemoryTotalBytes.V {
		t.Errorf("sample is %+v", s)
	}
	if device.UUID != s.UUID || device.Name == "" || device.DriverVersion == "" || device.MemoryBytes != s.MemoryTotalBytes {
		t.Errorf("device is %+v", device)
	}
}
