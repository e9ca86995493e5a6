package importer

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"github.com/google/uuid"
	"github.com/gpudyno/gpudyno/collector/internal/overlap"
	"github.com/gpudyno/gpudyno/schemas"
)

// GPU logs and tuners' result files grow, and users import them repeatedly, under any name. Each import must add only
// the rows that are not stored yet. This file has the logic that those formats share, and calls any such file a log.
// The comparison of rows is in smi_match.go and trials_match.go.

// incrementalState is the part of a fileImport that only incremental formats use.
type incrementalState struct {
	// earlierFiles are the files that the same call of Import has already read. Their rows are not stored yet.
	earlierFiles []*fileImport
	// pending describes this file to the later files of the same call.
	pending *knownLog
	// processSpans does the same for a log of processes.
	processSpans processSpans
	// otherHosts has a File for each additional host in a log of several hosts. Import reads them next.
	otherHosts []File
	// earlierRuns becomes Result.EarlierRuns.
	earlierRuns []string
}

// knownLog is a log that a new file may overlap. It is either stored in the hub, or pending: an earlier file of the
// same call of Import is about to store it.
type knownLog struct {
	id string
	// imports lists the log's imports, oldest first. The Run of a pending import may be empty, because Import chooses a
	// default label only after it has read all files.
	imports []schemas.StoredLog
	// rows or trials is set only for a pending log.
	rows   []overlap.Row
	trials []schemas.LoggedTrial
}

func (l *knownLog) latest() *schemas.StoredLog { return &l.imports[len(l.imports)-1] }

// knownLogs lists the stored and pending logs of the file's format. Logs in the run that the user named come first.
func (imp *fileImport) knownLogs(ctx context.Context) (logs []*knownLog, err error) {
	imports, err := imp.hub.StoredLogs(ctx, imp.sourceRow.Kind)
	if err != nil {
		return nil, err
	}
	byID := map[string]*knownLog{}
	for _, entry := range imports {
		if byID[entry.Log] == nil {
			byID[entry.Log] = &knownLog{id: entry.Log}
			logs = append(logs, byID[entry.Log])
		}
		byID[entry.Log].imports = append(byID[entry.Log].imports, entry)
	}
	var named, others []*knownLog
	for _, l := range logs {
		if imp.isInNamedRun(l) {
			named = append(named, l)
		} else {
			others = append(others, l)
		}
	}
	logs = slices.Concat(named, others)
	for _, file := range imp.earlierFiles {
		if file.pending != nil && file.sourceRow.Kind == imp.sourceRow.Kind {
			logs = append(logs, file.pending)
		}
	}
	return logs, nil
}

// isInNamedRun reports whether a log has rows in the run that the user named. A pending GPU log always does.
func (imp *fileImport) isInNamedRun(l *knownLog) bool {
	return l.rows != nil || slices.ContainsFunc(l.imports, func(entry schemas.StoredLog) bool { return entry.Run == imp.options.Run })
}

// areDifferentHosts reports whether two hosts are both known and differ. Their logs are never compared, because two
// idle hosts can log identical rows.
func areDifferentHosts(a, b string) bool { return a != "" && b != "" && !strings.EqualFold(a, b) }

func hashOf(parts ...string) string {
	return fmt.Sprintf("%x", sha256.Sum256([]byte(strings.Join(parts, "\n"))))
}

// storedRows says which rows of a file other imports have already stored.
type storedRows struct {
	// isStored has an entry for each row, in the file's order. count is the number of true entries.
	isStored []bool
	count    int
	// logs are the logs that hold those rows. The file is treated as a continuation of the first.
	logs []*knownLog
}

// add marks rows as stored in a log, and reports whether any of them was not marked before. Only then is the log added
// to logs.
func (p *storedRows) add(l *knownLog, rows []int) bool {
	before := p.count
	for _, row := range rows {
		if !p.isStored[row] {
			p.isStored[row] = true
			p.count++
		}
	}
	if p.count > before {
		p.logs = append(p.logs, l)
	}
	return p.count > before
}

// String lists the indexes at which each stretch of stored rows starts and ends. Stored content hashes depend on it.
func (p *storedRows) String() string {
	var edges []int
	for i, isStored := range p.isStored {
		if isStored != (len(edges)%2 == 1) {
			edges = append(edges, i)
		}
	}
	return fmt.Sprint(edges)
}

func (p *storedRows) allStored() bool { return p.count == len(p.isStored) }

