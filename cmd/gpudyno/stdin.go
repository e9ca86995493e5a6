package main

import (
	"context"
	"io"
)

// interruptible is a reader whose Read ends with ctx. A read of standard input cannot be
// cancelled, so it is left to a goroutine that ends with the process.
type interruptible struct {
	ctx  context.Context
	from io.Reader
	pipe *io.PipeReader
}

func (r *interruptible) Read(buffer []byte) (int, error) {
	if r.pipe == nil {
		var w *io.PipeWriter
		r.pipe, w = io.Pipe()
		context.AfterFunc(r.ctx, func() { w.CloseWithError(r.ctx.Err()) })
		go func() {
			_, err := io.Copy(w, r.from)
			w.CloseWithError(err)
		}()
	}
	return r.pipe.Read(buffer)
}
