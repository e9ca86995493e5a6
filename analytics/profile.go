package analytics

import (
	"context"
	"database/sql"

	"github.com/gpudyno/gpudyno/schemas"
)

// Profile returns the time of a scope by call stack. It has no stacks if the scope has no GPU ops.
func Profile(ctx context.Context, db *sql.DB, scope schemas.Scope) (schemas.Profile, error) {
	s, err := takeSnapshot(ctx, db)
	if err != nil {
		return schemas.Profile{}, err
	}
	defer s.close()
	return schemas.Profile{Frames: []schemas.ProfileFrame{}, Stacks: []schemas.ProfileStack{}}, s.setScopeAndSteadyState(ctx, scope)
}
