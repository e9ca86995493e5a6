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

func unknownRun(label string) error {
	return badRequest{fmt.Errorf("no run is called %q; `gpudyno sql 'FROM runs'` lists them", label)}
}
