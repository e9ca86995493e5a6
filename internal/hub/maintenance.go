package hub

import (
	"net/http"
	"net/url"

	"github.com/gpudyno/gpudyno/internal/hub/auth"
	"github.com/gpudyno/gpudyno/schemas"
)

func (a api) status(r *http.Request) (schemas.HubStatus, error) {
	return a.hubStatus(r.Context()), nil
}

func (a api) rebuild(r *http.Request) (schemas.HubStatus, error) {
	if r.FormValue("forget_missing") == "true" {
		if err := a.pipeline.ForgetMissing(r.Context()); err != nil {
			return schemas.HubStatus{}, err
		}
	}
	if err := a.pipeline.Rebuild(r.Context()); err != nil {
		return schemas.HubStatus{}, err
	}
	return a.status(r)
}

func (a api) replay(r *http.Request) (schemas.ReplayResult, error) {
	return a.pipeline.Replay(r.Context())
}

func (a api) backup(w http.ResponseWriter, r *http.Request) {
	backup, err := a.pipeline.OpenBackup(r.Context(), auth.TokensFile)
	if err != nil {
		writeError(w, err)
		return
	}
	defer backup.Close()
	w.Header().Set("Content-Type", octetStream)
	if backup.MissingFiles != "" {
		w.Header().Set(schemas.BackupMissingFilesHeader, url.PathEscape(backup.MissingFiles))
	}
	if backup.Write(w) != nil {
		panic(http.ErrAbortHandler) // the status is already sent, so only a broken connection can signal the failure
	}
}
