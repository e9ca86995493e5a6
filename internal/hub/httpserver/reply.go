package httpserver

import (
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
)

type statusError struct {
	error
	status int
}

// Errorf returns an error that WriteError sends with the given HTTP status code.
func Errorf(status int, format string, arguments ...any) error {
	return statusError{fmt.Errorf(format, arguments...), status}
}

// WriteError replies with {"error": MESSAGE}, and the error's Status.
func WriteError(w http.ResponseWriter, err error, defaultStatus int) {
	WriteJSON(w, Status(err, defaultStatus), map[string]string{"error": err.Error()})
}

// Status returns the status code that was given to Errorf, or defaultStatus for any other error.
func Status(err error, defaultStatus int) int {
	if withStatus, ok := errors.AsType[statusError](err); ok {
		return withStatus.status
	}
	return defaultStatus
}

// WriteJSON replies with value as JSON.
func WriteJSON[T any](w http.ResponseWriter, status int, value T) {
	StartJSON(w, status)
	_ = json.NewEncoder(w).Encode(value) // fails only when the client has disconnected
}

// StartJSON sends the headers of a JSON reply. The caller writes the body.
func StartJSON(w http.ResponseWriter, status int) {
	w.Header().Set("Content-Type", "application/json")
	w.Header().Set("X-Content-Type-Options", "nosniff")
	w.WriteHeader(status)
}
