package render

import (
	"fmt"
	"io"
	"strings"
	"time"

	"github.com/gpudyno/gpudyno/internal/units"
	"github.com/gpudyno/gpudyno/schemas"
)

// Status writes the state of a hub's storage. As CSV it lists the tables.
func Status(out io.Writer, format Format, status schemas.HubStatus) error {
	return Print(out, format, status, status.Tables, func(p *Page) {
		p.statusHeadline(status)
		if status.Losses != nil {
			p.losses(*status.Losses, status.MissingFiles)
		}
		p.disk(status.Disk)
		if status.Lake != nil {
			p.lake(*status.Lake)
		}
		p.streams(status.Streams)
		p.storedTables(status.Tables)
		p.replicas(status.Replicas)
	})
}

func (p *Page) statusHeadline(status schemas.HubStatus) {
	headline := "Site " + status.Site + ": working."
	if status.Problem != "" || status.Lake != nil && status.Lake.Problem != "" {
		headline = "Site " + status.Site + ": needs attention."
	}
	if status.Recoveries > 0 {
		headline += fmt.Sprintf(" Restarts of ingest after a failure, since the hub started: %d.", status.Recoveries)
	}
	p.Line(headline)
}

// losses adds a line for each kind of loss that has happened, with the query that shows its details if there is one.
func (p *Page) losses(losses schemas.Losses, missingFiles []string) {
	if len(missingFiles) > 0 {
		p.Line(fmt.Sprintf("Archive files that are missing or damaged: %d. See: gpudyno status --format json", len(missingFiles)))
	} else if losses == (schemas.Losses{}) {
		p.Line("Nothing was lost.")
	}
	for _, loss := range []struct {
		count        int64
		label, query string
	}{
		{losses.DroppedEvents, "Events that collectors dropped", "SELECT host, kind, run, dropped FROM sources WHERE dropped > 0"},
		{losses.MissingBatches, "Batches that collectors made and that have not arrived", ""},
		{losses.RejectedMessages, "Rejected messages, kept for `gpudyno replay`", "FROM rejected_messages"},
		{losses.DiscardedMessages, "Rejected messages that there was no room to keep", ""},
		{losses.Gaps, "Gaps in the log or the archive", "FROM log_gaps"},
		{losses.LostMessages, "Messages known to be lost in those gaps", ""},
	} {
		if loss.count <= 0 {
			continue
		}
		line := fmt.Sprintf("%s: %d.", loss.label, loss.count)
		if loss.query != "" {
			line += " See: gpudyno sql '" + loss.query + "'"
		}
		p.Line(line)
	}
}

func (p *Page) disk(d schemas.DiskStatus) {
	text := fmt.Sprintf("The data folder holds %s (database %s, log %s, archive %s), and its disk has %s free. ",
		byteCount(d.DatabaseBytes+d.LogBytes+d.ArchiveBytes), byteCount(d.DatabaseBytes), byteCount(d.LogBytes), byteCount(d.ArchiveBytes), byteCount(d.FreeBytes))
	if d.LimitBytes.Valid {
		text += "The folder's limit is " + Bytes(d.LimitBytes) + ". "
	} else {
		text += "No hub serves it, so no rows expire; the retention below is what `gpudyno serve` would apply by default. "
	}
	if d.DaysUntilFull.Valid {
		text += "Days until full, at the present rate: about " + units.Figure(d.DaysUntilFull.V) + "."
	} else {
		text += "Days until full: too many, or too little data, to estimate."
	}
	p.Paragraph("", text)
}

func (p *Page) lake(l schemas.LakeStatus) {
	text := fmt.Sprintf("Lake %s, site %s: ", l.URL, l.Site)
	if l.LagS.Valid {
		text += fmt.Sprintf("%s behind, with %s in %s files.", units.Span(l.LagS.V), byteCount(l.Bytes), Count(l.Files))
	} else {
		text += "no copy is known yet."
	}
	if l.WaitingFiles > 0 {
		text += " Files still to upload: " + Count(l.WaitingFiles) + "."
	}
	if l.OtherWriter != "" {
		text += " Another hub of the site writes it, on " + l.OtherWriter + "."
	}
	p.Paragraph("", text)
}

func (p *Page) streams(streams []schemas.StreamStatus) {
	rows := [][]string{{"LOG STREAM", "REPLICAS", "MESSAGES", "NOT YET IN TABLES", "SIZE", "LIMIT"}}
	for _, stream := range streams {
		waiting := Missing
		if stream.Waiting.Valid {
			waiting = Count(stream.Waiting.V)
		}
		rows = append(rows, []string{stream.Name, Count(stream.Replicas), Count(stream.Messages), waiting, byteCount(stream.Bytes), Bytes(stream.LimitBytes)})
	}
	p.Section("lrrrrr", rows)
}

func (p *Page) storedTables(tables []schemas.TableStatus) {
	rows := [][]string{{"TABLE", "RECENT ROWS", "ARCHIVED ROWS", "ARCHIVE SIZE", "OLDEST ROW", "RETENTION"}}
	for _, t := range tables {
		oldest := Missing
		if t.Oldest != nil {
			oldest = t.Oldest.Local().Format(minuteLayout)
		}
		rows = append(rows, []string{t.Name, Count(t.RecentRows), Count(t.ArchivedRows), byteCount(t.ArchivedBytes), oldest, retention(t)})
	}
	p.Section("lrrrll", rows)
}

func (p *Page) replicas(replicas []schemas.Replica) {
	rows := [][]string{{"OTHER HUB", "ID", "SILENT FOR", "MESSAGES KEPT FOR IT"}}
	for _, r := range replicas {
		rows = append(rows, []string{r.Host, r.ID, units.Span(r.SilentS), Count(r.HeldMessages)})
	}
	p.Section("llrr", rows)
}

// retention gives a table's limits of age and size. Where the agents' rows and the runs' rows have different ages, it gives both.
func retention(t schemas.TableStatus) string {
	age := func(ns schemas.Opt[int64]) string {
		if !ns.Valid {
			return "forever"
		}
		return units.Days(time.Duration(ns.V))
	}
	// "forever" would mislead beside a limit of size, so it is left out there.
	var limits []string
	switch {
	case t.KeepNS != t.KeepRunsNS && !t.KeepRunsNS.Valid && t.KeepBytes.Valid:
		limits = append(limits, "agents "+age(t.KeepNS))
	case t.KeepNS != t.KeepRunsNS:
		limits = append(limits, "agents "+age(t.KeepNS), "runs "+age(t.KeepRunsNS))
	case t.KeepNS.Valid || !t.KeepBytes.Valid:
		limits = append(limits, age(t.KeepNS))
	}
	if t.KeepBytes.Valid {
		limits = append(limits, Bytes(t.KeepBytes))
	}
	return strings.Join(limits, ", ")
}

func byteCount(n int64) string { return units.Bytes(float64(n)) }
