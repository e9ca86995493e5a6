package lake

import (
	"errors"
	"net/http"
	"slices"

	"github.com/gpudyno/gpudyno/internal/hub/httpserver"
)

// Namespace is the schema in which engines find the tables.
const Namespace = "gpudyno"

// Catalog returns a handler for the part of Iceberg's REST catalog that reads. Its paths start with /v1/. The caller
// must check who is asking.
func (l *Lake) Catalog() http.Handler {
	type object = map[string]any
	mux := http.NewServeMux()
	var endpoints []string
	handle := func(path string, answer func(*http.Request) (any, error)) {
		endpoints = append(endpoints, "GET /v1/{prefix}"+path)
		mux.HandleFunc("GET /v1"+path, func(w http.ResponseWriter, r *http.Request) {
			if namespace := r.PathValue("namespace"); namespace != "" && namespace != Namespace {
				replyError(w, http.StatusNotFound, "NoSuchNamespaceException", "the only namespace is "+Namespace)
			} else if value, err := answer(r); errors.Is(err, ErrNoTable) {
				replyError(w, http.StatusNotFound, "NoSuchTableException", err.Error())
			} else if err != nil {
				replyError(w, http.StatusInternalServerError, "ServiceFailureException", err.Error())
			} else {
				httpserver.WriteJSON(w, http.StatusOK, value)
			}
		})
	}
	handle("/namespaces", func(r *http.Request) (any, error) {
		if r.URL.Query().Get("parent") != "" {
			return object{"namespaces": [][]string{}}, nil
		}
		return object{"namespaces": [][]string{{Namespace}}}, nil
	})
	handle("/namespaces/{namespace}", func(*http.Request) (any, error) {
		return object{"namespace": []string{Namespace}, "properties": object{}}, nil
	})
	handle("/namespaces/{namespace}/tables", func(r *http.Request) (any, error) {
		names, err := l.TableNames(r.Context())
		identifiers := []object{}
		for _, name := range names {
			identifiers = append(identifiers, object{"namespace": []string{Namespace}, "name": name})
		}
		return object{"identifiers": identifiers}, err
	})
	handle("/namespaces/{namespace}/tables/{table}", func(r *http.Request) (any, error) { return l.Table(r.Context(), r.PathValue("table")) })
	config := object{"defaults": object{}, "overrides": object{}, "endpoints": slices.Clone(endpoints)}
	handle("/config", func(*http.Request) (any, error) { return config, nil })
	mux.HandleFunc("/", func(w http.ResponseWriter, r *http.Request) {
		if r.Method == http.MethodGet || r.Method == http.MethodHead {
			replyError(w, http.StatusNotFound, "NotFoundException", "this catalog has only namespaces and tables")
		} else {
			replyError(w, http.StatusForbidden, "ForbiddenException", "this catalog is read-only")
		}
	})
	return mux
}

func replyError(w http.ResponseWriter, status int, kind, message string) {
	type failure struct {
		Message string `json:"message"`
		Type    string `json:"type"`
		Code    int    `json:"code"`
	}
	httpserver.WriteJSON(w, status, map[string]failure{"error": {message, kind, status}})
}
