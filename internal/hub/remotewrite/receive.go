// Package remotewrite takes dcgm-exporter's series from Prometheus's remote write.
//
// A request is acknowledged once its series are in the log's inbox (receive.go). The site's leading hub reads the inbox,
// has package dcgm join the series into rows, publishes those as agents would, and only then trims the inbox
// (assemble.go). After a restart it reads the inbox again, and skips the scrapes that the tables already have.
package remotewrite

import (
	"errors"
	"io"
	"mime"
	"net/http"
	"strings"
	"time"

	"github.com/gpudyno/gpudyno/collector/dcgm"
	"github.com/gpudyno/gpudyno/ingest"
	"github.com/gpudyno/gpudyno/internal/hub/auth"
	"github.com/gpudyno/gpudyno/internal/hub/httpserver"
	"github.com/gpudyno/gpudyno/schemas"
)

// Receive stores a request. Prometheus retries after a status of 500 or more, and drops the request after any other error.
func Receive(pipeline *ingest.Pipeline, w http.ResponseWriter, r *http.Request) {
	selected, err := readRequest(w, r)
	if err != nil {
		httpserver.WriteError(w, err, http.StatusBadRequest)
		return
	}
	caller := auth.Caller(r)
	publisher := caller.ID
	if caller.Role == schemas.RoleAdmin && publisher != "" {
		publisher = schemas.AdminPublisherPrefix + publisher
	}
	for _, part := range selected.Parts {
		if err := pipeline.AddToInbox(r.Context(), publisher, part); err != nil {
			httpserver.WriteError(w, err, http.StatusServiceUnavailable)
			return
		}
	}
	if selected.Refused != nil {
		httpserver.WriteError(w, selected.Refused, http.StatusBadRequest) // the other series are stored
	}
}

func readRequest(w http.ResponseWriter, r *http.Request) (selected dcgm.Selection, err error) {
	_, parameters, _ := mime.ParseMediaType(r.Header.Get("Content-Type")) // a missing type means version 1.0
	if message := parameters["proto"]; message != "" && message != "prometheus.WriteRequest" {
		return selected, httpserver.Errorf(http.StatusUnsupportedMediaType, "the hub takes remote write 1.0; set protobuf_message to prometheus.WriteRequest")
	}
	if encoding := r.Header.Get("Content-Encoding"); encoding != "" && !strings.EqualFold(encoding, "snappy") {
		return selected, httpserver.Errorf(http.StatusUnsupportedMediaType, "the body must be compressed with snappy, and not with %.40q", encoding)
	}
	tooLarge := httpserver.Errorf(http.StatusRequestEntityTooLarge, "%w", dcgm.ErrTooLarge)
	if r.ContentLength > dcgm.MaxRequestBytes {
		return selected, tooLarge
	}
	body, err := io.ReadAll(http.MaxBytesReader(w, r.Body, dcgm.MaxRequestBytes))
	if _, isOver := errors.AsType[*http.MaxBytesError](err); isOver {
		return selected, tooLarge
	} else if err != nil {
		return selected, httpserver.Errorf(http.StatusServiceUnavailable, "read the body: %w", err)
	}
	if selected, err = dcgm.Select(body, time.Now()); errors.Is(err, dcgm.ErrTooLarge) {
		return selected, tooLarge
	}
	return selected, err
}
