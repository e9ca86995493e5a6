"""Measures what `gpudyno agent` costs at 1 Hz, and compares its readings with those of nvidia-smi.

Usage: python agent.py [SECONDS]. Needs one GPU that is free, PyTorch, gpudyno on the PATH, and the ports
17650 and 17651. The GPU is idle for 15 s, and then multiplies matrices for 5 s and SECONDS more (default 130).
"""
import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from datetime import datetime
from pathlib import Path

import torch

ADDRESS = "127.0.0.1:17650"
# nvidia-smi's fields, and the same in SQL.
READINGS = {
    "utilization.gpu": "util_pct",
    "memory.used": "memory_used_bytes / 1048576",
    "power.draw": "power_w",
    "temperature.gpu": "temperature_c",
    "clocks.sm": "sm_clock_mhz",
    "clocks.mem": "memory_clock_mhz",
    "enforced.power.limit": "power_limit_w",
    "clocks_event_reasons.active": "event_reasons",
}
# The time in seconds, and then the readings.
Row = list[float]


@contextmanager
def running(*command: str) -> Iterator[int]:
    with subprocess.Popen(command) as process:
        try:
            yield process.pid
        finally:
            process.terminate()


def cpu_seconds(pid: int) -> float:
    """From schedstat, as the ticks of /proc/PID/stat are too coarse."""
    return sum(int(path.read_text().split()[0]) for path in Path(f"/proc/{pid}/task").glob("*/schedstat")) / 1e9


def multiply(seconds: float, pid: int) -> int:
    """Gives the most bytes that the process had resident meanwhile."""
    a = torch.randn(8192, 8192, device="cuda", dtype=torch.bfloat16)
    deadline, pages = time.time() + seconds, 0
    while time.time() < deadline:
        for _ in range(100):
            a @ a
        torch.cuda.synchronize()
        pages = max(pages, int(Path(f"/proc/{pid}/statm").read_text().split()[1]))
    return pages * os.sysconf("SC_PAGESIZE")


def smi_row(line: str) -> Row:
    stamp, *numbers, reasons = line.split(", ")
    return [datetime.strptime(stamp, "%Y/%m/%d %H:%M:%S.%f").timestamp(), *map(float, numbers), int(reasons, 16)]


def compare(title: str, ours: list[Row], theirs: list[Row]) -> None:
    nearest = [min(theirs, key=lambda line: abs(line[0] - row[0])) for row in ours]
    print(f"{title}, {len(ours)} pairs: the agent's median, nvidia-smi's, and how many pairs are within 1%")
    for at, name in enumerate(READINGS, 1):
        a, b = [row[at] for row in ours], [row[at] for row in nearest]
        close = sum(abs(x - y) <= y / 100 for x, y in zip(a, b))
        print(f"  {name:28}{statistics.median(a):9.1f}{statistics.median(b):9.1f}{close:5}")


def measure(seconds: float, folder: str) -> None:
    hub, log = f"http://{ADDRESS}", Path(folder, "smi.csv")
    with ExitStack() as stack:
        stack.enter_context(running("gpudyno", "serve", "--data", f"{folder}/data", "--listen", ADDRESS))
        time.sleep(2)
        agent = stack.enter_context(running("gpudyno", "agent", "--hub", hub, "--spool", f"{folder}/spool"))
        with running("nvidia-smi", "-i", "0", "--query-gpu=timestamp," + ",".join(READINGS), "--format=csv,noheader,nounits", "-lms", "100", "-f", str(log)):
            idle = time.time() + 1
            time.sleep(15)
            busy = time.time()
            multiply(5, agent)
            began, before = time.time(), cpu_seconds(agent)
            resident = multiply(seconds, agent)
            ended, cpu = time.time(), cpu_seconds(agent) - before
        query = f"SELECT [epoch(ts), {', '.join(READINGS.values())}] AS row FROM gpu_samples WHERE device = 0 AND parent_uuid IS NULL"
        ours: list[Row] = [found["row"] for found in json.loads(subprocess.check_output(["gpudyno", "sql", "--hub", hub, "--format", "json", query]))]
    theirs = [smi_row(line) for line in log.read_text().split("\n")[:-1]]
    compare("idle", [row for row in ours if idle < row[0] < busy], theirs)
    compare("under load", [row for row in ours if began < row[0] < ended], theirs)
    print(f"the agent took {100 * cpu / (ended - began):.3f}% of a core, and {resident / 1e6:.1f} MB at most")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        measure(float(sys.argv[1]) if sys.argv[1:] else 130, scratch)
