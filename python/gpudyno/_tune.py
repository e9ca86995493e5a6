"""Tunes any Python function."""

import hashlib
import json
import math
import operator
import sys
import uuid
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, SupportsFloat

from gpudyno import _binary, _session
from gpudyno._space import Config, Restriction, combinations, describe, problem_size


@dataclass(frozen=True)
class Result:
    """What a search found."""

    best: Config
    time_ms: float
    run: str
    """The run that holds the trials."""
    stop_reason: str
    trials: list[dict[str, Any]] = field(repr=False)
    """A row for each trial in order, with its config, status, time_ms and error."""


class _Function(_session.Evaluator):
    def __init__(self, measure: Callable[[Config], SupportsFloat], configs: Sequence[Config]) -> None:
        self._measure, self._configs = measure, configs
        self.trials: list[dict[str, Any]] = []
        self.first_error: Exception | None = None

    def measure(self, indexes: Sequence[int], final: bool) -> list[_session.Measurement]:  # noqa: ARG002
        return [self._trial(self._configs[index]) for index in indexes]

    def _trial(self, config: Config) -> _session.Measurement:
        result: _session.Measurement
        try:
            time_ms = float(self._measure(dict(config)))
            if not 0 <= time_ms < math.inf:
                raise ValueError(f"the function returned {time_ms}, which is not a time")
            result = {"status": "ok", "time_ms": time_ms}
        except Exception as error:
            self.first_error = self.first_error or error
            result = _session.failure("runtime_failed", error)
        self.trials.append({"config": config, "status": None, "time_ms": None, "error": None, **result})
        return result


def digest(*parts: object) -> str:
    return hashlib.sha256(json.dumps(parts).encode()).hexdigest()


def check_limits(max_evals: int, max_time: float | None) -> None:
    if not 0 < operator.index(max_evals) < 2**31:
        raise ValueError(f"max_evals must be 1 or more, and below 2**31, not {max_evals}")
    if max_time is not None and not 0 < max_time < 1e9:
        raise ValueError(f"max_time must be a positive number of seconds, or None, not {max_time}")


def tune(
    measure: Callable[[Config], SupportsFloat],
    space: Mapping[str, Iterable[Any]],
    *,
    restrict: Restriction | None = None,
    kernel: str | None = None,
    device: str = "",
    size: int | Sequence[int] = (),
    max_evals: int = 100,
    max_time: float | None = None,
    strategy: str = "bayesian",
    seed: int = 1,
    version: str | None = None,
    history: bool = True,
) -> Result:
    """Searches for the configuration at which measure returns the fewest milliseconds, and stores every trial.

    space lists the values of each parameter, and restrict says whether a configuration is allowed. measure is called at
    most max_evals times, in this thread, and not again after max_time seconds. An exception in it is a failed trial.

    kernel, device and size say what is tuned; kernel defaults to the function's name. Unless history is false, the search
    starts from the stored trials of this kernel, the nearest device and size first. They are only hints, unless they have
    the same device, size and version: those are not measured again, so change version whenever the code changes.
    """
    name = kernel or getattr(measure, "__name__", "<lambda>")
    if name == "<lambda>":
        raise ValueError("the function has no name to store its trials under; give one with kernel=")
    check_limits(max_evals, max_time)
    if not 0 <= operator.index(seed) < 2**64:
        raise ValueError(f"seed must be from 0 to 2**64 - 1, not {seed}")
    sizes, configs = problem_size(size), combinations(space, restrict)
    source_hash = "" if version is None else digest(version)
    target = {"kernel": str(name), "device_name": str(device), "problem_size": sizes, "method": "program", "source_hash": source_hash}
    target["fingerprint"] = digest("python 1", target, "" if source_hash else uuid.uuid4().hex)
    request = {"target": target, "path": sys.argv[0] or "python", "strategy": str(strategy), "seed": int(seed), "no_history": not history}
    function = _Function(measure, configs)
    try:
        outcome = _session.search(
            {**request, **describe(configs), "max_evals": int(max_evals), "max_time_s": float(max_time or 0)}, function
        )
    except _binary.Error as error:
        # The traceback of the first failure usually says why none worked.
        raise error from function.first_error
    summary = outcome["summary"]
    return Result(dict(configs[outcome["best"]]), outcome["time_ms"], summary["run"], summary["stop_reason"], function.trials)
