"""Search spaces, and how they are described to the binary."""

import itertools
import json
import math
import numbers
import operator
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any

Config = dict[str, Any]
Restriction = Callable[[Config], object]

# Every combination is built and passed to the restriction. A million take some seconds.
MAX_COMBINATIONS = 1_000_000


def combinations(space: Mapping[str, Iterable[Any]], restrict: Restriction | None) -> list[Config]:
    """Returns every choice of one value for each parameter that the restriction allows."""
    for name, given in space.items():
        if not isinstance(name, str) or isinstance(given, str | bytes) or not isinstance(given, Iterable):
            raise TypeError(f"a space maps each name to a list of values, not {name!r} to {given!r}")
    values = {name: list(itertools.islice(given, MAX_COMBINATIONS + 1)) for name, given in space.items()}
    if not values:
        raise ValueError("the space has no parameters")
    for name, listed in values.items():
        if not listed:
            raise ValueError(f"parameter {name} has no values")
    if math.prod(map(len, values.values())) > MAX_COMBINATIONS:
        raise ValueError(f"the space has over {MAX_COMBINATIONS:,} combinations; give the parameters fewer values")
    configs = (dict(zip(values, choice, strict=True)) for choice in itertools.product(*values.values()))
    allowed = [config for config in configs if restrict is None or restrict(config)]
    if not allowed:
        raise ValueError("the restriction leaves no configuration")
    return allowed


def problem_size(size: int | Sequence[int]) -> list[int]:
    sizes = [operator.index(n) for n in (size if isinstance(size, Iterable) else [size])]
    if not all(0 < n < 2**63 for n in sizes):
        raise ValueError(f"a size is whole numbers over 0, such as (4096, 4096), not {size!r}")
    return sizes


def storable(value: object) -> object:
    """Returns the value as JSON can hold it. Anything else becomes its name or its text."""
    if value is None or isinstance(value, bool):
        return value
    if isinstance(value, numbers.Integral):
        return int(value)
    if isinstance(value, numbers.Real) and math.isfinite(value):
        return float(value)
    if isinstance(value, tuple | list):
        return [storable(item) for item in value]
    # The text of a function has its address, which differs in each process. A lambda has no name to use instead.
    name = getattr(value, "__qualname__", "<lambda>")
    return (str(value) if "<lambda>" in name else name).encode(errors="backslashreplace").decode()


def describe(configs: Sequence[Mapping[str, Any]]) -> dict[str, Any]:
    """Returns the "parameters" and "configs" of a search. A parameter that a configuration lacks is null there."""
    parameters, columns = [], []
    for name in dict.fromkeys(name for config in configs for name in config):
        values: list[object] = []
        by_text: dict[str, int] = {}
        by_identity: dict[int, int] = {}
        for config in configs:
            if id(given := config.get(name)) not in by_identity:
                value = storable(given)
                # The search takes 8 and 8.0 for one value.
                text = json.dumps(int(value) if isinstance(value, float) and value.is_integer() else value)
                by_identity[id(given)] = by_text.setdefault(text, len(values))
                if len(by_text) > len(values):
                    values.append(value)
        parameters.append({"name": name, "values": values})
        columns.append([by_identity[id(config.get(name))] for config in configs])
    return {"parameters": parameters, "configs": list(zip(*columns, strict=True))}
