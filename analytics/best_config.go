package analytics

import (
	"cmp"
	"context"
	"database/sql"
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/gpudyno/gpudyno/schemas"
)

const (
	// otherModelDistance makes another GPU model as distant as a problem of twice the size.
	otherModelDistance = math.Ln2
	// otherShapeDistance is for a size with another number of dimensions. It exceeds the distance of any real ratio.
	otherShapeDistance = 1000
)

// BestConfig returns the best known configuration of a kernel by "time", the default, or "energy".
// If the GPU model or the size is not given, the most recently tuned one is used. If that setting
// has no working configuration, the answer comes from the nearest setting that has one.
func BestConfig(ctx context.Context, db *sql.DB, wanted schemas.Setting, objective string) (best schemas.Best, err error) {
	objective = cmp.Or(objective, "time")
	latestFirst, err := settingsOfKernel(ctx, db, wanted.Kernel, objective)
	if err != nil {
		return best, err
	}
	wanted, notes, err := fillInSetting(wanted, latestFirst)
	if err != nil {
		return best, err
	}
	candidates, err := bestOfEachSetting(ctx, db, wanted, objective)
	if err != nil {
		return best, err
	}
	// The nearest setting wins. Ties go to the more trusted method, and then to the more recent setting.
	age := func(b schemas.Best) int {
		return slices.IndexFunc(latestFirst, func(s schemas.Setting) bool { return sameSetting(s, b.Setting) })
	}
	best = slices.MinFunc(candidates, func(a, b schemas.Best) int {
		return cmp.Or(cmp.Compare(settingDistance(wanted, a.Setting), settingDistance(wanted, b.Setting)),
			distrust(a)-distrust(b), age(a)-age(b))
	})
	best.Asked, best.Objective, best.Exact, best.Notes = wanted, objective, sameSetting(wanted, best.Setting), notes
	best.Notes = append(best.Notes, caveats(best)...)
	// A missing size must be [] in JSON, not null.
	best.ProblemSize, best.Asked.ProblemSize = append([]int64{}, best.ProblemSize...), append([]int64{}, wanted.ProblemSize...)
	return best, nil
}

// Winners returns the best known configuration of a kernel for each GPU model and size that has a working one and
// matches the filter, sorted by model and size. Each is what BestConfig gives for that setting.
func Winners(ctx context.Context, db *sql.DB, filter schemas.Setting, objective string) ([]schemas.Best, error) {
	objective = cmp.Or(objective, "time")
	tuned, err := settingsOfKernel(ctx, db, filter.Kernel, objective)
	if err != nil {
		return nil, err
	}
	if filter.DeviceName, err = resolveGPUModel(filter.DeviceName, tuned); err != nil {
		return nil, err
	}
	winners, err := bestOfEachSetting(ctx, db, schemas.Setting{Kernel: filter.Kernel}, objective)
	if err != nil {
		return nil, err
	}
	if winners = slices.DeleteFunc(winners, func(b schemas.Best) bool { return !matchesFilter(filter, b.Setting) }); len(winners) == 0 {
		return nil, badRequestf("no configuration of %s is known to work; `gpudyno history` lists what has been tuned", filter)
	}
	slices.SortFunc(winners, func(a, b schemas.Best) int {
		return cmp.Or(cmp.Compare(a.DeviceName, b.DeviceName), slices.Compare(a.ProblemSize, b.ProblemSize), distrust(a)-distrust(b))
	})
	winners = slices.CompactFunc(winners, func(a, b schemas.Best) bool { return sameSetting(a.Setting, b.Setting) })
	for i := range winners {
		w := &winners[i]
		w.ProblemSize = append([]int64{}, w.ProblemSize...)
		w.Asked, w.Objective, w.Exact = w.Setting, objective, true
		w.Notes = append([]string{}, caveats(*w)...)
	}
	return winners, nil
}

