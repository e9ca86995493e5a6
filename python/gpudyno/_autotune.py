"""The public functions for Triton. They import Triton and PyTorch only when they are called."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from gpudyno._space import Config, Restriction, combinations
from gpudyno._tune import check_limits

# On recorded spaces of Triton's, this many trials come within 1% of the best on average.
MAX_EVALS = 40


@dataclass(frozen=True)
class Options:
    """What gpudyno.autotune takes beyond the arguments of triton.autotune."""

    max_evals: int = MAX_EVALS
    max_time: float | None = None
    tolerance: float | None = None
    unchecked: tuple[str, ...] = ()

    def __post_init__(self) -> None:
        check_limits(self.max_evals, self.max_time)
        if self.tolerance is not None and not self.tolerance >= 0:
            raise ValueError(f"tolerance must be a fraction such as 0.01, not {self.tolerance}")


def autotune(
    configs: Sequence[Any] | None = None,
    key: Sequence[str] = (),
    *triton_args: Any,
    space: Mapping[str, Iterable[Any]] | None = None,
    restrict: Restriction | None = None,
    default: Config | None = None,
    max_evals: int = MAX_EVALS,
    max_time: float | None = None,
    tolerance: float | None = None,
    unchecked: Sequence[str] = (),
    **triton_kwargs: Any,
) -> Callable[[Any], Any]:
    """Replaces triton.autotune, and takes all its arguments. The result is a triton.runtime.Autotuner.

    Instead of configs, space may list the values of each parameter, including num_warps and num_stages, and restrict may
    rule configurations out. Each new key gets at most max_evals trials, and none after max_time seconds.

    Every configuration's output is compared with that of the first one, unless most others outvote it. In a space, that is
    the first one with the values of default. tolerance is the relative error allowed, and unchecked names the tensors whose
    content may differ.
    """
    from gpudyno._triton import autotuner

    options = Options(max_evals, max_time, tolerance, (unchecked,) if isinstance(unchecked, str) else tuple(unchecked))
    if space is None:
        if restrict or default:
            raise TypeError("restrict and default apply to a space; filter or reorder configs instead")
        return lambda fn: autotuner.Autotuner(fn, options, None, configs, key, *triton_args, **triton_kwargs)
    if configs is not None:
        raise TypeError("give either configs or space, not both")
    allowed = combinations(space, restrict)
    first = next((config for config in allowed if all(name in config and config[name] == v for name, v in (default or {}).items())), None)
    if first is None:
        raise ValueError(f"the default {default} is not in the space")
    whole = [autotuner.to_triton(config) for config in [first, *(other for other in allowed if other is not first)]]
    return lambda fn: autotuner.Autotuner(fn, options, whole, whole[:1], key, *triton_args, **triton_kwargs)


def patch_triton(*, max_evals: int = MAX_EVALS, max_time: float | None = None, tolerance: float | None = None) -> None:
    """Has gpudyno tune every kernel in this process that uses triton.autotune, whether or not it has been imported yet."""
    from gpudyno._triton import autotuner

    autotuner.patch(Options(max_evals, max_time, tolerance))
