package importer

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/gpudyno/gpudyno/collector/internal/sacct"
)

// unsupportedFormat is a format that Import does not read, but that users are likely to try. Recognizing it lets the
// error say what the file is and what to do instead.
type unsupportedFormat struct {
	name string
	// advice says what to do instead. FILE stands for the file's path.
	advice  string
	matches func(fileStart) bool
}

// unsupportedError is an errUnknownFormat whose message names the file's actual format.
type unsupportedError string

func (e unsupportedError) Error() string { return string(e) }
func (unsupportedError) Unwrap() error   { return errUnknownFormat }

// explain returns the error for a file in this format.
func (f unsupportedFormat) explain(path string) error {
	return unsupportedError(fmt.Sprintf("it is %s, a format that gpudyno does not read; %s", f.name, strings.ReplaceAll(f.advice, "FILE", shellQuote(path))))
}

var needsQuotes = regexp.MustCompile(`[^\w./-]`)

func shellQuote(text string) string {
	if !needsQuotes.MatchString(text) {
		return text
	}
	return "'" + strings.ReplaceAll(text, "'", `'\''`) + "'"
}

// findUnsupported returns the first of the candidates that matches the file.
func findUnsupported(candidates []unsupportedFormat, start fileStart) (unsupportedFormat, bool) {
	for _, candidate := range candidates {
		if candidate.matches(start) {
			return candidate, true
		}
	}
	return unsupportedFormat{}, false
}

const (
	recordWithNsight = "record a timeline with `gpudyno run -- PROGRAM`, or with `nsys profile` and `nsys export --type sqlite`"
	recordWithTorch  = "record a timeline with torch.profiler, and save it with export_chrome_trace"
	recordOnROCm     = "on ROCm, " + recordWithTorch
	recordAsCSV      = "record a log with `nvidia-smi --query-gpu=timestamp,index,uuid,name,utilization.gpu,memory.used,power.draw --format=csv -l 1`"
	exportAsSQLite   = "export the report with `nsys export --type sqlite`"
	saveAsCSV        = "if it holds an nvidia-smi log, save it as CSV"
	unpack           = "unpack it, and import the files or their folder"

	// tarMagicOffset is the position of "ustar" in a tar header.
	tarMagicOffset = 257
	// protobufStart is the first byte of a protocol buffer whose field 1 is a message, such as a Perfetto packet or an
	// XSpace plane.
	protobufStart = "\x0a"
)

// certainlyUnsupported lists formats whose signatures never occur in a readable file, so they are checked before any
// reader runs. The first match counts. The signatures of archives and documents agree with the freedesktop.org MIME
// database, and the others with their tools' source code or output.
var certainlyUnsupported = []unsupportedFormat{
	{"a report in Nsight Systems' own format (.nsys-rep or .qdrep)", "convert it with `nsys export --type sqlite FILE`", magic("NVIDIA Tegra Profiler Report")},
	{"an Nsight Compute report", "it has counters of single kernels and no timeline, so " + recordWithNsight, magic("NVR\x00")},
	{"an Excel workbook", saveAsCSV, magic("PK\x03\x04", "xl/workbook", "xl/worksheets", "xl/_rels")},
	{"an OpenDocument spreadsheet", saveAsCSV, magic("PK\x03\x04", "opendocument.spreadsheet")},
	{"an Excel workbook or another Office file in the old format", saveAsCSV, magic("\xd0\xcf\x11\xe0")},
	{"a PyTorch checkpoint", recordWithTorch, magic("PK\x03\x04", "/data.pkl")},
	{"a zip archive", unpack, magic("PK\x03\x04")},
	{"a 7-Zip archive", unpack, magic("7z\xbc\xaf\x27\x1c")},
	{"a RAR archive", unpack, magic("Rar!\x1a")},
	{"a tar archive", unpack, func(start fileStart) bool {
		header := start.bytes[min(tarMagicOffset, len(start.bytes)):]
		return strings.HasPrefix(header, "ustar\x00") || strings.HasPrefix(header, "ustar  \x00")
	}},
	{"a file compressed with xz", "run `xz -dc FILE | gpudyno import -`", magic("\xfd7zXZ\x00")},
	{"a file compressed with zstd", "run `zstd -dc FILE | gpudyno import -`", magic("\x28\xb5\x2f\xfd")},
	{"a file compressed with bzip2", "run `bzip2 -dc FILE | gpudyno import -`", magic("BZh", "1AY&SY")},
	{"a file compressed with lz4", "run `lz4 -dc FILE | gpudyno import -`", magic("\x04\x22\x4d\x18")},
	{"a file compressed twice with gzip", "run `gzip -dc <FILE | gpudyno import -`", magic("\x1f\x8b")},
	{"a Parquet file", saveAsCSV + "; if it is from Nsight Systems, " + exportAsSQLite, magic("PAR1")},
	{"an HDF5 file", "if it is from Nsight Systems, " + exportAsSQLite, magic("\x89HDF\r\n\x1a\n")},
	{"a PyTorch memory snapshot", "view it at pytorch.org/memory_viz, or " + recordWithTorch, magic("\x80", "segments", "device_traces")},
	{"a PNG image", "import the trace or log that it shows", magic("\x89PNG")},
	{"a Git LFS pointer", "get the file itself with `git lfs pull`", magic("version https://git-lfs.github.com/spec/")},
	{"a PyTorch execution trace (Chakra)", "it has no GPU times, so " + recordWithTorch, hasText(`^\s*\{\s*"schema"\s*:\s*"[\d.]+(?:-chakra[^"]*)?"\s*,\s*"pid"`)},
	{"JSON output of sacct", "save the jobs with `" + sacct.Command + "`", hasText(`(?s)^\s*\{.*"(?:derived_exit_code|data_parser)"\s*:`)},
	{"JSON output of rocprofv3", recordOnROCm, hasText(`^\s*\{\s*"rocprofiler-sdk-tool"`)},
	{"CSV output of rocprof", recordOnROCm, hasText(`^"?Index"?,"?KernelName|^.*"?Agent_Id"?,"?Queue_Id`)},
	{"a table from `nsys stats`", exportAsSQLite, hasText(`(?m)^"?(?:Start \(ns\)"?,"?Duration \(ns\)|Time ?\(%\)"?,"?Total Time \(ns\))`)},
	{"CSV output of Nsight Compute", "it has no timeline, so " + recordWithNsight, hasText(`(?m)^"ID","Process ID",.*"Kernel Name"`)},
	{"XML output of `nvidia-smi -q -x`", recordAsCSV, hasText(`^\s*(?:<[?!][^>]*>\s*)*<nvidia_smi_log>`)},
}

