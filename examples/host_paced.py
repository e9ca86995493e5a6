"""Measures what `gpudyno run` costs a training step whose pace the host sets: without stacks, with them, and with --watch.

Usage: python host_paced.py [ROUNDS]. Needs a GPU, PyTorch, and gpudyno on the PATH. Each variant has several long-lived
processes, because two equal processes differ in speed too. They take turns, and all others are stopped meanwhile.
"""

import json
import os
import signal
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

VARIANTS: dict[str, list[str] | None] = {"alone": None, "--no-stacks": ["--no-stacks"], "run": [], "--watch": ["--watch"]}
COPIES = 3
TURN_S = 0.12
# The first whole window of --watch starts 2 to 6 s after the first kernel.
FIRST_WINDOW_S = 8.5
# Finalizing CUPTI after a window falls within this margin.
AFTER_WINDOW_NS = 500_000_000
# All processes use the same few cores, because cores differ in speed.
CORES = 4


class Step(NamedTuple):
    start_ns: int
    duration_ns: int


def training() -> Callable[[], float]:
    import torch

    layer = torch.nn.TransformerEncoderLayer(256, 4, 1024, batch_first=True, device="cuda", dtype=torch.bfloat16)
    model = torch.nn.TransformerEncoder(layer, 12, enable_nested_tensor=False)
    optimizer = torch.optim.AdamW(model.parameters())
    batch = torch.randn(4, 64, 256, device="cuda", dtype=torch.bfloat16)

    def step() -> float:
        loss = model(batch).float().square().mean()
        loss.backward()
        optimizer.step()
        optimizer.zero_grad()
        return float(loss.item())

    return step


def work() -> None:
    """Reads a number of seconds from each line, and prints the steps that it made in that time."""
    os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[-CORES:])
    import torch._dynamo  # noqa: F401  # the optimizer's slow import must come before CUDA starts

    print("[]", flush=True)
    step = None
    for line in sys.stdin:
        end_ns = time.time_ns() + float(line) * 1e9
        step = step or training()
        step()  # refills the caches
        steps: list[Step] = []
        while (start_ns := time.time_ns()) < end_ns or not steps:
            step()
            steps.append(Step(start_ns, time.time_ns() - start_ns))
        print(json.dumps(steps), flush=True)


class Worker:
    def __init__(self, variant: str, data: str) -> None:
        self.variant, self.data = variant, data
        self.turns_ms: list[float] = []
        flags = VARIANTS[variant]
        tracer = [] if flags is None else ["gpudyno", "run", "--data", data, "--report", f"{data}.txt", *flags, "--"]
        self.process = subprocess.Popen(
            [*tracer, sys.executable, __file__, "--work"], stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True, start_new_session=True
        )

    def begin(self, seconds: float) -> None:
        os.killpg(self.process.pid, signal.SIGCONT)
        print(seconds, file=self.process.stdin, flush=True)

    def finish(self) -> list[Step]:
        assert self.process.stdout
        steps = [Step(*step) for step in json.loads(self.process.stdout.readline())]
        os.killpg(self.process.pid, signal.SIGSTOP)
        return steps

    def close(self) -> None:
        assert self.process.stdin
        os.killpg(self.process.pid, signal.SIGCONT)
        self.process.stdin.close()

    def first_window(self) -> tuple[int, int]:
        query = "SELECT min(end_ns) AS start_ns, list(start_ns ORDER BY start_ns)[2] AS end_ns FROM host_ops WHERE kind = 'pause'"
        [row] = json.loads(subprocess.check_output(["gpudyno", "sql", "--data", self.data, "--format", "json", query]))
        return int(row["start_ns"]), int(row["end_ns"])


def show(what: str, values: list[float]) -> None:
    print(f"{what}: median {statistics.median(values):.2f}, from {min(values):.2f} to {max(values):.2f}, of {len(values)}", flush=True)


def show_window(steps: list[Step], start_ns: int, end_ns: int) -> None:
    """Compares the steps of one process around its first whole window with those just before."""
    to_ns = end_ns + AFTER_WINDOW_NS
    usual_ns = statistics.median([step.duration_ns for step in steps if step.start_ns + step.duration_ns < start_ns][-30:])
    lost_ns = sum(step.duration_ns - usual_ns for step in steps if start_ns - step.duration_ns <= step.start_ns < to_ns)
    inside = statistics.median(step.duration_ns for step in steps if start_ns <= step.start_ns < end_ns) / usual_ns
    after = statistics.median(step.duration_ns for step in steps if step.start_ns > to_ns) / usual_ns
    window = f"a window of {(end_ns - start_ns) / 1e6:.0f} ms cost {lost_ns / 1e6:.0f} ms"
    print(f"{window}; a step in it {inside - 1:+.1%}, after it {after - 1:+.1%}")


def compare(rounds: int, folder: str) -> None:
    workers = [Worker(variant, f"{folder}/{copy}{variant}") for copy in range(COPIES) for variant in VARIANTS]
    watching = next(worker for worker in workers if worker.variant == "--watch")
    others = [worker for worker in workers if worker is not watching]
    try:
        for worker in workers:
            worker.finish()
        for worker in others:
            worker.begin(0)
        for worker in others:
            worker.finish()
        watching.begin(FIRST_WINDOW_S)
        first_steps = watching.finish()
        for number in range(rounds):
            for worker in workers[:: 1 if number % 2 else -1]:
                worker.begin(TURN_S)
                worker.turns_ms.append(statistics.mean(step.duration_ns for step in worker.finish()) / 1e6)
    finally:
        for worker in workers:
            worker.close()

    def by_round(variant: str) -> list[float]:
        return [statistics.median(turns) for turns in zip(*(w.turns_ms for w in workers if w.variant == variant), strict=True)]

    for variant in VARIANTS:
        show(f"{variant}: a step of each process, ms", [statistics.median(w.turns_ms) for w in workers if w.variant == variant])
        if variant != "alone":
            show(
                "  slower in each round, %",
                [100 * (ms / alone - 1) for ms, alone in zip(by_round(variant), by_round("alone"), strict=True)],
            )
    for worker in workers:
        if worker.process.wait() != 0 or (worker.variant != "alone" and not Path(f"{worker.data}.txt").exists()):
            sys.exit(f"{worker.variant} failed or made no report, so the program may have run untraced")
    show_window(first_steps, *watching.first_window())


if __name__ == "__main__":
    if sys.argv[1:] == ["--work"]:
        work()
    else:
        with tempfile.TemporaryDirectory() as temporary:
            compare(int(sys.argv[1]) if sys.argv[1:] else 25, temporary)
