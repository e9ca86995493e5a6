// Package analytics puts questions to gpudyno's tables: users' read-only SQL, the diagnosis of
// timelines, and tuning history. SQL decides; Go binds parameters and words the result.
package analytics

import (
	"errors"
	"fmt"
)

// ErrBadRequest matches the errors that lie in the question, such as wrong SQL or an unknown run.
var ErrBadRequest = errors.New("bad request")

type badRequest struct{ error }

func (badRequest) Is(target error) bool { return target == ErrBadRequest }

func (b badRequest) Unwrap() error { return b.error }

func refuse(format string, arguments ...any) error {
	return badRequest{fmt.Errorf(format, arguments...)}
}

func unknownRun(label string) error {
	return refuse("no run is called %q; `gpudyno runs` lists them", label)
}
