package tuning

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/gpudyno/gpudyno/internal/spec"
	"github.com/gpudyno/gpudyno/schemas"
)

// DispatchTable gives a kernel's best configuration for each GPU model and problem size that was tuned. Its lists
// are never nil, so that they are arrays in JSON.
type DispatchTable struct {
	Kernel    string `json:"kernel"`
	Objective string `json:"objective"`
	// SizeNames names the elements of each entry's ProblemSize. It is empty without a spec.
	SizeNames []string        `json:"size_names"`
	Entries   []DispatchEntry `json:"entries"`
	// Notes say which entries were left out, or may be out of date.
	Notes []string `json:"notes"`
}

// DispatchEntry is the best configuration for one GPU model and problem size.
type DispatchEntry struct {
	DeviceName  string         `json:"device_name"`
	ProblemSize []int64        `json:"problem_size"`
	Config      schemas.Config `json:"config"`
	// Grid, Block and SharedBytes, which is the dynamic shared memory, launch the kernel at exactly ProblemSize.
	// They are missing without a spec.
	Grid        *[3]int32            `json:"grid"`
	Block       *[3]int32            `json:"block"`
	SharedBytes schemas.Opt[int32]   `json:"shared_bytes"`
	TimeMS      schemas.Opt[float64] `json:"time_ms"`
	EnergyJ     schemas.Opt[float64] `json:"energy_j"`
	// Method is "live", "imported" or "replay".
	Method string `json:"method"`
}

// NewDispatchTable makes a table from one or more winners of a kernel. Trials do not record their launch, so
// the grid and block come from the spec or preset at specPath, which may be empty. A winner that the spec cannot
// launch is left out, with a note.
func NewDispatchTable(winners []schemas.Best, specPath string) (DispatchTable, error) {
	table := DispatchTable{Kernel: winners[0].Kernel, Objective: winners[0].Objective, SizeNames: []string{}, Notes: []string{}}
	var s *spec.Spec
	if specPath != "" {
		var err error
		if s, err = spec.Load(specPath, nil); err != nil {
			return table, err
		}
		if s.Name != table.Kernel {
			return table, fmt.Errorf("%s is a spec of %s, and not of %s", specPath, s.Name, table.Kernel)
		}
		table.SizeNames = append(table.SizeNames, s.SizeNames()...)
	}
	for _, winner := range winners {
		entry := DispatchEntry{DeviceName: winner.DeviceName, ProblemSize: append([]int64{}, winner.ProblemSize...), Config: winner.Config,
			TimeMS: winner.TimeMS, EnergyJ: winner.EnergyJ, Method: winner.Method}
		otherSource := winner.OlderSource
		if s != nil {
			launch, err := launchOf(s, winner)
			if err != nil {
				table.Notes = append(table.Notes, fmt.Sprintf("%s is left out: %v", winner.Setting, err))
				continue
			}
			entry.Grid, entry.Block, entry.SharedBytes = &launch.Grid, &launch.Block, schemas.Some(launch.SharedBytes)
			otherSource = winner.SourceHash != "" && winner.SourceHash != s.SourceHash()
		}
		if otherSource {
			table.Notes = append(table.Notes, fmt.Sprintf("%s was measured with another version of the kernel's source", winner.Setting))
		}
		table.Entries = append(table.Entries, entry)
	}
	if table.Entries == nil {
		return table, errors.New("no stored configuration fits the spec; " + table.Notes[0])
	}
	return table, nil
}

// launchOf evaluates a spec for a winner's configuration, at the winner's size.
func launchOf(s *spec.Spec, winner schemas.Best) (spec.Launch, error) {
	names := s.SizeNames()
	if len(names) != len(winner.ProblemSize) {
		return spec.Launch{}, fmt.Errorf("the sizes of %s are [%s]", s.Path, strings.Join(names, ", "))
	}
	if !slices.Equal(s.ProblemSize, winner.ProblemSize) {
		sizes := map[string]int64{}
		for i, name := range names {
			sizes[name] = winner.ProblemSize[i]
		}
		var err error
		if s, err = spec.Load(s.Path, sizes); err != nil {
			return spec.Launch{}, err
		}
	}
	return s.Launch(winner.Config)
}
