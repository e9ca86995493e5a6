package session

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"sync"

	"github.com/gpudyno/gpudyno/internal/tuning"
	"github.com/gpudyno/gpudyno/schemas"
)

// conn is the connection to the program.
type conn struct {
	out *json.Encoder
	// Each channel holds one message, because the program sends the next only after an answer.
	searches chan *request
	measured chan []schemas.Measurement

	mu sync.Mutex
	// preparing has a channel for each configuration that the program has not yet reported as ready.
	preparing map[int]chan struct{}
}

// Serve runs the searches that arrive on in, until in ends or ctx is cancelled. A read of in must return when ctx is
// cancelled.
func Serve(ctx context.Context, store tuning.Store, in io.Reader, out io.Writer) error {
	c := &conn{out: json.NewEncoder(out), searches: make(chan *request, 1), measured: make(chan []schemas.Measurement, 1)}
	ctx, cancel := context.WithCancel(ctx)
	readErr := make(chan error, 1)
	go func() {
		defer cancel()
		readErr <- c.read(in)
	}()
	for {
		select {
		case <-ctx.Done():
			return <-readErr
		case r := <-c.searches:
			c.forgetPreparing()
			if done, err := c.answer(ctx, store, r); err != nil {
				c.send(output{Error: err.Error()})
			} else {
				c.send(output{Done: &done})
			}
		}
	}
}

// read passes on the program's messages until the input ends.
func (c *conn) read(in io.Reader) error {
	for decoder := json.NewDecoder(in); ; {
		var message input
		if err := decoder.Decode(&message); errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return fmt.Errorf("read the program's message: %w", err)
		}
		switch {
		case message.Ready != nil:
			c.markReady(*message.Ready)
		case message.Search != nil && len(c.searches) == 0:
			c.searches <- message.Search
		case message.Measured != nil && len(c.measured) == 0:
			c.measured <- message.Measured
		default:
			return errors.New("the program sent a message that is unknown or out of turn")
		}
	}
}

// send ignores errors: if the program has gone, its end of the input is closed too, and that ends the session.
func (c *conn) send(message output) { _ = c.out.Encode(message) }

func (c *conn) prepare(index int) <-chan struct{} {
	ready := make(chan struct{})
	c.mu.Lock()
	c.preparing[index] = ready
	c.mu.Unlock()
	c.send(output{Prepare: &index})
	return ready
}

func (c *conn) markReady(index int) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if ready, ok := c.preparing[index]; ok {
		close(ready)
		delete(c.preparing, index)
	}
}

func (c *conn) forgetPreparing() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.preparing = map[int]chan struct{}{}
}

// measure returns the program's measurement of each of these configurations.
func (c *conn) measure(ctx context.Context, indexes []int, final bool) (results []schemas.Measurement, err error) {
	c.send(output{Measure: indexes, Final: final})
	select {
	case results = <-c.measured:
	case <-ctx.Done():
		// A program that has to stop sends its last result and closes the input at once.
		if len(c.measured) == 0 {
			return nil, ctx.Err()
		}
		results = <-c.measured
	}
	if len(results) != len(indexes) {
		return nil, fmt.Errorf("the program sent %d measurements for %d configurations", len(results), len(indexes))
	}
	return results, nil
}
