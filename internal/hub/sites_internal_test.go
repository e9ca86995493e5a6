package hub

import (
	"context"
	"strings"
	"testing"
	"testing/synctest"
	"time"
)

func TestUsageOfAllSitesTimesOutOnlyWithoutProgress(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		started := time.Now()
		err := newSQLLimiter(SQLLimits{Timeout: time.Minute}).runWhileProgressing(t.Context(), func(ctx context.Context, progress func()) error {
			for range 10 {
				<-time.After(59 * time.Second)
				progress()
			}
			<-ctx.Done()
			return ctx.Err()
		})
		if took := time.Since(started); took != 650*time.Second || err == nil || !strings.Contains(err.Error(), "Trino sent nothing for 1m0s") {
			t.Errorf("%v after %s", err, took)
		}
	})
}
