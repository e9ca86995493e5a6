package tuner

import (
	"compress/gzip"
	"context"
	"encoding/json"
	"math"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"github.com/gpudyno/gpudyno/schemas"
)

// recording is a fully measured space, from a gzipped Kernel Tuner cache.
type recording struct {
	// kernel is the folder's name, and name the file's.
	kernel, name string
	device       string
	size         []int64
	space        *Space
	// timesMS are by point, and infinite for a failure.
	timesMS []float64
}

func readRecording(b *testing.B, path string) *recording {
	b.Helper()
	check := func(err error) {
		if err != nil {
			b.Fatalf("read %s: %v", path, err)
		}
	}
	file, err := os.Open(path)
	check(err)
	defer file.Close()
	text, err := gzip.NewReader(file)
	check(err)
	var cache struct {
		Device  string                    `json:"device_name"`
		Size    schemas.JSON              `json:"problem_size"`
		Names   []string                  `json:"tune_params_keys"`
		Values  map[string][]schemas.JSON `json:"tune_params"`
		Entries map[string]schemas.Config `json:"cache"`
	}
	check(json.NewDecoder(text).Decode(&cache))

	r := &recording{kernel: filepath.Base(filepath.Dir(path)), name: strings.TrimSuffix(filepath.Base(path), ".json.gz"), device: cache.Device}
	check(json.Unmarshal([]byte("["+strings.Trim(string(cache.Size), "[]")+"]"), &r.size))
	var parameters []schemas.Parameter
	for _, name := range cache.Names {
		parameters = append(parameters, schemas.Parameter{Name: name, Values: cache.Values[name]})
	}
	var entries []schemas.Config
	for _, entry := range cache.Entries {
		entries = append(entries, entry)
	}
	r.space, err = SpaceOf(parameters, entries)
	check(err)
	r.timesMS = make([]float64, r.space.Len())
	for _, entry := range entries {
		point, _ := r.space.find(entry)
		if r.timesMS[point], err = strconv.ParseFloat(string(entry["time"]), 64); err != nil {
			r.timesMS[point] = math.Inf(1)
		}
	}
	return r
}

func (r *recording) Evaluate(_ context.Context, config schemas.Config) (schemas.Measurement, error) {
	point, _ := r.space.find(config)
	if ms := r.timesMS[point]; !math.IsInf(ms, 1) {
		return schemas.Measurement{Config: config, Status: schemas.StatusOK, TimeMS: schemas.Some(ms)}, nil
	}
	return schemas.Measurement{Config: config, Status: schemas.StatusRuntimeFailed}, nil
}
