package worker

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"slices"
	"strconv"

	"github.com/gpudyno/gpudyno/internal/spec"
	"github.com/gpudyno/gpudyno/schemas"
)

// poison is the byte that outputs are filled with to detect elements that a kernel does not write. It gives
// NaN in every float type, and -1 in integers.
const poison = 0xff

// buffer is an array argument in device memory.
type buffer struct {
	spec.Argument
	position int
	pointer  uint64
	// initialChecksum is the checksum of the initial content.
	initialChecksum uint64
	guardChecksums  [2]uint64
	// initialCopy points to a copy of the initial content. It is 0 until a kernel is seen to write to the
	// buffer.
	initialCopy uint64
	// poisoned is set for an output that the reference writes and does not read.
	poisoned bool
	// golden points to the expected content of an output, and is 0 for other buffers.
	golden, goldenChecksum uint64
	// absolute and relative are the tolerances of the comparison with golden.
	absolute, relative float64
}

// relativeTolerance returns the default tolerance for a type. It allows for a different order of summation.
func relativeTolerance(t spec.Type) float64 {
	switch t.Encoding {
	case spec.BFloat:
		return 2e-2
	// Results that differ in their last bits can round to neighbouring 8-bit floats, which are this far apart.
	case spec.E4M3:
		return 0.125
	case spec.E5M2:
		return 0.25
	case spec.IEEE:
		return map[int]float64{2: 4e-3, 4: 1e-4, 8: 1e-10}[t.Bytes]
	}
	return 0
}

func (m *member) checksum(pointer uint64, bytes int64) (uint64, error) {
	answer, err := m.runTool(m.tools.checksum, pointer, uint64(bytes))
	return answer[0], err
}

// findNewlyWritten returns the buffers that have changed for the first time, and gives each an initialCopy, so
// that it can be restored from now on.
func (m *member) findNewlyWritten() (changed []*buffer, err error) {
	for _, b := range m.buffers {
		if b.initialCopy != 0 || b.Scratch {
			continue
		}
		sum, err := m.checksum(b.pointer, sizeOf(b.Argument))
		if err == nil && sum != b.initialChecksum {
			b.initialCopy, err = m.upload(b.Argument, b.position)
			changed = append(changed, b)
		}
		if err != nil {
			return nil, err
		}
	}
	return changed, nil
}

