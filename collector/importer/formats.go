package importer

import (
	"context"
	"io"
	"slices"
)

// formats lists every format that Import reads. Detection, the command's help, the error for an unknown file and
// docs/reference/formats.md all follow from this table. To add a format, write its read function in a file
// format_NAME.go, add a row here and an example in formats_test.go, and run `make docs`.
var formats = []Format{
	{
		Name:        "pytorch",
		Title:       "a PyTorch profiler trace",
		Description: "PyTorch profiler traces, from export_chrome_trace",
		signature:   isPyTorchTrace,
		jsonKeys:    []string{"traceEvents"},
		fallback:    mayBeJSON,
		read:        readPyTorch,
	},
	{
		Name:        "xla",
		Title:       "a JAX trace",
		Description: "JAX and TensorFlow profiler traces (HOST.trace.json.gz)",
		signature:   isXLATrace,
		read:        readXLA,
	},
	{
		Name:        "nsys",
		Title:       "an Nsight Systems SQLite export",
		Description: "Nsight Systems reports, exported as SQLite",
		signature:   magic("SQLite format 3\x00"),
		read:        readNsys,
	},
	{
		Name:        "smi",
		Title:       "a log of nvidia-smi or dcgmi",
		Description: "GPU logs: nvidia-smi's CSV and dmon, dcgmi dmon, and CSV from scripts",
		fallback:    func(start fileStart) bool { return !mayBeJSON(start) },
		incremental: true,
		read:        readSMI,
	},
	{
		Name:        "smi_processes",
		Title:       "a log of nvidia-smi's processes",
		Description: "Logs of processes, from nvidia-smi --query-compute-apps",
		signature:   isProcessLog,
		read:        readProcessLog,
	},
	{
		Name:        "sacct",
		Title:       "output of sacct",
		Description: "Slurm's jobs, as sacct prints them",
		signature:   isSacct,
		read:        readSacct,
	},
	{
		Name:        "prometheus",
		Title:       "an answer of Prometheus",
		Description: "dcgm-exporter's series, as JSON from Prometheus's query_range",
		signature:   isPrometheusAnswer,
		read:        readPrometheus,
	},
	{
		Name:        "kernel_tuner",
		Title:       "a Kernel Tuner cache",
		Description: "Kernel Tuner cache files",
		jsonKeys:    []string{"tune_params", "cache"},
		incremental: true,
		read:        readKernelTuner,
	},
	{
		Name:        "triton",
		Title:       "a Triton autotune cache",
		Description: "Triton's autotune caches (KERNEL.autotune.json)",
		jsonKeys:    []string{"configs_timings"},
		incremental: true,
		read:        readTriton,
	},
	{
		Name:        "t4",
		Title:       "a T4 results file",
		Description: "Auto-tuning results in the T4 format",
		jsonKeys:    []string{"results"},
		incremental: true,
		read:        readT4,
	},
}

// Format is a kind of file that Import reads.
type Format struct {
	// Name is stored in the kind column of the sources table, so it must never change. Some queries select sources by
	// kind. If a new format should be treated like an existing one, search the SQL for that format's name.
	Name string
	// Title names one such file within a sentence, with its article.
	Title string
	// Description is one line for the command's help and the manual.
	Description string

	// A format sets at least one of signature, jsonKeys and fallback. Detection tries every format's signature, then
	// every format's jsonKeys, and then every format's fallback.

	// signature recognizes a file by its first bytes. The helpers magic and hasText make such functions.
	signature func(fileStart) bool
	// jsonKeys recognizes a JSON object by a top-level key, however far into the file the key is. If the object has
	// keys of several formats, the first of those keys decides.
	jsonKeys []string
	// fallback accepts a file that no format has recognized. It is for a format whose files have no reliable signature.
	fallback func(fileStart) bool

	// incremental marks files that grow between imports. Their read function leaves out the rows that are already
	// stored, and sets the source's ContentHash: see incremental.go. For every other format, ContentHash is set to the
	// SHA-256 of the content, which is what makes a second import of the same file change nothing.
	incremental bool

	// read parses the file's decompressed content and publishes its rows to imp.source. It may fill in imp.sourceRow
	// and add warnings and notes. If the file turns out not to be in this format, read returns an error that wraps
	// errUnknownFormat, before it has published anything.
	read func(ctx context.Context, imp *fileImport, content io.Reader) error
}

// Formats lists the formats that Import reads.
func Formats() []Format { return slices.Clone(formats) }
