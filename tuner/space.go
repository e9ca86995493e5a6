package tuner

import (
	"errors"
	"fmt"
	"math"
	"slices"
	"strconv"

	"github.com/gpudyno/gpudyno/schemas"
)

// maxCombinations bounds the time and memory that listing a space takes.
const maxCombinations = 50_000_000

// Space is the configurations that a search may try. It does not change.
type Space struct {
	parameters []schemas.Parameter
	// points numbers each configuration as a mixed-radix integer, the last parameter lowest. Sorted.
	points []int64
	// positions finds a value among its parameter's, by its canonical text.
	positions []map[string]int
}

func newSpace(parameters []schemas.Parameter, limit float64) (*Space, error) {
	s := &Space{parameters: slices.Clone(parameters)}
	combinations := 1.0
	for _, parameter := range parameters {
		if len(parameter.Values) == 0 {
			return nil, fmt.Errorf("parameter %s has no values", parameter.Name)
		}
		positions := map[string]int{}
		for i, value := range slices.Backward(parameter.Values) {
			positions[canonical(value)] = i
		}
		s.positions = append(s.positions, positions)
		combinations *= float64(len(parameter.Values))
	}
	if combinations > limit {
		return nil, fmt.Errorf("the parameters have %.3g combinations, over the limit of %.3g; give them fewer values", combinations, limit)
	}
	return s, nil
}

// canonical makes 8 and 8.0 one value, and so too the spellings of a string.
func canonical(value schemas.JSON) string {
	if _, err := strconv.ParseInt(string(value), 10, 64); err == nil {
		return string(value)
	}
	if x, err := strconv.ParseFloat(string(value), 64); err == nil {
		return strconv.FormatFloat(x, 'f', -1, 64)
	}
	return value.String()
}

// NewSpace lists the combinations of values for which every restriction holds. If there are
// none, the error names the restriction that removed the last.
func NewSpace(parameters []schemas.Parameter, restrictions []schemas.Restriction) (*Space, error) {
	s, err := newSpace(parameters, maxCombinations)
	if err != nil {
		return nil, err
	}
	// A restriction is checked as soon as its parameters are chosen, which prunes whole branches.
	ready := make([][]int, len(parameters)+1)
	for i, restriction := range restrictions {
		depth := slices.Max(append([]int{-1}, restriction.Reads...)) + 1
		ready[depth] = append(ready[depth], i)
	}
	choice := make([]int, len(parameters))
	furthest := [2]int{-1, -1} // the depth and number of the last restriction in that order to refuse
	var descend func(depth int, point int64) error
	descend = func(depth int, point int64) error {
		for _, i := range ready[depth] {
			holds, err := restrictions[i].Holds(choice)
			if err != nil {
				return fmt.Errorf("%s: %w", restrictions[i].Text, err)
			}
			if !holds {
				if depth > furthest[0] || depth == furthest[0] && i > furthest[1] {
					furthest = [2]int{depth, i}
				}
				return nil
			}
		}
		if depth == len(parameters) {
			s.points = append(s.points, point)
			return nil
		}
		values := len(parameters[depth].Values)
		for choice[depth] = range values {
			if err := descend(depth+1, point*int64(values)+int64(choice[depth])); err != nil {
				return err
			}
		}
		return nil
	}
	if err := descend(0, 0); err != nil {
		return nil, err
	}
	if len(s.points) == 0 {
		return nil, fmt.Errorf("%s leaves no configuration; loosen it, or give the parameters other values", restrictions[furthest[1]].Text)
	}
	return s, nil
}

// SpaceOf returns the space of exactly these configurations, such as those of a recording.
func SpaceOf(parameters []schemas.Parameter, configs []schemas.Config) (*Space, error) {
	s, err := newSpace(parameters, math.MaxInt64/2)
	if err != nil {
		return nil, err
	}
	if len(configs) == 0 {
		return nil, errors.New("the space has no configurations")
	}
	for _, config := range configs {
		point, ok := s.point(config)
		if !ok {
			return nil, fmt.Errorf("configuration %s has a value that its parameter does not list", config)
		}
		s.points = append(s.points, point)
	}
	slices.Sort(s.points)
	s.points = slices.Compact(s.points)
	return s, nil
}

// Len is the number of configurations.
func (s *Space) Len() int { return len(s.points) }

func (s *Space) config(index int) schemas.Config {
	config, point := make(schemas.Config, len(s.parameters)), s.points[index]
	for _, parameter := range slices.Backward(s.parameters) {
		values := int64(len(parameter.Values))
		config[parameter.Name], point = parameter.Values[point%values], point/values
	}
	return config
}

// point ignores the parameters that the space lacks, and does not ask for those with one value.
func (s *Space) point(config schemas.Config) (point int64, ok bool) {
	for i, parameter := range s.parameters {
		position, ok := s.positions[i][canonical(config[parameter.Name])]
		if !ok && len(parameter.Values) > 1 {
			return 0, false
		}
		point = point*int64(len(parameter.Values)) + int64(position)
	}
	return point, true
}

func (s *Space) index(config schemas.Config) (int, bool) {
	point, ok := s.point(config)
	index, found := slices.BinarySearch(s.points, point)
	return index, ok && found
}
