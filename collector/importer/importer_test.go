package importer

import (
	"bytes"
	"compress/gzip"
	"errors"
	"io"
	"strings"
	"testing"
	"testing/iotest"

	"github.com/gpudyno/gpudyno/internal/hubtest"
	"github.com/gpudyno/gpudyno/internal/recordings"
	"github.com/gpudyno/gpudyno/schemas"
)

func recording(t *testing.T, name string) (packed, plain []byte) {
	t.Helper()
	packed, err := recordings.Files.ReadFile(name)
	hubtest.Must(t, err)
	reader, err := gzip.NewReader(bytes.NewReader(packed))
	hubtest.Must(t, err)
	plain, err = io.ReadAll(reader)
	hubtest.Must(t, err)
	return packed, plain
}

func TestIdentityIsTheDecompressedContent(t *testing.T) {
	c := hubtest.Open(t)
	packed, plain := recording(t, recordings.InputStall)
	windows := append([]byte("\xef\xbb\xbf"), bytes.ReplaceAll(plain, []byte("\n"), []byte("\r\n"))...)
	for i, file := range []struct {
		path    string
		content []byte
		status  schemas.SourceStatus
	}{{"a/t.json.gz", packed, "stored"}, {"b/t.json", plain, "duplicate"}, {"c/t.json", windows, "stored"}} {
		result, err := Import(t.Context(), c, bytes.NewReader(file.content), Options{Path: file.path})
		if err != nil || result.Status != file.status || len(result.Warnings) > 0 || result.RowCounts["gpu_ops"] != 192 {
			t.Errorf("file %d: %+v, error %v", i, result, err)
		}
	}
	hubtest.Expect(t, c, "SELECT count(*), count(launch_start_ns), max(end_ns) - min(start_ns), year(make_timestamp_ns(min(start_ns))) FROM gpu_ops GROUP BY run",
		"192 192 53194373 2026; 192 192 53194373 2026")
}

func TestFailedImportLeavesNothing(t *testing.T) {
	c := hubtest.Open(t)
	_, plain := recording(t, recordings.Training)
	// Two traces' events, so that full batches have been sent before the failure.
	events := plain[bytes.Index(plain, []byte(`"traceEvents"`))+len(`"traceEvents": `) : bytes.LastIndexByte(plain, ']')]
	failing := io.MultiReader(bytes.NewReader(events), bytes.NewReader(events[1:]), iotest.ErrReader(errors.New("disk on fire")))
	if _, err := Import(t.Context(), c, failing, Options{Path: "t.json", Run: "r"}); err == nil || !strings.Contains(err.Error(), "disk on fire") {
		t.Fatalf("got %v", err)
	}
	_, err := c.Receipt(t.Context(), [16]byte{})
	hubtest.Must(t, err)
	hubtest.Expect(t, c, "SELECT status, batches > 1, (SELECT count(*) FROM runs), (SELECT count(*) FROM raw.host_ops) FROM sources", "withdrawn true 0 0")
}

func TestGzipThatIsCutOffWarnsAndOneThatIsCorruptFails(t *testing.T) {
	c := hubtest.Open(t)
	packed, _ := recording(t, recordings.InputStall)
	result, err := Import(t.Context(), c, bytes.NewReader(packed[:len(packed)*3/4]), Options{Path: "cut.gz"})
	if err != nil || len(result.Warnings) != 1 || result.RowCounts["gpu_ops"] == 0 {
		t.Errorf("cut off: %+v, error %v", result, err)
	}
	packed[len(packed)-6] ^= 1
	if _, err := Import(t.Context(), c, bytes.NewReader(packed), Options{Path: "bad.gz"}); err == nil || !strings.Contains(err.Error(), "checksum") {
		t.Errorf("corrupt: %v", err)
	}
}
