package schemas

import "time"

// GPUSample is one GPU's readings at one moment.
type GPUSample struct {
	TS               time.Time    `json:"ts" doc:"When it was taken, UTC"`
	UUID             string       `json:"gpu_uuid" doc:"Identifies the device"`
	Device           Opt[int32]   `json:"device" doc:"NVML's index, which can change and need not match CUDA's"`
	UtilPct          Opt[float64] `json:"util_pct" doc:"Share of the driver's last period in which any kernel ran"`
	MemoryUtilPct    Opt[float64] `json:"memory_util_pct" doc:"Share of that period in which memory was read or written"`
	MemoryUsedBytes  Opt[int64]   `json:"memory_used_bytes" doc:"Allocated memory, without what the driver reserves"`
	MemoryTotalBytes Opt[int64]   `json:"memory_total_bytes" doc:"Installed memory"`
	PowerW           Opt[float64] `json:"power_w" doc:"Board power; since Ampere (A100 aside) the driver averages it over a second"`
	PowerLimitW      Opt[float64] `json:"power_limit_w" doc:"Power limit in force"`
	TemperatureC     Opt[float64] `json:"temperature_c" doc:"Temperature of the die"`
	FanPct           Opt[float64] `json:"fan_pct" doc:"Fan speed, as a share of its maximum"`
	SMClockMHz       Opt[int32]   `json:"sm_clock_mhz" doc:"SM clock"`
	MemoryClockMHz   Opt[int32]   `json:"memory_clock_mhz" doc:"Memory clock"`
	EventReasons     Opt[int64]   `json:"event_reasons" doc:"NVML's bit mask of what holds the clocks down: 1 idle, 4 power cap, 8 hardware slowdown, 32 and 64 heat, 128 power brake"`
}
