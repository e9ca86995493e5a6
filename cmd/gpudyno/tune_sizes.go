package main

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"strings"

	"github.com/gpudyno/gpudyno/client"
	"github.com/gpudyno/gpudyno/internal/inputs"
	"github.com/gpudyno/gpudyno/internal/render"
	"github.com/gpudyno/gpudyno/internal/spec"
	"github.com/gpudyno/gpudyno/internal/tuning"
)

// sizeList is a --sizes: several values of --size, separated by semicolons or given in repeated flags.
type sizeList []namedSizes

// namedSizes is one element of a sizeList, with the text that the user gave for it.
type namedSizes struct {
	text  string
	sizes sizes
}

func (*sizeList) String() string { return "" }
func (*sizeList) Type() string   { return "list" }

func (l *sizeList) Set(list string) error {
	for text := range strings.SplitSeq(strings.TrimRight(list, "; "), ";") {
		next := namedSizes{strings.TrimSpace(text), sizes{}}
		if err := next.sizes.Set(next.text); err != nil {
			return fmt.Errorf("%w; a list looks like 'M=16;M=128,N=512'", err)
		}
		*l = append(*l, next)
	}
	return nil
}

// tuneTarget is one of the searches of a tune command.
type tuneTarget struct {
	// name says which search an error is about.
	name string
	// open fills in what the search tunes, and returns a function that frees it.
	open func(*tuning.Search) (free func(), err error)
}

// replayTargets returns a target for each recording.
func (a *app) replayTargets(paths []string) (targets []tuneTarget) {
	for _, path := range paths {
		targets = append(targets, tuneTarget{inputs.DisplayName(path), func(search *tuning.Search) (func(), error) {
			file, err := a.open(path)
			if err != nil {
				return func() {}, err
			}
			defer file.Close()
			return func() {}, a.replay(search, file, inputs.DisplayName(path))
		}})
	}
	return targets
}

// kernelTargets returns a target for each size in the list, or one target if the list is empty. It checks the spec
// at every size, so that a mistake in the last does not show only after the others have been tuned.
func (a *app) kernelTargets(ctx context.Context, flags *kernelFlags, path string, list sizeList) (targets []tuneTarget, err error) {
	isList := len(list) > 0
	if !isList {
		list = sizeList{{}}
	}
	for _, size := range list {
		sized := *flags
		sized.Sizes = maps.Clone(flags.Sizes)
		maps.Copy(sized.Sizes, size.sizes)
		if isList {
			if _, err := spec.Load(path, sized.Sizes); err != nil {
				return nil, fmt.Errorf("%s: %w", size.text, err)
			}
		}
		targets = append(targets, tuneTarget{size.text, func(search *tuning.Search) (func(), error) {
			kernel, err := a.openKernel(ctx, &sized, path)
			if err != nil {
				return func() {}, err
			}
			return kernel.Close, search.UseKernel(kernel, path)
		}})
	}
	return targets, nil
}

// tuneTarget opens a target and searches it.
func (a *app) tuneTarget(ctx context.Context, hub *client.Client, search *tuning.Search, target tuneTarget) (tuning.Summary, error) {
	free, err := target.open(search)
	defer free()
	if err != nil {
		return tuning.Summary{}, err
	}
	return a.tune(ctx, hub, search)
}

// tuneEach searches the targets in order, each with the earlier ones as history. A target that fails does not stop
// the others. Text is printed after each search, and JSON or CSV at the end.
func (a *app) tuneEach(ctx context.Context, hub *client.Client, options tuning.Search, targets []tuneTarget) error {
	var summaries []tuning.Summary
	var failures []error
	for i, target := range targets {
		if ctx.Err() != nil {
			failures = append(failures, fmt.Errorf("stopped before %s, with %d of %d searches left: %w", target.name, len(targets)-i, len(targets), ctx.Err()))
			break
		}
		search := options
		summary, err := a.tuneTarget(ctx, hub, &search, target)
		if _, isUsage := errors.AsType[usageError](err); isUsage {
			return err
		}
		if options.Earlier = search.Earlier; err != nil {
			failures = append(failures, fmt.Errorf("%s: %w", target.name, err))
			continue
		}
		if summaries = append(summaries, summary); a.format == render.FormatTable {
			if err := render.NextSearch(a.stdout, summary, len(summaries) == 1); err != nil {
				return err
			}
		}
	}
	if a.format != render.FormatTable && summaries != nil {
		failures = append(failures, render.Searches(a.stdout, a.format, summaries))
	}
	return errors.Join(failures...)
}
