package analytics

import (
	"context"
	"database/sql"
	"slices"

	"github.com/gpudyno/gpudyno/schemas"
)

// Rates says what is known of a GPU model, of which name may be a part. Without a name it is the one measured
// last, or else the one seen last, and in a store without GPUs nothing is known.
func Rates(ctx context.Context, db *sql.DB, name string) (rates schemas.Rates, err error) {
	s, err := takeSnapshot(ctx, db)
	if err != nil {
		return rates, err
	}
	defer s.end()
	stored, err := rowsOf[schemas.Rates](ctx, s, load("peaks"))
	if err != nil || name == "" && len(stored) == 0 {
		return rates, err
	}
	if name == "" {
		return stored[0], nil
	}
	models := make([]schemas.Setting, len(stored))
	for i, model := range stored {
		models[i].DeviceName = model.DeviceName
	}
	if name, err = modelOf(name, models); err != nil {
		return rates, err
	}
	s.given.setText("asked_gpu", name)
	stored, err = rowsOf[schemas.Rates](ctx, s, load("peaks"))
	return ratesOf(name, stored), err
}

func ratesOf(model string, stored []schemas.Rates) schemas.Rates {
	if i := slices.IndexFunc(stored, func(r schemas.Rates) bool { return r.DeviceName == model }); i >= 0 {
		return stored[i]
	}
	return schemas.Rates{DeviceName: model}
}

// Sequences lists the kernels that might be fused and that repeat in a scope, most time first.
func Sequences(ctx context.Context, db *sql.DB, scope schemas.Scope) ([]schemas.Sequence, error) {
	s, err := takeSnapshot(ctx, db)
	if err != nil {
		return nil, err
	}
	defer s.end()
	if _, err := s.choose(ctx, scope); err != nil {
		return nil, err
	}
	if scope.Steady {
		if _, err := s.settle(ctx); err != nil {
			return nil, err
		}
	}
	return rowsOf[schemas.Sequence](ctx, s, load("sequences"))
}
