//go:build !unix

package spool

import (
	"errors"
	"os"
)

// flock fails here, which leaves a program that records its operations with the queue in memory.
func flock(*os.File) error { return errors.ErrUnsupported }
