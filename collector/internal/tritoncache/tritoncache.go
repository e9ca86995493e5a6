// Package tritoncache reads the files KERNEL.autotune.json, in which triton.autotune stores the times of one search.
//
// A file is an object with two members. "key" lists the values of the arguments that the decorator's key names, and
// then the dtype of each tensor. "configs_timings" lists pairs of a triton.Config's attributes and what the
// benchmark function returned. Nothing in it names the kernel, the GPU, the source or the date.
package tritoncache

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/gpudyno/gpudyno/collector/internal/loosejson"
	"github.com/gpudyno/gpudyno/schemas"
)

// Cache is the content of one file.
type Cache struct {
	// ProblemSize has the key's whole numbers, as gpudyno.autotune in Python takes them.
	ProblemSize []int64
	// Trials have a configuration, its result, and a fingerprint that is "triton:" and the whole key. The fingerprint
	// keeps apart searches that differ only in a dtype or a flag.
	Trials []schemas.Trial
	// CutOff is set if the file ends early, so that configurations may be missing.
	CutOff bool
}

// Read reads a whole file.
func Read(r io.Reader) (Cache, error) {
	document, err := loosejson.ReadDocument(r, "configs_timings")
	if err != nil {
		return Cache{}, err
	}
	cache := Cache{CutOff: document.Unclosed}
	var key []string
	for value := range document.Header["key"].Elements() {
		// Later versions of Triton write each element as a string, with Python's str.
		key = append(key, cmp.Or(pythonWords[string(value)], value.Text()))
		if n, isWhole := value.Int(); isWhole && n >= 0 {
			cache.ProblemSize = append(cache.ProblemSize, n)
		}
	}
	switch {
	case cache.CutOff && (key == nil || len(document.Items) == 0):
		return cache, errors.New("the file is cut off before its key or its first result")
	case key == nil:
		return cache, errors.New(`it has no "key" with a list of values`)
	case len(document.Items) == 0:
		return cache, errors.New(`it has no list of results under "configs_timings"`)
	}
	fingerprint := "triton:" + strings.Join(key, ",")
	if len(fingerprint) > maxKeyBytes {
		return cache, fmt.Errorf("its key is longer than the limit of %d bytes", maxKeyBytes)
	}
	cache.Trials = make([]schemas.Trial, len(document.Items))
	for i, item := range document.Items {
		if cache.Trials[i].Measurement, err = readEntry(item); err != nil {
			return cache, fmt.Errorf("entry %d of configs_timings %w", i+1, err)
		}
		cache.Trials[i].Fingerprint = fingerprint
	}
	return cache, nil
}

// maxKeyBytes limits the key, because every trial stores it.
const maxKeyBytes = 16 << 10

var pythonWords = map[string]string{"true": "True", "false": "False", "null": "None"}

func readEntry(item loosejson.Value) (m schemas.Measurement, err error) {
	pair := slices.Collect(item.Elements())
	if len(pair) != 2 {
		return m, errors.New("is not a pair of a configuration and its times")
	}
	if m.Config, err = readConfig(pair[0].Map()); err != nil {
		return m, err
	}
	// Triton asks for the quantiles 0.5, 0.2 and 0.8. A user's do_bench may return one number instead.
	timing := pair[1]
	if quantiles := slices.Collect(timing.Elements()); quantiles != nil {
		if timing = quantiles[0]; len(quantiles) == 3 {
			m.Statistic = "median"
		}
	}
	switch ms, isNumber := timing.Number(); {
	case isNumber && ms > 0:
		m.Status, m.TimeMS = schemas.StatusOK, schemas.Some(ms)
	case isNumber && ms == 0, timing.Text() == "Infinity", timing.Text() == "NaN":
		// Infinity stands for a lack of resources, a failed static assertion and an error of ptxas alike.
		m.Status, m.Statistic, m.Error = schemas.StatusInvalid, "", "Triton recorded the time "+timing.Text()+", and no cause"
	default:
		return m, fmt.Errorf("has the time %.40s, which is not a number such as 0.25, or Infinity", timing)
	}
	return m, nil
}

// readConfig gives what Config.all_kwargs does: the kernel's parameters, and the launch options that are not None.
func readConfig(attributes map[string]loosejson.Value) (schemas.Config, error) {
	if !strings.HasPrefix(string(attributes["kwargs"]), "{") {
		return nil, errors.New(`has no "kwargs" with the kernel's parameters`)
	}
	config := schemas.Config{}
	set := func(name string, value loosejson.Value) {
		config[strings.ToValidUTF8(name, "\uFFFD")] = schemas.JSON(value.AppendStrict(nil))
	}
	for name, value := range attributes["kwargs"].Members() {
		set(name, value)
	}
	for name, value := range attributes {
		if name != "kwargs" && string(value) != "null" {
			set(name, value)
		}
	}
	return config, nil
}