// probablyUnsupported lists formats whose signatures can also occur in a readable file. For example, a log may start
// with nvidia-smi's table. They are checked only after a reader has rejected the file.
var probablyUnsupported = []unsupportedFormat{
	{"a raw stream of Nsight Systems (.qdstrm)", "convert it with `QdstrmImporter -i FILE`, and " + exportAsSQLite, func(start fileStart) bool {
		return strings.HasSuffix(strings.TrimSuffix(strings.ToLower(start.path), ".gz"), ".qdstrm")
	}},
	{"an XPlane profile of JAX or TensorFlow (.xplane.pb)", "import the .trace.json.gz that JAX writes beside it, or " + recordWithNsight, hasText(`^` + protobufStart + `(?s:.{1,20})/(?:host|device):`)},
	{"a Perfetto trace, or another protocol buffer", "import the PyTorch trace that it was made from, or " + recordWithNsight, func(start fileStart) bool {
		return strings.HasPrefix(start.bytes, protobufStart) && strings.ContainsAny(start.text, "\x00\x01\x02\x08\x10\x12\x18")
	}},
	{"JSON output of rocprof", recordOnROCm, hasText(`"(?:BeginNs|DispatchNs)"\s*:`)},
	{"a trace of PyTorch's legacy autograd profiler", recordWithTorch, hasText(`"pid"\s*:\s*"(?:CPU|CUDA) functions"`)},
	{"a PyTorch memory snapshot", "view it at pytorch.org/memory_viz, or " + recordWithTorch, hasText(`^\s*\{\s*"(?:segments|device_traces)"\s*:\s*\[`)},
	{"a Python pickle", recordWithTorch, func(start fileStart) bool {
		return len(start.bytes) > 1 && start.bytes[0] == 0x80 && start.bytes[1] >= 2 && start.bytes[1] <= 5
	}},
	{"text output of `nvidia-smi -q`", recordAsCSV, hasText(`=NVSMI LOG=`)},
	{"the table that plain `nvidia-smi` prints", recordAsCSV, hasText(`\| NVIDIA-SMI \d`)},
	{"output of `nvidia-smi pmon`, which is of processes", "log the GPUs with `nvidia-smi dmon -o DT`", hasText(`(?m)^#.*\bgpu +pid +type`)},
	{"text output of nvprof", recordWithNsight, hasText(`(?m)^==\d+== (?:NVPROF is profiling|Profiling result)`)},
	{"text output of Nsight Compute", "it has no timeline, so " + recordWithNsight, hasText(`(?m)^==PROF== `)},
	{"an HTML page", "if it should have been a download, fetch the raw file", hasText(`^\s*(?i:<!doctype html|<html)`)},
}

// unsupportedDatabase identifies, from its tables, a SQLite database that is not an Nsight Systems export.
func unsupportedDatabase(tables []string) unsupportedFormat {
	switch {
	case slices.Contains(tables, "StringTable"):
		return unsupportedFormat{name: "a database of nvprof", advice: recordWithNsight}
	case slices.ContainsFunc(tables, func(table string) bool { return strings.HasPrefix(table, "rocpd_") }):
		return unsupportedFormat{name: "a database of rocprofv3 (rocpd)", advice: recordOnROCm}
	}
	return unsupportedFormat{name: "a SQLite database without Nsight Systems' table StringIds", advice: exportAsSQLite}
}
