package schemas

// StackFrame is one frame of a call stack that StackSample rows refer to.
type StackFrame struct {
	StackID  int64      `json:"stack_id" since:"4" doc:"Identifies the stack within its source"`
	Depth    int32      `json:"depth" since:"4" doc:"Position in the stack, from 0 for the outermost frame"`
	File     string     `json:"file" since:"4" doc:"Path of the source file, or for compiled code without line numbers that of the binary"`
	Line     Opt[int32] `json:"line" since:"4" doc:"The line that was running"`
	Function string     `json:"function" column:"required" since:"4" doc:"Name of the function, with its class where that is known"`
	Library  string     `json:"library" since:"4" doc:"The installed package that the file belongs to, such as 'torch', or 'python' for the standard library. NULL for the program's own code"`
	Text     string     `json:"text" since:"4" doc:"The line's source text, for the program's own code"`
}

func (StackFrame) table() Table {
	return Table{Name: "stack_frames", Bulk: true, Doc: "One row for each frame of each distinct call stack in 'stack_samples'."}
}

// GarbageCollector is the Function of the innermost frame of a stack in which Python collected garbage.
const GarbageCollector = "<garbage collector>"

// StackSample says where one thread of a traced program was at one time.
type StackSample struct {
	TimeNS      int64      `json:"time_ns" column:"timeline" since:"4" doc:"Unix time"`
	PeriodNS    int64      `json:"period_ns" since:"4" doc:"The time before 'time_ns' that the sample stands for"`
	PID         Opt[int64] `json:"pid" since:"4" doc:"Process id"`
	Thread      Opt[int64] `json:"thread" since:"4" doc:"Thread id, as in 'host_ops'"`
	StackID     int64      `json:"stack_id" since:"4" doc:"Joins to 'stack_frames', within one source"`
	Correlation Opt[int64] `json:"correlation" since:"4" doc:"For a stack that was taken in a blocking call of a compiled program, that call's value in 'host_ops'"`
}

func (StackSample) table() Table {
	return Table{Name: "stack_samples", Bulk: true, Doc: "One row for each call stack that 'run' took from a thread of the traced program."}
}
