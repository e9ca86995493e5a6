package analytics

import (
	"context"
	"database/sql"
	"time"

	"github.com/go-faster/jx"
)

// minFreshAge is the age up to which any sample counts as current. Agents list processes every
// 10 s, and a sample may be missed. An agent with a long interval is allowed more; see active_agents.sql.
const minFreshAge = 15 * time.Second

// activeAgent is a row of active_agents.sql.
type activeAgent struct {
	FreshNS int64 `json:"fresh_ns"`
}

// GPUStatuses returns the latest readings of each GPU as a JSON array of schemas.GPUStatus, sorted by host and device. An empty
// host means all hosts. Decoding and encoding the rows of a large fleet would take as long as the query.
func GPUStatuses(ctx context.Context, db *sql.DB, host string, now time.Time) ([]byte, error) {
	s, err := takeSnapshot(ctx, db)
	if err != nil {
		return nil, err
	}
	defer s.close()
	s.params.setTextOrNull("host", host)
	s.params.setInteger("until_ns", now.UnixNano())
	var agents []activeAgent
	err = s.materialize(ctx, "active_agents")
	if queryInto(ctx, s, "active_agents", &agents, &err); err != nil {
		return nil, err
	}
	// The cutoff is computed here, because DuckDB can skip the older samples only if it is a constant.
	maxAgeNS := minFreshAge.Nanoseconds()
	for _, agent := range agents {
		maxAgeNS = max(maxAgeNS, agent.FreshNS)
	}
	s.params.setInteger("since_ns", now.UnixNano()-maxAgeNS)
	var gpus jx.Encoder
	var row string
	gpus.ArrStart()
	err = s.scan(ctx, asJSON(loadSQL("gpu_status").body), func() error {
		gpus.RawStr(string(strictJSON(row)))
		return nil
	}, &row)
	gpus.ArrEnd()
	return gpus.Bytes(), err
}
