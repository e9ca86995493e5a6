package hub

import (
	"cmp"
	"context"
	"fmt"
	"net/http"
	"slices"
	"strings"

	"github.com/go-faster/jx"
	"github.com/gpudyno/gpudyno/internal/hub/httpserver"
	"github.com/gpudyno/gpudyno/schemas"
	"github.com/munnerz/goautoneg"
)

const (
	formatJSON schemas.ExportFormat = "json"

	sendBufferBytes = 64 << 10
)

// sqlFormats lists the formats of a result, the default first. sqlTypes has their media types in the same order.
var (
	sqlFormats = []schemas.ExportFormat{formatJSON, schemas.ExportArrow, schemas.ExportParquet, schemas.ExportCSV}
	sqlTypes   = []string{"application/json", "application/vnd.apache.arrow.file", "application/vnd.apache.parquet", "text/csv"}
)

// sql runs a user's query. It accepts only POST, because an <img> on any web page can send a GET without an Origin header.
func (a api) sql(w http.ResponseWriter, r *http.Request) {
	query, bodyErr := readJSON[schemas.Query](r)
	format, mediaType, formatErr := chooseFormat(r)
	shape := r.URL.Query().Get("shape")
	switch err := cmp.Or(bodyErr, formatErr); {
	case err != nil:
		writeError(w, err)
	case shape != "" && (shape != "table" || format != formatJSON):
		writeError(w, httpserver.Errorf(http.StatusBadRequest, "the only shape is table, and it is for JSON"))
	case format == formatJSON:
		a.sendRows(w, r, query, shape == "table")
	case query.AllSites:
		writeError(w, httpserver.Errorf(http.StatusBadRequest, "all_sites is for JSON; for a larger result, connect to Trino itself"))
	case query.SQL == "":
		writeError(w, httpserver.Errorf(http.StatusBadRequest, `give a query, as in {"sql": "SHOW TABLES"}`))
	case query.MaxRows != 0:
		writeError(w, httpserver.Errorf(http.StatusBadRequest, "max_rows is for JSON, as %s is limited by its size; leave it out, or give the query a LIMIT", format))
	default:
		a.sendExport(w, r, schemas.ExportRequest{Format: format, SQL: query.SQL}, mediaType)
	}
}

// chooseFormat uses the parameter "format" if it is given, and otherwise the Accept header.
func chooseFormat(r *http.Request) (format schemas.ExportFormat, mediaType string, err error) {
	if format = schemas.ExportFormat(r.URL.Query().Get("format")); format != "" {
		at := slices.Index(sqlFormats, format)
		if at < 0 {
			return "", "", httpserver.Errorf(http.StatusBadRequest, "the format is json, arrow, parquet or csv, not %q", format)
		}
		return format, sqlTypes[at], nil
	}
	accepted := cmp.Or(strings.Join(r.Header.Values("Accept"), ","), "*/*")
	if mediaType = goautoneg.Negotiate(strings.ToLower(accepted), sqlTypes); mediaType == "" {
		return "", "", httpserver.Errorf(http.StatusNotAcceptable, "the Accept header must allow one of these types: %s", strings.Join(sqlTypes, ", "))
	}
	return sqlFormats[slices.Index(sqlTypes, mediaType)], mediaType, nil
}

// sendRows replies with JSON. It encodes while sending, because a second copy of a result could take hundreds of megabytes.
func (a api) sendRows(w http.ResponseWriter, r *http.Request, query schemas.Query, asTable bool) {
	var rows schemas.Rows
	err := a.userSQL.run(r.Context(), func(ctx context.Context) (err error) {
		rows, err = a.query(ctx, query)
		return err
	})
	if err != nil {
		writeError(w, err)
		return
	}
	httpserver.StartJSON(w, http.StatusOK)
	e := jx.NewStreamingEncoder(w, sendBufferBytes)
	if asTable {
		encodeTable(e, rows)
	} else {
		encodeObjects(e, rows)
	}
	if e.Close() == nil { // writing fails only when the client has disconnected
		fmt.Fprintln(w)
	}
}
