"""Records PyTorch loops that have one fault each, and the same loops with that fault mended.

Usage: python faults.py FOLDER [CASE...]. Needs a GPU, PyTorch and CuPy. It writes CASE.json.gz and
CASE.fixed.json.gz; the part of a case's name before the dash is the rule that should find it.
With --loop in place of FOLDER it records nothing, and runs each case for two seconds, for `gpudyno run`.
"""
import sys
import time
from collections.abc import Callable
from pathlib import Path

import cupy
import torch

Step = Callable[[], object]
STEPS = 6
SOURCE = r"""
extern "C" __global__ void scale(const float *x, float *y, int n) {
    for (int i = blockIdx.x * blockDim.x + threadIdx.x; i < n; i += gridDim.x * blockDim.x) y[i] = 2.f * x[i] + 1.f;
}
"""


def products(size: int, count: int, dtype: torch.dtype = torch.bfloat16) -> Step:
    a = torch.randn(size, size, device="cuda", dtype=dtype)
    return lambda: [a @ a for _ in range(count)]


def scale(blocks: int, threads: int, shared_bytes: int = 0) -> Step:
    x = torch.randn(1 << 26, device="cuda")
    y = torch.empty_like(x)
    kernel = cupy.RawKernel(SOURCE, "scale")
    kernel.max_dynamic_shared_size_bytes = shared_bytes
    arguments = (x.data_ptr(), y.data_ptr(), cupy.int32(x.numel()))
    other = products(4096, 4)
    return lambda: ([kernel((blocks,), (threads,), arguments, shared_mem=shared_bytes) for _ in range(3)], other(), x, y)


def input_stall(fixed: bool) -> Step:
    work = products(4096, 12)

    def step() -> None:
        deadline = time.perf_counter() + (0 if fixed else 0.005)
        while time.perf_counter() < deadline:
            pass
        work()

    return step


def host_sync(fixed: bool) -> Step:
    x, work = torch.randn(1 << 20, device="cuda"), products(4096, 1)

    def step() -> None:
        for _ in range(12):
            work()
            (torch.where(x > 0, x, 0) if fixed else x[x > 0]).sum()

    return step


def launch_bound(fixed: bool) -> Step:
    model = torch.nn.Sequential(*[layer for _ in range(30) for layer in (torch.nn.Linear(1024, 1024), torch.nn.GELU())]).cuda().bfloat16()
    x = torch.randn(512, 1024, device="cuda", dtype=torch.bfloat16)
    model(x)
    if not fixed:
        return lambda: model(x)
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        model(x)
    return lambda: (graph.replay(), model, x)


def alloc_churn(fixed: bool) -> Step:
    work = products(8192, 3)
    return lambda: (len(work()), fixed or torch.cuda.empty_cache())


def pageable_copy(fixed: bool) -> Step:
    result, work = torch.randn(1 << 23, device="cuda"), products(4096, 12)
    host = torch.zeros(1 << 23, pin_memory=fixed)
    return lambda: (work(), host.copy_(result, non_blocking=fixed))


def exposed_copy(fixed: bool) -> Step:
    host, work = torch.zeros(1 << 25, pin_memory=True), products(4096, 20)
    batch = torch.empty(1 << 25, device="cuda")
    main = torch.cuda.current_stream()
    copier = torch.cuda.Stream() if fixed else main

    def step() -> None:
        copier.wait_stream(main)
        with torch.cuda.stream(copier):
            batch.copy_(host, non_blocking=True)
        work()
        main.wait_stream(copier)

    return step


def convolutions(fixed: bool) -> Step:
    torch.backends.cudnn.allow_tf32 = fixed
    model = torch.nn.Sequential(*[torch.nn.Conv2d(256, 256, size, padding=size // 2, bias=False) for size in (3, 1, 3, 5)]).cuda()
    x = torch.randn(32, 256, 56, 56, device="cuda")
    return torch.enable_grad()(lambda: model(x).sum().backward())


def matrices(fixed: bool) -> Step:
    torch.backends.cuda.matmul.allow_tf32 = fixed
    return products(2048, 16, torch.float32)


def low_bandwidth(fixed: bool) -> Step:
    x = torch.randn(8192, 8192, device="cuda", dtype=torch.bfloat16)
    y = x.clone() if fixed else x.clone().t()
    return lambda: [x + y for _ in range(6)]


def unfused(fixed: bool) -> Step:
    x, y, work = torch.randn(4096, 8192, device="cuda"), torch.randn(4096, 8192, device="cuda"), products(4096, 2)

    def chain(x: torch.Tensor, y: torch.Tensor) -> torch.Tensor:
        return (torch.sigmoid(2 * x + 1) - y).square().sum(-1)

    run = torch.compile(chain) if fixed else chain
    return lambda: (work(), run(x, y))


def unfused_training(fixed: bool) -> Step:
    layers = [torch.nn.Linear(2048, 2048, device="cuda", dtype=torch.bfloat16) for _ in range(4)]
    batch = torch.randn(16384, 2048, device="cuda", dtype=torch.bfloat16)

    def forward(x: torch.Tensor) -> torch.Tensor:
        for layer in layers:
            h = layer(x)
            x = x + 0.5 * h * (1 + torch.tanh(0.8 * h))
        return x.float().square().mean()

    run = torch.compile(forward) if fixed else forward
    return torch.enable_grad()(lambda: run(batch).backward())


CASES: dict[str, Callable[[bool], Step]] = {
    "input_stall": input_stall,
    "host_sync": host_sync,
    "launch_bound": launch_bound,
    "alloc_churn": alloc_churn,
    "pageable_copy": pageable_copy,
    "exposed_copy": exposed_copy,
    "small_grid": lambda fixed: scale(65536 if fixed else 96, 256),
    "small_blocks": lambda fixed: scale(1 << 18, 256) if fixed else scale(1 << 21, 32),
    "low_occupancy": lambda fixed: scale(65536, 256, 0 if fixed else 160_000),
    "no_tensor_cores-matrices": matrices,
    "no_tensor_cores-convolutions": convolutions,
    "low_bandwidth": low_bandwidth,
    "fusion-inference": unfused,
    "fusion-training": unfused_training,
}


def record(step: Step, path: Path) -> None:
    for _ in range(5):
        step()
    torch.cuda.synchronize()
    schedule = torch.profiler.schedule(wait=0, warmup=1, active=STEPS, repeat=1)
    with torch.profiler.profile(record_shapes=True, schedule=schedule, on_trace_ready=lambda p: p.export_chrome_trace(str(path))) as profiler:
        for number in range(STEPS + 1):
            step()
            if number in (0, STEPS):
                torch.cuda.synchronize()
            profiler.step()


def loop(step: Step) -> None:
    step()
    deadline = time.perf_counter() + 2
    while time.perf_counter() < deadline:
        step()
    torch.cuda.synchronize()


if __name__ == "__main__":
    torch.set_grad_enabled(False)
    for name in sys.argv[2:] or CASES:
        if sys.argv[1] == "--loop":
            loop(CASES[name.removesuffix(".fixed")](name.endswith(".fixed")))
            continue
        for mended in (False, True):
            record(CASES[name](mended), Path(sys.argv[1], name + ".fixed" * mended + ".json.gz"))
