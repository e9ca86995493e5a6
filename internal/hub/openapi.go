package hub

import (
	_ "embed"
	"io"
	"net/http"
)

//go:embed openapi.yaml
var description string

func describe(w http.ResponseWriter, _ *http.Request) {
	w.Header().Set("Content-Type", "application/yaml")
	_, _ = io.WriteString(w, description) // fails only when the client has left
}
