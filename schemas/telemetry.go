package schemas

import "time"

// GPUSample is one GPU's readings at one moment.
type GPUSample struct {
	TS                  time.Time    `json:"ts" column:"optional" doc:"When the sample was taken, UTC; NULL for an imported log without timestamps"`
	UUID                string       `json:"gpu_uuid" doc:"UUID of the GPU"`
	Device              Opt[int32]   `json:"device" doc:"NVML's index, which can change and need not match CUDA's"`
	UtilPct             Opt[float64] `json:"util_pct" doc:"Share of the driver's last sampling period in which any kernel ran"`
	MemoryUtilPct       Opt[float64] `json:"memory_util_pct" doc:"Share of that period in which memory was read or written"`
	MemoryUsedBytes     Opt[int64]   `json:"memory_used_bytes" doc:"Allocated memory, excluding what the driver reserves and 'memory_unowned_bytes'"`
	MemoryTotalBytes    Opt[int64]   `json:"memory_total_bytes" doc:"Installed memory"`
	MemoryFreeBytes     Opt[int64]   `json:"memory_free_bytes" doc:"Memory that can be allocated"`
	PowerW              Opt[float64] `json:"power_w" doc:"Board power. On Ampere and later GPUs, except the A100, the driver averages it over a second"`
	PowerLimitW         Opt[float64] `json:"power_limit_w" doc:"Power limit in force"`
	TemperatureC        Opt[float64] `json:"temperature_c" doc:"Temperature of the die"`
	MemoryTemperatureC  Opt[float64] `json:"memory_temperature_c" doc:"Temperature of the memory"`
	FanPct              Opt[float64] `json:"fan_pct" doc:"Fan speed, as a share of its maximum"`
	SMClockMHz          Opt[int32]   `json:"sm_clock_mhz" doc:"SM clock"`
	GraphicsClockMHz    Opt[int32]   `json:"graphics_clock_mhz" doc:"Graphics clock"`
	MemoryClockMHz      Opt[int32]   `json:"memory_clock_mhz" doc:"Memory clock"`
	EventReasons        Opt[int64]   `json:"event_reasons" doc:"NVML's bit mask of the reasons for lower clocks: 1 idle, 4 power cap, 8 hardware slowdown, 32 and 64 heat, 128 power brake, 512 board limit, 1024 reliability limit"`
	PCIeGeneration      Opt[int32]   `json:"pcie_generation" doc:"Current generation of the PCIe link. An idle GPU lowers it"`
	PCIeWidth           Opt[int32]   `json:"pcie_width" doc:"Lanes that the PCIe link currently uses"`
	ECCCorrected        Opt[int64]   `json:"ecc_corrected" doc:"Memory errors corrected since the driver was loaded"`
	ECCUncorrected      Opt[int64]   `json:"ecc_uncorrected" doc:"Uncorrected memory errors since the driver was loaded"`
	ParentUUID          string       `json:"parent_uuid" doc:"For a MIG instance, the UUID of its parent GPU, which has rows of its own"`
	MemoryReservedBytes Opt[int64]   `json:"memory_reserved_bytes" doc:"Memory that the driver reserves"`
	EncoderPct          Opt[float64] `json:"encoder_pct" doc:"Utilization of the video encoders"`
	DecoderPct          Opt[float64] `json:"decoder_pct" doc:"Utilization of the video decoders"`
	PowerPeakW          Opt[float64] `json:"power_peak_w" doc:"Highest of the driver's own power samples since the previous row with this value"`
	EnergyJ             Opt[float64] `json:"energy_j" doc:"Energy used since the driver was loaded; read every 10 s"`
	GraphicsActivePct   Opt[float64] `json:"graphics_active_pct" doc:"Share of the time in which the compute or graphics engine had work, since the previous row with this value. This column and the next four need GPU performance monitoring (GPM), which Hopper and later GPUs have"`
	SMActivePct         Opt[float64] `json:"sm_active_pct" doc:"Share of the time in which an SM had a warp, averaged over the SMs"`
	SMOccupancyPct      Opt[float64] `json:"sm_occupancy_pct" doc:"Resident warps, as a share of the maximum"`
	TensorActivePct     Opt[float64] `json:"tensor_active_pct" doc:"Share of the time in which the tensor cores worked"`
	DRAMActivePct       Opt[float64] `json:"dram_active_pct" doc:"Share of the memory's bandwidth that was used"`
	PCIeTxBytesPerS     Opt[float64] `json:"pcie_tx_bytes_per_s" doc:"Rate at which the GPU sent over PCIe. Without GPM, it is measured for 20 ms every 10 s"`
	PCIeRxBytesPerS     Opt[float64] `json:"pcie_rx_bytes_per_s" doc:"Rate at which the GPU received over PCIe"`
	PCIeReplays         Opt[int64]   `json:"pcie_replays" doc:"Packets that the PCIe link has had to resend"`
	NVLinkTxBytesPerS   Opt[float64] `json:"nvlink_tx_bytes_per_s" doc:"Rate at which the GPU sent over all its NVLink links"`
	NVLinkRxBytesPerS   Opt[float64] `json:"nvlink_rx_bytes_per_s" doc:"Rate at which the GPU received over all its NVLink links"`
	NVLinksUp           Opt[int32]   `json:"nvlinks_up" doc:"NVLink links that are active"`
	RemappedCorrected   Opt[int32]   `json:"remapped_corrected" doc:"Memory rows remapped after corrected errors"`
	RemappedUncorrected Opt[int32]   `json:"remapped_uncorrected" doc:"Memory rows remapped after uncorrected errors"`
	RemapPending        Opt[int32]   `json:"remap_pending" doc:"1 if a row remapping is waiting for a reset of the GPU, else 0"`
	RemapFailed         Opt[int32]   `json:"remap_failed" doc:"1 if a row remapping has ever failed, else 0"`
	VGPULicensed        Opt[int32]   `json:"vgpu_licensed" doc:"For a virtual GPU, 1 if it has a licence, else 0"`
	MemoryUnownedBytes  Opt[int64]   `json:"memory_unowned_bytes" since:"2" doc:"Memory that is in use but belongs to no listed process, such as pages kept after a process has ended. Only set where the operating system manages the GPU's memory, as on a GH200 or GB200"`
	RowHash             Opt[int32]   `json:"row_hash" since:"2" doc:"For an imported log, a hash of the row's values, which is used to recognize the row in another copy of the log"`
	LogPosition         Opt[int64]   `json:"log_position" since:"2" doc:"For an imported row without a time, its position in the log"`
	LastXID             Opt[int32]   `json:"last_xid" since:"5" doc:"For a sample from dcgm-exporter, the last XID that the GPU had, however long ago. Each change is a row of 'gpu_events'"`
}