// reset queues the restoring of the buffers that kernels write to. Write-only outputs need no restoring; they
// are filled with poison if withPoison is set.
func (m *member) reset(withPoison bool) (err error) {
	for _, b := range m.buffers {
		if b.poisoned && withPoison {
			err = m.Memset(m.stream, b.pointer, poison, sizeOf(b.Argument))
		} else if !b.poisoned && b.initialCopy != 0 {
			err = m.Copy(m.stream, b.pointer, b.initialCopy, sizeOf(b.Argument))
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// recordReference runs the loaded kernel to find out which buffers are outputs, and saves their expected
// content.
func (m *member) recordReference(withPoison bool, o *Outcome) error {
	if err := m.runGuarded(o); err != nil {
		return err
	}
	if _, err := m.findNewlyWritten(); err != nil || m.setup.Unchecked {
		return err
	}
	outputs := slices.DeleteFunc(slices.Clone(m.buffers), func(b *buffer) bool {
		_, expected := m.setup.Expected[b.position]
		if len(m.setup.Outputs)+len(m.setup.Expected) == 0 {
			return b.initialCopy == 0
		}
		return !expected && !slices.Contains(m.setup.Outputs, b.position)
	})
	for _, b := range outputs {
		golden, err := m.allocate(b.Argument, 0)
		if err != nil {
			return err
		}
		if err := m.Copy(m.stream, golden, b.pointer, sizeOf(b.Argument)); err != nil {
			return err
		}
		if err := m.setGolden(b, golden); err != nil {
			return err
		}
	}
	for _, b := range outputs {
		if err := m.tryPoison(b, withPoison); err != nil {
			return err
		}
	}
	for _, b := range outputs {
		if file, given := m.setup.Expected[b.position]; given {
			m.Free(b.golden)
			golden, err := m.upload(file, 0)
			if err != nil {
				return err
			}
			if err := m.setGolden(b, golden); err != nil {
				return err
			}
		}
	}
	return nil
}

// tryPoison marks an output as poisoned if the reference gives the same results with that output filled with
// poison, which shows that it is write-only. An output whose content the spec gives is also an input, and is
// never poisoned.
func (m *member) tryPoison(b *buffer, wanted bool) error {
	if b.poisoned = wanted && b.initialCopy != 0 && b.Blank; !b.poisoned {
		return nil
	}
	if err := m.reset(true); err != nil {
		return err
	}
	if err := m.runOnce(); err != nil {
		return err
	}
	mismatch, err := m.describeMismatch()
	b.poisoned = mismatch == ""
	return err
}

// setGolden sets an output's expected content and its tolerances. The default absolute tolerance is scaled to
// the mean magnitude of the values, because a sum that is near zero still carries the rounding errors of its
// terms. The largest values are left out of that mean, because they may be a mask such as -1e9.
func (m *member) setGolden(b *buffer, golden uint64) (err error) {
	if b.golden, b.relative = golden, relativeTolerance(b.Type); m.setup.Relative.Valid {
		b.relative = m.setup.Relative.V
	}
	magnitudesBelow := func(limit float64) (mean, largest float64, nans int64) {
		found, toolErr := m.runTool(m.tools.magnitude, golden, uint64(b.Count), uint64(b.Type.Bytes), uint64(b.Type.Encoding), math.Float64bits(limit))
		err = cmp.Or(err, toolErr)
		return math.Float64frombits(found[0]) / float64(max(1, found[2])), math.Float64frombits(found[1]), int64(found[3])
	}
	mean, largest, nans := magnitudesBelow(math.Inf(1))
	rest, _, _ := magnitudesBelow(0.99 * largest)
	if b.absolute = b.relative * cmp.Or(rest, mean); m.setup.Absolute.Valid {
		b.absolute = m.setup.Absolute.V
	}
	if 10*nans > 9*b.Count {
		return fatalError{fmt.Errorf("%d of the %d expected values of %s are NaN, which would match anything; give the inputs a range, as in `= random(1, 2)`", nans, b.Count, b.Name)}
	}
	if err == nil {
		b.goldenChecksum, err = m.checksum(golden, sizeOf(b.Argument))
	}
	return err
}

// check runs the loaded kernel once, and compares its outputs with the expected ones.
func (m *member) check(o *Outcome) error {
	if err := m.reset(true); err != nil {
		return err
	}
	if err := m.runGuarded(o); err != nil {
		return err
	}
	changed, err := m.findNewlyWritten()
	if err != nil {
		return err
	}
	o.Checked = slices.ContainsFunc(m.buffers, func(b *buffer) bool { return b.golden != 0 })
	// If the spec names the outputs, the kernel may use any other buffer as scratch space.
	if len(changed) > 0 && !m.setup.Unchecked && len(m.setup.Outputs)+len(m.setup.Expected) == 0 {
		o.Corrupted = true
		return configError{fmt.Errorf("the kernel writes to %s, which the reference does not change; if that is a scratch buffer, list the outputs in the spec", changed[0].Name), schemas.StatusWrongResult}
	}
	mismatch, err := m.describeMismatch()
	if err != nil || mismatch == "" {
		return err
	}
	o.Corrupted = m.copiesCorrupted()
	o.Retry = o.Corrupted
	return configError{errors.New(mismatch), schemas.StatusWrongResult}
}

// describeMismatch describes the worst element of the first wrong output. It returns "" if all outputs are
// right.
func (m *member) describeMismatch() (string, error) {
	for _, b := range m.buffers {
		if b.golden == 0 {
			continue
		}
		width, encoding := uint64(b.Type.Bytes), uint64(b.Type.Encoding)
		found, err := m.runTool(m.tools.compare, b.pointer, b.golden, uint64(b.Count), width, encoding, math.Float64bits(b.absolute), math.Float64bits(b.relative))
		if err != nil {
			return "", err
		}
		if found[0] == 0 {
			continue
		}
		// gpudyno_compare returns the worst element's index in the low 44 bits.
		index := found[1] & (1<<44 - 1)
		values, err := m.runTool(m.tools.show, b.pointer, b.golden, index, width, encoding)
		got, want := math.Float64frombits(values[0]), math.Float64frombits(values[1])
		text := fmt.Sprintf("%d of %d elements are wrong; the worst is %s%s = %.9g, and should be %.9g ± %.2g",
			found[0], b.Count, b.Name, subscripts(int64(index), b.Shape), got, want, b.absolute+b.relative*math.Abs(want))
		if b.poisoned && (math.IsNaN(got) || got == -1) {
			text += fmt.Sprintf("; the kernel did not write that element, or read it before writing it; in the second case, declare %s with `= 0`", b.Name)
		}
		return text, err
	}
	return "", nil
}

// subscripts formats a flat index as the subscripts of an array, such as [3][7].
func subscripts(index int64, shape []int64) (text string) {
	for i := len(shape) - 1; i > 0; i-- {
		text, index = "["+strconv.FormatInt(index%shape[i], 10)+"]"+text, index/shape[i]
	}
	return "[" + strconv.FormatInt(index, 10) + "]" + text
}
