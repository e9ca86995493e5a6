package store

import "strings"

// A span says from when to when a GPU was sampled, or a job was seen on a GPU. The views jobs and job_gpus need that
// for all time, and reading it from the archive's minutes would take seconds. So each move saves the spans of the rows
// that it archives, and the views add those of the rows that are still in the database.

// spansFormat is the format that added the spans.
const spansFormat = 5

// withSpans replaces $gpu_spans and $job_spans in a script with the spans of two relations.
func withSpans(sql, samples, processes string) string {
	return strings.NewReplacer(
		"$gpu_spans", "(\n"+strings.ReplaceAll(script("gpu_spans.sql"), "FROM $samples", "FROM "+samples)+")",
		"$job_spans", "(\n"+strings.ReplaceAll(script("job_spans.sql"), "FROM $processes", "FROM "+processes)+")",
	).Replace(sql)
}

// withNewSpans is withSpans for the rows that are in the database.
func withNewSpans(sql string) string {
	return withSpans(sql, "(SELECT *, ts AS first_ts, ts AS last_ts FROM raw.gpu_samples)", "raw.gpu_processes")
}

// SaveSpansSQL returns the statements that save the spans of the visible rows. A move runs them before it deletes those
// rows.
func SaveSpansSQL() string { return withNewSpans(script("save_spans.sql")) }

// archivedSpansSQL returns the statements that save the spans of an archive that was written before spansFormat.
func archivedSpansSQL() string {
	return withSpans(script("save_spans.sql"), "(FROM main.sample_minutes WHERE archived)",
		"(SELECT *, minute + unnest([INTERVAL 0 SECONDS, INTERVAL 59 SECONDS]) AS ts FROM main.process_minutes WHERE archived)")
}

// jobViews returns the definitions of the views about jobs.
func jobViews() string {
	var parts []string
	for _, name := range []string{"job_scope", "job_attempts", "job_rows", "job_gpus"} {
		parts = append(parts, "$"+name, script(name+".sql"))
	}
	return withNewSpans(strings.NewReplacer(parts...).Replace(script("jobs.sql")))
}