// settingsOfKernel checks a request, and returns the settings at which the kernel was tuned, the latest first.
func settingsOfKernel(ctx context.Context, db *sql.DB, kernel, objective string) ([]schemas.Setting, error) {
	if objective != "time" && objective != "energy" {
		return nil, badRequestf("the objective is time or energy, not %q", objective)
	}
	if kernel == "" {
		return nil, badRequestf("name a kernel; `gpudyno history` lists them")
	}
	tuned, err := TunedSettings(ctx, db, schemas.Setting{Kernel: kernel})
	if err != nil {
		return nil, err
	}
	if len(tuned) == 0 {
		return nil, badRequestf("the history has no kernel called %q; `gpudyno history` lists those that it has", kernel)
	}
	slices.SortStableFunc(tuned, func(a, b schemas.SettingSummary) int { return b.LastSeen.Compare(a.LastSeen) })
	return settingsOf(tuned), nil
}

// bestOfEachSetting runs best_configs.sql, and fails if that finds nothing.
func bestOfEachSetting(ctx context.Context, db *sql.DB, wanted schemas.Setting, objective string) ([]schemas.Best, error) {
	candidates, err := queryFile[schemas.Best](ctx, db, "best_configs", bindSetting(wanted, objective))
	switch {
	case err != nil || len(candidates) > 0:
		return candidates, err
	case objective == "energy":
		return nil, badRequestf("no working configuration of %s has an energy measurement; tune it with --objective energy", wanted.Kernel)
	}
	return nil, badRequestf("no configuration of %s is known to work; the status and error in the table trials say why", wanted.Kernel)
}

// distrust ranks the methods of measuring, the most trusted first.
func distrust(b schemas.Best) int {
	return slices.Index([]string{"live", "imported", "replay"}, b.Method)
}

// fillInSetting expands the name of the GPU model, and takes a missing model or size from the most
// recently tuned setting. The notes tell the user what it took.
func fillInSetting(wanted schemas.Setting, latestFirst []schemas.Setting) (_ schemas.Setting, notes []string, err error) {
	notes = []string{}
	if wanted.DeviceName, err = resolveGPUModel(wanted.DeviceName, latestFirst); err != nil {
		return wanted, nil, err
	}
	latestOrOnly := func(differs func(schemas.Setting) bool) string {
		if slices.ContainsFunc(latestFirst, differs) {
			return "latest"
		}
		return "only one"
	}
	otherModel := func(s schemas.Setting) bool { return s.DeviceName != wanted.DeviceName }
	if wanted.DeviceName == "" {
		wanted.DeviceName = latestFirst[0].DeviceName
		notes = append(notes, fmt.Sprintf("no GPU was named; taking %s, the %s in the history", cmp.Or(wanted.DeviceName, "an unnamed GPU"), latestOrOnly(otherModel)))
	}
	if len(wanted.ProblemSize) == 0 {
		if sameModel := slices.DeleteFunc(slices.Clone(latestFirst), otherModel); len(sameModel) > 0 {
			latestFirst = sameModel
		}
		if wanted.ProblemSize = latestFirst[0].ProblemSize; len(wanted.ProblemSize) > 0 {
			notes = append(notes, fmt.Sprintf("no size was named; taking %s, the %s in the history", strings.Trim(formatSizes(wanted.ProblemSize), "[]"),
				latestOrOnly(func(s schemas.Setting) bool { return !slices.Equal(s.ProblemSize, wanted.ProblemSize) })))
		}
	}
	return wanted, notes, nil
}

func caveats(best schemas.Best) (notes []string) {
	if !best.Exact {
		notes = append(notes, fmt.Sprintf("no exact match for %s; this is the nearest, %s, and it may not be valid there", best.Asked, best.Setting))
	}
	if best.OlderSource {
		notes = append(notes, "it was measured with an earlier version of the kernel's source")
	}
	return notes
}

// settingDistance sums the log ratios of two settings' sizes, and adds a penalty for another GPU model.
// It is 0 only for equal settings.
func settingDistance(a, b schemas.Setting) (d float64) {
	if a.DeviceName != b.DeviceName {
		d = otherModelDistance
	}
	if len(a.ProblemSize) != len(b.ProblemSize) {
		return d + otherShapeDistance
	}
	for i, size := range a.ProblemSize {
		x, y := float64(max(size, 1)), float64(max(b.ProblemSize[i], 1))
		d += math.Log(max(x, y) / min(x, y))
	}
	return d
}
