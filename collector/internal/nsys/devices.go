package nsys

import (
	"context"
	"database/sql"
	"slices"
	"strings"

	"github.com/gpudyno/gpudyno/schemas"
)

// processDevice is a GPU as ops name it. Under CUDA_VISIBLE_DEVICES, each process has its own "device 0".
type processDevice struct {
	process int64
	device  int32
}

func (r *reader) devices(ctx context.Context) error {
	const columns = "id, cuDevice, name, uuid, computeMajor, computeMinor, totalMemory, memoryBandwidth, clockRate, l2CacheSize, smCount, " +
		"threadsPerWarp, maxThreadsPerBlock, maxWarpsPerSm, maxBlocksPerSm, maxRegistersPerSm, maxShmemPerBlockOptin, maxShmemPerSm"
	installed := map[int64]schemas.Device{}
	var visible []schemas.Device
	if err := r.table(ctx, "TARGET_INFO_GPU", columns, func(rows *sql.Rows) error {
		var d schemas.Device
		var id, hertz schemas.Opt[int64]
		var number, warps schemas.Opt[int32]
		var name, uuid sql.NullString
		err := rows.Scan(into(&id), into(&number), &name, &uuid, into(&d.ComputeMajor), into(&d.ComputeMinor), into(&d.MemoryBytes),
			into(&d.MemoryBytesPerS), into(&hertz), into(&d.L2Bytes), into(&d.SMs), into(&d.WarpSize), into(&d.ThreadsPerBlock), into(&warps),
			into(&d.BlocksPerSM), into(&d.RegistersPerSM), into(&d.SharedBytesPerBlock), into(&d.SharedBytesPerSM))
		d.Name, d.MaxSMClockMHz = bounded(name.String), schemas.Opt[int32]{V: int32(hertz.V / 1e6), Valid: hertz.Valid}
		d.ThreadsPerSM = schemas.Opt[int32]{V: warps.V * d.WarpSize.V, Valid: warps.Valid && d.WarpSize.Valid}
		if d.Device = number.V; number.Valid {
			// Without a process's own numbering, the model is a safe guess and the identity is not.
			visible = append(visible, d)
		}
		if uuid.String != "" {
			d.UUID = "GPU-" + bounded(strings.TrimPrefix(uuid.String, "GPU-"))
		}
		installed[id.V] = d
		return err
	}); err != nil {
		return err
	}
	err := r.table(ctx, "TARGET_INFO_CUDA_DEVICE", "pid, cudaId, gpuId", func(rows *sql.Rows) error {
		var seen processDevice
		var id schemas.Opt[int64]
		err := rows.Scan(&seen.process, &seen.device, into(&id))
		if d, ok := installed[id.V]; ok && id.Valid {
			d.Device, r.uuids[seen] = seen.device, d.UUID
			if !slices.Contains(r.export.Devices, d) {
				r.export.Devices = append(r.export.Devices, d)
			}
		}
		return err
	})
	if r.export.Devices == nil {
		r.export.Devices = visible
	}
	return err
}
