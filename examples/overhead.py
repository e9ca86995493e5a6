"""Measures what `gpudyno run` costs a PyTorch program, beside torch.profiler, and whether both see the same kernels.

Usage: python overhead.py [PAIRS]. Needs a GPU, PyTorch, and gpudyno on the PATH. Each pair is one process
alone and one under `gpudyno run`. All start at once, as importing is slow, and then take turns.
None starts CUDA before its turn, as its `run` would sample the GPU while others are timed.
"""
import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections import Counter
from collections.abc import Callable

import torch

Step = Callable[[], None]

# Layers and batch size. With the first, the host barely keeps up with an H100; with the second, the GPU sets the pace.
MODELS = {"deep": (12, 16), "wide": (4, 32)}


def training(layers: int, batch_size: int) -> Step:
    layer = torch.nn.TransformerEncoderLayer(1024, 16, 4096, batch_first=True, device="cuda", dtype=torch.bfloat16)
    model = torch.nn.TransformerEncoder(layer, layers, enable_nested_tensor=False)
    optimizer = torch.optim.AdamW(model.parameters())
    batch = torch.randn(batch_size, 512, 1024, device="cuda", dtype=torch.bfloat16)

    def step() -> None:
        model(batch).float().square().mean().backward()
        optimizer.step()
        optimizer.zero_grad()

    return step


def launching() -> Step:
    x = torch.zeros(1024, device="cuda")

    def step() -> None:
        for _ in range(1000):
            x.add_(1)

    return step


def milliseconds(step: Step, steps: int) -> float:
    """The mean, so that rare costs such as a flush count."""
    for _ in range(10):
        step()
    torch.cuda.synchronize()
    began = time.perf_counter()
    for _ in range(steps):
        step()
    torch.cuda.synchronize()
    return 1000 * (time.perf_counter() - began) / steps


def host_milliseconds(step: Step) -> float:
    """What the host takes to queue a step on an idle GPU. Once that exceeds the GPU's time, it sets the pace."""
    times: list[float] = []
    for _ in range(9):
        torch.cuda.synchronize()
        began = time.perf_counter()
        step()
        times.append(1000 * (time.perf_counter() - began))
    torch.cuda.synchronize()
    return statistics.median(times)


def work(profile: bool) -> None:
    print("ready", flush=True)
    input()
    trainers, launch = {model: training(*size) for model, size in MODELS.items()}, launching()

    def train() -> None:
        for step in trainers.values():
            step()
        torch.cuda.synchronize()

    result: dict[str, float | dict[str, int]] = {}
    for model, step in trainers.items():
        result[model], result[f"{model} host"] = milliseconds(step, 50), host_milliseconds(step)
    result["launch"] = milliseconds(launch, 100)
    with torch.cuda.nvtx.range("compared"):
        train()
    if profile:
        with torch.profiler.profile() as profiler:
            train()
        result["kernels"] = Counter(e.name for e in profiler.events() if e.device_type.name == "CUDA" and not e.is_user_annotation)
        with torch.profiler.profile():
            result["profiled"] = milliseconds(launch, 30)
    print(json.dumps(result), flush=True)


def compare(pairs: int, data: str) -> None:
    workers: list[subprocess.Popen[str]] = []
    for pair in range(pairs):
        traced = ["gpudyno", "run", "--data", f"{data}/{pair}", "--report", f"{data}/{pair}.txt", "--", sys.executable, __file__, "--traced"]
        for command in ([sys.executable, __file__, "--alone"], traced):
            workers.append(subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True))
    for worker in workers:
        assert worker.stdout and worker.stdout.readline() == "ready\n"
    results: list[dict[str, float]] = [{} for _ in workers]
    for turn in range(len(workers)):
        at = turn ^ (turn // 2 % 2)  # every other pair has the traced one first
        results[at] = json.loads(workers[at].communicate("\n")[0])
        if at % 2 and not os.path.exists(f"{data}/{at // 2}.txt"):
            sys.exit("gpudyno made no report, so the program may have run untraced; its warning says why")
        print(f"pair {at // 2}, {'traced' if at % 2 else 'alone'}:", *(f"{model} {results[at][model]:.3f} ms" for model in MODELS), file=sys.stderr)
    both = list(zip(results[::2], results[1::2]))

    def show(what: str, values: list[float]) -> None:
        print(f"{what}: median {statistics.median(values):.2f}, from {min(values):.2f} to {max(values):.2f}")

    for model in MODELS:
        show(f"a step of the {model} model alone, ms", [alone[model] for alone, _ in both])
        show("  slowed by gpudyno, %", [100 * (traced[model] / alone[model] - 1) for alone, traced in both])
        show("  the host queues it alone in, ms", [alone[f"{model} host"] for alone, _ in both])
        show("  and under gpudyno in, ms", [traced[f"{model} host"] for _, traced in both])
    show("a launch alone, us", [alone["launch"] for alone, _ in both])
    show("gpudyno adds, us", [traced["launch"] - alone["launch"] for alone, traced in both])
    show("torch.profiler adds, us", [alone["profiled"] - alone["launch"] for alone, _ in both])
    query = """SELECT o.name, count(*) AS n FROM gpu_ops AS o JOIN host_ops AS r
        ON r.name = 'compared' AND o.launch_start_ns BETWEEN r.start_ns AND r.end_ns GROUP BY o.name"""
    rows = json.loads(subprocess.check_output(["gpudyno", "sql", "--data", f"{data}/0", "--format", "json", query]))
    ours, theirs = Counter({row["name"]: row["n"] for row in rows}), Counter(results[0]["kernels"])
    print(f"a step of both has {ours.total()} ops of {len(ours)} names; only ours: {dict(ours - theirs)}; only torch.profiler's: {dict(theirs - ours)}")


if __name__ == "__main__":
    if sys.argv[1:] in (["--alone"], ["--traced"]):
        work(sys.argv[1] == "--alone")
    else:
        with tempfile.TemporaryDirectory() as folder:
            compare(int(sys.argv[1]) if sys.argv[1:] else 10, folder)
