package importer_test

import (
	"archive/tar"
	"archive/zip"
	"bytes"
	"compress/gzip"
	"errors"
	"strings"
	"testing"

	"github.com/gpudyno/gpudyno/collector/importer"
	"github.com/gpudyno/gpudyno/internal/hubtest"
)

func zipOf(t *testing.T, name string) string {
	var content bytes.Buffer
	archive := zip.NewWriter(&content)
	_, err := archive.Create(name)
	hubtest.Must(t, errors.Join(err, archive.Close()))
	return content.String()
}

func tarGzip(t *testing.T) string {
	var content bytes.Buffer
	packed := gzip.NewWriter(&content)
	archive := tar.NewWriter(packed)
	hubtest.Must(t, errors.Join(archive.WriteHeader(&tar.Header{Name: "rank0.json"}), archive.Close(), packed.Close()))
	return content.String()
}

const smiTable = "Wed Mar  4 10:00:00 2026\n+------+\n| NVIDIA-SMI 580.65.06   Driver Version: 580.65.06 |\n+------+\n"

func TestUnsupportedFormatIsNamedWithAdvice(t *testing.T) {
	c := hubtest.Open(t)
	sqlite := func(table string) string { return string(nsysExport(t, "ALTER TABLE StringIds RENAME TO "+table)) }
	for _, f := range []struct{ path, content, name, advice string }{
		{"f", "NVR\x00\x02", "Nsight Compute report", "nsys profile"},
		{"f", "==PROF== Connected\n\"ID\",\"Process ID\",\"Kernel Name\"\n", "Nsight Compute", "nsys profile"},
		{"f", "==PROF== Connected to process 1\n", "Nsight Compute", "nsys profile"},
		{"f.qdstrm", "\x01\x02\x00", ".qdstrm", "QdstrmImporter -i f.qdstrm"},
		{"f", "Start (ns),Duration (ns),CorrId,Name\n1,2,3,k\n", "nsys stats", "nsys export"},
		{"f", sqlite("StringTable"), "nvprof", "nsys profile"},
		{"f", "==12== Profiling result:\n", "nvprof", "nsys profile"},
		{"f", sqlite("rocpd_string"), "rocprofv3", "torch.profiler"},
		{"f", sqlite("other"), "SQLite database", "nsys export"},
		{"f", `{"rocprofiler-sdk-tool":[]}`, "rocprofv3", "torch.profiler"},
		{"f", `{"traceEvents":[{"ph":"X","name":"k","pid":"6","ts":"1","dur":"2","args":{"BeginNs":"1000"}}]}`, "rocprof", "torch.profiler"},
		{"f", "\"Index\",\"KernelName\",\"gpu-id\"\n0,\"k\",1\n", "rocprof", "torch.profiler"},
		{"f", "\"Kind\",\"Agent_Id\",\"Queue_Id\"\n", "rocprof", "torch.profiler"},
		{"f", "\x0a\xa1\xf0\x08\x12\x0e/host:metadata", "XPlane", "gpudyno run"},
		{"f", "\x0a\x04\x40\x01\x50\x01", "Perfetto", "PyTorch trace"},
		{"f", `[{"name":"mm","ph":"X","ts":1,"dur":1,"pid":"CPU functions"}]`, "legacy autograd", "torch.profiler"},
		{"f", `{"schema": "1.1.1-chakra.0.0.4", "pid": 1, "nodes": []}`, "execution trace", "torch.profiler"},
		{"f", "\x80\x04\x95\x01\x00}\x94(\x8c\x08segments", "memory snapshot", "memory_viz"},
		{"f", "\x80\x04K\x01.", "pickle", "torch.profiler"},
		{"f", "# gpu  pid  type  sm  mem  command\n# Idx  #  C/G  %  %  name\n 0  77  C  5  1  python\n", "pmon", "dmon -o DT"},
		{"f", "\n==============NVSMI LOG==============\n\nTimestamp : Wed Mar  4 10:00:00 2026\n", "nvidia-smi -q", "--query-gpu"},
		{"f", "<?xml version=\"1.0\" ?>\n<!DOCTYPE nvidia_smi_log SYSTEM \"v12.dtd\">\n<nvidia_smi_log>", "XML", "--query-gpu"},
		{"f", smiTable, "table that plain", "--query-gpu"},
		{"f", zipOf(t, "xl/workbook.xml"), "Excel", "save it as CSV"},
		{"f", "\xd0\xcf\x11\xe0\xa1\xb1\x1a\xe1", "Excel", "save it as CSV"},
		{"f", "PAR1\x15", "Parquet", "CSV"},
		{"f", zipOf(t, "rank0.json"), "zip archive", "unpack"},
		{"f", tarGzip(t), "tar archive", "unpack"},
		{"a b", "\xfd7zXZ\x00", "xz", "xz -dc 'a b' | gpudyno import -"},
		{"f", "\x28\xb5\x2f\xfd", "zstd", "zstd -dc f"},
		{"f", "BZh91AY&SY", "bzip2", "bzip2 -dc f"},
		{"f", "version https://git-lfs.github.com/spec/v1\n", "Git LFS", "git lfs pull"},
	} {
		_, err := importOne(t, c, f.path, []byte(f.content), importer.Options{})
		if err == nil {
			t.Fatalf("%s was read", f.name)
		}
		if name, advice, _ := strings.Cut(err.Error(), "does not read;"); !strings.Contains(name, f.name) || !strings.Contains(advice, f.advice) {
			t.Errorf("%s: %v", f.name, err)
		}
	}
}

func TestFolderSkipsUnsupportedFilesAndReadsALogBelowATable(t *testing.T) {
	database, log := file("x.nvvp", nsysExport(t, "ALTER TABLE StringIds RENAME TO StringTable")), file("log", []byte(smiTable+"timestamp, utilization.gpu [%]\n2026/01/02 03:04:05.000, 1 %\n"))
	database.Optional = true
	results, err := importer.Import(t.Context(), hubtest.Open(t), []importer.File{database, log}, importer.Options{})
	if err != nil || !strings.Contains(results[0].Warnings[0], "skipped: it is a database of nvprof") || results[1].RowCounts["gpu_samples"] != 1 {
		t.Errorf("%+v, error %v", results, err)
	}
}
