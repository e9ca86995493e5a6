// Package childpipes connects this process to a child with two pipes that carry gob.
package childpipes

import (
	"encoding/gob"
	"errors"
	"os"
	"os/exec"
)

// The child's file descriptors for the two pipes.
const (
	requestFD = 3
	replyFD   = 4
)

// Pipes are the parent's ends, which the parent must close.
type Pipes struct {
	Requests, Replies *os.File
	Encoder           *gob.Encoder
	Decoder           *gob.Decoder
}

// Start starts child with the other ends of the pipes as its ExtraFiles.
func Start(child *exec.Cmd) (Pipes, error) {
	childReads, requests, err := os.Pipe()
	if err != nil {
		return Pipes{}, err
	}
	defer childReads.Close()
	replies, childWrites, err := os.Pipe()
	if err != nil {
		return Pipes{}, errors.Join(err, requests.Close())
	}
	defer childWrites.Close()
	child.ExtraFiles = []*os.File{childReads, childWrites}
	if err := child.Start(); err != nil {
		return Pipes{}, errors.Join(err, requests.Close(), replies.Close())
	}
	return Pipes{requests, replies, gob.NewEncoder(requests), gob.NewDecoder(replies)}, nil
}

// Open returns the child's ends of the pipes. Only a process that Start has started may call it.
func Open() (*gob.Decoder, *gob.Encoder) {
	return gob.NewDecoder(os.NewFile(requestFD, "requests")), gob.NewEncoder(os.NewFile(replyFD, "replies"))
}
