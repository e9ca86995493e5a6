package schemas

import "time"

// SourceState is the state that a source reports in a Source event.
type SourceState string

const (
	// SourceOpen announces a live source, whose rows become visible as they arrive.
	SourceOpen SourceState = "open"
	// SourceClosed is a source's last event. If the source never sent SourceOpen, all its rows become visible now, at
	// once.
	SourceClosed SourceState = "closed"
	// SourceAborted discards the rows of a source that never sent SourceOpen.
	SourceAborted SourceState = "aborted"
)

// Source describes where events come from: one imported file, or one collecting process.
type Source struct {
	TS            time.Time   `json:"ts" doc:"When the source last reported its state"`
	State         SourceState `json:"state" column:"required" doc:"The last state that the source reported: 'open', 'closed' or 'aborted'"`
	Kind          string      `json:"kind" column:"required" doc:"For an imported file, the name of its format, such as 'pytorch' or 'smi'. Otherwise 'agent', 'remote_write', 'slurm', 'synthetic' (the demo's cluster), 'run', 'cupti' (a process that 'run' traced), 'operations', 'bench', 'tune', 'fuse', 'findings', 'doctor', 'own' (a change to your own tables or views), 'delete' or 'forget'"`
	Run           string      `json:"run" doc:"Label of the run that the source belongs to; NULL for an agent"`
	Host          string      `json:"host" doc:"Host that the events were recorded on"`
	Rank          Opt[int32]  `json:"rank" doc:"Rank in a distributed job"`
	Path          string      `json:"path" doc:"File that was imported, or the spec that was run"`
	ContentHash   string      `json:"content_hash" doc:"SHA-256 of an imported file's decompressed content. For a log or a tuner's results, the hash covers the host and the rows"`
	ContentRows   Opt[int64]  `json:"content_rows" doc:"Rows of a log or of a tuner's results, including those that an earlier import stored"`
	TimeBaseNS    int64       `json:"time_base_ns" doc:"Offset from the source's own times to Unix time. The times in the tables already include it"`
	ClockOffsetNS Opt[int64]  `json:"clock_offset_ns" doc:"The sending host's clock minus the hub's"`
	Batches       int64       `json:"batches" doc:"Number of batches sent, including the batch with this event"`
	RowCounts     JSON        `json:"row_counts" doc:"Rows sent, by table"`
	Dropped       int64       `json:"dropped" doc:"Number of events dropped because they were damaged or the queue was full"`
	Flaw          string      `json:"flaw" doc:"'cut off' for a file or trace that ends early, or 'killed' for a collector that died and was closed by another process"`
	Metadata      JSON        `json:"metadata" doc:"Any other details about the source"`
	Recording     JSON        `json:"recording" since:"2" doc:"For a timeline, its times, process, rank and steps. The hub uses them to decide whether the timeline belongs to a run"`
	CommandID     string      `json:"command_id" since:"2" doc:"Shared by the files of one import, and by the processes that one 'run' traced"`
	CommandFiles  Opt[int64]  `json:"command_files" since:"2" doc:"Number of files in that import. They become visible together or not at all"`
}

func (Source) table() Table {
	return Table{Name: "sources", Doc: "One row for each imported file and each collecting process."}
}

// Device is one GPU as a source saw it.
type Device struct {
	Device              int32        `json:"device" doc:"The source's number for the device"`
	UUID                string       `json:"gpu_uuid" doc:"UUID of the GPU, which identifies it across sources; NULL in traces that do not record it"`
	Name                string       `json:"name" doc:"GPU model"`
	DriverVersion       string       `json:"driver_version" doc:"Version of the kernel driver"`
	ComputeMajor        Opt[int32]   `json:"compute_major" doc:"Compute capability, major number"`
	ComputeMinor        Opt[int32]   `json:"compute_minor" doc:"Compute capability, minor number"`
	MemoryBytes         Opt[int64]   `json:"memory_bytes" doc:"Device memory"`
	MemoryBusBits       Opt[int32]   `json:"memory_bus_bits" doc:"Width of the memory bus"`
	MemoryBytesPerS     Opt[int64]   `json:"memory_bytes_per_s" doc:"Peak memory bandwidth, if the source gives that instead of the bus width and the clock"`
	MaxMemoryClockMHz   Opt[int32]   `json:"max_memory_clock_mhz" doc:"Highest memory clock"`
	MaxSMClockMHz       Opt[int32]   `json:"max_sm_clock_mhz" doc:"Highest SM clock"`
	L2Bytes             Opt[int64]   `json:"l2_bytes" doc:"Size of the L2 cache"`
	SMs                 Opt[int32]   `json:"sms" doc:"Number of streaming multiprocessors (SMs)"`
	WarpSize            Opt[int32]   `json:"warp_size" doc:"Threads in a warp"`
	ThreadsPerBlock     Opt[int32]   `json:"threads_per_block" doc:"Maximum threads in a block"`
	ThreadsPerSM        Opt[int32]   `json:"threads_per_sm" doc:"Maximum resident threads on an SM"`
	BlocksPerSM         Opt[int32]   `json:"blocks_per_sm" doc:"Maximum resident blocks on an SM"`
	RegistersPerSM      Opt[int32]   `json:"registers_per_sm" doc:"32-bit registers on an SM"`
	SharedBytesPerBlock Opt[int32]   `json:"shared_bytes_per_block" doc:"Maximum shared memory that a block can opt in to"`
	SharedBytesPerSM    Opt[int32]   `json:"shared_bytes_per_sm" doc:"Shared memory on an SM"`
	PCIBusID            string       `json:"pci_bus_id" doc:"Address on the PCI bus"`
	Serial              string       `json:"serial" doc:"Serial number of the board"`
	VBIOSVersion        string       `json:"vbios_version" doc:"Version of the board's firmware"`
	MaxPCIeGeneration   Opt[int32]   `json:"max_pcie_generation" doc:"Highest PCIe generation that both the GPU and its slot support"`
	MaxPCIeWidth        Opt[int32]   `json:"max_pcie_width" doc:"Maximum lanes of the PCIe link"`
	NVLinks             Opt[int32]   `json:"nvlinks" doc:"Number of NVLink links"`
	DefaultPowerLimitW  Opt[float64] `json:"default_power_limit_w" doc:"Power limit that the board ships with"`
	ParentUUID          string       `json:"parent_uuid" doc:"For a MIG instance, the UUID of its parent GPU"`
	MIGInstance         Opt[int32]   `json:"mig_instance" doc:"For a MIG instance, the id of its GPU instance"`
	PCIeWidth           Opt[int32]   `json:"pcie_width" since:"2" doc:"Lanes that the PCIe link used when the source started"`
}

func (Device) table() Table {
	return Table{Name: "devices", Doc: "One row for each GPU that a source saw."}
}

// Deletion removes a run from the tables.
type Deletion struct {
	TS    time.Time `json:"ts" doc:"When the deletion was requested, UTC"`
	RunID string    `json:"deleted_run_id" column:"required" doc:"The run's 'run_id'"`
}

func (Deletion) table() Table {
	return Table{Name: "deletions", Doc: "One row for each run that was deleted."}
}
