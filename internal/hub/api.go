package hub

import (
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"time"

	"github.com/go-faster/jx"
	"github.com/google/uuid"
	"github.com/gpudyno/gpudyno/analytics"
	"github.com/gpudyno/gpudyno/ingest"
	"github.com/gpudyno/gpudyno/schemas"
)

const (
	// site goes into every subject, so that hubs can come to split one log between them.
	site = "default"
	// maxRequestBytes bounds a request's body, and so a query's text.
	maxRequestBytes = 1 << 20
)

// api answers HTTP requests from one pipeline.
type api struct {
	pipeline *ingest.Pipeline
	// natsURL says where the client that sent a request can publish.
	natsURL func(*http.Request) string
}

func (a api) routes() *http.ServeMux {
	mux := http.NewServeMux()
	mux.Handle("GET /api/v1/hub", answer(a.info))
	mux.Handle("POST /api/v1/sql", answer(a.sql))
	mux.Handle("POST /api/v1/report", answer(a.report))
	mux.Handle("POST /api/v1/compare", answer(a.compare))
	mux.HandleFunc("POST /api/v1/export", a.export)
	mux.Handle("GET /api/v1/runs", answer(a.runs))
	mux.Handle("GET /api/v1/findings", answer(a.findings))
	mux.Handle("GET /api/v1/gpus", answer(a.gpus))
	mux.Handle("GET /api/v1/history", answer(a.history))
	mux.Handle("GET /api/v1/best", answer(a.best))
	mux.Handle("GET /api/v1/known", answer(a.known))
	mux.Handle("GET /api/v1/rates", answer(a.rates))
	mux.Handle("POST /api/v1/sequences", answer(a.sequences))
	mux.Handle("GET /api/v1/sources/{id}", answer(a.receipt))
	mux.Handle("GET /api/v1/logs", answer(a.logs))
	return mux
}

func (a api) info(r *http.Request) (schemas.HubInfo, error) {
	return schemas.HubInfo{Version: schemas.Version, NATSURL: a.natsURL(r), Site: site, Now: time.Now().UTC()}, nil
}

func (a api) sql(r *http.Request) (json.RawMessage, error) {
	query, err := body[schemas.Query](r)
	if err != nil {
		return nil, err
	}
	rows, err := analytics.Query(r.Context(), a.pipeline.DB(), query)
	if err != nil {
		return nil, err
	}
	if r.URL.Query().Get("shape") == "table" {
		return json.Marshal(rows)
	}
	return Objects(rows), nil
}

// Objects writes rows as a JSON array of one object a row, with the keys in the columns' order.
func Objects(rows schemas.Rows) json.RawMessage {
	var e jx.Encoder
	e.ArrStart()
	for _, row := range rows.Rows {
		e.ObjStart()
		for i, cell := range row {
			if e.FieldStart(rows.Columns[i]); cell == "" {
				e.Null()
			} else {
				e.RawStr(string(cell))
			}
		}
		e.ObjEnd()
	}
	e.ArrEnd()
	return e.Bytes()
}

func (a api) report(r *http.Request) (schemas.Report, error) {
	request, err := body[schemas.Analysis](r)
	if err != nil {
		return schemas.Report{}, err
	}
	return analytics.Analyze(r.Context(), a.pipeline.DB(), request)
}

func (a api) compare(r *http.Request) (schemas.Comparison, error) {
	pair, err := body[schemas.Pair](r)
	if err != nil {
		return schemas.Comparison{}, err
	}
	return analytics.Compare(r.Context(), a.pipeline.DB(), pair)
}

func (a api) rates(r *http.Request) (schemas.Rates, error) {
	return analytics.Rates(r.Context(), a.pipeline.DB(), r.FormValue("gpu"))
}

func (a api) sequences(r *http.Request) ([]schemas.Sequence, error) {
	scope, err := body[schemas.Scope](r)
	if err != nil {
		return nil, err
	}
	return analytics.Sequences(r.Context(), a.pipeline.DB(), scope)
}

func (a api) runs(r *http.Request) ([]schemas.Run, error) {
	return analytics.Runs(r.Context(), a.pipeline.DB())
}

func (a api) findings(r *http.Request) (_ []schemas.Alert, err error) {
	var since time.Time
	if text := r.FormValue("closed_since"); text != "" {
		if since, err = time.Parse(time.RFC3339, text); err != nil {
			return nil, fmt.Errorf("%w: closed_since is not a time such as 2026-03-01T14:00:05Z", analytics.ErrBadRequest)
		}
	}
	return analytics.Findings(r.Context(), a.pipeline.DB(), since)
}

