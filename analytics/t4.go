package analytics

import (
	"context"
	"os"
	"slices"
	"strings"

	"github.com/gpudyno/gpudyno/analytics/internal/convert"
	"github.com/gpudyno/gpudyno/schemas"
)

// t4 writes the trials of the chosen run. A T4 file is of one setting, so a run that holds several
// needs the request to choose.
func (e exporter) t4(ctx context.Context, path string) error {
	trials, err := rowsOf[schemas.Trial](ctx, e.snapshot, load("run_trials"))
	if err != nil {
		return err
	}
	if len(trials) == 0 {
		return refuse("run %s has no trials", e.Run)
	}
	settingOf := func(t schemas.Trial) schemas.Setting {
		return schemas.Setting{Kernel: t.Kernel, DeviceName: t.DeviceName, ProblemSize: t.ProblemSize}
	}
	var asked schemas.Setting
	if e.Setting != nil {
		asked = *e.Setting
	}
	var held []schemas.Setting
	var names []string
	for _, trial := range trials {
		if s := settingOf(trial); !slices.ContainsFunc(held, func(other schemas.Setting) bool { return same(s, other) }) {
			held, names = append(held, s), append(names, s.String())
		}
	}
	if asked.DeviceName, err = modelOf(asked.DeviceName, held); err != nil {
		return err
	}
	chosen := slices.DeleteFunc(held, func(s schemas.Setting) bool { return !covers(asked, s) })
	if len(chosen) != 1 {
		return refuse("a T4 file holds one kernel on one GPU at one size; with --kernel, --gpu and --size, choose one of: %s", strings.Join(names, "; "))
	}
	trials = slices.DeleteFunc(trials, func(t schemas.Trial) bool { return !same(settingOf(t), chosen[0]) })
	return create(path, func(out *os.File) error { return convert.T4(out, chosen[0], trials) })
}
