package schemas

import "time"

// HubStatus describes the health and the storage of a hub.
type HubStatus struct {
	Site string `json:"site"`
	// Problem says why ingest or archiving is failing, or why new data is refused. It is empty if the hub is healthy.
	Problem string `json:"trouble"`
	// Recoveries counts how often ingest has restarted after a failure since the hub started.
	Recoveries int64 `json:"recoveries"`
	// Losses is nil, and Tables is empty, while the database is unavailable. Streams is empty while NATS is
	// unavailable.
	Losses  *Losses        `json:"losses"`
	Streams []StreamStatus `json:"streams"`
	Tables  []TableStatus  `json:"tables"`
	Disk    DiskStatus     `json:"disk"`
	// MissingFiles lists the archive's files that are missing or damaged, as paths within the archive.
	MissingFiles []string `json:"missing_files"`
	// Replicas lists the other hubs that read the same streams.
	Replicas []Replica `json:"replicas"`
	// Lake is nil unless the hub copies its tables to a lake.
	Lake *LakeStatus `json:"lake,omitempty"`
}

// LakeStatus describes a site's copy in the lake.
type LakeStatus struct {
	URL string `json:"url"`
	// Endpoint and Region are those of the store, and are empty if they were not set.
	Endpoint string `json:"endpoint"`
	Region   string `json:"region"`
	// Site is the site's name in the lake.
	Site string `json:"site"`
	// AsOf is the time up to which the copy has everything that the hub had received, and LagS how long ago that was.
	// Both are missing if there is no copy yet, or the hub has not reached the store since it started.
	AsOf *time.Time   `json:"as_of"`
	LagS Opt[float64] `json:"lag_s"`
	// Files and Bytes count the copy's Parquet files. WaitingFiles counts those that are still to be uploaded.
	Files        int64 `json:"files"`
	Bytes        int64 `json:"bytes"`
	WaitingFiles int64 `json:"waiting_files"`
	// OtherWriter is the host of the hub that writes the copy, if that is another hub of the site.
	OtherWriter string `json:"other_writer"`
	// Problem says why the latest attempt to update the copy failed.
	Problem string `json:"trouble"`
}

// Losses counts the data that was produced but is not in the tables. Deleted and expired data is not counted.
type Losses struct {
	// DroppedEvents counts the events that collectors reported as dropped or unreadable.
	DroppedEvents int64 `json:"dropped_events"`
	// MissingBatches counts the batches that have not arrived although a later batch of the same source has. They may
	// still arrive.
	MissingBatches int64 `json:"missing_batches"`
	// RejectedMessages counts the messages that ingest rejected and has kept for replay.
	RejectedMessages int64 `json:"rejected_messages"`
	// DiscardedMessages counts the rejected messages that were not kept, because there was no room for more.
	DiscardedMessages int64 `json:"discarded_messages"`
	// Gaps counts the times that data was found missing from the log or the archive. LostMessages counts the messages
	// that are known to have been in those gaps.
	Gaps         int64 `json:"gaps"`
	LostMessages int64 `json:"lost_messages"`
}

// StreamStatus describes a stream of the log.
type StreamStatus struct {
	Name       string     `json:"name"`
	Replicas   int64      `json:"replicas"`
	Messages   int64      `json:"messages"`
	Bytes      int64      `json:"bytes"`
	LimitBytes Opt[int64] `json:"limit_bytes"`
	// Waiting counts the messages that are not yet in the tables.
	Waiting Opt[int64] `json:"waiting"`
}

// TableStatus describes a table whose old rows are archived and eventually deleted.
type TableStatus struct {
	Name string `json:"name"`
	// RecentRows counts the rows in the database, and ArchivedRows the rows in the archive.
	RecentRows    int64 `json:"recent_rows"`
	ArchivedRows  int64 `json:"archived_rows"`
	ArchivedBytes int64 `json:"archived_bytes"`
	// Oldest is when the oldest row arrived, or nil if there are no rows.
	Oldest *time.Time `json:"oldest"`
	// KeepNS is the retention period for agents' rows, and KeepRunsNS for the rows of runs. A missing period means
	// forever. For a data folder that no hub is serving, these are the defaults, which apply once a hub serves the
	// folder.
	KeepNS     Opt[int64] `json:"keep_ns"`
	KeepRunsNS Opt[int64] `json:"keep_runs_ns"`
	KeepBytes  Opt[int64] `json:"keep_bytes"`
}

// DiskStatus describes the data folder.
type DiskStatus struct {
	DatabaseBytes int64 `json:"database_bytes"`
	// LogBytes is 0 if the log is on an external NATS server.
	LogBytes     int64 `json:"log_bytes"`
	ArchiveBytes int64 `json:"archive_bytes"`
	FreeBytes    int64 `json:"free_bytes"`
	// LimitBytes is missing for a data folder that no hub is serving, because nothing expires there.
	LimitBytes Opt[int64] `json:"limit_bytes"`
	// DaysUntilFull estimates when the data reaches the limit or fills the disk. It is missing if that is more than ten
	// years away, or if no table has ten minutes of rows to estimate from.
	DaysUntilFull Opt[float64] `json:"days_until_full"`
}

// Replica is another hub on the same streams.
type Replica struct {
	ID      string  `json:"id"`
	Host    string  `json:"host"`
	SilentS float64 `json:"silent_s"`
	// HeldMessages counts the messages that stay in the bulk stream because this replica has not archived them yet.
	HeldMessages int64 `json:"held_messages"`
}

// ReplayResult is the outcome of retrying the rejected messages.
type ReplayResult struct {
	Stored   int64 `json:"stored"`
	Rejected int64 `json:"rejected"`
}

// BackupMissingFilesHeader is the HTTP header that the hub sends with a backup that is missing files of the archive.
// Its value is a percent-encoded sentence that names the files.
const BackupMissingFilesHeader = "Gpudyno-Backup-Lacks"
