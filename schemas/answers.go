package schemas

import (
	"time"

	"github.com/google/uuid"
)

// HubInfo is what a hub tells a client that wants to publish.
type HubInfo struct {
	// Version is the newest message version that the hub reads.
	Version int `json:"version"`
	// NATSURL is empty for a reader's token. For a cluster, it lists the servers, separated by commas.
	NATSURL string `json:"nats_url"`
	// Role is the role of the client's token.
	Role Role `json:"role"`
	// TokenID, if it is not empty, must be the last part of the client's subjects, and must follow "_INBOX." in the
	// client's inbox names.
	TokenID string `json:"token_id"`
	// Site goes into the subject of each message.
	Site string    `json:"site"`
	Now  time.Time `json:"now"`
	// AllSites is set if the hub can answer for all sites.
	AllSites bool `json:"all_sites,omitempty"`
}

// SourceStatus says what the hub has done with a source's rows.
type SourceStatus string

// The values of SourceStatus.
const (
	// SourceLive has not closed: the source is still sending, or it died. Its rows are visible.
	SourceLive SourceStatus = "live"
	// SourceStored has closed, and every batch is stored.
	SourceStored SourceStatus = "stored"
	// SourceDuplicate sent content that its run already had. Its rows were discarded.
	SourceDuplicate SourceStatus = "duplicate"
	// SourceIncomplete has closed, but batches are missing.
	SourceIncomplete SourceStatus = "incomplete"
	// SourceWithdrawn was aborted. Its rows were discarded.
	SourceWithdrawn SourceStatus = "withdrawn"
	// SourceDeleted belongs to a run that was deleted. Its rows were deleted too.
	SourceDeleted SourceStatus = "deleted"
	// SourceExpired is older than the retention period. Its rows were deleted.
	SourceExpired SourceStatus = "expired"
)

// Receipt is the hub's answer to the question of what it has stored from a source.
type Receipt struct {
	SourceID  uuid.UUID        `json:"source_id"`
	Status    SourceStatus     `json:"status"`
	Run       string           `json:"run"`
	RowCounts map[string]int64 `json:"row_counts"`
}

// RunProgress says how much the hub has received from the sources of a run.
type RunProgress struct {
	// LiveRanks counts the ranks that have not closed.
	LiveRanks int64 `json:"live_ranks"`
	// Recorders maps the "recorder" in a source's metadata to the number of that source's batches that are stored
	// without a gap, counting from the first.
	Recorders map[string]int64 `json:"recorders"`
}

// JobAttempt numbers the starts of a job from 1, because launchers reuse a job's id when they restart it.
type JobAttempt struct {
	Number int64 `json:"number"`
}

// Query is a request for read-only SQL.
type Query struct {
	SQL string `json:"sql"`
	// MaxRows is the limit on the result's rows. A larger result is an error. Zero means 100,000, and the maximum is
	// 1,000,000.
	MaxRows int `json:"max_rows,omitempty"`
	// AllSites has Trino run the query, in its own SQL, on the tables of all sites in the lake.
	AllSites bool `json:"all_sites,omitempty"`
}

// Rows is the result of a Query. Column names are distinct.
type Rows struct {
	Columns []string `json:"columns"`
	Rows    [][]JSON `json:"rows"`
	// Sites is set for a query of all sites.
	Sites []SiteAge `json:"sites,omitempty"`
}

// SiteAge says how fresh a site's part of an answer is. The answer has at least what the site's hub had received by AsOf.
type SiteAge struct {
	Site string    `json:"site"`
	AsOf time.Time `json:"as_of"`
	LagS float64   `json:"lag_s"`
}

// Run is an entry in the list of runs.
type Run struct {
	ReportRun
	// Kinds lists the kinds of the run's sources, separated by commas.
	Kinds      string    `json:"kinds"`
	Sources    int64     `json:"sources"`
	Arrived    time.Time `json:"arrived"`
	GPUOps     int64     `json:"gpu_ops"`
	GPUSamples int64     `json:"gpu_samples"`
	Benchmarks int64     `json:"benchmarks"`
	Trials     int64     `json:"trials"`
}

// ExportFormat is a kind of file that a hub writes.
type ExportFormat string

// The values of ExportFormat.
const (
	ExportChrome  ExportFormat = "chrome"
	ExportParquet ExportFormat = "parquet"
	ExportCSV     ExportFormat = "csv"
	ExportArrow   ExportFormat = "arrow"
	ExportDuckDB  ExportFormat = "duckdb"
	ExportT4      ExportFormat = "t4"
	ExportPprof   ExportFormat = "pprof"
)

// ExportRequest asks for one exported file. The file holds the result of SQL if that is set, and otherwise Table. If
// neither is set, a DuckDB file holds every table. Run restricts the tables to one run, and is required for a Chrome
// trace, a T4 file or a pprof profile.
type ExportRequest struct {
	Format ExportFormat `json:"format"`
	Run    string       `json:"run,omitempty"`
	Table  string       `json:"table,omitempty"`
	SQL    string       `json:"sql,omitempty"`
	// Setting selects the trials for a T4 file, if the run has trials of several settings.
	Setting *Setting `json:"setting,omitempty"`
	// Steady restricts a pprof profile to the steady state.
	Steady bool `json:"steady,omitempty"`
}
