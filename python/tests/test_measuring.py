import contextlib
import itertools

import pytest
import torch

from gpudyno._autotune import Options
from gpudyno._triton import sampling, tensors


@pytest.mark.parametrize(
    ("times", "want"),
    [
        ([9, 9, 9, 9, 9, *[1] * 6], ([1] * 6, "noise")),
        ([1, 2] * 20, ([2, 1] * 5, "time")),
        ([40, 31], ([40, 31], "threshold")),
    ],
)
def test_sampling_drops_the_warm_up_and_stops(times, want):
    remaining = list(times)
    plan = sampling.Plan(duration_s=10, noise=0.01, cutoff_ms=30)
    assert sampling.collect(lambda: remaining.pop(0), plan, clock=lambda: len(times) - len(remaining)) == want


@pytest.mark.parametrize(
    ("dtype", "small", "large"),
    [
        (torch.float64, 1e-12, 1e-8),
        (torch.float32, 1e-5, 1e-3),
        (torch.float16, 4e-3, 0.05),
        (torch.bfloat16, 0.02, 0.2),
        (torch.float8_e4m3fn, 0.1, 0.5),
        (torch.int32, 0, 0.01),
    ],
)
def test_the_tolerance_follows_the_type_and_ignores_huge_values(dtype, small, large, monkeypatch):
    monkeypatch.setattr(tensors, "CHUNK", 32)
    out = torch.zeros(100, dtype=dtype)

    def write(error):
        values = torch.full((100,), 128.0, dtype=torch.float64)
        values[0], values[1], values[70] = (
            448 if dtype.itemsize == 1 else 6e4,
            torch.nan if dtype.is_floating_point else 0,
            128 * (1 + error),
        )
        return lambda: contextlib.nullcontext(out.copy_(values.to(dtype)))

    saved = tensors.Tensors([("out", out)], Options(), multiplies_matrices=False)
    assert saved.set_reference(write(0)) == []
    assert saved.check(write(small)) is None
    assert "at offset 70" in saved.check(write(large))


def test_inputs_must_not_change_and_random_outputs_are_not_checked():
    x, out, noise, count = torch.ones(4), torch.zeros(4), torch.zeros(4), itertools.count(1)

    def run():
        out.add_(x)
        noise.fill_(next(count))
        return contextlib.nullcontext()

    saved = tensors.Tensors([("x", x), ("out", out), ("noise", noise), ("empty", torch.ones(0))], Options(), multiplies_matrices=False)
    assert saved.set_reference(run) == ["noise"]
    assert saved.check(run) is None
    assert saved.check(lambda: (run(), x.mul_(1 + 1e-6))[0]).startswith("x has")
    saved.restore_callers()
    assert [x.sum(), out.sum(), noise.sum()] == [4, 0, 0]


def test_storages_that_start_at_one_address_are_both_restored():
    memory = bytearray(8)
    head, whole = (torch.frombuffer(memory, dtype=torch.uint8, count=n) for n in (4, 8))
    saved = tensors.Tensors([("head", head), ("whole", whole)], Options(), multiplies_matrices=False)
    whole.fill_(1)
    saved.restore_callers()
    assert not any(memory)
