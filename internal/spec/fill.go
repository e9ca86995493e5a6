package spec

import (
	"cmp"
	"encoding/binary"
	"hash/crc32"
	"io"
	"math"
	"math/bits"
	"math/rand/v2"
)

// Open streams a buffer's Count*Type.Bytes bytes, little-endian. Random content depends on the
// seed and the argument's name alone.
func (a Argument) Open(seed uint64) (io.ReadCloser, error) {
	if a.File != "" {
		file, err := a.openFile()
		if err != nil {
			return nil, err
		}
		return file, nil
	}
	if a.Formula != "" {
		return a.openFormula()
	}
	endless := &chunks{chunk: make([]byte, chunkBytes), at: chunkBytes, fill: a.filler(seed)}
	return io.NopCloser(io.LimitReader(endless, a.Count*int64(a.Type.Bytes))), nil
}

// chunkBytes stays within a CPU's cache, and is a whole number of words.
const chunkBytes = 32 << 10

// chunks reads from a filler, so that the content does not depend on the sizes of the reads.
type chunks struct {
	chunk []byte
	at    int
	fill  filler
}

func (c *chunks) Read(p []byte) (int, error) {
	if c.at == len(c.chunk) {
		c.fill(c.chunk)
		c.at = 0
	}
	n := copy(p, c.chunk[c.at:])
	c.at += n
	return n, nil
}

// filler writes the next elements into a whole number of 8-byte words.
type filler func(chunk []byte)

// byWord makes a filler that packs several narrow elements a call, which is what makes it fast.
func byWord(next func() uint64) filler {
	return func(chunk []byte) {
		for ; len(chunk) >= 8; chunk = chunk[8:] {
			binary.LittleEndian.PutUint64(chunk, next())
		}
	}
}

func (a Argument) filler(seed uint64) filler {
	switch {
	case a.Random:
		return byWord(a.randomWords(rand.NewPCG(seed, uint64(crc32.ChecksumIEEE([]byte(a.Name))))))
	case a.Iota:
		return byWord(a.Type.countingWords())
	}
	word := a.Type.pack(func() uint64 { return a.Bits })
	return byWord(func() uint64 { return word })
}

// pack fills one word with elements.
func (t Type) pack(element func() uint64) (word uint64) {
	mask := uint64(math.MaxUint64) >> (64 - 8*t.Bytes)
	for shift := 0; shift < 64; shift += 8 * t.Bytes {
		word |= element() & mask << shift
	}
	return word
}

// floatPair is pack for the commonest type, at twice the speed.
func floatPair(first, second float32) uint64 {
	return uint64(math.Float32bits(first)) | uint64(math.Float32bits(second))<<32
}

func (t Type) countingWords() func() uint64 {
	var n uint64
	mask := uint64(math.MaxUint64) >> (64 - t.countingBits())
	element := func() uint64 {
		value := n & mask
		if n++; t.floating() {
			return t.floatBits(float64(int64(value)))
		}
		return value
	}
	if t == types["float"] {
		return func() uint64 {
			n += 2
			return floatPair(float32(int32((n-2)&mask)), float32(int32((n-1)&mask)))
		}
	}
	if t.Bytes > 2 {
		return func() uint64 { return t.pack(element) }
	}
	// A narrow type has come round after this many words.
	var round [1 << 14]uint64
	for i := range round {
		round[i] = t.pack(element)
	}
	return func() uint64 {
		n++
		return round[(n-1)%uint64(len(round))]
	}
}

func (a Argument) randomRange() (low, high float64) {
	switch {
	case a.Low != a.High:
		return a.Low, a.High
	case a.Type.floating():
		return -1, 1
	}
	return 0, min(100, math.Ldexp(1, a.Type.countingBits()))
}

// scale returns the function that turns 64 random bits into an element.
func (a Argument) scale() func(draw uint64) uint64 {
	t := a.Type
	low, high := a.randomRange()
	if t.floating() {
		// The conversion keeps the product from being fused, so that every CPU gives the same.
		return func(draw uint64) uint64 {
			return t.floatBits(low + float64(float64(int64(draw>>11))*(high/(1<<53)-low/(1<<53))))
		}
	}
	first := wrap(low)
	span := cmp.Or(wrap(high)-first, math.MaxUint64)
	return func(draw uint64) uint64 {
		offset, _ := bits.Mul64(draw, span)
		return first + offset
	}
}

// wrap takes a whole number modulo 2^64.
func wrap(x float64) uint64 {
	if x < 0 {
		return uint64(int64(x))
	}
	return uint64(math.Mod(x, 1<<64))
}

func (a Argument) randomWords(random *rand.PCG) func() uint64 {
	scale := a.scale()
	switch {
	case a.Type == types["float"]:
		low, high := a.randomRange()
		step := (high - low) / (1 << 24)
		return func() uint64 {
			draw := random.Uint64()
			return floatPair(float32(low+float64(float64(int32(draw>>40))*step)), float32(low+float64(float64(int32(draw&(1<<24-1)))*step)))
		}
	case a.Type.Bytes == 8:
		return func() uint64 { return scale(random.Uint64()) }
	case a.Type.Bytes == 4:
		return func() uint64 {
			draw := random.Uint64()
			return uint64(uint32(scale(draw<<32))) | scale(draw>>32<<32)<<32
		}
	}
	// A narrow type has no more values than 16 random bits can look up.
	var table [1 << 16]uint16
	for i := range table {
		table[i] = uint16(scale(uint64(i) << 48))
	}
	four := func(draw uint64) uint64 {
		return uint64(table[uint16(draw)]) | uint64(table[uint16(draw>>16)])<<16 | uint64(table[uint16(draw>>32)])<<32 | uint64(table[draw>>48])<<48
	}
	if a.Type.Bytes == 2 {
		return func() uint64 { return four(random.Uint64()) }
	}
	const lowBytes = 0x00ff00ff00ff00ff
	return func() uint64 { return four(random.Uint64())&lowBytes | four(random.Uint64())&lowBytes<<8 }
}
