package importer_test

import (
	"strings"
	"testing"

	"github.com/gpudyno/gpudyno/collector/importer"
	"github.com/gpudyno/gpudyno/collector/internal/tritoncache"
	"github.com/gpudyno/gpudyno/internal/hubtest"
	"github.com/gpudyno/gpudyno/schemas"
)

const (
	tritonKey   = `[512, 4096, true, -1, 0.5, "torch.float16"]`
	tritonCache = `{"key": ` + tritonKey + `, "configs_timings": [
[{"kwargs": {"BM": 64, "ACT": null}, "num_warps": 4, "num_ctas": 1, "num_stages": 3, "maxnreg": null, "pre_hook": null, "ir_override": null}, [0.5, 0.25, 0.75]],
[{"kwargs": {"BM": 256, "ACT": null}, "num_warps": 4, "num_ctas": 1, "num_stages": 5, "maxnreg": null, "pre_hook": null}, [Infinity, Infinity, Infinity]],
[{"kwargs": {"BM": 128, "ACT": "relu"}, "num_warps": 8, "num_ctas": 1, "num_stages": 3, "maxnreg": 128, "pre_hook": null}, 0.375]]}`
)

func TestTritonCacheIsStoredWithOnlyWhatItSays(t *testing.T) {
	c := hubtest.Open(t)
	result := mustImport(t, c, "HASH/product.autotune.json", tritonCache, importer.Options{})
	if len(result.Notes) != 1 || !strings.HasPrefix(result.Notes[0], "assumed an unknown GPU, as") || result.Warnings != nil {
		t.Errorf("notes %q, warnings %q", result.Notes, result.Warnings)
	}
	hubtest.Expect(t, c, "SELECT config, status, time_ms, statistic FROM trials ORDER BY number",
		`{"ACT":null,"BM":64,"num_ctas":1,"num_stages":3,"num_warps":4} ok 0.5 median; `+
			`{"ACT":null,"BM":256,"num_ctas":1,"num_stages":5,"num_warps":4} invalid NULL NULL; `+
			`{"ACT":"relu","BM":128,"maxnreg":128,"num_ctas":1,"num_stages":3,"num_warps":8} ok 0.375 NULL`)
	hubtest.Expect(t, c, "SELECT DISTINCT kernel, device_name, problem_size, method, fingerprint, source_hash, checked_against, cache_mode FROM trials",
		"product NULL [512,4096] imported triton:512,4096,True,-1,0.5,torch.float16 NULL NULL NULL")

	// A renamed copy adds nothing. Another kernel with the same times does.
	if again := mustImport(t, c, "copy.json", tritonCache, importer.Options{}); again.Status != schemas.SourceDuplicate {
		t.Errorf("a copy is %s", again.Status)
	}
	asStrings := strings.Replace(tritonCache, tritonKey, `["512", "4096", "True", "-1", "0.5", "torch.float16"]`, 1)
	mustImport(t, c, "other.autotune.json", asStrings, importer.Options{Setting: schemas.Setting{DeviceName: "NVIDIA H200"}})
	hubtest.Expect(t, c, "SELECT DISTINCT device_name, problem_size, fingerprint FROM trials WHERE kernel = 'other'",
		"NVIDIA H200 [512,4096] triton:512,4096,True,-1,0.5,torch.float16")
}

func TestTritonCachesOfTwoTypesAreNotMixed(t *testing.T) {
	c := hubtest.Open(t)
	mustImport(t, c, "k.autotune.json", tritonCache, importer.Options{})
	mustImport(t, c, "k.autotune.json", strings.NewReplacer("float16", "float32", "[0.5,", "[2,", "0.375", "3").Replace(tritonCache), importer.Options{})
	history, err := c.History(t.Context(), "k")
	hubtest.Must(t, err)
	best, err := c.Best(t.Context(), schemas.Setting{Kernel: "k"}, "time")
	hubtest.Must(t, err)
	if len(history) != 6 || best.TimeMS.V != 2 {
		t.Errorf("history %v, best %v", history, best)
	}
}

func TestTritonCacheThatIsCutOffKeepsItsWholeEntries(t *testing.T) {
	c := hubtest.Open(t)
	// The cut leaves 0.37 of the time 0.375.
	if result := mustImport(t, c, "k.autotune.json", strings.TrimSuffix(tritonCache, "5]]}"), importer.Options{}); len(result.Warnings) != 1 {
		t.Errorf("warnings %q", result.Warnings)
	}
	hubtest.Expect(t, c, "SELECT count(*) FROM trials", "2")
	mustImport(t, c, "k.autotune.json", tritonCache, importer.Options{})
	hubtest.Expect(t, c, "SELECT count(*), min(time_ms) FROM trials", "3 0.375")
}

func TestBadTritonCacheIsRefusedWithItsCause(t *testing.T) {
	for text, want := range map[string]string{
		`{"key": [1], "configs_timings": []}`:                                                       "no list of results",
		`{"configs_timings": [[{"kwargs": {}}, 1]]}`:                                                `no "key"`,
		`{"configs_timings": [[{"kwargs": {}}, 1]], "key": [40`:                                     "cut off before its key",
		`{"key": [1], "configs_timings": [[{"kwargs": {}}]]}`:                                       "entry 1 of configs_timings is not a pair",
		`{"key": [1], "configs_timings": [[{"num_warps": 4}, 1]]}`:                                  `no "kwargs"`,
		`{"key": [1], "configs_timings": [[{"kwargs": {}}, ["0,5"]]]}`:                              `the time "0,5"`,
		`{"key": [1], "configs_timings": [[{"kwargs": {}}, [-1, 0, 1]]]}`:                           "the time -1",
		`{"key": [1], "configs_timings": [[{"kwargs": {}}, []]]}`:                                   "the time []",
		`{"key": ["` + strings.Repeat("x", 1<<15) + `"], "configs_timings": [[{"kwargs": {}}, 1]]}`: "longer than the limit",
	} {
		if _, err := tritoncache.Read(strings.NewReader(text)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%.80s: got %v, want %s", text, err, want)
		}
	}
}

func FuzzTritonCache(f *testing.F) {
	f.Add(tritonCache)
	f.Add("{\"key\": [\"\xff\"], \"configs_timings\": [[{\"kwargs\": {\"\xff\": NaN}, \"x\": }, 1e-320]]}")
	f.Fuzz(func(t *testing.T, text string) {
		if got, err := tritoncache.Read(strings.NewReader(text)); err == nil {
			for _, trial := range got.Trials {
				trial.ProblemSize = got.ProblemSize
				checkMeasurement(t, trial.Measurement)
			}
		}
	})
}
