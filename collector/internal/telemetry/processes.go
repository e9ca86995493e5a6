package telemetry

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"time"

	"github.com/NVIDIA/go-nvml/pkg/nvml"
	"github.com/gpudyno/gpudyno/schemas"
)

// holders lists the processes that hold the GPU, by PID, with what the driver tells of them.
func (g *gpu) holders() (rows []schemas.GPUProcess, ok bool) {
	infos, ok := get(g, "nvmlDeviceGetComputeRunningProcesses_v3", g.device.GetComputeRunningProcesses)
	if !ok {
		return nil, false
	}
	graphics, _ := get(g, "nvmlDeviceGetGraphicsRunningProcesses_v3", g.device.GetGraphicsRunningProcesses)
	clients, _ := get(g, "nvmlDeviceGetMPSComputeRunningProcesses_v3", g.device.GetMPSComputeRunningProcesses)
	for _, other := range slices.Concat(graphics, clients) {
		if !slices.ContainsFunc(infos, func(p nvml.ProcessInfo) bool { return p.Pid == other.Pid }) {
			infos = append(infos, other)
		}
	}
	slices.SortFunc(infos, func(a, b nvml.ProcessInfo) int {
		return cmp.Or(cmp.Compare(a.Pid, b.Pid), cmp.Compare(a.GpuInstanceId, b.GpuInstanceId))
	})
	for _, p := range infos {
		rows = append(rows, schemas.GPUProcess{
			UUID: g.uuid, PID: int64(p.Pid), MIGInstance: number[int32](p.GpuInstanceId, p.GpuInstanceId != math.MaxUint32),
			MemoryBytes: number[int64](p.UsedGpuMemory, p.UsedGpuMemory != math.MaxUint64),
		})
	}
	return rows, true
}

// readProcesses gives rows in costly rounds, and when the processes are not those of the last round.
// None comes or goes without a change in the memory used, which is cheaper to read than they are.
func (g *gpu) readProcesses(now time.Time, costly bool, used schemas.Opt[int64]) ([]schemas.GPUProcess, *Use) {
	if !costly && used.Valid && used == g.listedAt {
		return nil, new(g.use)
	}
	rows, ok := g.holders()
	if g.listedAt = used; !ok {
		g.listedAt.Valid = false
		return nil, nil
	}
	same := func(a, b schemas.GPUProcess) bool { return a.PID == b.PID && a.MIGInstance == b.MIGInstance }
	if !costly && slices.EqualFunc(rows, g.use.Processes, same) {
		return nil, new(g.use)
	}
	for i := range rows {
		p := &rows[i]
		p.TS = now
		g.enter(fmt.Sprintf("the look-up of process %d", p.PID))
		g.host.identify(p)
	}
	g.use.Processes = rows
	return rows, new(g.use)
}
