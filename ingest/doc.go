// Package ingest turns the event log into tables. It reads batches of events from NATS JetStream, stores each batch
// in DuckDB exactly once, and later moves the bulky rows to an archive of Parquet files. [Open] starts all of this
// for one data folder.
//
// # Terms
//
//   - A source is one imported file or one collecting process. It sends numbered batches of rows, and describes
//     itself in opening and closing events. A run is a named group of sources.
//   - The log is two JetStream streams. The bulk stream carries samples, processes and timelines, and the permanent
//     stream carries all other events. A position identifies a message in a stream. Requests of remote write wait in
//     a third stream until they have become events; see inbox.go.
//   - Telemetry is the bulk rows that agents send, which belong to no run.
//   - A move is one transaction that transfers bulk rows from the database to the archive.
//   - A checkpoint is the copy of the rest of the database that each move adds to the archive.
//   - A gap is a record that data was found missing from the log or the archive.
//
// # Exactly-once storage
//
// A collector sends each batch until JetStream acknowledges it, so the log may hold a batch twice. One DuckDB
// transaction commits the rows, the position in each stream, and the ledger of stored batch numbers. A batch whose
// number is in the ledger is skipped. Reading any part of the log again is therefore harmless. See writer.go and
// internal/store/transaction.go.
//
// # Imports are visible whole or not at all
//
// Rows are stored as they arrive, but the views show only the rows of sources that are listed in raw.shown. A live
// source, such as an agent, is listed from its opening event on. An imported file is listed only when all its
// batches, and those of the other files of the same import, are stored. See decide_outcomes.sql and show_sources.sql
// in internal/store/sql. The rows of an import that never finishes are eventually dropped; see abandon.go.
//
// # Users' own tables and views
//
// A user's table is a source with a definition and rows, and a saved view or a deletion is a source with only a
// definition. The commit that completes such a source also replaces the views in the schema own. See
// internal/store/own.go.
//
// # Archive, rollups and expiry
//
// In a serving hub, the archiver (archiver.go, schedule.go) decides when to move rows, and then trims the log up to
// the checkpoint's position. A move also stores per-minute rollups of the samples, and removes the files that have
// passed their retention limits (retention.go). The views read the database and the archive as one table. See
// internal/archive.
//
// # Recovery and migrations
//
// After any failure, the ingester ends and a new one starts from the committed positions (recover.go). The archive
// plus the rest of the log always reproduce the tables, unless a gap says otherwise. So a rebuild, a restored backup
// and a lost database all work the same way: a new database is filled from the checkpoint, and ingest continues from
// the checkpoint's positions. A database or checkpoint of an older format is migrated when it is opened
// (internal/store/migrate.go). space.go and reclaim.go deal with a folder that has run out of space.
package ingest
