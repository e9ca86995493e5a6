package importer

import (
	"cmp"
	"context"
	"io"
	"path/filepath"
	"strings"
	"unicode/utf8"

	"github.com/gpudyno/gpudyno/collector/internal/textfile"
	"github.com/gpudyno/gpudyno/collector/internal/tritoncache"
	"github.com/gpudyno/gpudyno/schemas"
)

// tritonNameLength is how many characters of a kernel's name Triton keeps in the name of its file.
const tritonNameLength = 150

// readTriton imports a cache of triton.autotune. Package tritoncache parses it.
func readTriton(ctx context.Context, imp *fileImport, content io.Reader) error {
	cache, err := tritoncache.Read(textfile.Decode(content))
	if err != nil {
		return err
	}
	imp.warnIf(cache.CutOff, "the file is cut off, so its fastest configuration may be missing; importing a whole copy adds the rest")
	// Triton records the kernel only in the file's name. For a file that was renamed, that is a guess.
	stated := schemas.Setting{ProblemSize: cache.ProblemSize}
	name := strings.TrimSuffix(filepath.Base(imp.Path), ".gz")
	kernel, isTritonsName := strings.CutSuffix(name, ".autotune.json")
	if isTritonsName && utf8.RuneCountInString(kernel) < tritonNameLength {
		stated.Kernel = kernel
	}
	return imp.publishTrials(ctx, cache.Trials, stated, schemas.Setting{Kernel: cmp.Or(strings.TrimSuffix(kernel, ".json"), name)})
}
