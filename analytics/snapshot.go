package analytics

import (
	"context"
	"database/sql"
	"encoding/json"
	"errors"
	"fmt"
	"strings"

	"github.com/gpudyno/gpudyno/analytics/internal/gputime"
	"github.com/gpudyno/gpudyno/internal/direct"
	"github.com/gpudyno/gpudyno/schemas"
)

// snapshot runs SQL files in one transaction, so that all of them see the same state of the tables.
// A file that others read runs once, into a temporary table that lasts until the snapshot is closed.
// A snapshot is not safe for concurrent use.
type snapshot struct {
	conn   *sql.Conn
	tx     *sql.Tx
	params parameters
	// shownParams replaces some params in the query that a finding shows.
	shownParams parameters
	thresholds  map[string]float64
	// materialized holds the names of the temporary tables.
	materialized map[string]bool
	// amounts holds the values that an "Only with" condition can test: the row count of each temporary
	// table, the percentage of the span that each cause takes, and the amounts named below.
	amounts map[string]float64
	// later maps a selected run to the newest run that reused its name. It becomes Report.Later.
	later map[string]string
	// window is nil unless the scope has a time window.
	window *gputime.Range
	// timeline is set once it has been loaded, and computed holds the computedParameters that are bound.
	timeline *loadedTimeline
	computed map[string]bool
	// steadySteps has the inferred steps if the window was fitted to them.
	steadySteps map[hostProcess][]hostStep
	// devices and code are set by loadDevices and loadCode.
	devices []deviceRow
	code    *codeMap
	// opGroups has the ops of each group in $fusion_groups, once the fusion planner has run, and then those of recognized.
	opGroups [][]int32
	// recognized is set by recognizeKernels.
	recognized []recognizedGroup
	// large is set if the timeline is so large that its queries take much longer to run than to plan.
	large bool
	// keepJoinOrder, if not nil, spares DuckDB the search for a better order of joins than the one that our SQL has.
	keepJoinOrder func()
	// askedFixes are the rules whose fixes the request asks to price together, or nil.
	askedFixes []string
	// wantsCombinations is ReportRequest.Combinations.
	wantsCombinations bool
	// predicted is set once the timeline's fixes are priced.
	predicted *prediction
}

// These keys of snapshot.amounts describe the scope.
const (
	amountFleet           = "fleet"            // 1 if the scope is a time window of the whole fleet
	amountRuns            = "runs"             // the number of selected runs
	amountSampledRuns     = "sampled runs"     // the number of selected runs that can have samples
	amountMemoryRuns      = "memory runs"      // the number of selected runs that have memory events
	amountCollectiveGPUs  = "collective GPUs"  // the number of GPUs on which a collective ran
	amountUntracedSamples = "untraced samples" // the rows of sample_counts, unless a timeline covers the same time
	amountFusionGroups    = "fusion groups"    // the number of groups that the fusion planner found
)

// takeSnapshot starts a transaction. The caller must close the snapshot.
func takeSnapshot(ctx context.Context, db *sql.DB) (*snapshot, error) {
	conn, err := db.Conn(ctx)
	if err != nil {
		return nil, err
	}
	// A cancelled BEGIN may still take effect, and the connection would then return to the pool inside a transaction.
	tx, err := conn.BeginTx(context.WithoutCancel(ctx), nil)
	if err != nil {
		return nil, errors.Join(err, conn.Close())
	}
	return newSnapshot(conn, tx, builtInThresholds()), nil
}

func newSnapshot(conn *sql.Conn, tx *sql.Tx, thresholds map[string]float64) *snapshot {
	params := parameters{}
	params.setNull("from_ns", "to_ns", "since_ns", "until_ns", "rollup_cutoff_ns", "host", "device", "requested_gpu")
	params.setNull("job_id", "job_user", "job_account", "job_partition", "job_state", "max_jobs", "job_gpu_uuids", "jobs_from_ns", "jobs_to_ns")
	params.setText("selected_jobs", "[]")
	params.setText("fusion_groups", "[]")
	params.setText("recognized_kernels", "[]")
	params.setText("slowdown", "[]")
	params.setText("collective_kernels", schemas.CollectiveKernelPattern)
	params.setText("generated_kernels", schemas.GeneratedKernelPattern)
	params.setInteger("running", 0)
	params.setInteger("all_operators", 0)
	params.setInteger("needs_ops", 0)
	params.setInteger("min_rollup_window_ns", rollupWindowOfReports.Nanoseconds())
	params.setInteger("min_fresh_ns", minFreshAge.Nanoseconds())
	for name, value := range thresholds {
		params.setNumber(name, value)
	}
	return &snapshot{
		conn: conn, tx: tx, params: params, shownParams: parameters{}, thresholds: thresholds,
		materialized: map[string]bool{}, computed: map[string]bool{}, amounts: map[string]float64{}, later: map[string]string{},
	}
}

