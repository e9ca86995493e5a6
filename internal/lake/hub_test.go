package lake

import (
	"archive/tar"
	"bytes"
	"database/sql"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/google/uuid"
	"github.com/gpudyno/gpudyno/ingest"
	"github.com/gpudyno/gpudyno/internal/direct"
	"github.com/gpudyno/gpudyno/schemas"
	"github.com/hamba/avro/v2/ocf"
)

// testHub is a real pipeline whose rounds the test runs itself.
type testHub struct {
	*testStore
	*ingest.Pipeline
	lake   *Lake
	ingest ingest.Options
	agent  *testSource
	// seconds counts the agent's samples.
	seconds int
}

func (s *testStore) startHub(options ingest.Options) *testHub {
	s.Helper()
	if options.Dir == "" {
		options.Dir = s.TempDir()
	}
	if options.Retention == nil {
		options.Retention = &ingest.Retention{}
	}
	h := &testHub{testStore: s, ingest: options}
	h.open()
	s.Cleanup(func() { must(s, h.Close()) })
	return h
}

func (h *testHub) open() {
	h.Helper()
	var err error
	h.Pipeline, err = ingest.Open(h.Context(), h.ingest)
	must(h, err)
	h.lake, err = Open(h.options)
	must(h, err)
	h.lake.now = h.now
	h.lake.attach(h.Pipeline)
}

func (h *testHub) restart() {
	h.Helper()
	must(h, h.Close())
	h.open()
}

func (h *testHub) copy() {
	h.Helper()
	must(h, h.lake.copyOnce(h.Context()))
}

// copyAround runs a round whose first upload hangs until meanwhile returns.
func (h *testHub) copyAround(meanwhile func()) {
	h.Helper()
	must(h, h.tryCopyAround(meanwhile))
}

func (h *testHub) tryCopyAround(meanwhile func()) error {
	h.Helper()
	hanging, release, ended := make(chan struct{}), make(chan struct{}), make(chan error, 1)
	h.setIntercept(func(_ http.ResponseWriter, r *http.Request) bool {
		if isUpload(r) {
			h.setIntercept(nil)
			close(hanging)
			<-release
		}
		return false
	})
	go func() { ended <- h.lake.copyOnce(h.Context()) }()
	select {
	case <-hanging:
	case err := <-ended:
		h.Fatalf("the round uploaded nothing: %v", err)
	}
	func() {
		defer close(release)
		meanwhile()
	}()
	return <-ended
}

// archive moves all rows to the archive, as every backup does.
func (h *testHub) archive() (backupTar io.Reader) {
	h.Helper()
	backup, err := h.OpenBackup(h.Context())
	must(h, err)
	defer backup.Close()
	var packed bytes.Buffer
	must(h, backup.Write(&packed))
	return &packed
}

func (s *testStore) unpack(from io.Reader) string {
	dir := s.TempDir()
	for packed := tar.NewReader(from); ; {
		header, err := packed.Next()
		if errors.Is(err, io.EOF) {
			return dir
		}
		if must(s, err); header.Typeflag == tar.TypeReg {
			content, err := io.ReadAll(packed)
			path := filepath.Join(dir, header.Name)
			must(s, errors.Join(err, os.MkdirAll(filepath.Dir(path), 0o700), os.WriteFile(path, content, 0o600)))
		}
	}
}

type testSource struct {
	hub     *testHub
	id      uuid.UUID
	batches int64
}

func (h *testHub) newSource() *testSource { return &testSource{hub: h, id: uuid.Must(uuid.NewV7())} }

func send[T schemas.Event](s *testSource, rows ...T) {
	s.hub.Helper()
	s.batches++
	message, err := schemas.Encode(s.id, s.batches, rows)
	must(s.hub, err)
	must(s.hub, s.hub.PublishFor(s.hub.Context(), schemas.TableOf[T](), "", message))
}

func (s *testSource) finish(kind, run, rowCounts string) {
	send(s, schemas.Source{
		TS: time.Now(), State: schemas.SourceClosed, Kind: kind, Batches: s.batches + 1, Run: run, ContentHash: run, Host: "node1", TimeBaseNS: 1e18, RowCounts: schemas.JSON(rowCounts),
	})
}

func noon() time.Time { return time.Date(2026, 3, 1, 12, 0, 0, 0, time.UTC) }

// sample sends the agent's next 90 seconds.
func (h *testHub) sample() {
	if h.agent == nil {
		h.agent = h.newSource()
		send(h.agent, schemas.Source{TS: time.Now(), State: schemas.SourceOpen, Kind: "agent", Host: "node1", Batches: 1})
		send(h.agent, schemas.Device{UUID: "GPU-a", Name: "NVIDIA H100"})
	}
	samples := make([]schemas.GPUSample, 90)
	for i := range samples {
		h.seconds++
		samples[i] = schemas.GPUSample{TS: noon().Add(time.Duration(h.seconds) * time.Second), UUID: "GPU-a", UtilPct: schemas.Some(float64(h.seconds % 100)), PowerW: schemas.Some(300.5)}
	}
	send(h.agent, samples...)
	send(h.agent, schemas.GPUProcess{TS: samples[0].TS, UUID: "GPU-a", PID: 7, User: "ann", SlurmJob: "1"})
}

