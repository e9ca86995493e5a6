package redact

import (
	"math"
	"strings"
)

// The kinds of characters in a key or a name.
const (
	vowel = iota
	consonant
	capital
	digit
	separator
)

// nextKind has rough chances that one kind of character follows another in a name or a path, with a row for the earlier one.
var nextKind = [5][5]float64{
	vowel:     {0.10, 0.72, 0.05, 0.02, 0.11},
	consonant: {0.42, 0.33, 0.07, 0.03, 0.15},
	capital:   {0.30, 0.17, 0.38, 0.05, 0.10},
	digit:     {0.03, 0.10, 0.10, 0.45, 0.32},
	separator: {0.15, 0.46, 0.21, 0.11, 0.07},
}

// kindOf also returns the character's rough share of its kind in names.
func kindOf(c byte) (kind int, share float64) {
	if c >= '0' && c <= '9' {
		return digit, 0.1
	}
	lower, inEnglish := c|0x20, 0.0
	switch {
	case lower < 'a' || lower > 'z':
		return separator, 0.25
	case strings.IndexByte("etaoinsr", lower) >= 0:
		inEnglish = 0.075
	case strings.IndexByte("lcdmpu", lower) >= 0:
		inEnglish = 0.038
	case strings.IndexByte("hfgbv", lower) >= 0:
		inEnglish = 0.02
	case strings.IndexByte("ywkx", lower) >= 0:
		inEnglish = 0.011
	default:
		inEnglish = 0.005
	}
	const vowelShare = 0.35
	switch {
	case c != lower:
		return capital, inEnglish
	case strings.IndexByte("aeiouy", c) >= 0:
		return vowel, inEnglish / vowelShare
	}
	return consonant, inEnglish / (1 - vowelShare)
}

// minRandomness is the logarithm of how much likelier a stretch must be as Base64 than as part of a name.
const minRandomness = 8

// looksRandom tells a key from a path or a name. The stretch that looks most random decides, as a key may be part of a path.
func looksRandom(word string) bool {
	randomness, previous := 0.0, separator
	for i := range len(word) {
		kind, share := kindOf(word[i])
		randomness, previous = max(0, randomness-math.Log(64*nextKind[previous][kind]*share)), kind
		if randomness >= minRandomness {
			return true
		}
	}
	return false
}
