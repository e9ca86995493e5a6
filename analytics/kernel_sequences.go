package analytics

import (
	"context"
	"slices"

	"github.com/gpudyno/gpudyno/analytics/internal/order"
	"github.com/gpudyno/gpudyno/analytics/internal/sequences"
	"github.com/gpudyno/gpudyno/analytics/internal/sim"
	"github.com/gpudyno/gpudyno/schemas"
)

// kernelSequences finds the scope's repeated sequences of fusable kernels. It returns them as the fusion planner takes
// them, and in the same order with their ops.
func (s *snapshot) kernelSequences(ctx context.Context) ([]schemas.Sequence, []sequences.Sequence, error) {
	timeline, err := s.loadTimeline(ctx)
	if err != nil {
		return nil, nil, err
	}
	found := timeline.findSequences(sequences.Limits{
		MinRepeats: s.thresholds[minRepeats], MaxChain: s.thresholds[maxChain], MaxSequences: s.thresholds[maxSequences],
	})
	described := make([]schemas.Sequence, len(found))
	if len(found) == 0 {
		return described, nil, nil
	}
	samples, err := s.sampleKernels(ctx, found)
	for i, sequence := range found {
		described[i] = schemas.Sequence{Number: i + 1, DeviceName: sequence.Model, Repeats: int64(sequence.Repeats)}
		for _, k := range sequence.Kernels {
			kernel, name := samples[k.Sample], timeline.names[k.Name]
			kernel.Name, kernel.Role, kernel.FreeNS, kernel.MeanNS = name.name, name.role, float64(k.TotalNS), float64(k.TotalNS)/float64(len(k.Ops))
			described[i].Kernels = append(described[i].Kernels, kernel)
		}
	}
	return described, found, err
}

// sampleKernels returns the threads, the operator and the shapes of each kernel's sample, by the op's index.
func (s *snapshot) sampleKernels(ctx context.Context, found []sequences.Sequence) (map[int32]schemas.SequenceKernel, error) {
	var numbers []int32
	for _, sequence := range found {
		for _, kernel := range sequence.Kernels {
			numbers = append(numbers, kernel.Sample+1)
		}
	}
	var rows []struct {
		schemas.SequenceKernel
		Op int32
	}
	err := s.params.setJSON("sample_ops", numbers)
	queryInto(ctx, s, "sequence_kernels", &rows, &err)
	samples := map[int32]schemas.SequenceKernel{}
	for _, row := range rows {
		samples[row.Op-1] = row.SequenceKernel
	}
	return samples, err
}

func (t *loadedTimeline) findSequences(limits sequences.Limits) []sequences.Sequence {
	kinds := make([]sequences.Op, len(t.names))
	for i, name := range t.names {
		kinds[i] = sequences.Op{Name: int32(i), Fusable: slices.Contains([]string{"elementwise", "reduction", "normalization"}, name.role), Matrix: name.role == "matrix"}
	}
	finder := sequences.NewFinder(limits, len(t.Ops))
	for _, stream := range t.streamsWithoutMemsets() {
		if len(stream) == 0 {
			continue
		}
		finder.AddStream(t.gpus[int64(t.Ops[stream[0]].GPU)].Model, len(stream), func(n int) sequences.Op {
			i := stream[n]
			op := kinds[t.Ops[i].Name]
			op.ID, op.StartNS, op.Size, op.HasOperator = i, t.Ops[i].StartNS, t.traits[i].size, t.traits[i].hasOperator
			if op.DurationNS = t.Ops[i].EndNS - op.StartNS; t.traits[i].clipped {
				op.DurationNS = t.clippedNS[i]
			}
			return op
		})
	}
	return finder.Sequences()
}

// streamsWithoutMemsets lists each stream's ops in the order in which they ran.
func (t *loadedTimeline) streamsWithoutMemsets() [][]int32 {
	if t.streams != nil {
		return t.streams
	}
	t.streams = order.Groups(len(t.Ops), func(i int32) int32 {
		if op := &t.Ops[i]; !t.names[op.Name].memset {
			return op.Stream
		}
		return sim.None
	})
	for _, stream := range t.streams {
		// An op that takes no time comes before one with the same start.
		order.ByTime(stream, func(i int32) int64 { return min(t.Ops[i].StartNS+1, t.Ops[i].EndNS) })
	}
	return t.streams
}
