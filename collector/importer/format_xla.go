package importer

import (
	"context"
	"errors"
	"fmt"
	"io"
	"path/filepath"
	"regexp"
	"strings"

	"github.com/gpudyno/gpudyno/collector/internal/chrometrace"
	"github.com/gpudyno/gpudyno/collector/internal/textfile"
	"github.com/gpudyno/gpudyno/collector/internal/timeline"
)

var (
	// An XLA trace begins by naming its first device, or the host.
	xlaPlane = regexp.MustCompile(`"name"\s*:\s*"[^"]*/(?:device:[A-Z]+:\d|host:CPU)`)
	// profileFolder matches the folder into which JAX writes one profile: plugins/profile/DATE.
	profileFolder = regexp.MustCompile(`/plugins/profile/[^/]+$|/\d{4}(?:_\d\d){5}$`)
)

func isXLATrace(start fileStart) bool {
	return mayBeJSON(start) && strings.Contains(start.text, `"process_name"`) && xlaPlane.MatchString(start.text)
}

// readXLA imports a trace of XLA's profiler, which JAX and TensorFlow use. Package chrometrace parses it.
func readXLA(ctx context.Context, imp *fileImport, content io.Reader) error {
	path, err := filepath.Abs(imp.Path)
	if err != nil {
		return err
	}
	name, inProfile := filepath.Base(path), profileFolder.MatchString(filepath.Dir(path))
	if inProfile && imp.Optional && strings.HasPrefix(name, "perfetto_trace.json") {
		return unsupportedError("it is JAX's copy, for Perfetto, of the trace beside it")
	}
	return imp.publishTrace(ctx, func(sink timeline.Sink) (timeline.Header, error) {
		trace, err := chrometrace.ReadXLA(textfile.Decode(content), sink)
		switch {
		case errors.Is(err, chrometrace.ErrTPU):
			err = unsupportedError(err.Error())
		case errors.Is(err, chrometrace.ErrNoGPUOps) && trace.CutOff:
			err = errors.New("it is cut off before its first op on a GPU; import a complete copy")
		case errors.Is(err, chrometrace.ErrNoGPUOps) && trace.Damaged > 0:
			err = fmt.Errorf("it has no readable op on a GPU; damaged events: %d, the first near line %d", trace.Damaged, trace.FirstDamagedLine)
		case errors.Is(err, chrometrace.ErrNoGPUOps):
			err = unsupportedError("it is a trace of JAX or TensorFlow with no work on a GPU; check that jax.devices() lists a GPU, " +
				"and that the program's log has no error from CUPTI")
		}
		imp.reportDamage(trace.Trace)
		if trace.EventLimit > 0 {
			imp.sourceRow.Flaw = "cut off"
			imp.warnings = append(imp.warnings, fmt.Sprintf("the profiler kept only the first %d events, so the end of the recording is missing; "+
				"record fewer steps, or set python_tracer_level = 0 in jax.profiler.ProfileOptions", trace.EventLimit))
		}
		// Only the file's name says which host of a job recorded it.
		if host, _, found := strings.Cut(name, ".trace.json"); found && inProfile {
			trace.Host = host
		}
		return trace.Header, err
	})
}