func (GPUSample) table() Table {
	return Table{Name: "gpu_samples", Bulk: true, Doc: "One row for each GPU at each sampling time."}
}

// GPUProcess is a process that was using a GPU at one moment.
type GPUProcess struct {
	TS          time.Time  `json:"ts" doc:"When the process was seen, UTC. The matching row of 'gpu_samples' has the same time"`
	UUID        string     `json:"gpu_uuid" column:"required" doc:"The GPU; for a process in a MIG instance, the whole GPU"`
	MIGInstance Opt[int32] `json:"mig_instance" doc:"Under MIG, the id of the GPU instance that the process uses"`
	PID         int64      `json:"pid" doc:"Process id, as the driver reports it; 0 for a job or pod that dcgm-exporter named"`
	Name        string     `json:"name" doc:"Name of the program. This column and those below are NULL if the host does not provide them"`
	MemoryBytes Opt[int64] `json:"memory_bytes" doc:"GPU memory that the process has allocated"`
	User        string     `json:"user_name" doc:"Name of the user, or the numeric user id if there is no name"`
	Container   string     `json:"container" doc:"Id of the container, or its name if dcgm-exporter gave it"`
	Pod         string     `json:"pod" doc:"Name of the Kubernetes pod"`
	Namespace   string     `json:"namespace" doc:"Namespace of the pod"`
	PodUID      string     `json:"pod_uid" doc:"UID of the pod"`
	SlurmJob    string     `json:"slurm_job" doc:"Id of the Slurm job"`
}

func (GPUProcess) table() Table {
	return Table{Name: "gpu_processes", Bulk: true, Doc: "One row for each process on a GPU, every 10 seconds and whenever the set of processes changes."}
}

// EventKind is the kind of a GPUEvent.
type EventKind string

// The kinds of GPUEvent.
const (
	// EventXID is an error that the driver reports by number.
	EventXID EventKind = "xid"
	// EventLost is a GPU that has fallen off the bus, or needs a reset.
	EventLost EventKind = "lost"
	// EventHung is a call into the driver that has not returned.
	EventHung EventKind = "hung"
	// EventRecovered ends an EventLost or EventHung.
	EventRecovered EventKind = "recovered"
	// EventRecoveryAction is a change in the recovery action that the driver recommends for the GPU. Detail names the
	// action.
	EventRecoveryAction EventKind = "recovery_action"
	// EventMissingSymbol is an NVML function that the driver does not have. The readings that need the function are
	// NULL.
	EventMissingSymbol EventKind = "missing_symbol"
)

// NoRecovery is the Detail of an EventRecoveryAction that says that the GPU no longer needs any action.
const NoRecovery = "none"

// GPUEvent is a fault of a GPU, a failure to read a GPU, or the recovery from either.
type GPUEvent struct {
	TS     time.Time  `json:"ts" doc:"When the event was noticed, UTC"`
	UUID   string     `json:"gpu_uuid" doc:"UUID of the GPU; NULL if the event concerns the whole host, or if the UUID could never be read"`
	Device Opt[int32] `json:"device" doc:"NVML's index of the GPU"`
	Kind   EventKind  `json:"kind" column:"required" doc:"'xid'; 'lost' or 'hung', and then 'recovered'; 'recovery_action'; or 'missing_symbol'"`
	XID    Opt[int32] `json:"xid" doc:"Number of the XID"`
	Count  int64      `json:"occurrences" doc:"How many times the event happened. A burst of XIDs is stored as one row"`
	Detail string     `json:"detail" doc:"The driver call or symbol concerned, the XID's line in the kernel log, or the recovery action, such as 'gpu_reset', 'node_reboot' or 'none'"`
}

func (GPUEvent) table() Table {
	return Table{Name: "gpu_events", Doc: "One row for each fault of a GPU, and each failure to read a GPU."}
}
