package hub

import (
	"net/http"

	"github.com/gpudyno/gpudyno/schemas"
	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promhttp"
)

// metrics serves the hub's status to Prometheus, along with the process's CPU and memory use.
func (a api) metrics(w http.ResponseWriter, r *http.Request) {
	registry := prometheus.NewRegistry()
	registry.MustRegister(statusCollector(a.hubStatus(r.Context())), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	promhttp.HandlerFor(registry, promhttp.HandlerOpts{}).ServeHTTP(w, r)
}

// statusCollector is a prometheus.Collector of one snapshot of the status.
type statusCollector schemas.HubStatus

func (statusCollector) Describe(chan<- *prometheus.Desc) {}

func (s statusCollector) Collect(out chan<- prometheus.Metric) {
	emit := func(kind prometheus.ValueType, name, help string, value float64, labels prometheus.Labels) {
		out <- prometheus.MustNewConstMetric(prometheus.NewDesc("gpudyno_hub_"+name, help, nil, labels), kind, value)
	}
	gauge := func(name, help string, value schemas.Opt[int64], labels prometheus.Labels) {
		if value.Valid {
			emit(prometheus.GaugeValue, name, help, float64(value.V), labels)
		}
	}
	some, unhealthy := schemas.Some[int64], min(len(s.Problem), 1)
	gauge("troubled", "1 while ingest or archiving is failing, or the data folder or the log is full.", some(int64(unhealthy)), nil)
	emit(prometheus.CounterValue, "recoveries_total", "Restarts of ingest after a failure.", float64(s.Recoveries), nil)
	// The losses are gauges, not counters, because they fall when a late batch arrives, a message is replayed, or a run is deleted.
	if l := s.Losses; l != nil {
		gauge("dropped_events", "Events that collectors dropped, or could not read.", some(l.DroppedEvents), nil)
		gauge("missing_batches", "Batches that are not stored, although later batches of the same source are.", some(l.MissingBatches), nil)
		gauge("rejected_messages", "Messages that ingest rejected, and keeps for a replay.", some(l.RejectedMessages), nil)
		gauge("discarded_messages", "Rejected messages that were discarded, because too many were already kept.", some(l.DiscardedMessages), nil)
		gauge("missing_files", "Files of the archive that are missing or damaged.", some(int64(len(s.MissingFiles))), nil)
		gauge("gaps", "Times that data was found to be missing from the log or the archive.", some(l.Gaps), nil)
		gauge("lost_messages", "Messages that are known to have left the log before they were stored.", some(l.LostMessages), nil)
	}
	for _, stream := range s.Streams {
		labels := prometheus.Labels{"stream": stream.Name}
		gauge("log_bytes", "Size of a stream of the log.", some(stream.Bytes), labels)
		gauge("log_limit_bytes", "Size at which a stream rejects new messages.", stream.LimitBytes, labels)
		gauge("waiting_messages", "Messages of a stream that are not yet in the tables.", stream.Waiting, labels)
	}
	for _, table := range s.Tables {
		gauge("rows", "Rows of a table with a retention limit, in the database or in the archive.", some(table.RecentRows), prometheus.Labels{"table": table.Name, "place": "database"})
		gauge("rows", "Rows of a table with a retention limit, in the database or in the archive.", some(table.ArchivedRows), prometheus.Labels{"table": table.Name, "place": "archive"})
	}
	for part, bytes := range map[string]int64{"database": s.Disk.DatabaseBytes, "log": s.Disk.LogBytes, "archive": s.Disk.ArchiveBytes} {
		gauge("disk_bytes", "Size of the database, the log or the archive.", some(bytes), prometheus.Labels{"part": part})
	}
	gauge("disk_limit_bytes", "Size limit of the data folder.", s.Disk.LimitBytes, nil)
	gauge("disk_free_bytes", "Free space on the data folder's disk.", some(s.Disk.FreeBytes), nil)
	if days := s.Disk.DaysUntilFull; days.Valid {
		emit(prometheus.GaugeValue, "until_full_seconds", "Estimated time until the data folder reaches its limit or fills the disk.", days.V*86400, nil)
	}
	if l := s.Lake; l != nil {
		gauge("lake_troubled", "1 while copying to the lake is failing.", some(int64(min(len(l.Problem), 1))), nil)
		if l.LagS.Valid {
			emit(prometheus.GaugeValue, "lake_lag_seconds", "Age of the site's copy in the lake.", l.LagS.V, nil)
		}
	}
	for _, replica := range s.Replicas {
		emit(prometheus.GaugeValue, "replica_silent_seconds", "Time since another hub on the same streams last reported its position.", replica.SilentS, prometheus.Labels{"replica": replica.ID})
	}
}
