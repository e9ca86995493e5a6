package spec

import "slices"

// SizeNames returns the name of each element of ProblemSize.
func (s *Spec) SizeNames() []string { return slices.Clone(s.sizeNames) }