// close may be called more than once.
func (s *snapshot) close() {
	_ = s.tx.Rollback() // only temporary tables were written
	_ = s.conn.Close()
}

// scan runs one of our own queries with the snapshot's parameters, as direct.Scan does.
func (s *snapshot) scan(ctx context.Context, query string, use func() error, cells ...any) error {
	if err := s.bindComputed(ctx, query); err != nil {
		return err
	}
	scan := direct.Scan
	if s.large {
		scan = direct.ScanLong
	}
	return scan(ctx, s.conn, s.params.inline(query), use, cells...)
}

// shouldRun evaluates a header line such as "Only with: faults" or "Only with: copy + communication >= $min_saving_pct".
// The terms are keys of s.amounts. Their sum must be positive, and reach the threshold if the line names one.
// Skipping a query that cannot find anything saves planning it, which takes longer than running most queries.
// A line such as "Not with: vllm" skips the query if that amount is positive. It too may add several.
func (s *snapshot) shouldRun(f sqlFile) bool {
	sum := func(terms string) (total float64) {
		for term := range strings.SplitSeq(terms, " + ") {
			total += s.amounts[term]
		}
		return total
	}
	if unless := f.section("Not with"); unless != nil && sum(unless[0]) > 0 {
		return false
	}
	condition := f.section("Only with")
	if condition == nil {
		return true
	}
	terms, threshold, _ := strings.Cut(condition[0], " >= $")
	total := sum(terms)
	return total > 0 && roundPct(total) >= s.thresholds[threshold]
}

// queryRows runs the file NAME.sql and decodes each row into a T, matching columns to JSON field names.
// A query that is skipped gives an empty slice, not nil.
func queryRows[T any](ctx context.Context, s *snapshot, name string) ([]T, error) {
	return rowsOf[T](ctx, s, loadSQL(name))
}

// rowsOf is queryRows for a file that has been loaded.
func rowsOf[T any](ctx context.Context, s *snapshot, f sqlFile) ([]T, error) {
	name := f.name
	if !s.shouldRun(f) {
		return []T{}, nil
	}
	if err := s.materialize(ctx, f.reads...); err != nil {
		return nil, err
	}
	query := f.body
	if s.materialized[name] {
		query = "FROM " + name
	}
	result := jsonRows[T]{}
	var text string
	if err := s.scan(ctx, asJSON(query), func() error { return result.add(text) }, &text); err != nil {
		return nil, fmt.Errorf("%s.sql: %w", name, err)
	}
	return result, nil
}

// queryInto stores the result of queryRows in *rows and its error in *err. It does nothing if *err
// is set already, so that a series of calls needs only one error check.
func queryInto[T any](ctx context.Context, s *snapshot, name string, rows *[]T, err *error) {
	if *err == nil {
		*rows, *err = queryRows[T](ctx, s, name)
	}
}

// queryFile runs the file NAME.sql in a snapshot of its own. If bind is not nil, it sets the parameters first.
func queryFile[T any](ctx context.Context, db *sql.DB, name string, bind func(parameters)) ([]T, error) {
	s, err := takeSnapshot(ctx, db)
	if err != nil {
		return nil, err
	}
	defer s.close()
	if bind != nil {
		bind(s.params)
	}
	return queryRows[T](ctx, s, name)
}

// onlyRow unwraps the result of a query that always returns exactly one row.
func onlyRow[T any](rows []T, err error) (row T, _ error) {
	if err != nil {
		return row, err
	}
	return rows[0], nil
}

// asJSON has DuckDB write each row of a query as a JSON object.
func asJSON(query string) string {
	return "SELECT to_json(whole_row)::VARCHAR FROM (\n" + query + "\n) AS whole_row"
}

// jsonRows collects the rows of a query that asJSON has wrapped.
type jsonRows[T any] []T

func (r *jsonRows[T]) add(text string) error {
	var row T
	err := json.Unmarshal([]byte(strictJSON(text)), &row)
	*r = append(*r, row)
	return err
}

// decodeRows is like queryRows for a query that is not one of our files, and so goes through the driver.
func decodeRows[T any](ctx context.Context, s *snapshot, query string, arguments ...any) ([]T, error) {
	rows, err := s.tx.QueryContext(ctx, asJSON(query), arguments...)
	if err != nil {
		return nil, err
	}
	defer rows.Close()
	result := jsonRows[T]{}
	for rows.Next() {
		var text string
		if err := rows.Scan(&text); err != nil {
			return nil, err
		}
		if err := result.add(text); err != nil {
			return nil, err
		}
	}
	return result, rows.Err()
}

// untypedRow is a row of a rule or a chart, whose columns the Go code does not know. A NULL is the empty string.
type untypedRow map[string]schemas.JSON