// beginTrace sends an import up to its closing event.
func (h *testHub) beginTrace() *testSource {
	s := h.newSource()
	send(s, schemas.GPUOp{Kind: schemas.OpKernel, Name: "it's", StartNS: 1, EndNS: 5, TimedBy: "profiler"}, schemas.GPUOp{Kind: schemas.OpKernel, Name: "k", StartNS: 6, EndNS: 9, TimedBy: "profiler"})
	send(s, schemas.HostOp{Kind: schemas.HostAPI, Name: "call", StartNS: 5, EndNS: 9, InputDims: `[[1, 2]]`})
	return s
}

func (h *testHub) trace(run string) {
	h.beginTrace().finish("test", run, `{"gpu_ops": 2, "host_ops": 1}`)
}

// fill sends rows of most tables.
func (h *testHub) fill() {
	h.sample()
	h.trace("training")
	var trial schemas.Trial
	trial.TS, trial.Status, trial.Method, trial.Kernel, trial.ProblemSize, trial.SamplesMS = noon(), "ok", "events", "k", []int64{64, 32}, []float64{1.5, 2}
	send(h.agent, trial)
	send(h.agent, schemas.Alert{ID: "1", Rule: "xid", Case: schemas.Case{Subject: "GPU-a", Priority: schemas.PriorityHigh}, Opened: noon()})
	slurm := h.newSource()
	end := noon().Add(time.Minute)
	send(slurm, schemas.JobRecord{TS: end, JobID: "1", RawJobID: "1", User: "ann", State: "COMPLETED", Start: noon(), End: end, Nodes: "node1", GPUs: schemas.Some[int32](1)})
	slurm.finish("sacct", "jobs", `{"job_records": 1}`)
}

func (h *testHub) deleteRun(run string) {
	h.Helper()
	send(h.newSource(), schemas.Deletion{TS: time.Now(), RunID: h.value("SELECT run_id FROM runs WHERE run = " + direct.Quote(run))})
}

func (h *testHub) value(query string) string {
	h.Helper()
	must(h, h.Sync(h.Context()))
	var text sql.NullString
	must(h, h.DB().QueryRowContext(h.Context(), "SELECT ("+query+")::VARCHAR").Scan(&text))
	return text.String
}

func decodeAvro(h *testHub, url string) (records []map[string]any) {
	h.Helper()
	decoder, err := ocf.NewDecoder(bytes.NewReader(h.get(url)))
	must(h, err)
	for decoder.HasNext() {
		var record map[string]any
		must(h, decoder.Decode(&record))
		records = append(records, record)
	}
	must(h, decoder.Error())
	return records
}

func (h *testHub) load(name string) Table {
	h.Helper()
	table, err := h.lake.Table(h.Context(), name)
	must(h, err)
	return table
}

// download follows a table's metadata to its files as an engine would, and returns a SQL relation of their rows. That
// is empty if there are no files.
func (h *testHub) download(table Table) (relation string, files int) {
	h.Helper()
	var metadata struct {
		Snapshots []struct {
			List string `json:"manifest-list"`
		}
	}
	must(h, json.Unmarshal(h.get(table.MetadataLocation), &metadata))
	var paths []string
	for _, manifest := range decodeAvro(h, metadata.Snapshots[0].List) {
		for _, entry := range decodeAvro(h, manifest["manifest_path"].(string)) {
			file := entry["data_file"].(map[string]any)
			content, path := h.get(file["file_path"].(string)), filepath.Join(h.ScratchDir(), uuid.NewString())
			if file["file_size_in_bytes"] != int64(len(content)) {
				h.Errorf("%v describes a file of %d bytes", file, len(content))
			}
			must(h, os.WriteFile(path, content, 0o600))
			paths = append(paths, direct.Quote(path))
		}
	}
	if paths == nil {
		return "", 0
	}
	return "read_parquet([" + strings.Join(paths, ", ") + "], union_by_name = true)", len(paths)
}

// inLake evaluates an aggregate over a table of all sites.
func (h *testHub) inLake(name, aggregate string) string {
	h.Helper()
	relation, files := h.download(h.load(name))
	if files == 0 {
		return "no files"
	}
	return h.value("SELECT " + aggregate + " FROM " + relation)
}

func (h *testHub) expectInLake(name, aggregate, want string) {
	h.Helper()
	if got := h.inLake(name, aggregate); got != want {
		h.Errorf("%s of %s is %s, want %s", aggregate, name, got, want)
	}
}

// expectCopied compares every cell of the site's rows in the lake with the hub's own views.
func (h *testHub) expectCopied() {
	h.Helper()
	for _, name := range strings.Fields(`gpu_ops host_ops memory_events stack_samples stack_frames gpu_samples gpu_processes sample_minutes process_minutes
		sample_hours devices gpu_events findings trials benchmarks fusions jobs job_gpus`) {
		own := "SELECT COLUMNS(lambda c: c <> 'archived')::VARCHAR FROM " + name
		difference := own
		if relation, files := h.download(h.load(name)); files > 0 {
			copied := fmt.Sprintf("(%s LIMIT 0) UNION ALL BY NAME SELECT COLUMNS(* EXCLUDE (site))::VARCHAR FROM %s WHERE site = %s", own, relation, direct.Quote(h.lake.site))
			difference = fmt.Sprintf("((%s) EXCEPT ALL (%s)) UNION ALL ((%[2]s) EXCEPT ALL (%[1]s))", own, copied)
		}
		if rows := h.value("SELECT list(d) FROM (" + difference + ") AS d"); rows != "" {
			h.Errorf("%s differs in %.600s", name, rows)
		}
	}
}
