package fusion

// Candidate is a group of nodes to run as one kernel.
type Candidate struct {
	// Nodes names them, in an order in which they can run.
	Nodes []string `json:"nodes"`
	// UnfusedNS and FusedNS are the predicted times of the group, launches included.
	UnfusedNS float64 `json:"unfused_ns"`
	FusedNS   float64 `json:"fused_ns"`

	// graph is the group alone, with the same order of nodes. Every tensor is declared with its dims, type and
	// layout, and written once at most. Axes are sorted and not negative. Outputs lists all that must be stored.
	graph *Graph
}
