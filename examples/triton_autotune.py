"""Measures @gpudyno.autotune beside @triton.autotune. Needs a GPU, PyTorch and Triton; takes about five minutes on an H100.

usage: python examples/triton_autotune.py [PART...]

  search   tunes a matrix product of 888 configurations at five shapes, and triton.autotune 36 of them, each with an empty
           compile cache. Then it times every configuration, to see how near each came to the best.
  launch   compares the host's time for a tuned launch.
  kernels  tunes a fused attention and an in-place kernel, and checks their results, also in a CUDA graph.

It exits with status 1 if a target is missed. It stores nothing outside a temporary folder.
"""

import itertools
import json
import multiprocessing
import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from functools import partial
from typing import Any

import torch
import triton
import triton.language as tl
import triton.testing

import gpudyno

Config = dict[str, int]

SPACE = {
    "BM": [16, 32, 64, 128, 256],
    "BN": [32, 64, 128, 256],
    "BK": [32, 64, 128, 256],
    "GROUP": [1, 16],
    "num_warps": [4, 8],
    "num_stages": [2, 3, 4, 5],
}
SHAPES = [(16, 4096, 4096), (128, 4096, 4096), (512, 4096, 4096), (2048, 4096, 4096), (4096, 14336, 4096)]
H100_SHARED_BYTES = 232448


def fits(c: Config) -> bool:
    """The stages' tiles must fit in shared memory, and the sums in registers."""
    return 2 * c["num_stages"] * c["BK"] * (c["BM"] + c["BN"]) <= H100_SHARED_BYTES and c["BM"] * c["BN"] <= 4096 * c["num_warps"]


CONFIGS = list(filter(fits, (dict(zip(SPACE, values, strict=True)) for values in itertools.product(*SPACE.values()))))


