package smi

import (
	"strings"
	"testing"
	"time"

	"github.com/google/uuid"
	"github.com/gpudyno/gpudyno/schemas"
)

func FuzzProcessLog(f *testing.F) {
	f.Add("timestamp, gpu_uuid, pid, process_name, used_gpu_memory [MiB]\n2026/03/01 10:00:00.120, GPU-a, 4711, a,b, 9000 MiB\n")
	f.Add("PID;used_memory;uuid;time\n4.711;1,5;MIG-a;1772359200\n")
	f.Fuzz(func(t *testing.T, text string) {
		IsProcessLog(text)
		_, _ = ReadProcesses(strings.NewReader(text), time.UTC, func(p *schemas.GPUProcess) error {
			message, err := schemas.Encode(uuid.Max, 1, []schemas.GPUProcess{*p})
			if err == nil {
				_, err = schemas.Decode(message)
			}
			if err != nil || p.PID < 0 || p.MemoryBytes.V < 0 {
				t.Fatalf("%+v cannot be stored: %v", p, err)
			}
			return nil
		})
	})
}