func (a api) gpus(r *http.Request) ([]schemas.GPUStatus, error) {
	return analytics.GPUs(r.Context(), a.pipeline.DB(), r.FormValue("host"), time.Now())
}

// export makes the whole file first, so that a failure is an error and never a shorter file.
func (a api) export(w http.ResponseWriter, r *http.Request) {
	request, err := body[schemas.Export](r)
	if err != nil {
		fail(w, err)
		return
	}
	file, err := analytics.Export(r.Context(), a.pipeline.DB(), a.pipeline.ScratchDir(), request)
	if err != nil {
		fail(w, err)
		return
	}
	defer file.Close()
	w.Header().Set("Content-Type", "application/octet-stream")
	w.Header().Set("X-Content-Type-Options", "nosniff")
	http.ServeContent(w, r, "", time.Time{}, file)
}

func (a api) history(r *http.Request) ([]schemas.PastTrial, error) {
	kernel := r.URL.Query().Get("kernel")
	if kernel == "" {
		return nil, fmt.Errorf("%w: name a kernel, as in ?kernel=matmul", analytics.ErrBadRequest)
	}
	return analytics.History(r.Context(), a.pipeline.DB(), kernel)
}

func (a api) best(r *http.Request) (schemas.Best, error) {
	asked, err := setting(r)
	if err != nil {
		return schemas.Best{}, err
	}
	return analytics.Best(r.Context(), a.pipeline.DB(), asked, r.FormValue("objective"))
}

func (a api) known(r *http.Request) ([]schemas.Known, error) {
	asked, err := setting(r)
	if err != nil {
		return nil, err
	}
	return analytics.Known(r.Context(), a.pipeline.DB(), asked)
}

func setting(r *http.Request) (asked schemas.Setting, err error) {
	asked.Kernel, asked.DeviceName = r.FormValue("kernel"), r.FormValue("gpu")
	if size := r.FormValue("size"); size != "" {
		if asked.ProblemSize, err = schemas.ParseSize(size); err != nil {
			return asked, fmt.Errorf("%w: %w", analytics.ErrBadRequest, err)
		}
	}
	return asked, nil
}

func (a api) logs(r *http.Request) ([]schemas.StoredLog, error) {
	return analytics.StoredLogs(r.Context(), a.pipeline.DB(), r.URL.Query().Get("kind"))
}

func (a api) receipt(r *http.Request) (schemas.Receipt, error) {
	source, err := uuid.Parse(r.PathValue("id"))
	if err != nil {
		return schemas.Receipt{}, fmt.Errorf("%w: source id: %w", analytics.ErrBadRequest, err)
	}
	if err := a.pipeline.Sync(r.Context()); err != nil {
		return schemas.Receipt{}, err
	}
	return analytics.Receipt(r.Context(), a.pipeline.DB(), source)
}

func body[T schemas.Query | schemas.Analysis | schemas.Scope | schemas.Pair | schemas.Export](r *http.Request) (request T, err error) {
	decoder := json.NewDecoder(http.MaxBytesReader(nil, r.Body, maxRequestBytes))
	decoder.DisallowUnknownFields()
	if err := decoder.Decode(&request); err != nil {
		return request, fmt.Errorf("%w: the body must be JSON of at most 1 MiB: %w", analytics.ErrBadRequest, err)
	}
	return request, nil
}

type failure struct {
	Error string `json:"error"`
}

type reply interface {
	schemas.HubInfo | json.RawMessage | schemas.Report | schemas.Comparison | []schemas.Run | []schemas.PastTrial | schemas.Receipt | []schemas.StoredLog |
		schemas.Best | []schemas.Known | []schemas.Alert | []schemas.GPUStatus | schemas.Rates | []schemas.Sequence | failure
}

func answer[T reply](handle func(*http.Request) (T, error)) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		if result, err := handle(r); err != nil {
			fail(w, err)
		} else {
			respond(w, http.StatusOK, result)
		}
	}
}

func fail(w http.ResponseWriter, err error) {
	status := http.StatusInternalServerError
	if errors.Is(err, analytics.ErrBadRequest) {
		status = http.StatusBadRequest
	}
	respond(w, status, failure{err.Error()})
}

func respond[T reply](w http.ResponseWriter, status int, result T) {
	w.Header().Set("Content-Type", "application/json")
	w.Header().Set("X-Content-Type-Options", "nosniff")
	w.WriteHeader(status)
	_ = json.NewEncoder(w).Encode(result) // fails only when the client has left
}
