"""The launch of an autotuned kernel."""

import copy
from collections.abc import Sequence
from typing import Any

import triton
from triton.runtime import autotuner as base

from gpudyno._autotune import Options
from gpudyno._space import Config
from gpudyno._triton import search
from gpudyno._triton.call import Call

# triton.Config takes these as arguments of its own, and the kernel's parameters in a dict.
_LAUNCH_OPTIONS = ("num_warps", "num_stages", "num_ctas", "maxnreg", "ir_override", "pre_hook")


def to_triton(config: Config) -> triton.Config:
    parameters = {name: value for name, value in config.items() if name not in _LAUNCH_OPTIONS}
    return triton.Config(parameters, **{name: config[name] for name in _LAUNCH_OPTIONS if name in config})


class _DtypeNames(dict[object, str]):
    """Remembers str(dtype), which is slow enough to show in a launch."""

    def __missing__(self, dtype: object) -> str:
        name = self[dtype] = str(dtype)
        return name


_dtype_names = _DtypeNames()


def _run(self: Any, *args: Any, **kwargs: Any) -> Any:
    """Replaces the `run` of Triton's Autotuner. It keeps Triton's keys in `cache`, and sets `best_config` as Triton does."""
    named = dict(zip(self.arg_names, args, strict=False), **kwargs)
    if len(self.gpudyno_space or self.configs) == 1:
        config = self.configs[0]
    else:
        dtypes = [_dtype_names[value.dtype] for value in named.values() if hasattr(value, "dtype")]
        key = (*[named[name] for name in self.keys if name in named], *dtypes)
        config = self.cache.get(key)
        if config is None:
            call = Call(self, args, kwargs, named)
            config = _choose(self, call, key)
            if config is None:
                self.best_config, kernel = search.launch_untuned(call, _pruned(self, call))
                return kernel
    self.best_config = config
    chosen = config.all_kwargs()
    if config.pre_hook is not None:
        config.pre_hook(named | chosen)
    return self.fn.run(*args, **kwargs, **chosen)


def _pruned(tuner: Any, call: Call) -> list[triton.Config]:
    # Triton's pruning reads attributes. Setting them on a copy leaves other threads alone.
    pruner = copy.copy(tuner)
    pruner.configs, pruner.nargs = list(tuner.gpudyno_space or tuner.configs), dict(zip(tuner.arg_names, call.args, strict=False))
    return list(pruner.prune_configs(call.kwargs))


def _choose(tuner: Any, call: Call, key: tuple[object, ...]) -> triton.Config | None:
    """Finds the winner for a new key, and remembers it. Returns None if there is none and tuning is not allowed now."""
    config = search.winner(call, _pruned(tuner, call), tuner.gpudyno_options)
    if config is not None:
        tuner.cache[key] = config
        if tuner.gpudyno_space and config not in tuner.configs:
            tuner.configs = [*tuner.configs, config]
    return config


class Autotuner(base.Autotuner):  # type: ignore[misc]
    """Triton's Autotuner, with gpudyno's search.

    torch.compile does not call `run`, and times all of `configs` itself. For a space, `configs` therefore holds only the
    default and the winners so far.
    """

    def __init__(
        self,
        fn: Any,
        options: Options,
        space: list[triton.Config] | None,
        configs: Sequence[triton.Config] | None,
        key: Sequence[str],
        *args: Any,
        **kwargs: Any,
    ) -> None:
        if not hasattr(fn, "arg_names"):
            raise TypeError("@gpudyno.autotune goes above @triton.jit; gpudyno.tune tunes other functions")
        if unknown := [name for name in options.unchecked if name not in fn.arg_names]:
            raise ValueError(f"unchecked names {', '.join(unknown)}, which the kernel does not take")
        # Triton's own decorator reads its arguments, so that each means here what it means there.
        self.__dict__.update(vars(base.autotune(configs, key, *args, **kwargs)(fn)))
        self.gpudyno_options, self.gpudyno_space = options, space

    run = _run


def patch(options: Options) -> None:
    base.Autotuner.gpudyno_options, base.Autotuner.gpudyno_space, base.Autotuner.run = options, None, _run
