package hub

import (
	"net/http"

	"github.com/gpudyno/gpudyno/schemas"
)

func (a api) status(r *http.Request) (schemas.HubStatus, error) {
	return a.pipeline.Status(r.Context()), nil
}

func (a api) rebuild(r *http.Request) (schemas.HubStatus, error) {
	if err := a.pipeline.Rebuild(r.Context()); err != nil {
		return schemas.HubStatus{}, err
	}
	return a.status(r)
}

func (a api) replay(r *http.Request) (schemas.Replayed, error) { return a.pipeline.Replay(r.Context()) }

func (a api) backup(w http.ResponseWriter, r *http.Request) {
	out := &download{to: w}
	if err := a.pipeline.Backup(r.Context(), out, tokensFile); err != nil && out.begun {
		panic(http.ErrAbortHandler) // the one way left to tell the client that the file is not whole
	} else if err != nil {
		fail(w, err)
	}
}

// download is a file as an answer. Until its first byte, the answer can still be an error.
type download struct {
	to    http.ResponseWriter
	begun bool
}

func (d *download) Write(part []byte) (int, error) {
	if !d.begun {
		d.begun = true
		d.to.Header().Set("Content-Type", "application/octet-stream")
	}
	return d.to.Write(part)
}
