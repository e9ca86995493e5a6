package tracer

import (
	"errors"
	"slices"
	"time"

	"github.com/gpudyno/gpudyno/collector"
	"github.com/gpudyno/gpudyno/collector/internal/stacks"
)

// maxEarlySamples limits the samples that are kept from before a process's first GPU op. A launcher never has one.
const maxEarlySamples = 1 << 13

// processStacks holds a process's stack samples until they are published. The process's batchMu guards it.
type processStacks struct {
	queue     stacks.Queue
	numbering stacks.Numbering
	// due holds the samples that have left the queue.
	due []stacks.Sample
}

// addStack queues a sample, from any language.
func (p *process) addStack(sample stacks.Sample) error {
	p.batchMu.Lock()
	defer p.batchMu.Unlock()
	p.stacks.queue.Add(sample)
	return nil
}

// publishStacks publishes the samples that need not wait any longer, or all of them once the process has ended.
func (p *process) publishStacks(ended bool) error {
	p.batchMu.Lock()
	defer p.batchMu.Unlock()
	s := &p.stacks
	if s.due = append(s.due, s.queue.Take(time.Now().UnixNano())...); ended {
		s.due = append(s.due, s.queue.TakeAll()...)
	}
	if p.source == nil {
		s.due = slices.Delete(s.due, 0, max(0, len(s.due)-maxEarlySamples))
		return nil
	}
	frames, samples := s.numbering.Rows(s.due)
	s.due = nil
	return errors.Join(collector.Publish(p.delivering, p.source, frames...), collector.Publish(p.delivering, p.source, samples...))
}
