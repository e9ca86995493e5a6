"""Questions about what is stored. Each runs one command of the binary."""

import os
from collections.abc import Sequence
from typing import Any

from gpudyno import _binary
from gpudyno._space import problem_size


def sql(query: str, *, max_rows: int = 100_000) -> list[dict[str, Any]]:
    """Runs one read-only DuckDB statement, and returns a dict for each row, as pandas.DataFrame takes them.

    A result of more than max_rows rows is an error. The limit can be raised to 1,000,000.
    """
    rows: list[dict[str, Any]] = _binary.run("sql", [f"--max-rows={max_rows}"], stdin=query)
    return rows


def analyze(*paths: str | os.PathLike[str], run: str | None = None, fix: Sequence[str] = (), since: str | None = None) -> dict[str, Any]:
    """Returns the report of `gpudyno analyze --format json`. Its lists, such as "findings", are tables for pandas.DataFrame.

    The files at paths are imported first. Without paths, the report is on the stored run of that name, on the fleet over
    a time such as since="24h", or else on the latest run. fix names rules whose joint saving is predicted, in "what_if".
    """
    options = {"run": run, "since": since, "fix": fix if isinstance(fix, str) else ",".join(fix)}
    flags = [f"--{name}={value}" for name, value in options.items() if value]
    report: dict[str, Any] = _binary.run("analyze", flags, [os.fspath(path) for path in paths])
    return report


def best(kernel: str, *, device: str = "", size: int | Sequence[int] = (), exact: bool = False) -> dict[str, Any]:
    """Returns the best stored configuration of a kernel for a GPU model and problem size.

    device may be a part of the model's name. If it or size is left out, the one that was tuned last is taken. If they were
    never tuned, the answer is that of the nearest which were, with a warning; with exact, it is an Error.
    """
    options = {"gpu": device, "size": ",".join(map(str, problem_size(size)))}
    answer = _binary.run("best", [f"--{name}={value}" for name, value in options.items() if value], [kernel])
    if exact and not answer["exact"]:
        raise _binary.Error("; ".join(answer["notes"]))
    if not answer["exact"] or answer["older_source"]:
        _binary.log.warning("gpudyno: %s", "; ".join(answer["notes"]))
    config: dict[str, Any] = answer["config"] or {}
    return config
