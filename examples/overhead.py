"""Measures what `gpudyno run` costs a PyTorch program, beside torch.profiler, and whether both see the same kernels.

Usage: python overhead.py [PAIRS]. Needs a GPU, PyTorch, and gpudyno on the PATH. Each pair is one process
alone and one under `gpudyno run`. All start at once, as importing is slow, and then take turns.
"""
import json
import statistics
import subprocess
import sys
import tempfile
import time
from collections import Counter
from collections.abc import Callable

import torch

Step = Callable[[], None]


def training() -> Step:
    layer = torch.nn.TransformerEncoderLayer(1024, 16, 4096, batch_first=True, device="cuda", dtype=torch.bfloat16)
    model = torch.nn.TransformerEncoder(layer, 12, enable_nested_tensor=False)
    optimizer = torch.optim.AdamW(model.parameters())
    batch = torch.randn(16, 512, 1024, device="cuda", dtype=torch.bfloat16)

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
    train, launch = training(), launching()
    print("ready", flush=True)
    input()
    result: dict[str, float | dict[str, int]] = {"step": milliseconds(train, 50), "launch": milliseconds(launch, 100)}
    result["host"] = host_milliseconds(train)
    with torch.cuda.nvtx.range("compared"):
        train()
        torch.cuda.synchronize()
    if profile:
        with torch.profiler.profile() as profiler:
            train()
            torch.cuda.synchronize()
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
    both = list(zip(results[::2], results[1::2]))

    def show(what: str, values: list[float]) -> None:
        print(f"{what}: median {statistics.median(values):.2f}, from {min(values):.2f} to {max(values):.2f}")

    show("training step alone, ms", [alone["step"] for alone, _ in both])
    show("slowed by gpudyno, %", [100 * (traced["step"] / alone["step"] - 1) for alone, traced in both])
    show("the host queues it alone in, ms", [alone["host"] for alone, _ in both])
    show("and under gpudyno in, ms", [traced["host"] for _, traced in both])
    show("a launch alone, us", [alone["launch"] for alone, _ in both])
    show("gpudyno adds, us", [traced["launch"] - alone["launch"] for alone, traced in both])
    show("torch.profiler adds, us", [alone["profiled"] - alone["launch"] for alone, _ in both])
    query = """SELECT o.name, count(*) AS n FROM gpu_ops AS o JOIN host_ops AS r
        ON r.name = 'compared' AND o.launch_start_ns BETWEEN r.start_ns AND r.end_ns GROUP BY o.name"""
    rows = json.loads(subprocess.check_output(["gpudyno", "sql", "--data", f"{data}/0", "--format", "json", query]))
    ours, theirs = Counter({row["name"]: row["n"] for row in rows}), Counter(results[0]["kernels"])
    print(f"a step has {ours.total()} ops of {len(ours)} names; only ours: {dict(ours - theirs)}; only torch.profiler's: {dict(theirs - ours)}")


if __name__ == "__main__":
    if sys.argv[1:] in (["--alone"], ["--traced"]):
        work(sys.argv[1] == "--alone")
    else:
        with tempfile.TemporaryDirectory() as folder:
            compare(int(sys.argv[1]) if sys.argv[1:] else 10, folder)
