package importer

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"hash"
	"io"
	"time"

	"github.com/gpudyno/gpudyno/collector"
	"github.com/gpudyno/gpudyno/collector/internal/smi"
	"github.com/gpudyno/gpudyno/collector/internal/textfile"
	"github.com/gpudyno/gpudyno/schemas"
)

// chain identifies the rows of a log so far.
type chain struct {
	hash hash.Hash
	rows int64
}

// newChain starts from the host, since two idle hosts can log the same rows.
func (r *reading) newChain() *chain {
	c := &chain{hash: sha256.New()}
	_, _ = io.WriteString(c.hash, r.options.Host+"\n") // a hash takes anything
	return c
}

func (c *chain) add(row string) {
	c.rows++
	_, _ = io.WriteString(c.hash, row+"\n")
}

func (c *chain) sum() string { return hex.EncodeToString(c.hash.Sum(nil)) }

// grownFrom finds the longest start of a log that is stored already, and then joins its run.
// rows passes the text of each of the log's rows to its argument.
func (r *reading) grownFrom(ctx context.Context, rows func(each func(string)) error) (stored int64, err error) {
	earlier, err := r.hub.StoredLogs(ctx, r.about.Kind)
	byLength := map[int64][]schemas.StoredLog{}
	for _, log := range earlier {
		if r.options.Run == "" || r.options.Run == log.Run {
			byLength[log.ContentRows] = append(byLength[log.ContentRows], log)
		}
	}
	if len(byLength) == 0 {
		return 0, err
	}
	start := r.newChain()
	err = rows(func(row string) {
		start.add(row)
		for _, log := range byLength[start.rows] {
			if log.ContentHash == start.sum() {
				stored, r.about.Run = start.rows, log.Run
			}
		}
	})
	return stored, err
}

func (r *reading) smi(ctx context.Context) error {
	r.about.Kind = "smi"
	stored, err := r.grownFrom(ctx, func(each func(string)) error {
		_, err := r.samples(func(_ *schemas.GPUSample, line string) error {
			each(line)
			return ctx.Err()
		})
		return err
	})
	if err != nil {
		return err
	}
	whole, samples := r.newChain(), batcher[schemas.GPUSample]{source: r.source}
	log, err := r.samples(func(sample *schemas.GPUSample, line string) error {
		if whole.add(line); whole.rows <= stored {
			return ctx.Err()
		}
		return samples.add(ctx, sample)
	})
	if err != nil {
		return err
	}
	r.about.ContentHash, r.about.ContentRows, r.about.Dropped = whole.sum(), schemas.Some(whole.rows), int64(log.Dropped)
	r.warn(log.Dropped > 0, fmt.Sprintf("lines that are no sample dropped: %d; %v", log.Dropped, log.FirstDropped))
	r.warn(log.Untimed, "samples have no time; add timestamp to --query-gpu")
	return cmp.Or(samples.flush(ctx), collector.Publish(ctx, r.source, log.Devices...))
}

func (r *reading) samples(emit func(*schemas.GPUSample, string) error) (smi.Log, error) {
	file, err := r.open()
	if err != nil {
		return smi.Log{}, err
	}
	defer file.Close()
	log, err := smi.Read(textfile.Decode(file), smi.Options{Columns: r.options.Columns, Zone: cmp.Or(r.options.Zone, time.Local)}, emit)
	if errors.Is(err, smi.ErrNoHeader) {
		err = fmt.Errorf("%w; a log needs a reading such as utilization.gpu in its header, or in --columns if it has none", errUnknownFormat)
	}
	return log, err
}
