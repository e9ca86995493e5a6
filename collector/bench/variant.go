package bench

import (
	"context"

	"github.com/gpudyno/gpudyno/collector/internal/worker"
	"github.com/gpudyno/gpudyno/internal/spec"
	"github.com/gpudyno/gpudyno/schemas"
)

// variant is a spec's arguments and expected outputs for one choice of their types. A spec has several only if the
// type of an argument is a parameter.
type variant struct {
	// typed is the spec with these types.
	typed  *spec.Spec
	worker *worker.Worker
	// isSetUp is set once the worker has the arguments.
	isSetUp bool
	// checkedAgainst says where the expected outputs came from. It is empty until the worker has them.
	checkedAgainst string
	// defaultFailure is set once the default configuration has failed, and so cannot be the reference.
	defaultFailure worker.Outcome
}

// variantOf returns the variant for a configuration's types. A new one has no worker yet.
func (k *Kernel) variantOf(config schemas.Config) (*variant, error) {
	types := k.spec.TypesOf(config)
	if k.variants[types.String()] == nil {
		s, err := k.spec.WithTypes(types)
		if err != nil {
			return nil, err
		}
		k.variants[types.String()] = &variant{typed: s}
	}
	return k.variants[types.String()], nil
}

// launchOf evaluates the spec for a configuration, with that configuration's types.
func (k *Kernel) launchOf(config schemas.Config) (spec.Launch, error) {
	v, err := k.variantOf(config)
	if err != nil {
		return spec.Launch{}, err
	}
	return v.typed.Launch(config)
}

// useTypesOf makes the variant for a configuration the current one. Only the current variant holds GPU memory.
func (k *Kernel) useTypesOf(ctx context.Context, config schemas.Config) error {
	v, err := k.variantOf(config)
	if err != nil {
		return err
	}
	if v != k.variant {
		k.worker.Stop() // it starts again, with the same state, when it is next used
	}
	if v.worker == nil {
		w, err := worker.Start(ctx, k.options.Devices, k.options.Timeout)
		if err != nil {
			return err
		}
		v.worker = w
	}
	if k.variant = v; v.isSetUp {
		return nil
	}
	s := v.typed
	err = v.worker.SetUp(ctx, worker.Setup{
		Tools: k.tools, Arguments: s.Arguments, Constants: s.Constants, Outputs: s.Outputs, Unchecked: s.Unchecked,
		Expected: s.Expected, Absolute: s.Tolerance.Absolute, Relative: s.Tolerance.Relative,
	})
	v.isSetUp = err == nil
	return err
}
