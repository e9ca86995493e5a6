package schemas

// StoredLog is one import of a GPU log or of a tuner's results file. Such files grow, so the importer compares a new
// file with the stored imports, and adds only the rows that are new.
type StoredLog struct {
	Run         string `json:"run"`
	ContentHash string `json:"content_hash"`
	ContentRows int64  `json:"content_rows"`
	// Log is an id that is shared by all imports of one growing file.
	Log  string `json:"log"`
	Host string `json:"host"`
	Path string `json:"path"`
	// Metadata is nil for an import that was stored in format 1.
	Metadata *LogMetadata `json:"metadata"`
	// First and Last are the lowest and the highest position of the import's rows. See LogRows.Positions.
	First   int64       `json:"first"`
	Last    int64       `json:"last"`
	Devices []LogDevice `json:"devices"`
	Events  []LogEvent  `json:"events"`
	// The remaining fields are set only for a tuner's file. Parameters is sorted.
	Kernel      string   `json:"kernel"`
	DeviceName  string   `json:"device_name"`
	ProblemSize []int64  `json:"problem_size"`
	Parameters  []string `json:"parameters"`
}

// LogMetadata is the Source.Metadata of an imported log or tuner's file. It holds only what later imports need.
type LogMetadata struct {
	Log string `json:"log"`
	// Parts lists the ids of the logs that this file overlaps, if there are several. Those logs are of the same GPUs.
	Parts []string `json:"parts,omitempty"`
	// First and Last are as in StoredLog.
	First int64 `json:"first,omitempty"`
	Last  int64 `json:"last,omitempty"`
	// Columns is the log's header, kept for reading a later copy that has no header.
	Columns []string `json:"columns,omitempty"`
	// Zone and UTCOffsetS give the time zone in which the log's times were read. Both are empty if the times did not
	// need a zone.
	Zone       string `json:"zone,omitempty"`
	UTCOffsetS int32  `json:"utc_offset_s,omitempty"`
	// Indexed is set if the device numbers are the host's GPU indexes, and were not assigned by the importer.
	Indexed bool `json:"indexed,omitempty"`
	// MayBeTruncated is set if the file ended in a number with no line end, so that the number may lack digits.
	MayBeTruncated bool `json:"unended,omitempty"`
	// LifetimeECC is set if the ECC counts cover each GPU's whole life, so that a reset does not clear them.
	LifetimeECC bool `json:"lifetime_ecc,omitempty"`
}

// LogDevice is a GPU that an import has added to the devices table.
type LogDevice struct {
	Device int32  `json:"device"`
	UUID   string `json:"gpu_uuid"`
	// HasLimits is set if the GPU's row has a maximum SM clock, PCIe generation or PCIe width.
	HasLimits bool `json:"has_limits"`
}

// LogEvent is a GPUEvent that an import has stored.
type LogEvent struct {
	UnixUS int64      `json:"unix_us"`
	Device Opt[int32] `json:"device"`
	Kind   EventKind  `json:"kind"`
	XID    Opt[int32] `json:"xid"`
	Detail string     `json:"detail"`
}

// LogRowsRequest asks for one page of a log's rows, with positions from From to To inclusive.
type LogRowsRequest struct {
	Log      string
	From, To int64
	// Limit is the number of rows wanted, at most MaxLogRows. A page includes all rows at its last position, so it may
	// have more.
	Limit int
	// Basic asks for a hash of the main readings in place of row_hash, which rows stored in format 1 do not have.
	Basic bool
}

// MaxLogRows keeps a page of LogRows to about 20 MB.
const MaxLogRows = 500_000

// LogRows identifies the stored samples of a log. Its three lists have one entry for each sample, ordered by position.
type LogRows struct {
	// Positions has each row's Unix time in µs, or its log_position if the row has no time.
	Positions []int64 `json:"places"`
	// Devices has -1 for a row that has no device number.
	Devices []int32 `json:"devices"`
	Hashes  []int32 `json:"hashes"`
}

// LoggedTrial identifies a stored trial of a tuner's file.
type LoggedTrial struct {
	Number int32 `json:"number"`
	UnixUS int64 `json:"unix_us"`
	// Config is the JSON text as it was stored.
	Config string       `json:"config"`
	Status Status       `json:"status"`
	TimeMS Opt[float64] `json:"time_ms"`
}

// SampleSpan is a stretch of time in which a GPU has samples from Prometheus, without a gap. For a log of processes,
// it is the time that the log covers, and has only the UUID, the times and the run.
type SampleSpan struct {
	UUID string `json:"gpu_uuid"`
	// FirstMS and LastMS are the Unix times of the first and the last sample.
	FirstMS int64 `json:"first_ms"`
	LastMS  int64 `json:"last_ms"`
	// IntervalMS is the usual time between the samples, or 0 if it is unknown.
	IntervalMS int64 `json:"interval_ms"`
	// Run is empty for samples from remote write.
	Run string `json:"run"`
	// LastXID is the XID reading of the last sample, or 0 if it had none. It is missing if the sample has expired.
	LastXID Opt[int32] `json:"last_xid"`
	// Columns lists which of the main readings the samples have.
	Columns []string `json:"columns"`
}
