package hub

import (
	"fmt"
	"net/http"

	"github.com/gpudyno/gpudyno/analytics"
	"github.com/gpudyno/gpudyno/schemas"
)

func (a api) history(r *http.Request) ([]schemas.PastTrial, error) {
	kernel := r.URL.Query().Get("kernel")
	if kernel == "" {
		return nil, fmt.Errorf("%w: name a kernel, as in ?kernel=matmul", analytics.ErrBadRequest)
	}
	return analytics.TrialHistory(r.Context(), a.pipeline.DB(), kernel)
}

func (a api) finalists(r *http.Request) ([]schemas.PastTrial, error) {
	return analytics.Finalists(r.Context(), a.pipeline.DB(), r.FormValue("kernel"), r.FormValue("fingerprint"))
}

func (a api) best(r *http.Request) (schemas.Best, error) {
	setting, err := parseSetting(r)
	if err != nil {
		return schemas.Best{}, err
	}
	return analytics.BestConfig(r.Context(), a.pipeline.DB(), setting, r.FormValue("objective"))
}

func (a api) winners(r *http.Request) ([]schemas.Best, error) {
	filter, err := parseSetting(r)
	if err != nil {
		return nil, err
	}
	return analytics.Winners(r.Context(), a.pipeline.DB(), filter, r.FormValue("objective"))
}

func (a api) known(r *http.Request) ([]schemas.SettingSummary, error) {
	setting, err := parseSetting(r)
	if err != nil {
		return nil, err
	}
	return analytics.TunedSettings(r.Context(), a.pipeline.DB(), setting)
}

// parseSetting reads the kernel, GPU model and problem size from the query string. Each may be empty.
func parseSetting(r *http.Request) (setting schemas.Setting, err error) {
	setting.Kernel, setting.DeviceName = r.FormValue("kernel"), r.FormValue("gpu")
	if size := r.FormValue("size"); size != "" {
		if setting.ProblemSize, err = schemas.ParseSize(size); err != nil {
			return setting, fmt.Errorf("%w: %w", analytics.ErrBadRequest, err)
		}
	}
	return setting, nil
}

func (a api) rates(r *http.Request) (schemas.Rates, error) {
	return analytics.PeakRates(r.Context(), a.pipeline.DB(), r.FormValue("gpu"))
}
