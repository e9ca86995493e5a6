import json
import signal
import socket

import pytest
import torch
import triton
import triton.language as tl
from kernels import BLOCKS, Tuned, add, grid, total

import gpudyno
from gpudyno._triton import gpu
from gpudyno._triton.call import Call


def statuses(kernel):
    rows = gpudyno.sql(f"SELECT config->>'BLOCK' AS block, status FROM trials WHERE kernel = '{kernel}' ORDER BY ts")
    return {int(row["block"]): row["status"] for row in rows}


def test_a_winner_is_found_once_and_then_comes_from_the_store():
    first, second = Tuned(add, "once"), Tuned(add, "once")
    assert isinstance(first.kernel, triton.runtime.Autotuner)
    assert first.check_add() == second.check_add() == second.check_add() == 64
    assert set(first.timed) == set(BLOCKS)
    assert second.launches == [64, 64]
    assert list(second.kernel.cache) == [(100, "torch.float32", "torch.float32")]
    assert gpudyno.best("once", size=100)["BLOCK"] == 64


def test_another_key_type_source_or_list_is_tuned_again():
    def edited(out, x, n, BLOCK: tl.constexpr):
        i = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
        tl.store(out + i, 1 + tl.load(x + i, i < n), i < n)

    Tuned(add, "again").check_add()
    longer = [triton.Config({"BLOCK": block}) for block in [*BLOCKS, 256]]
    cases = [(add, {}, {"n": 90}), (add, {}, {"dtype": torch.float64}), (edited, {}, {}), (add, {"configs": longer}, {})]
    for fn, arguments, call in cases:
        tuned = Tuned(fn, "again", **arguments)
        tuned.check_add(**call)
        assert tuned.timed[0] == 64, "the search starts at its neighbour's winner"
    # The first winner outlives the later ones.
    tuned = Tuned(add, "again")
    tuned.check_add()
    assert tuned.launches == [64]


def test_a_space_is_searched_within_its_restriction_and_budget():
    space = {"BLOCK": [*BLOCKS, 256], "num_warps": [1, 2, 4, 8], "num_stages": [1, 2, 3]}
    tuned = Tuned(add, "space", space=space, restrict=lambda c: c["BLOCK"] != 32, default={"BLOCK": 128}, max_evals=15)
    assert tuned.check_add() == 64
    assert 32 not in tuned.launches
    assert gpudyno.sql("SELECT count(*) AS n FROM trials WHERE kernel = 'space' AND proposed_by <> 'final'") == [{"n": 15}]
    assert [config.kwargs["BLOCK"] for config in tuned.kernel.configs] == [128, 64]


def test_its_own_timer_stores_samples_and_the_median():
    Tuned(add, "sampled", do_bench=None).check_add()
    rows = gpudyno.sql("SELECT method, len(samples_ms) AS n, time_ms, list_median(samples_ms) AS m FROM trials WHERE kernel = 'sampled'")
    assert len(rows) == 8
    assert all(row["method"] == "host" and row["n"] >= 2 and row["time_ms"] == pytest.approx(row["m"]) for row in rows)


@pytest.mark.parametrize("timer", [{}, {"do_bench": None}], ids=["users", "own"])
def test_in_place_and_atomic_kernels_act_exactly_once(timer):
    whole = torch.arange(120.0, requires_grad=True) * 1
    x, version = whole[10:110], whole._version
    Tuned(add, "in_place", **timer).kernel[grid](x, x, 100)
    assert torch.equal(whole, torch.arange(120.0) + torch.tensor([0] * 10 + [1] * 100 + [0] * 10))
    assert whole._version == version

    out = torch.tensor([7.0])
    Tuned(total, "atomic", **timer).kernel[grid](out, torch.full((100,), 0.1), 100)
    assert out.item() == pytest.approx(17)
    assert set(statuses("atomic").values()) == {"ok"}


def test_reset_to_zero_and_restore_value_act_as_in_triton():
    results = []
    for decorator in triton.autotune, gpudyno.autotune, gpudyno.autotune:  # the second of ours gets a stored winner
        out, x = torch.tensor([7.0]), torch.ones(100)
        kernel = Tuned(total, "reset", decorator=decorator, reset_to_zero=["out"], restore_value=["x"]).kernel
        for _ in range(2):
            kernel[grid](out, x, 100)
        results.append(out.item())
    assert results == [200, 200, 200]


@pytest.mark.parametrize("stale", ["no", "exactly", "nearly"])
def test_a_fast_configuration_with_a_wrong_result_loses(stale, caplog):
    def skips(out, x, n, BLOCK: tl.constexpr):
        i = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
        tl.store(out + i, tl.load(x + i, i < n) * 2, i < n - (BLOCK == 64))

    x, tuned = torch.arange(100.0), Tuned(skips, f"skips_{stale}")
    out = {"no": torch.full((100,), 1e30), "exactly": x * 2, "nearly": x * 2.00001}[stale]
    tuned.kernel[grid](out, x, 100)
    assert torch.equal(x, torch.arange(100.0))
    assert torch.equal(out, x * 2)
    assert statuses(f"skips_{stale}") == {16: "ok", 32: "ok", 64: "wrong_result", 128: "ok"}
    assert "at offset 99" in caplog.text


