"""Kernels for the tests, and a timer whose times they choose."""

import torch
import triton
import triton.language as tl

import gpudyno

BLOCKS = [16, 32, 64, 128]
MAX_N = 100


def add(out, x, n, BLOCK: tl.constexpr):
    i = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    tl.store(out + i, tl.load(x + i, i < n) + 1, i < n)


def total(out, x, n, BLOCK: tl.constexpr):
    i = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    tl.atomic_add(out, tl.sum(tl.load(x + i, i < n, 0)))


def grid(meta):
    return (triton.cdiv(MAX_N, meta["BLOCK"]),)


class Tuned:
    """A kernel whose fastest configuration is BLOCK=64. Kernels with the same name share their history."""

    def __init__(self, fn, name, *, decorator=gpudyno.autotune, under=lambda fn: fn, on_launch=lambda _: None, **arguments):
        self.launches, self.timed = [], []
        jitted = triton.jit(fn)
        jitted.add_pre_run_hook(lambda *_, BLOCK, **__: (self.launches.append(BLOCK), on_launch(BLOCK)))
        if "space" not in arguments:
            arguments.setdefault("configs", [triton.Config({"BLOCK": block}) for block in BLOCKS])
        self.kernel = decorator(**{"key": ["n"], "do_bench": self.do_bench, **arguments})(under(jitted))
        # The name of the function is the kernel's name in the history.
        self.kernel.base_fn = type(fn)(fn.__code__, fn.__globals__, name)
        self.kernel.base_fn.__annotations__ = fn.__annotations__

    def do_bench(self, launch, quantiles):
        launch()
        self.timed.append(self.launches[-1])
        return [1 + abs(self.launches[-1] - 64) / 100] * len(quantiles)

    def check_add(self, n=100, dtype=torch.float32):
        x, out = torch.arange(n, dtype=dtype), torch.zeros(n, dtype=dtype)
        self.kernel[grid](out, x, n)
        assert torch.equal(out, x + 1)
        return self.kernel.best_config.kwargs["BLOCK"]
