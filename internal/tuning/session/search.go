package session

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/gpudyno/gpudyno/internal/tuning"
	"github.com/gpudyno/gpudyno/schemas"
	"github.com/gpudyno/gpudyno/tuner"
)

// job is one request in progress. It is the search's tuner.Evaluator.
type job struct {
	*request
	conn    *conn
	store   tuning.Store
	configs []schemas.Config
	// indexes maps the text of a configuration to its place in configs.
	indexes map[string]int
}

func (c *conn) answer(ctx context.Context, store tuning.Store, r *request) (outcome, error) {
	j := &job{request: r, conn: c, store: store}
	if err := j.readConfigs(); err != nil {
		return outcome{}, err
	}
	search, err := j.newSearch()
	if err != nil {
		return outcome{}, err
	}
	var result tuning.Result
	if !j.Autotune {
		result, err = store.Tune(ctx, search)
	} else if stored := j.recall(ctx, search); stored.Best != nil || j.LookUp {
		return stored, nil
	} else {
		result, err = j.tuneDespiteHub(ctx, search)
	}
	if err != nil {
		return outcome{}, err
	}
	if search.Confirm == nil {
		breakTie(&result)
	}
	summary, err := tuning.Summarize(ctx, search, result)
	if err != nil {
		return outcome{}, err
	}
	return outcome{Best: new(j.index(result.Best.Config)), TimeMS: result.Best.TimeMS, Summary: &summary}, nil
}

func (j *job) readConfigs() error {
	if j.Protocol != protocolVersion {
		return errors.New("the Python package and the gpudyno binary are of different releases; install the wheel, or point GPUDYNO_BIN at the package's own binary")
	}
	if j.Target.Kernel == "" {
		return errors.New("the kernel needs a name")
	}
	j.indexes = make(map[string]int, len(j.Configs))
	for i, choice := range j.Configs {
		config := make(schemas.Config, len(choice))
		for p, parameter := range j.Parameters {
			if len(choice) != len(j.Parameters) || choice[p] < 0 || choice[p] >= len(parameter.Values) {
				return fmt.Errorf("configuration %d does not choose one value for each parameter", i)
			}
			config[parameter.Name] = parameter.Values[choice[p]]
		}
		j.configs = append(j.configs, config)
		if _, repeated := j.indexes[config.String()]; !repeated {
			j.indexes[config.String()] = i
		}
	}
	if j.Default != nil && (*j.Default < 0 || *j.Default >= len(j.configs)) {
		return errors.New("the default is not one of the configurations")
	}
	return nil
}

func (j *job) index(config schemas.Config) int { return j.indexes[config.String()] }

func (j *job) newSearch() (_ *tuning.Search, err error) {
	search := &tuning.Search{Kernel: j.Target.Kernel, Path: j.Path, Evaluator: j, NoHistory: j.NoHistory, Options: tuner.Options{
		Strategy: j.Strategy, Seed: j.Seed, MaxEvals: j.MaxEvals, MaxTime: time.Duration(j.MaxTimeS * float64(time.Second)), Workers: j.Workers,
		DeviceName: j.Target.DeviceName, ProblemSize: j.Target.ProblemSize, SourceHash: j.Target.SourceHash, Fingerprint: j.Target.Fingerprint,
	}}
	if j.Default != nil {
		search.Default = j.configs[*j.Default]
	}
	if j.Workers > 0 {
		search.Prepare = func(config schemas.Config) <-chan struct{} { return j.conn.prepare(j.index(config)) }
	}
	if j.Autotune {
		search.Confirm = func(ctx context.Context, configs []schemas.Config) ([]schemas.Measurement, error) {
			return j.measure(ctx, configs, true)
		}
	}
	search.Space, err = tuner.SpaceOf(j.Parameters, j.configs)
	return search, err
}

