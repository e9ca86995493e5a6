package importer

import (
	"context"
	"errors"
	"fmt"
	"io"
	"strings"

	"github.com/gpudyno/gpudyno/collector/internal/chrometrace"
	"github.com/gpudyno/gpudyno/collector/internal/textfile"
	"github.com/gpudyno/gpudyno/collector/internal/timeline"
)

func isPyTorchTrace(start fileStart) bool {
	return isJSONObject(start) && strings.Contains(start.text, `"traceEvents"`) && !isXLATrace(start)
}

// readPyTorch imports a trace of the PyTorch profiler. Package chrometrace parses it.
func readPyTorch(ctx context.Context, imp *fileImport, content io.Reader) error {
	return imp.publishTrace(ctx, func(sink timeline.Sink) (timeline.Header, error) {
		trace, err := chrometrace.ReadPyTorch(textfile.Decode(content), sink)
		if errors.Is(err, chrometrace.ErrNotTrace) {
			err = fmt.Errorf("%w; a trace has events, and comes from torch.profiler's export_chrome_trace", errUnknownFormat)
		}
		imp.reportDamage(trace)
		imp.warnIf(trace.CutOff && trace.TimeBaseNS == 0, "if its baseTimeNanoseconds came after the cut, its dates are wrong, but its durations are right")
		return trace.Header, err
	})
}

// reportDamage counts and warns about what the reader of a Chrome-format trace had to leave out.
func (imp *fileImport) reportDamage(trace chrometrace.Trace) {
	imp.sourceRow.Dropped = int64(trace.Damaged)
	if trace.CutOff {
		imp.sourceRow.Flaw = "cut off"
	}
	imp.warnIf(trace.Damaged > 0, fmt.Sprintf("damaged events dropped: %d, the first near line %d", trace.Damaged, trace.FirstDamagedLine))
	imp.warnIf(trace.Trimmed > 0, fmt.Sprintf("names shortened or arguments left out because they are over %d KiB: %d", timeline.MaxFieldBytes>>10, trace.Trimmed))
	imp.warnIf(trace.CutOff, "the file is cut off; the events before the cut are stored, so import a complete copy under another run name")
}
