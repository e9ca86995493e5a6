import os
import socket
from pathlib import Path

import pytest

import gpudyno
from gpudyno import _session

SPACE = {"x": range(1, 9), "mode": ["a", "b"]}
TRACE = Path(__file__).parents[2] / "internal/recordings/input_stall.json.gz"


def bowl(config):
    return 1 + (config["x"] - 5) ** 2 + (config["mode"] == "a")


def stored(kernel, columns="status"):
    return gpudyno.sql(f"SELECT {columns} FROM trials WHERE kernel = '{kernel}' ORDER BY ts")


def test_import_needs_only_the_standard_library(start):
    program = """
import sys
before = set(sys.modules)
import gpudyno
print({name.split(".")[0] for name in set(sys.modules) - before} - sys.stdlib_module_names)
"""
    assert start(program).communicate()[0] == "{'gpudyno'}\n"


def test_the_winner_is_stored_and_the_restriction_holds(caplog):
    result = gpudyno.tune(bowl, SPACE, restrict=lambda c: c["x"] != 5 and c["x"] != 6, device="Big GPU", size=(4, 2))
    assert (result.best, result.time_ms, result.stop_reason) == ({"x": 4, "mode": "b"}, 2, "exhausted")
    assert len(result.trials) == len(stored("bowl")) == 12
    assert gpudyno.best("bowl", device="big", size=(4, 2), exact=True) == result.best
    assert not caplog.text
    assert gpudyno.best("bowl", size=(8, 2)) == result.best
    assert "no exact match" in caplog.text
    with pytest.raises(gpudyno.Error, match="no exact match"):
        gpudyno.best("bowl", size=(8, 2), exact=True)


def test_best_agrees_after_a_tie_and_after_the_function_changes():
    for measure in bowl, lambda _: 50, lambda c: 100 + c["x"] + len(c["mode"]):
        assert gpudyno.tune(measure, SPACE, kernel="-changing").best == gpudyno.best("-changing")


def test_a_new_size_starts_at_its_neighbours_winner_in_the_same_process():
    gpudyno.tune(bowl, SPACE, kernel="warm", size=100)
    sessions = list(_session._open)
    assert gpudyno.tune(bowl, SPACE, kernel="warm", size=200, max_evals=1).best == {"x": 5, "mode": "b"}
    assert list(_session._open) == sessions


def test_only_trials_of_the_same_version_are_reused():
    counts = [len(gpudyno.tune(bowl, SPACE, kernel="versioned", version=version).trials) for version in ("1", "1", "2", None, None)]
    assert counts == [16, 0, 16, 16, 16]


def test_exceptions_and_impossible_times_are_failed_trials():
    times = [3, None, float("nan"), -1, "\udc80"]
    result = gpudyno.tune(lambda c: times[c["i"]], {"i": range(6)}, kernel="failing", strategy="grid")
    assert result.best == {"i": 0}
    errors = [row["error"] and row["error"].split(":")[0] for row in stored("failing", "error")]
    assert errors == [None, "TypeError", "ValueError", "ValueError", "ValueError", "IndexError"]
    with pytest.raises(gpudyno.Error, match="none of the 2") as raised:
        gpudyno.tune(lambda _: 1 / 0, {"i": [1, 2]}, kernel="hopeless")
    assert isinstance(raised.value.__cause__, ZeroDivisionError)


def test_values_of_any_type_come_back_as_they_were_given():
    values = [None, (1, 2), max, "<é>", 0.5, True, 1, 1.0, float("inf")]
    for value in values[:7]:
        result = gpudyno.tune(lambda c, value=value: 1 if c["v"] is value else 2, {"v": values}, kernel="odd")
        assert result.best["v"] is value
        assert len(result.trials) == 8


def test_an_interrupt_keeps_the_finished_trials():
    def interrupted(config):
        if config["x"] == 3:
            raise KeyboardInterrupt
        return 1

    with pytest.raises(KeyboardInterrupt):
        gpudyno.tune(interrupted, {"x": range(9)}, strategy="grid")
    assert len(stored("interrupted")) == 3


def test_searches_nest_and_survive_a_fork():
    def outer(config):
        return gpudyno.tune(lambda c: c["y"] + config["x"], {"y": [1, 2]}, kernel="inner").time_ms

    assert gpudyno.tune(outer, {"x": [1, 2]}).time_ms == 2
    if (pid := os.fork()) == 0:
        os._exit(len(_session._open) + len(_session._idle))
    assert os.waitpid(pid, 0)[1] == 0
    assert gpudyno.tune(outer, {"x": [3]}).time_ms == 4


def test_trials_wait_in_the_spool_while_the_hub_is_away(monkeypatch, caplog):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        monkeypatch.setenv("GPUDYNO_HUB", f"127.0.0.1:{closed.getsockname()[1]}")
        assert gpudyno.tune(bowl, SPACE, kernel="away").time_ms == 1
    assert "not stored yet" in caplog.text


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"space": {}}, "no parameters"),
        ({"space": {"x": []}}, "x has no values"),
        ({"space": {"x": "ab"}}, "list of values"),
        ({"space": {"x": range(10**12)}}, "combinations"),
        ({"restrict": lambda _: False}, "leaves no configuration"),
        ({"size": (0, 1)}, "a size is"),
        ({"max_evals": 0}, "max_evals"),
        ({"seed": -1}, "seed"),
        ({"strategy": "guess"}, "unknown strategy"),
        ({"measure": lambda _: 1}, "kernel="),
    ],
)
def test_bad_arguments_are_named(arguments, message):
    with pytest.raises((ValueError, TypeError, gpudyno.Error), match=message):
        gpudyno.tune(**{"measure": bowl, "space": SPACE, **arguments})


@pytest.mark.parametrize(("binary", "message"), [("/nowhere", "GPUDYNO_BIN is"), ("false", "ended with status 1")])
def test_a_missing_or_failing_binary_is_an_error(monkeypatch, binary, message):
    monkeypatch.setenv("GPUDYNO_BIN", binary)
    for call in lambda: gpudyno.tune(bowl, SPACE), lambda: gpudyno.sql("SELECT 1"):
        with pytest.raises(gpudyno.Error, match=message):
            call()


def test_sql_gives_rows_or_the_hubs_error():
    assert gpudyno.sql("-- a comment\nSELECT 9007199254740993 AS n, NULL AS b, [1.5] AS c") == [{"n": 2**53 + 1, "b": None, "c": [1.5]}]
    with pytest.raises(gpudyno.Error, match="nowhere"):
        gpudyno.sql("FROM nowhere")
    with pytest.raises(gpudyno.Error, match="rows"):
        gpudyno.sql("FROM range(3)", max_rows=2)


def test_analyze_gives_the_report():
    report = gpudyno.analyze(TRACE, run="traced", fix=["input_stall"])
    assert report["findings"][0]["rule"] == "input_stall"
    assert report["what_if"]["saving_pct"] > 0
    assert gpudyno.analyze(run="traced")["score"] == report["score"]


def test_the_manuals_example_runs(start):
    blocks = (Path(__file__).parents[2] / "docs/python.md").read_text().split("```")
    (example,) = [block.removeprefix("python") for block in blocks if "gpudyno.tune(" in block]
    program = start(example)
    assert program.stdout.read().startswith("{'level': ")
    assert program.wait() == 0