def test_a_wrong_first_configuration_is_outvoted():
    def first_is_wrong(out, x, n, BLOCK: tl.constexpr):
        i = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
        tl.store(out + i, tl.load(x + i, i < n) + 1 + (BLOCK == 16), i < n)

    assert Tuned(first_is_wrong, "outvoted").check_add() == 64
    assert statuses("outvoted") == {16: "wrong_result", 32: "ok", 64: "ok", 128: "ok"}


def test_wrong_configurations_that_disagree_do_not_outvote_the_first():
    def only_first_is_right(out, x, n, BLOCK: tl.constexpr):
        i = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
        tl.store(out + i, tl.load(x + i, i < n) + BLOCK // 16 * BLOCK // 16, i < n)

    assert Tuned(only_first_is_right, "alone").check_add() == 16
    assert statuses("alone") == {16: "ok", 32: "wrong_result", 64: "wrong_result", 128: "wrong_result"}


def test_what_restore_value_restores_is_checked_too():
    def skips(out, x, n, BLOCK: tl.constexpr):
        i = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
        tl.store(out + i, tl.load(out + i, i < n) + tl.load(x + i, i < n), i < n - (BLOCK == 64))

    out = torch.ones(100)
    Tuned(skips, "restored", restore_value=["out"]).kernel[grid](out, torch.ones(100), 100)
    assert torch.equal(out, torch.full((100,), 2.0))
    assert statuses("restored") == {16: "ok", 32: "ok", 64: "wrong_result", 128: "ok"}


@triton.jit
def square(x):
    return tl.dot(x, x)


def test_a_product_in_a_helper_gets_the_tolerance_of_a_product():
    def squares(x):
        square(x)

    for fn, want in (squares, True), (add, False):
        assert Call(Tuned(fn, "helper").kernel, (), {}, {}).multiplies_matrices() == want


def test_another_value_from_a_heuristic_is_tuned_again():
    def adds(out, x, n, BLOCK: tl.constexpr, ONE: tl.constexpr):
        i = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
        tl.store(out + i, tl.load(x + i, i < n) + ONE, i < n)

    for one, is_tuned in (1, True), (2, True), (1, False):
        tuned = Tuned(adds, "heuristic", under=triton.heuristics({"ONE": lambda _, one=one: one}))
        tuned.kernel[grid](torch.zeros(100), torch.ones(100), 100)
        assert bool(tuned.timed) == is_tuned


def test_tolerance_and_unchecked_let_outputs_differ():
    def inexact(out, x, n, BLOCK: tl.constexpr):
        i = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
        tl.store(out + i, tl.load(x + i, i < n) * (1 + BLOCK / 10000), i < n)

    for arguments, want in ({}, 16), ({"tolerance": 0.05}, 64), ({"unchecked": ["out"]}, 64):
        kernel = Tuned(inexact, "inexact", **arguments).kernel
        kernel[grid](torch.zeros(100), torch.ones(100), 100)
        assert kernel.best_config.kwargs["BLOCK"] == want


def test_hooks_pruning_and_heuristics():
    def needs_all(out, x, n, BLOCK: tl.constexpr, TWICE: tl.constexpr, ONE: tl.constexpr):
        i = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
        tl.atomic_add(out + i, tl.load(x + i, i < n) * (TWICE // BLOCK) + ONE, i < n)

    calls = []
    tuned = Tuned(
        needs_all,
        "hooks",
        configs=[triton.Config({"BLOCK": block}, pre_hook=lambda args: args["out"].zero_()) for block in BLOCKS],
        under=triton.heuristics({"TWICE": lambda args: 2 * args["BLOCK"]}),
        prune_configs_by={
            "early_config_prune": lambda configs, _, n, **__: [c for c in configs if c.kwargs["BLOCK"] != n],
            "perf_model": lambda BLOCK, **_: -BLOCK,
            "top_k": 2,
        },
        pre_hook=lambda _, reset_only=False: calls.append("reset" if reset_only else "pre"),
        post_hook=lambda _, exception: calls.append(exception or "post"),
    )
    out = torch.full((64,), 9.0)
    for _ in range(2):
        triton.heuristics({"ONE": lambda _: 1})(tuned.kernel)[grid](out, torch.ones(64), n=64)
    assert torch.equal(out, torch.full((64,), 3.0))
    assert set(tuned.launches) == {32, 128}
    assert calls == ["pre", "post"] * (len(tuned.launches) - 2) + ["reset"]


def test_a_configuration_that_does_not_fit_is_left_out_even_if_it_is_the_first():
    def too_large(block):
        if block == 16:
            raise triton.runtime.OutOfResources(2, 1, "shared memory")

    assert Tuned(add, "unfit", on_launch=too_large).check_add() == 64
    assert statuses("unfit") == {16: "launch_failed", 32: "ok", 64: "ok", 128: "ok"}


@pytest.mark.parametrize("error", [KeyboardInterrupt(), ValueError(), triton.runtime.OutOfResources(2, 1, "threads")], ids=repr)
def test_after_an_error_the_tensors_are_whole_and_the_next_call_tunes(error):
    def fail(_):
        if len(tuned.launches) > (0 if isinstance(error, triton.TritonError) else 3):
            raise error

    name, x = type(error).__name__, torch.zeros(100)
    tuned = Tuned(add, name, on_launch=fail)
    with pytest.raises(gpudyno.Error if isinstance(error, triton.TritonError) else type(error)):
        tuned.kernel[grid](x, x, 100)
    assert not x.any()
    assert Tuned(add, name).check_add() == 64


def test_a_graph_capture_gets_one_launch_and_no_tuning(monkeypatch, caplog):
    tuned, later = Tuned(add, "captured"), Tuned(add, "captured")
    with monkeypatch.context() as capture:
        capture.setattr(gpu.Device, "is_capturing", lambda _: True)
        tuned.check_add()
    assert tuned.launches == [16]
    assert "not tuned during a graph capture" in caplog.text
    assert tuned.check_add() == 64
    monkeypatch.setattr(gpu.Device, "is_capturing", lambda _: True)
    later.check_add()
    assert later.launches == [64]


def test_a_warm_up_under_heuristics_launches_nothing():
    tuned = Tuned(add, "warmed")
    triton.heuristics({})(tuned.kernel).warmup(torch.float32, torch.float32, 100, grid=grid)
    assert tuned.launches == []


def test_it_tunes_with_the_hub_away_or_the_data_folder_unusable(monkeypatch, caplog, tmp_path):
    (tmp_path / "file").touch()
    monkeypatch.setenv("GPUDYNO_DATA", str(tmp_path / "file"))
    assert Tuned(add, "unusable").check_add() == 64
    assert "not stored" in caplog.text
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        monkeypatch.setenv("GPUDYNO_HUB", f"127.0.0.1:{closed.getsockname()[1]}")
        assert Tuned(add, "away").check_add() == 64
    assert "not stored yet" in caplog.text


def test_a_configuration_that_killed_the_process_is_not_tried_again(start):
    program = """
import os, signal
from kernels import Tuned, add
Tuned(add, "killer", on_launch=lambda block: block == 64 and os.kill(os.getpid(), signal.SIGKILL)).check_add()
"""
    assert start(program).wait() == -signal.SIGKILL
    tuned = Tuned(add, "killer")
    assert tuned.check_add() == 32
    assert 64 not in tuned.launches
    assert statuses("killer")[64] == "runtime_failed"


def test_a_fault_of_the_gpu_is_stored_and_ends_the_search(monkeypatch, tmp_path):
    def fault(block):
        if block == 64:
            faulted.setattr(gpu.Device, "has_faulted", lambda _: True)
            raise RuntimeError("an illegal memory access was encountered")

    with monkeypatch.context() as faulted, pytest.raises(gpudyno.Error, match="faulted the GPU with BLOCK: 64"):
        Tuned(add, "faulty", on_launch=fault).check_add()
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path))  # as on another host, which has only the store
    assert Tuned(add, "faulty", on_launch=fault).check_add() == 32


def test_ranks_take_turns_and_share_a_winner(start, tmp_path):
    program = """
import json, sys, time
from kernels import Tuned, add
times = []
tuned = Tuned(add, "ranks", on_launch=lambda _: (times.append(time.monotonic()), time.sleep(0.02)))
print(flush=True)
while not __import__("os").path.exists(sys.argv[2]):
    time.sleep(0.01)
print(json.dumps([tuned.check_add(int(sys.argv[1])), times[:-1]]))
"""
    ranks = [start(program, n, tmp_path / "go", GPUDYNO_DATA=str(tmp_path / "data")) for n in ("100", "100", "90")]
    for rank in ranks:
        rank.stdout.readline()
    (tmp_path / "go").touch()
    results = [json.loads(rank.stdout.read()) for rank in ranks]
    assert [block for block, _ in results] == [64, 64, 64]
    earlier, later = sorted(times for _, times in results if times)
    assert earlier[-1] < later[0]


def test_patch_triton_reaches_kernels_that_exist_already(monkeypatch):
    library = Tuned(add, "library", decorator=triton.autotune)
    monkeypatch.setattr(triton.runtime.Autotuner, "run", triton.runtime.Autotuner.run)
    gpudyno.patch_triton()
    assert library.check_add() == 64
    assert statuses("library") == dict.fromkeys(BLOCKS, "ok")


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"space": {"BLOCK": [16]}, "configs": []}, "not both"),
        ({"space": {"BLOCK": [16]}, "default": {"BLOCK": 8}}, "not in the space"),
        ({"restrict": bool}, "apply to a space"),
        ({"unchecked": "nope"}, "nope"),
        ({"keys": []}, "keys"),
        ({"space": {"BLOCK": [16, 32], "n": [1]}}, "called with n"),
    ],
)
def test_bad_arguments_are_named(arguments, message):
    with pytest.raises((TypeError, ValueError), match=message):
        Tuned(add, "bad", **arguments).check_add()