// continuationMetadata returns the metadata for a file that continues the given logs. If there are none, the file
// starts a new log with a new id.
func continuationMetadata(logs []*knownLog) (metadata schemas.LogMetadata, err error) {
	if len(logs) == 0 {
		id, err := uuid.NewV7()
		return schemas.LogMetadata{Log: id.String()}, err
	}
	var parts []string
	for _, l := range logs {
		parts = append(parts, l.id)
		for _, entry := range l.imports {
			if entry.Metadata != nil {
				parts = append(parts, entry.Metadata.Parts...)
			}
		}
	}
	slices.Sort(parts)
	if parts = slices.Compact(parts); len(parts) > 1 {
		metadata.Parts = parts
	}
	metadata.Log = logs[0].id
	return metadata, nil
}

// joinStoredLog sets the source's run, host and content hash according to the log that the file continues, and tells
// the user where the shared rows are stored. contentHash covers all the file's rows. rowsName is what messages call
// them, such as "trials".
func (imp *fileImport) joinStoredLog(shared storedRows, contentHash string, metadata schemas.LogMetadata, addsNothing bool, rowsName string) error {
	text, err := json.Marshal(metadata)
	imp.sourceRow.Metadata, imp.sourceRow.ContentHash, imp.sourceRow.ContentRows = schemas.JSON(text), contentHash, schemas.Some(int64(len(shared.isStored)))
	if shared.logs == nil {
		return err
	}
	target := shared.logs[0].latest()
	if at := slices.IndexFunc(shared.logs[0].imports, func(entry schemas.StoredLog) bool { return entry.Run == imp.options.Run }); at >= 0 {
		target = &shared.logs[0].imports[at]
	}
	// The hub treats a source as a duplicate if the run already has its content hash. This import stores only some of
	// the file's rows, so its hash must differ from the hash of the whole file.
	imp.sourceRow.Run, imp.sourceRow.ContentHash = cmp.Or(imp.options.Run, target.Run), hashOf(contentHash, shared.String())
	if imp.sourceRow.Host = cmp.Or(imp.sourceRow.Host, target.Host); addsNothing {
		imp.sourceRow.Run, imp.sourceRow.ContentHash, imp.notes = target.Run, target.ContentHash, nil
	}
	imp.warnIf(addsNothing && imp.options.Host != "" && target.Host == "", "its first import named no host, so --host has no effect on the stored rows; to change that, delete the run first")
	if shared.count > 0 {
		imp.reportStoredRows(shared, rowsName)
	}
	return err
}

func (imp *fileImport) reportStoredRows(shared storedRows, rowsName string) {
	var places []string
	for _, l := range shared.logs {
		for _, entry := range l.imports {
			place := "run " + entry.Run
			if entry.Run == "" {
				place = entry.Path
			}
			if slices.Contains(places, place) {
				continue
			}
			if places = append(places, place); entry.Run != "" && entry.Run != imp.sourceRow.Run {
				imp.earlierRuns = append(imp.earlierRuns, entry.Run)
			}
		}
	}
	const maxNamed = 3
	where := strings.Join(places[:min(len(places), maxNamed)], " and ")
	if len(places) > maxNamed {
		where += fmt.Sprintf(" and %d more", len(places)-maxNamed)
	}
	message := fmt.Sprintf("%d of its %d %s are stored already, in %s; only the others are added", shared.count, len(shared.isStored), rowsName, where)
	if shared.allStored() {
		message = fmt.Sprintf("its %s are all stored already, in %s", rowsName, where)
	}
	// If some rows are outside the run that the user named, that is unexpected, and so deserves a warning.
	if imp.options.Run != "" && (imp.sourceRow.Run != imp.options.Run || imp.earlierRuns != nil) {
		imp.warnings = append(imp.warnings, message)
	} else {
		imp.notes = append(imp.notes, message)
	}
}

// setPending records what the later files of the same call need to know about this file. Call joinStoredLog first.
func (imp *fileImport) setPending(metadata schemas.LogMetadata) *knownLog {
	imp.pending = &knownLog{id: metadata.Log, imports: []schemas.StoredLog{{
		Run: cmp.Or(imp.sourceRow.Run, imp.options.Run), ContentHash: imp.sourceRow.ContentHash, Log: metadata.Log, Host: cmp.Or(imp.options.Host, imp.sourceRow.Host), Path: imp.Path,
		Metadata: &metadata, First: metadata.First, Last: metadata.Last,
	}}}
	return imp.pending
}
