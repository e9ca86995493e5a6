// Package tunercache reads the cache files in which Kernel Tuner records what it has measured.
package tunercache

import (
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
	Kernel, DeviceName string
	ProblemSize        []int64
	Parameters         []schemas.Parameter
	Entries            []Entry
	// Torn is set when the file ends inside an entry, which is lost. One that merely lacks its
	// closing braces, as after a crash, is whole.
	Torn bool
}

// Entry is one configuration's result.
type Entry struct {
	Config    schemas.Config
	Status    schemas.Status
	Error     string
	TimeMS    schemas.Opt[float64]
	SamplesMS []float64
}

var errNotCache = errors.New("not a Kernel Tuner cache file, which has kernel_name, tune_params and cache")

// Read reads a whole cache.
func Read(r io.Reader) (Cache, error) {
	var cache Cache
	var entries []loosejson.Value
	stream := loosejson.NewStream(r)
	if err := stream.Step(func(c *loosejson.Cursor) { c.Expect('{') }); errors.Is(err, loosejson.ErrSyntax) || errors.Is(err, loosejson.ErrCutOff) {
		return cache, errNotCache
	} else if err != nil {
		return cache, err
	}
	for inCache := false; ; {
		var key string
		var value loosejson.Value
		var more bool
		err := stream.Step(func(c *loosejson.Cursor) {
			if more = c.More('}'); !more {
				return
			}
			if key = string(c.Key()); key == "cache" && !inCache {
				c.Expect('{')
			} else {
				value = c.Value()
			}
		})
		switch {
		case errors.Is(err, loosejson.ErrCutOff):
			cache.Torn = more
			return cache, cache.add(entries)
		case err != nil:
			return cache, fmt.Errorf("line %d: %w", stream.Line(), err)
		case !more && !inCache:
			return cache, cache.add(entries)
		case !more || key == "cache" && !inCache:
			inCache = more
		case inCache:
			entries = append(entries, append(loosejson.Value(nil), value...))
		default:
			cache.property(key, value)
		}
	}
}

func (c *Cache) property(key string, value loosejson.Value) {
	switch key {
	case "kernel_name":
		c.Kernel = value.Text()
	case "device_name":
		c.DeviceName = value.Text()
	case "problem_size":
		// Python's true division makes a size such as 128.0.
		for _, size := range append(slices.Collect(value.Elements()), value) {
			if n, ok := loosejson.Value(size.Bare()).Float(); ok {
				c.ProblemSize = append(c.ProblemSize, int64(n))
			}
		}
	case "tune_params":
		for name, values := range value.Members() {
			parameter := schemas.Parameter{Name: name}
			for value := range values.Elements() {
				parameter.Values = append(parameter.Values, schemas.JSON(value.AppendStrict(nil)))
			}
			c.Parameters = append(c.Parameters, parameter)
		}
	}
}

// add reads the entries last, since the parameters' names may follow them in the file.
func (c *Cache) add(entries []loosejson.Value) error {
	if c.Kernel == "" || len(c.Parameters) == 0 {
		return errNotCache
	}
	if len(entries) == 0 {
		return errors.New("the cache holds no results")
	}
	for i, text := range entries {
		members := map[string]loosejson.Value{}
		for key, value := range text.Members() {
			members[key] = value
		}
		entry := outcome(members)
		entry.Config = make(schemas.Config, len(c.Parameters))
		for _, parameter := range c.Parameters {
			value, ok := members[parameter.Name]
			if !ok {
				return fmt.Errorf("entry %d of the cache has no value for %s", i+1, parameter.Name)
			}
			entry.Config[parameter.Name] = schemas.JSON(value.AppendStrict(nil))
		}
		c.Entries = append(c.Entries, entry)
	}
	return nil
}

// failureTime is the time that early versions gave a configuration that failed.
const failureTime = 1e20

func outcome(members map[string]loosejson.Value) (e Entry) {
	if ms, ok := members["time"].Float(); ok && ms > 0 && ms < failureTime && members["__error__"] == nil {
		e.Status, e.TimeMS = schemas.StatusOK, schemas.Some(ms)
		for sample := range members["times"].Elements() {
			if ms, ok := sample.Float(); ok {
				e.SamplesMS = append(e.SamplesMS, ms)
			}
		}
		return e
	}
	if e.Error = members["__error__"].Text(); e.Error == "" {
		e.Error = members["time"].Text()
	}
	switch {
	case strings.HasPrefix(e.Error, "CompilationFailed"):
		e.Status = schemas.StatusCompileFailed
	case strings.HasPrefix(e.Error, "RuntimeFailed"):
		e.Status = schemas.StatusRuntimeFailed
	default:
		e.Status = schemas.StatusInvalid
	}
	return e
}