@triton.jit
def product(
    a: tl.tensor,
    b: tl.tensor,
    c: tl.tensor,
    M: tl.tensor,
    N: tl.tensor,
    K: tl.tensor,
    BM: tl.constexpr,
    BN: tl.constexpr,
    BK: tl.constexpr,
    GROUP: tl.constexpr,
) -> None:
    across = tl.cdiv(N, BN)
    tile_row, tile_column = tl.swizzle2d(tl.program_id(0) // across, tl.program_id(0) % across, tl.cdiv(M, BM), across, GROUP)
    rows = (tile_row * BM + tl.arange(0, BM))[:, None]
    columns = (tile_column * BN + tl.arange(0, BN))[None, :]
    depth = tl.arange(0, BK)
    sums = tl.zeros((BM, BN), tl.float32)
    for k in range(0, K, BK):
        a_tile = tl.load(a + rows * K + k + depth[None, :], mask=rows < M, other=0.0)
        b_tile = tl.load(b + (k + depth[:, None]) * N + columns)
        sums = tl.dot(a_tile, b_tile, sums)
    tl.store(c + rows * N + columns, sums.to(tl.float16), mask=rows < M)


@triton.jit
def attention(
    q: tl.tensor,
    k: tl.tensor,
    v: tl.tensor,
    out: tl.tensor,
    scale: tl.tensor,
    T: tl.tensor,
    D: tl.constexpr,
    BM: tl.constexpr,
    BN: tl.constexpr,
) -> None:
    """Causal attention over contiguous (heads, T, D) tensors, with a running softmax. T is a multiple of BM and BN."""
    head = tl.program_id(1) * T * D + tl.arange(0, D)[None, :]
    rows = tl.program_id(0) * BM + tl.arange(0, BM)
    queries = tl.load(q + head + rows[:, None] * D)
    peak, weight, sums = tl.full((BM,), float("-inf"), tl.float32), tl.zeros((BM,), tl.float32), tl.zeros((BM, D), tl.float32)
    for first in range(0, (tl.program_id(0) + 1) * BM, BN):
        columns = first + tl.arange(0, BN)
        scores = tl.dot(queries, tl.trans(tl.load(k + head + columns[:, None] * D))) * scale
        scores = tl.where(columns[None, :] <= rows[:, None], scores, float("-inf"))
        new_peak = tl.maximum(peak, tl.max(scores, 1))
        shares, decay = tl.exp(scores - new_peak[:, None]), tl.exp(peak - new_peak)
        sums = tl.dot(shares.to(tl.float16), tl.load(v + head + columns[:, None] * D), sums * decay[:, None])
        peak, weight = new_peak, weight * decay + tl.sum(shares, 1)
    tl.store(out + head + rows[:, None] * D, (sums / weight[:, None]).to(tl.float16))


@triton.jit
def decay_and_sum(x: tl.tensor, total: tl.tensor, n: tl.tensor, BLOCK: tl.constexpr) -> None:
    """Halves x in place, and adds its sum to total."""
    i = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    halves = tl.load(x + i, mask=i < n, other=0.0) * 0.5
    tl.store(x + i, halves, mask=i < n)
    tl.atomic_add(total, tl.sum(halves))


def product_call(m: int, n: int, k: int) -> tuple[Callable[[Config], tuple[int]], tuple[Any, ...]]:
    a, b, c = (torch.randn(shape, device="cuda", dtype=torch.half) for shape in [(m, k), (k, n), (m, n)])
    return lambda meta: (triton.cdiv(m, meta["BM"]) * triton.cdiv(n, meta["BN"]),), (a, b, c, m, n, k)


def tune_product(tuner: str) -> None:
    """Prints the seconds and the winner for each shape. It runs in a process of its own, so that nothing is cached."""
    if tuner == "gpudyno":
        kernel = gpudyno.autotune(space=SPACE, restrict=fits, key=["M", "N", "K"])(product)
    else:
        some = [
            triton.Config({name: c[name] for name in ("BM", "BN", "BK", "GROUP")}, c["num_warps"], c["num_stages"]) for c in CONFIGS[::25]
        ]
        kernel = triton.autotune(some, key=["M", "N", "K"])(product)
    for shape in SHAPES:
        grid, args = product_call(*shape)
        torch.cuda.synchronize()
        began = time.monotonic()
        kernel[grid](*args)
        torch.cuda.synchronize()
        print(json.dumps([time.monotonic() - began, {name: kernel.best_config.all_kwargs()[name] for name in SPACE}]))
        torch.testing.assert_close(args[2], args[0] @ args[1], rtol=1e-2, atol=0.5)


def compile_product(config: Config) -> None:
    product.warmup(torch.half, torch.half, torch.half, *SHAPES[0], grid=(1,), **config)


def time_product(call: tuple[Any, ...], config: Config, duration_ms: float) -> float:
    """Uses Triton's timer, so that gpudyno is not judged by its own."""
    grid, args = call
    try:
        return float(triton.testing.do_bench(partial(product[grid], *args, **config), duration_ms / 4, duration_ms, return_mode="median"))
    except triton.runtime.OutOfResources:
        return float("inf")


def search() -> bool:
    found = {}
    for tuner in "gpudyno", "triton":
        with tempfile.TemporaryDirectory() as cache:
            output = subprocess.check_output([sys.executable, __file__, "--tune", tuner], env={**os.environ, "TRITON_CACHE_DIR": cache})
        found[tuner] = [json.loads(line) for line in output.splitlines()]
        print(tuner, "took", " + ".join(f"{seconds:.1f}" for seconds, _ in found[tuner]), "s", flush=True)
    with multiprocessing.get_context("spawn").Pool(min(len(os.sched_getaffinity(0)), 16)) as pool:
        pool.map(compile_product, CONFIGS, chunksize=4)
    shares: dict[str, list[float]] = {tuner: [] for tuner in found}
    for i, shape in enumerate(SHAPES):
        call = product_call(*shape)
        # The least of 888 short timings is partly luck, so the best few and the winners are timed again, in turns.
        rivals = [results[i][1] for results in found.values()] + sorted(CONFIGS, key=partial(time_product, call, duration_ms=4))[:8]
        times = [statistics.median(ms) for ms in zip(*([time_product(call, c, 50) for c in rivals] for _ in range(3)), strict=True)]
        for tuner, ms in zip(found, times, strict=False):
            shares[tuner].append(min(times) / ms)
            print(f"{shape} {tuner}: {ms:.4f} ms, {min(times) / ms:.3f} of the best, {found[tuner][i][1]}", flush=True)
    total = {tuner: sum(seconds for seconds, _ in results) for tuner, results in found.items()}
    for tuner, count in ("gpudyno", len(CONFIGS)), ("triton", len(CONFIGS[::25])):
        print(f"{tuner}: {statistics.mean(shares[tuner]):.3f} of the best on average, from {count} configurations in {total[tuner]:.1f} s")
    return statistics.mean(shares["gpudyno"]) >= 0.97 and bool(total["gpudyno"] <= total["triton"])


def launch() -> bool:
    x, total, launches = torch.ones(256, device="cuda"), torch.zeros(1, device="cuda"), 1000
    configs = [triton.Config({"BLOCK": block}) for block in (256, 512)]
    kernels = {module.__name__: module.autotune(configs, ["n"])(decay_and_sum) for module in (gpudyno, triton)}
    times: dict[str, list[float]] = {name: [] for name in kernels}
    for _, (name, kernel) in itertools.product(range(21), kernels.items()):
        torch.cuda.synchronize()
        began = time.perf_counter()
        for _ in range(launches):
            kernel[(1,)](x, total, 256)
        times[name].append((time.perf_counter() - began) / launches * 1e6)
    ours, theirs = (statistics.median(us[1:]) for us in times.values())  # the first round tunes
    print(f"a tuned launch takes the host {ours:.2f} µs, and {theirs:.2f} µs under triton.autotune")
    return ours <= theirs


def kernels() -> bool:
    heads, length, depth = 32, 4096, 128
    q, k, v, out = (torch.randn(1, heads, length, depth, device="cuda", dtype=torch.half) for _ in range(4))
    space = {"BM": [32, 64, 128], "BN": [32, 64, 128], "num_warps": [4, 8], "num_stages": [1, 2, 3, 4]}
    tuned = gpudyno.autotune(space=space, key=["T"])(attention)
    tuned[lambda meta: (length // meta["BM"], heads)](q, k, v, out, depth**-0.5, length, depth)
    torch.testing.assert_close(out, torch.nn.functional.scaled_dot_product_attention(q, k, v, is_causal=True), rtol=1e-2, atol=3e-3)
    print("attention is correct with", tuned.best_config)

    x, total = torch.rand(10**7, device="cuda"), torch.full((1,), 1e6, device="cuda")
    before = x.clone()
    tuned = gpudyno.autotune(space={"BLOCK": [1024, 2048, 4096, 8192], "num_warps": [2, 4, 8, 16]}, key=["n"])(decay_and_sum)
    step = partial(tuned[lambda meta: (triton.cdiv(meta["n"], meta["BLOCK"]),)], x, total)
    step(len(x))
    torch.testing.assert_close(x, before / 2, rtol=0, atol=0)
    torch.testing.assert_close(total[0], 1e6 + before.sum() / 2, rtol=1e-4, atol=0)
    print("the in-place kernel acted once, with", tuned.best_config)

    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        step(4096)  # a new key, which must not be tuned here
    graph.replay()
    torch.testing.assert_close(x[:4096], before[:4096] / 4, rtol=0, atol=0)
    print("a graph capture recorded one launch")

    rows = gpudyno.sql("SELECT kernel, status, count(*) AS trials, min(time_ms) AS best_ms FROM trials GROUP BY ALL ORDER BY ALL")
    print(*rows, sep="\n")
    return not any(row["status"] == "wrong_result" for row in rows)


def main() -> None:
    if sys.argv[1:2] == ["--tune"]:
        tune_product(sys.argv[2])
        return
    parts = {part.__name__: part for part in (search, launch, kernels)}
    if not parts.keys() >= set(sys.argv[1:]):
        sys.exit(__doc__)
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder:
        os.environ.pop("GPUDYNO_HUB", None)
        for name in "GPUDYNO_DATA", "GPUDYNO_SPOOL", "XDG_STATE_HOME", "TRITON_CACHE_DIR":
            os.environ[name] = f"{folder}/{name}"
        print(torch.cuda.get_device_name(), "with Triton", triton.__version__, flush=True)
        missed = [name for name in sys.argv[1:] or parts if not parts[name]()]
    sys.exit(f"missed: {', '.join(missed)}" if missed else 0)


if __name__ == "__main__":
    main()
