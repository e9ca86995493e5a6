package tuner

import (
	"context"
	"fmt"
	"math"
	"slices"

	"github.com/gpudyno/gpudyno/schemas"
)

// runnersUp is how many are measured again beside the winner. The lowest of many noisy times is
// partly luck, and the truly fastest is usually among the next few.
const runnersUp = 3

// finalists lists the winner, the runners-up and the default, each once.
func (s *search) finalists() []int {
	var points []int
	for _, result := range s.ledger.Best(1 + runnersUp) {
		points = append(points, result.Point)
	}
	if _, ok := s.worked[s.baseline]; ok && !slices.Contains(points, s.baseline) {
		points = append(points, s.baseline)
	}
	return points
}

// confirm has the finalists measured again, and takes the best and the improvement from that.
func (s *search) confirm(ctx context.Context) error {
	points := s.finalists()
	configs := make([]schemas.Config, len(points))
	for i, point := range points {
		configs[i] = s.space.config(point)
	}
	measurements, err := s.options.Confirm(ctx, configs)
	switch {
	case err != nil && ctx.Err() != nil:
		s.StopReason = StopInterrupted
		return nil
	case err != nil:
		return fmt.Errorf("measure the best configurations again: %w", err)
	case len(measurements) != len(configs):
		return fmt.Errorf("measure the best configurations again: %d results for %d", len(measurements), len(configs))
	}

	s.Best, s.ImprovementFactor = nil, schemas.Opt[float64]{}
	bestCost, baselineCost := math.Inf(1), math.Inf(1)
	for i, measurement := range measurements {
		final := schemas.Trial{Number: int32(len(s.Trials) + i + 1), Measurement: measurement, ProposedBy: byFinal}
		s.Finals = append(s.Finals, final)
		if points[i] == s.baseline {
			baselineCost = s.cost(final)
		}
		if s.cost(final) < bestCost {
			found := s.worked[points[i]]
			found.Measurement = measurement
			s.Best, bestCost = &found, s.cost(final)
		}
	}
	if !math.IsInf(baselineCost, 1) {
		s.ImprovementFactor = schemas.Some(baselineCost / bestCost)
	}
	for _, final := range s.Finals {
		if err := s.report(final); err != nil {
			return err
		}
	}
	return nil
}
