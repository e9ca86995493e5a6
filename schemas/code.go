package schemas

// Place is a line of the user's own code. A trace without stacks may only name a range of the code, such as an NVTX
// range. That name is then the Function, and File is empty.
type Place struct {
	File     string     `json:"file"`
	Line     Opt[int32] `json:"line"`
	Function string     `json:"function"`
	// Text is the line's source text, if it was recorded.
	Text string `json:"text,omitempty"`
	// FirstLine says that Line is where the function begins, because the trace does not have the line that ran.
	FirstLine bool `json:"first_line,omitempty"`
	// Part is set for a line that hands the program's loop to a library's trainer. It names the function that the trainer
	// called, and the line is a place of its own for each.
	Part string `json:"part,omitempty"`
}

// Cause is a Place that is responsible for a finding.
type Cause struct {
	Place
	// Inside is the library function in which the line spent that time, such as "torch: _BaseDataLoaderIter.__next__".
	Inside string `json:"inside,omitempty"`
	// SharePct is the place's share of the time that the finding is about.
	SharePct float64 `json:"share_pct"`
}

// LineTime is the time that one Place accounts for.
type LineTime struct {
	Place
	// GPUNS is the time of the ops that the line launched, and SharePct its share of the time of all ops.
	GPUNS    int64   `json:"gpu_ns"`
	SharePct float64 `json:"share_pct"`
	// IdleNS is the time for which a GPU waited while the host was at the line.
	IdleNS int64 `json:"idle_ns"`
}

// ModuleTime is the time of the ops that one class of a model's modules launched itself, and not through another module.
type ModuleTime struct {
	Module   string  `json:"module"`
	GPUNS    int64   `json:"gpu_ns"`
	SharePct float64 `json:"share_pct"`
}

// Profile is a run's time by call stack.
type Profile struct {
	// Sampled says that the stacks are samples, so that the times are estimates.
	Sampled bool           `json:"sampled"`
	Frames  []ProfileFrame `json:"frames"`
	Stacks  []ProfileStack `json:"stacks"`
}

// ProfileFrame is a frame of a Profile's stacks.
type ProfileFrame struct {
	Place
	// Kind is "own" for the user's code, "library", "range" for an annotation or an operator, or "gpu" for a kernel or a copy.
	Kind string `json:"kind"`
}

// ProfileStack is one distinct stack of a Profile.
type ProfileStack struct {
	// Frames are indexes into Profile.Frames, from the outermost. A stack with GPUNS ends in a frame of the kind "gpu".
	Frames []int32 `json:"frames"`
	// GPUNS is the time of the ops that were launched there. HostNS is the time that the launching threads spent there,
	// and IdleNS the time for which a GPU waited meanwhile.
	GPUNS  int64 `json:"gpu_ns"`
	HostNS int64 `json:"host_ns"`
	IdleNS int64 `json:"idle_ns"`
}
