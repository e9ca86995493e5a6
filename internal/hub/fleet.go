package hub

import (
	"fmt"
	"net/http"
	"time"

	"github.com/gpudyno/gpudyno/analytics"
	"github.com/gpudyno/gpudyno/internal/hub/httpserver"
	"github.com/gpudyno/gpudyno/schemas"
)

func (a api) findings(r *http.Request) (_ []schemas.Alert, err error) {
	var since time.Time
	if text := r.FormValue("closed_since"); text != "" {
		if since, err = time.Parse(time.RFC3339, text); err != nil {
			return nil, fmt.Errorf("%w: closed_since is not a time such as 2026-03-01T14:00:05Z", analytics.ErrBadRequest)
		}
	}
	return analytics.StoredFindings(r.Context(), a.pipeline.DB(), since)
}

func (a api) gpus(w http.ResponseWriter, r *http.Request) {
	gpus, err := analytics.GPUStatuses(r.Context(), a.pipeline.DB(), r.FormValue("host"), time.Now())
	if err != nil {
		writeError(w, err)
		return
	}
	httpserver.StartJSON(w, http.StatusOK)
	_, _ = w.Write(append(gpus, '\n')) // fails only when the client has disconnected
}
