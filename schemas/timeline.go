package schemas

// OpKind is the kind of a GPUOp.
type OpKind string

// The kinds of GPUOp.
const (
	OpKernel OpKind = "kernel"
	OpMemcpy OpKind = "memcpy"
	OpMemset OpKind = "memset"
	// OpOperation is work that a program timed itself.
	OpOperation OpKind = "operation"
)

// GPUOp is one piece of work that ran on a GPU.
type GPUOp struct {
	Device        int32      `json:"device" doc:"The source's number for the device"`
	UUID          string     `json:"gpu_uuid" doc:"Identifies the device across sources; traces have none"`
	Stream        Opt[int64] `json:"stream" doc:"Stream that it ran in"`
	Kind          OpKind     `json:"kind" column:"required" doc:"'kernel', 'memcpy', 'memset' or a program's own 'operation'"`
	Name          string     `json:"name" column:"required" doc:"Name as recorded"`
	StartNS       int64      `json:"start_ns" column:"timeline" doc:"Start on the GPU, Unix time"`
	EndNS         int64      `json:"end_ns" column:"timeline" doc:"End on the GPU, Unix time"`
	TimedBy       string     `json:"timed_by" column:"required" doc:"'profiler' for the GPU's own records, 'events' for CUDA events around the launch, 'host' for the host's clock"`
	LaunchStartNS Opt[int64] `json:"launch_start_ns" column:"timeline" doc:"Start of the host call that launched it; NULL without a launch record"`
	LaunchEndNS   Opt[int64] `json:"launch_end_ns" column:"timeline" doc:"End of that call"`
	Correlation   Opt[int64] `json:"correlation" doc:"Matches the launching call in 'host_ops' of the same source; the ops of a graph launch share one"`
	ExternalID    Opt[int64] `json:"external_id" doc:"Matches the framework's operator in 'host_ops' of the same source"`
	GridX         Opt[int32] `json:"grid_x" doc:"Blocks along x"`
	GridY         Opt[int32] `json:"grid_y" doc:"Blocks along y"`
	GridZ         Opt[int32] `json:"grid_z" doc:"Blocks along z"`
	BlockX        Opt[int32] `json:"block_x" doc:"Threads of a block along x"`
	BlockY        Opt[int32] `json:"block_y" doc:"Threads of a block along y"`
	BlockZ        Opt[int32] `json:"block_z" doc:"Threads of a block along z"`
	Registers     Opt[int32] `json:"registers" doc:"Registers a thread"`
	SharedBytes   Opt[int32] `json:"shared_bytes" doc:"Static and dynamic shared memory a block"`
	Bytes         Opt[int64] `json:"bytes" doc:"Bytes copied or set; for a benchmarked kernel, what its spec says it moves"`
	Direction     string     `json:"direction" doc:"Of a copy: 'HtoD', 'DtoH', 'DtoD', 'PtoP' and so on"`
	HostMemory    string     `json:"host_memory" doc:"Of a copy to or from the host: 'pageable' or 'pinned'"`
	Metadata      JSON       `json:"metadata" doc:"What else was recorded"`
}

// HostKind is the kind of a HostOp.
type HostKind string

// The kinds of HostOp.
const (
	HostAPI        HostKind = "api"
	HostOperator   HostKind = "operator"
	HostAnnotation HostKind = "annotation"
	HostPython     HostKind = "python"
	HostOverhead   HostKind = "overhead"
	// HostPause is a time in which its source recorded nothing, on purpose.
	HostPause HostKind = "pause"
)

// HostOp is one interval on a thread of the host.
type HostOp struct {
	Kind         HostKind   `json:"kind" column:"required" doc:"'api' (a CUDA or HIP call), 'operator', 'annotation', 'python', the profiler's own 'overhead', or a 'pause' between two windows of tracing"`
	Name         string     `json:"name" column:"required" doc:"Name as recorded"`
	PID          Opt[int64] `json:"pid" doc:"Process"`
	Thread       Opt[int64] `json:"thread" doc:"Thread"`
	StartNS      int64      `json:"start_ns" column:"timeline" doc:"Start, Unix time"`
	EndNS        int64      `json:"end_ns" column:"timeline" doc:"End, Unix time"`
	Correlation  Opt[int64] `json:"correlation" doc:"Of an API call: matches the 'gpu_ops' of the same source that it launched"`
	ExternalID   Opt[int64] `json:"external_id" doc:"An operator's number, which the calls and GPU ops that it made repeat"`
	InputDims    JSON       `json:"input_dims" doc:"Shape of each input, where shapes were recorded"`
	InputStrides JSON       `json:"input_strides" doc:"Strides of each input"`
	InputTypes   JSON       `json:"input_types" doc:"Element type of each input"`
	Metadata     JSON       `json:"metadata" doc:"What else was recorded"`
}
