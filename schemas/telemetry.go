package schemas

import "time"

// GPUSample is one GPU's readings at one moment.
type GPUSample struct {
	TS                 time.Time    `json:"ts" column:"optional" doc:"When it was taken, UTC; NULL for an imported log without timestamps"`
	UUID               string       `json:"gpu_uuid" doc:"Identifies the device"`
	Device             Opt[int32]   `json:"device" doc:"NVML's index, which can change and need not match CUDA's"`
	UtilPct            Opt[float64] `json:"util_pct" doc:"Share of the driver's last period in which any kernel ran"`
	MemoryUtilPct      Opt[float64] `json:"memory_util_pct" doc:"Share of that period in which memory was read or written"`
	MemoryUsedBytes    Opt[int64]   `json:"memory_used_bytes" doc:"Allocated memory, without what the driver reserves"`
	MemoryTotalBytes   Opt[int64]   `json:"memory_total_bytes" doc:"Installed memory"`
	MemoryFreeBytes    Opt[int64]   `json:"memory_free_bytes" doc:"Memory that can be allocated"`
	PowerW             Opt[float64] `json:"power_w" doc:"Board power; since Ampere (A100 aside) the driver averages it over a second"`
	PowerLimitW        Opt[float64] `json:"power_limit_w" doc:"Power limit in force"`
	TemperatureC       Opt[float64] `json:"temperature_c" doc:"Temperature of the die"`
	MemoryTemperatureC Opt[float64] `json:"memory_temperature_c" doc:"Temperature of the memory"`
	FanPct             Opt[float64] `json:"fan_pct" doc:"Fan speed, as a share of its maximum"`
	SMClockMHz         Opt[int32]   `json:"sm_clock_mhz" doc:"SM clock"`
	GraphicsClockMHz   Opt[int32]   `json:"graphics_clock_mhz" doc:"Graphics clock"`
	MemoryClockMHz     Opt[int32]   `json:"memory_clock_mhz" doc:"Memory clock"`
	EventReasons       Opt[int64]   `json:"event_reasons" doc:"NVML's bit mask of what holds the clocks down: 1 idle, 4 power cap, 8 hardware slowdown, 32 and 64 heat, 128 power brake"`
	PCIeGeneration     Opt[int32]   `json:"pcie_generation" doc:"Generation that the PCIe link runs at, which an idle GPU lowers"`
	PCIeWidth          Opt[int32]   `json:"pcie_width" doc:"Lanes that the link uses"`
	ECCCorrected       Opt[int64]   `json:"ecc_corrected" doc:"Memory errors corrected since the driver was loaded"`
	ECCUncorrected     Opt[int64]   `json:"ecc_uncorrected" doc:"Memory errors not corrected since then"`
}
