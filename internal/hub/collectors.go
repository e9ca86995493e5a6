package hub

import (
	"errors"
	"fmt"
	"net/http"
	"strconv"
	"time"

	"github.com/google/uuid"
	"github.com/gpudyno/gpudyno/analytics"
	"github.com/gpudyno/gpudyno/internal/hub/auth"
	"github.com/gpudyno/gpudyno/internal/hub/httpserver"
	"github.com/gpudyno/gpudyno/internal/hub/remotewrite"
	"github.com/gpudyno/gpudyno/schemas"
)

// The routes in this file are those that collectors call while they publish.

// info tells a client its role and, unless it may only read, where to publish.
func (a api) info(r *http.Request) (schemas.HubInfo, error) {
	caller := auth.Caller(r)
	info := schemas.HubInfo{Version: schemas.Version, Role: caller.Role, TokenID: caller.ID, Site: a.pipeline.Site(), Now: time.Now().UTC(), AllSites: a.trino != nil}
	if !caller.Role.IsReadOnly() {
		info.NATSURL = a.natsURL(r)
	}
	return info, nil
}

// receipt waits until everything published so far is in the tables, and returns the status of one source.
// If the source was not stored because the data folder is full, the reply is an error that says so.
func (a api) receipt(r *http.Request) (schemas.Receipt, error) {
	ctx := r.Context()
	source, err := uuid.Parse(r.PathValue("id"))
	if err != nil {
		return schemas.Receipt{}, fmt.Errorf("%w: source id: %w", analytics.ErrBadRequest, err)
	}
	if err := a.pipeline.Sync(ctx); err != nil {
		return schemas.Receipt{}, err
	}
	receipt, err := analytics.SourceStatus(ctx, a.pipeline.DB(), source)
	if err != nil {
		return receipt, err
	}
	if receipt.Status == schemas.SourceIncomplete || receipt.Status == schemas.SourceExpired {
		if noSpace := a.pipeline.AbandonIfNoSpace(ctx, source); noSpace != nil {
			return receipt, httpserver.Errorf(http.StatusInsufficientStorage, "%w", noSpace)
		}
		// The folder may have had no space until a moment ago, so that the source's messages are still in the log.
		if err := a.pipeline.SyncDeferred(ctx); err != nil {
			return receipt, err
		}
		if receipt, err = analytics.SourceStatus(ctx, a.pipeline.DB(), source); err != nil {
			return receipt, err
		}
	}
	a.pipeline.CheckSpace(ctx)
	return receipt, nil
}

func (a api) remoteWrite(w http.ResponseWriter, r *http.Request) {
	remotewrite.Receive(a.pipeline, w, r)
}

// attempt tells a rank which start of its job it belongs to.
func (a api) attempt(r *http.Request) (schemas.JobAttempt, error) {
	rank, err := strconv.ParseInt(r.FormValue("rank"), 10, 32)
	if err != nil {
		return schemas.JobAttempt{}, fmt.Errorf("%w: name a job and a rank, as in ?job=slurm-7.0&rank=3", analytics.ErrBadRequest)
	}
	return analytics.JobAttempt(r.Context(), a.pipeline.DB(), r.FormValue("job"), int32(rank))
}

// progress reports how much of a run is stored. For an agent, only its own token's sources count.
func (a api) progress(r *http.Request) (schemas.RunProgress, error) {
	var publisher string
	if caller := auth.Caller(r); caller.Role == schemas.RoleAgent {
		publisher = caller.ID
	}
	return analytics.RunProgress(r.Context(), a.pipeline.DB(), r.FormValue("run"), publisher)
}

// logReader reads what is stored of imported log files. An agent sees only the logs of its own runs.
func (a api) logReader(r *http.Request) analytics.LogReader {
	reader := analytics.LogReader{DB: a.pipeline.DB()}
	if caller := auth.Caller(r); caller.Role == schemas.RoleAgent {
		reader.TokenID = caller.ID
	}
	return reader
}

func (a api) logs(r *http.Request) ([]schemas.StoredLog, error) {
	return a.logReader(r).Imports(r.Context(), r.URL.Query().Get("kind"))
}

func (a api) logRows(r *http.Request) (schemas.LogRows, error) {
	query := r.URL.Query()
	from, fromErr := strconv.ParseInt(query.Get("from"), 10, 64)
	to, toErr := strconv.ParseInt(query.Get("to"), 10, 64)
	limit, limitErr := strconv.Atoi(query.Get("limit"))
	if errors.Join(fromErr, toErr, limitErr) != nil || limit < 1 || limit > schemas.MaxLogRows {
		return schemas.LogRows{}, httpserver.Errorf(http.StatusBadRequest, "from and to must be whole numbers, and limit must be from 1 to %d", schemas.MaxLogRows)
	}
	return a.logReader(r).Rows(r.Context(), schemas.LogRowsRequest{Log: query.Get("log"), From: from, To: to, Limit: limit, Basic: query.Get("basic") == "true"})
}

func (a api) logTrials(r *http.Request) ([]schemas.LoggedTrial, error) {
	return a.logReader(r).Trials(r.Context(), r.URL.Query().Get("log"))
}

func (a api) logSpans(r *http.Request) ([]schemas.SampleSpan, error) {
	if r.FormValue("processes") == "true" {
		return a.logReader(r).ProcessSpans(r.Context())
	}
	from, fromErr := strconv.ParseInt(r.FormValue("from"), 10, 64)
	to, toErr := strconv.ParseInt(r.FormValue("to"), 10, 64)
	if errors.Join(fromErr, toErr) != nil {
		return nil, httpserver.Errorf(http.StatusBadRequest, "from and to must be Unix times in nanoseconds")
	}
	return a.logReader(r).Spans(r.Context(), from, to)
}

// lastPoll tells a poller of Slurm where to continue.
func (a api) lastPoll(r *http.Request) (schemas.PolledTime, error) {
	if err := a.pipeline.Sync(r.Context()); err != nil {
		return schemas.PolledTime{}, err
	}
	return analytics.PolledTime(r.Context(), a.pipeline.DB(), r.FormValue("cluster"))
}
