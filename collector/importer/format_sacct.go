package importer

import (
	"context"
	"fmt"
	"io"
	"strings"
	"time"

	"github.com/gpudyno/gpudyno/collector/internal/sacct"
	"github.com/gpudyno/gpudyno/collector/internal/textfile"
	"github.com/gpudyno/gpudyno/schemas"
)

func isSacct(start fileStart) bool { return sacct.Recognize(start.text) }

// readSacct imports Slurm's jobs. Package sacct parses them, and the view jobs merges them with those of other files.
func readSacct(ctx context.Context, imp *fileImport, content io.Reader) error {
	file, err := sacct.Read(textfile.Decode(content), sacct.Options{Columns: imp.options.Columns, Zone: imp.zone(), Saved: imp.Modified})
	if err != nil {
		return err
	}
	records, found := batcher[schemas.JobRecord]{source: imp.source}, false
	for job := range file.Jobs() {
		found = true
		if err := records.add(ctx, &job); err != nil {
			return err
		}
	}
	imp.sourceRow.Dropped = int64(file.Dropped)
	imp.warnIf(file.Dropped > 0, fmt.Sprintf("lines dropped because they are not jobs: %d; %v", file.Dropped, file.FirstDropped))
	imp.warnIf(!found, "it has no job that has started; sacct shows only your own jobs of today, unless it is given --allusers and --starttime")
	imp.warnIf(found && !file.HasGPUs, "no job has GPUs in AllocTRES, so each counts only those that it was seen on; slurm.conf needs AccountingStorageTRES=gres/gpu")
	imp.warnIf(file.Lacks != nil, "it has no column "+strings.Join(file.Lacks, " or "))
	imp.warnIf(file.OffByAnHour > 0, fmt.Sprintf("jobs whose Elapsed differs from their times by an hour: %d; if the clocks changed, delete the run and import it with the cluster's --timezone", file.OffByAnHour))
	imp.warnIf(file.InRepeatedHour > 0, fmt.Sprintf("jobs with a time in the hour that repeats when the clocks are put back: %d; the first of the two was taken", file.InRepeatedHour))
	if file.LocalTimes {
		imp.notes = append(imp.notes, "its times were read in the zone "+imp.zone().String()+"; if the cluster has another, delete the run and import it with --timezone")
	}
	if !file.RanUntil.IsZero() {
		imp.notes = append(imp.notes, "it has no column Elapsed, so its running jobs count until it was written, at "+file.RanUntil.In(imp.zone()).Format(time.DateTime))
	}
	if file.RequestedGPUs {
		imp.notes = append(imp.notes, "it has no column AllocTRES, so each job counts the GPUs that it asked for")
	}
	if file.WithoutGPUs > 0 {
		imp.notes = append(imp.notes, fmt.Sprintf("jobs left out because they had no GPUs: %d", file.WithoutGPUs))
	}
	return records.flush(ctx)
}
