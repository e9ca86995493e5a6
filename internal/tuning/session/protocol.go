// Package session runs searches for another program, which does the measuring. The Python package is that program.
//
// The two exchange JSON objects, one to a line. The program sends a search. The session answers with any number of
// "prepare" and "measure", and ends with "done" or "error". The program answers each "prepare" with "ready", at any later
// time, and each "measure" with "measured". Another search may follow. Closing the input interrupts a search, and
// keeps its finished trials. A configuration is named by its index in the search's list.
package session

import (
	"github.com/gpudyno/gpudyno/internal/tuning"
	"github.com/gpudyno/gpudyno/schemas"
)

// protocolVersion changes whenever a message does. PROTOCOL in python/gpudyno/_session.py must equal it.
const protocolVersion = 1

// input is a message from the program. One field is set.
type input struct {
	Search   *request              `json:"search"`
	Ready    *int                  `json:"ready"`
	Measured []schemas.Measurement `json:"measured"`
}

// request describes a search.
type request struct {
	Protocol int `json:"protocol"`
	// Target has the fields that all the trials share, such as the kernel, the GPU and the fingerprint.
	Target schemas.Measurement `json:"target"`
	// Path is the file of the code that is tuned.
	Path       string              `json:"path"`
	Parameters []schemas.Parameter `json:"parameters"`
	// Configs has, for each configuration, the index of each parameter's value.
	Configs [][]int `json:"configs"`
	// Default is the configuration to measure as the baseline, if any.
	Default   *int    `json:"default"`
	Strategy  string  `json:"strategy"`
	Seed      uint64  `json:"seed"`
	MaxEvals  int     `json:"max_evals"`
	MaxTimeS  float64 `json:"max_time_s"`
	NoHistory bool    `json:"no_history"`
	// Workers is how many configurations the program can prepare at once. With 0, none is handed out ahead.
	Workers int `json:"workers"`
	// Autotune marks a search that a running program waits for. A stored winner is returned without a search, the
	// finalists are timed again, and a hub that fails causes only a warning.
	Autotune bool `json:"autotune"`
	// LookUp asks only for the stored winner.
	LookUp bool `json:"look_up"`
}

// output is a message to the program.
type output struct {
	Prepare *int  `json:"prepare,omitempty"`
	Measure []int `json:"measure,omitempty"`
	// Final is set with Measure if these are the finalists, to be timed for longer and in turns.
	Final bool     `json:"final,omitempty"`
	Done  *outcome `json:"done,omitempty"`
	Error string   `json:"error,omitempty"`
}

// outcome is the result of a search or a look-up.
type outcome struct {
	// Best is null if a look-up found nothing.
	Best   *int                 `json:"best"`
	TimeMS schemas.Opt[float64] `json:"time_ms"`
	// Summary is null if no search ran.
	Summary *tuning.Summary `json:"summary"`
}
