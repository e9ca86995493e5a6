package analytics

import (
	"cmp"
	"context"
	"database/sql"
	"fmt"
	"slices"
	"strings"

	"github.com/gpudyno/gpudyno/schemas"
)

// TrialHistory summarizes the stored trials of a kernel, from every GPU model and problem size.
func TrialHistory(ctx context.Context, db *sql.DB, kernel string) ([]schemas.PastTrial, error) {
	return queryFile[schemas.PastTrial](ctx, db, "trial_history", func(p parameters) { p.setText("kernel", kernel) })
}

// Finalists lists the configurations that were timed again at the end of a search with this
// fingerprint, the fastest first.
func Finalists(ctx context.Context, db *sql.DB, kernel, fingerprint string) ([]schemas.PastTrial, error) {
	if kernel == "" || fingerprint == "" {
		return nil, badRequestf("name a kernel and a fingerprint, as the table trials has them")
	}
	return queryFile[schemas.PastTrial](ctx, db, "finalists", func(p parameters) {
		p.setText("kernel", kernel)
		p.setText("fingerprint", fingerprint)
	})
}

// TunedSettings lists the combinations of kernel, GPU model and problem size that have been tuned.
// An empty field of the filter matches everything. The GPU may be given as a part of its name,
// which must not match several models.
func TunedSettings(ctx context.Context, db *sql.DB, filter schemas.Setting) ([]schemas.SettingSummary, error) {
	tuned, err := queryFile[schemas.SettingSummary](ctx, db, "tuned_settings", bindSetting(schemas.Setting{Kernel: filter.Kernel}, "time"))
	if err != nil {
		return nil, err
	}
	if filter.DeviceName, err = resolveGPUModel(filter.DeviceName, settingsOf(tuned)); err != nil {
		return nil, err
	}
	return slices.DeleteFunc(tuned, func(k schemas.SettingSummary) bool { return !matchesFilter(filter, k.Setting) }), nil
}

// bindSetting sets the parameters of best_configs.sql.
func bindSetting(setting schemas.Setting, objective string) func(parameters) {
	return func(p parameters) {
		p.setText("objective", objective)
		p.setTextOrNull("kernel", setting.Kernel)
		p.setTextOrNull("requested_gpu", setting.DeviceName)
		p.setTextOrNull("requested_size", formatSizes(setting.ProblemSize))
	}
}

// formatSizes writes sizes as a JSON array, or as the empty string if there are none.
func formatSizes(sizes []int64) string {
	if len(sizes) == 0 {
		return ""
	}
	return strings.ReplaceAll(fmt.Sprint(sizes), " ", ",")
}

func settingsOf(tuned []schemas.SettingSummary) []schemas.Setting {
	settings := make([]schemas.Setting, len(tuned))
	for i, k := range tuned {
		settings[i] = k.Setting
	}
	return settings
}

// resolveGPUModel expands a name to the full name of a GPU model in settings. It prefers an exact
// match, then a match that ignores case, then a model whose name contains the text.
// A name that matches no model is returned unchanged.
func resolveGPUModel(name string, settings []schemas.Setting) (string, error) {
	var equal, matches []string
	for _, s := range settings {
		switch {
		case name == "" || s.DeviceName == name:
			return name, nil
		case strings.EqualFold(s.DeviceName, name):
			equal = append(equal, s.DeviceName)
		case strings.Contains(strings.ToLower(s.DeviceName), strings.ToLower(name)):
			matches = append(matches, s.DeviceName)
		}
	}
	if equal != nil {
		matches = equal
	}
	if models := slices.Compact(slices.Sorted(slices.Values(matches))); len(models) > 1 {
		return "", badRequestf("%q fits several GPU models; name one of: %s", name, strings.Join(models, "; "))
	}
	return cmp.Or(append(matches, name)...), nil
}

// matchesFilter reports whether a setting equals the filter in every field that the filter sets.
func matchesFilter(filter, s schemas.Setting) bool {
	return cmp.Or(filter.Kernel, s.Kernel) == s.Kernel && cmp.Or(filter.DeviceName, s.DeviceName) == s.DeviceName &&
		(len(filter.ProblemSize) == 0 || slices.Equal(filter.ProblemSize, s.ProblemSize))
}

func sameSetting(a, b schemas.Setting) bool {
	return a.Kernel == b.Kernel && a.DeviceName == b.DeviceName && slices.Equal(a.ProblemSize, b.ProblemSize)
}
