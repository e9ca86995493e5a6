// Package analytics answers questions about gpudyno's tables: it runs users' read-only SQL, finds
// bottlenecks in timelines and faults in the fleet, and looks up tuning history.
//
// The logic is in the files under sql/. The Go code binds their parameters, runs them in order of
// their dependencies, and turns the rows into reports.
//
//	sql/timeline/     where the time of a traced run went
//	sql/rules/        the timeline rules, one file for each
//	sql/fleet/        samples, events and agents
//	sql/fleet/rules/  the fleet rules, one file for each
//	sql/jobs/         how a scheduler's jobs used their GPUs
//	sql/jobs/rules/   the job rules, one file for each
//	sql/usage/        who had and used the GPUs
//	sql/tuning/       tuning history
//	sql/runs/         runs, their sources and imported logs
//	sql/charts/       the data of the hub's web pages
//
// Start with Analyze in report.go, and with sqlFile in sql_files.go for the format of the files.
package analytics

import (
	"errors"
	"fmt"
)

// ErrBadRequest matches the errors that the caller caused, such as invalid SQL or an unknown run.
var ErrBadRequest = errors.New("bad request")

// badRequest makes an error match ErrBadRequest without changing its text.
type badRequest struct{ error }

func (badRequest) Is(target error) bool { return target == ErrBadRequest }

func (b badRequest) Unwrap() error { return b.error }

func badRequestf(format string, arguments ...any) error {
	return badRequest{fmt.Errorf(format, arguments...)}
}
