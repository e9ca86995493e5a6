package schemas

import (
	"slices"
	"time"
)

// Role says what a token may do.
type Role string

// The values of Role.
const (
	// RoleAgent may publish measurements, and read tuning history and the reports of its own runs.
	RoleAgent Role = "agent"
	// RoleUser may read one user's jobs and usage, and nothing else.
	RoleUser Role = "user"
	// RoleReader may read everything and change nothing.
	RoleReader Role = "reader"
	// RoleAdmin may do everything.
	RoleAdmin Role = "admin"
)

// IsReadOnly reports whether the role may publish nothing.
func (r Role) IsReadOnly() bool { return r != RoleAgent && r != RoleAdmin }

// MayPublish reports whether the role may add rows to a table. Only an admin may publish to a table that is not listed
// here.
func (r Role) MayPublish(table *Table) bool {
	measured := []string{"sources", "devices", "gpu_ops", "host_ops", "memory_events", "stack_samples", "stack_frames", "gpu_samples", "gpu_processes", "gpu_events", "job_records", "job_polls", "benchmarks", "trials", "fusions"}
	return r == RoleAdmin || r == RoleAgent && slices.Contains(measured, table.Name)
}

// Token describes an access token that a hub has issued.
type Token struct {
	// ID is not secret. It is the last part of the NATS subjects that the token publishes on, and it is stored as the
	// publisher of the token's sources.
	ID   string `json:"id"`
	Name string `json:"name"`
	Role Role   `json:"role"`
	// User is whose jobs the token may see. It is set if and only if the role is RoleUser.
	User    string    `json:"user,omitempty"`
	Created time.Time `json:"created"`
	// Revoked is nil while the token is valid.
	Revoked *time.Time `json:"revoked"`
}

// IssuedToken is a new token with its secret. The hub returns the secret once and does not store it.
type IssuedToken struct {
	Token
	Secret string `json:"secret"`
}

// TokenRequest asks for a token. The name is optional.
type TokenRequest struct {
	Role Role   `json:"role"`
	Name string `json:"name,omitempty"`
	User string `json:"user,omitempty"`
}

// RevokeRequest asks to revoke a token, given by its id, its name or its secret.
type RevokeRequest struct {
	Token string `json:"token"`
}

// AdminPublisherPrefix precedes the id of an admin's token at the end of a subject. Other tokens may publish only under
// their id, with no prefix.
const AdminPublisherPrefix = "admin-"
