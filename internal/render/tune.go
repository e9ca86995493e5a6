package render

import (
	"cmp"
	"fmt"
	"io"
	"maps"
	"slices"

	"github.com/gpudyno/gpudyno/internal/tuning"
	"github.com/gpudyno/gpudyno/internal/units"
	"github.com/gpudyno/gpudyno/schemas"
)

// Search writes the outcome of a search. The CSV has a row for each trial.
func Search(out io.Writer, format Format, s tuning.Summary) error {
	return Print(out, format, s, s.Trials, func(p *Page) {
		p.Line(Target(s.Kernel, s.DeviceName, s.ProblemSize))
		rows := [][]string{{"best", describeWinner(s)}, {"config", s.Best.Config.String()}}
		if s.BestMeasured {
			rows = append(rows, []string{"output", describeOutputCheck(s.CheckedAgainst)})
		}
		rows = append(rows, []string{"trials", describeTrials(s)})
		if s.ReusedTrials > 0 {
			rows = append(rows, []string{"reused", fmt.Sprintf("%d trials with the same fingerprint", s.ReusedTrials)})
		}
		for _, donor := range s.History {
			target := Target("", donor.DeviceName, donor.ProblemSize)
			rows = append(rows, []string{"history", fmt.Sprintf("%d trials %s, a warm start; final weight %.2f", donor.Trials, target, donor.Weight)})
		}
		if s.HistoryTrials == 0 {
			rows = append(rows, []string{"history", "none, a cold start"})
		}
		p.Table("ll", append(rows, []string{"run", s.Run})...)
	})
}

// NextSearch writes one of a series of searches as text.
func NextSearch(out io.Writer, s tuning.Summary, isFirst bool) error {
	if !isFirst {
		if _, err := io.WriteString(out, "\n"); err != nil {
			return err
		}
	}
	return Search(out, FormatTable, s)
}

// Searches writes a series of searches as a JSON array, or as CSV with a row for each trial.
func Searches(out io.Writer, format Format, summaries []tuning.Summary) error {
	type row struct {
		tuning.Trial
		schemas.Setting
	}
	var rows []row
	for _, s := range summaries {
		for _, trial := range s.Trials {
			rows = append(rows, row{trial, schemas.Setting{Kernel: s.Kernel, DeviceName: s.DeviceName, ProblemSize: s.ProblemSize}})
		}
	}
	return Print(out, format, summaries, rows, nil)
}

// Target names a kernel on a GPU model at a problem size. An empty kernel or size is left out.
func Target(kernel, device string, size []int64) string {
	return schemas.Setting{Kernel: kernel, DeviceName: cmp.Or(device, "an unnamed GPU"), ProblemSize: size}.String()
}

func describeWinner(s tuning.Summary) string {
	text := TimeAndEnergy(s.Best.TimeMS, s.Best.EnergyJ)
	if s.Best.Number > 0 {
		text += fmt.Sprintf(", at trial %d", s.Best.Number)
	} else {
		text += ", from an earlier search"
	}
	if s.ImprovementFactor.Valid {
		text += fmt.Sprintf("; %.2fx as good as the default", s.ImprovementFactor.V)
	}
	return text
}

// describeTrials counts the trials and each kind of failure, and says why the search stopped.
func describeTrials(s tuning.Summary) string {
	text := fmt.Sprintf("%d of %d configurations in %s", len(s.Trials), s.SpaceSize, units.Duration(s.TuningTimeMS*1e6))
	failures := map[schemas.Status]int{}
	for _, trial := range s.Trials {
		if trial.Status != schemas.StatusOK {
			failures[trial.Status]++
		}
	}
	for _, status := range slices.Sorted(maps.Keys(failures)) {
		text += fmt.Sprintf(", %d %s", failures[status], status)
	}
	return text + "; stopped: " + string(s.StopReason)
}