// Evaluate has the program measure one configuration.
func (j *job) Evaluate(ctx context.Context, config schemas.Config) (schemas.Measurement, error) {
	results, err := j.measure(ctx, []schemas.Config{config}, false)
	if err != nil {
		return schemas.Measurement{}, err
	}
	return results[0], nil
}

// measure has the program measure these configurations, and adds to its results what all trials share.
func (j *job) measure(ctx context.Context, configs []schemas.Config, final bool) ([]schemas.Measurement, error) {
	indexes := make([]int, len(configs))
	for i, config := range configs {
		indexes[i] = j.index(config)
	}
	began, t := time.Now().UTC(), j.Target
	results, err := j.conn.measure(ctx, indexes, final)
	for i := range results {
		m := &results[i]
		m.TS, m.Config, m.Kernel, m.ProblemSize, m.DeviceName, m.UUID = began, configs[i], t.Kernel, t.ProblemSize, t.DeviceName, t.UUID
		m.Method, m.CacheMode, m.SourceHash, m.Fingerprint, m.Compiler = t.Method, t.CacheMode, t.SourceHash, t.Fingerprint, t.Compiler
	}
	return results, err
}

// recall returns the stored winner. If there is none, it loads the search's history instead. If the hub fails, the search
// has no history, and a warning says so.
func (j *job) recall(ctx context.Context, search *tuning.Search) outcome {
	var finalists, history []schemas.PastTrial
	err := j.store.Hub.Connect(ctx)
	if err == nil {
		finalists, err = j.store.Hub.Finalists(ctx, j.Target.Kernel, j.Target.Fingerprint)
	}
	for _, finalist := range finalists {
		if index, ok := j.indexes[finalist.Config.String()]; ok {
			return outcome{Best: &index, TimeMS: finalist.TimeMS}
		}
	}
	if j.LookUp {
		return outcome{}
	}
	if err == nil {
		history, err = j.store.Hub.History(ctx, j.Target.Kernel)
	}
	if err != nil {
		j.warn("%s has no history: %v", j.Target.Kernel, err)
	}
	// Only crashes are final. Other failures may come from the arguments of one call, and are cheap to try again.
	history = slices.DeleteFunc(history, func(past schemas.PastTrial) bool {
		return past.Fingerprint == search.Fingerprint && past.Status != schemas.StatusOK && past.Status != schemas.StatusRuntimeFailed
	})
	// With these, Store.Tune takes this history instead of asking the hub again.
	search.NoHistory, search.Earlier = true, map[string][]schemas.PastTrial{search.Kernel: history}
	return outcome{}
}

// tuneDespiteHub is like Store.Tune, but finishes the search even if its trials cannot be stored.
func (j *job) tuneDespiteHub(ctx context.Context, search *tuning.Search) (tuning.Result, error) {
	result, storeErr := j.store.Tune(ctx, search)
	if storeErr == nil || ctx.Err() != nil {
		return result, storeErr
	}
	var err error
	if result.StopReason == "" { // the search did not start, or broke off
		result.Result, err = tuner.Tune(ctx, search.Space, j, search.Options)
	}
	if err == nil {
		j.warn("the trials of %s are not stored: %v", j.Target.Kernel, storeErr)
	}
	return result, err
}

func (j *job) warn(format string, args ...any) {
	if j.store.Logger != nil {
		j.store.Logger.Warn(fmt.Sprintf(format, args...))
	}
}

// breakTie chooses among equally fast trials as `best` does, by the text of their configurations.
func breakTie(result *tuning.Result) {
	text := func(t *schemas.Trial) string {
		encoded, _ := json.Marshal(t.Config) // the values were read as JSON
		return string(encoded)
	}
	for i := range result.Trials {
		trial := &result.Trials[i]
		if result.Best != nil && trial.Status == schemas.StatusOK && trial.TimeMS == result.Best.TimeMS && text(trial) < text(result.Best) {
			result.Best = trial
		}
	}
}
